//! An experiment runner for things that do not behave the same way twice.

pub use trialrun_core::record::*;
