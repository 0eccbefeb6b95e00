//! What the cross-crate tests, the fuzz targets and the binaries of this crate share.

pub mod generate;
pub mod host;
mod oracle;
pub mod programs;
pub mod scenario;
