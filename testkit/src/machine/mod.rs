//! Checks of the machine: it must answer each call as a simple model does, and keep the invariants.

mod arbitrary;
mod lockstep;
mod model;

pub use self::{
    arbitrary::check,
    lockstep::{Lockstep, Move},
    model::{Model, Rules},
};
