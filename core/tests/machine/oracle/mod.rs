//! What the machine is judged by. The simulation sweep and the fuzz targets include these files too.

pub(crate) mod arbitrary;
pub(crate) mod dice;
pub(crate) mod invariants;
pub(crate) mod lockstep;
mod model;
