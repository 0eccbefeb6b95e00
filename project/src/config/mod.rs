//! What a config may say, and how its mistakes are reported.

mod file;
pub(crate) mod placeholders;
mod remote;
pub(crate) mod set;
mod tables;
mod values;
pub(crate) mod variants;

pub use self::values::TimeSpan;
pub(crate) use self::{file::*, remote::*, tables::*, values::*};
