//! What a config may say, and how its mistakes are reported.

mod file;
mod remote;
mod tables;
mod values;

pub use self::values::TimeSpan;
pub(crate) use self::{file::*, remote::*, tables::*, values::*};
