//! What the cross-crate tests, the fuzz targets and the binaries of this crate share.

pub mod generate;
pub mod host;
#[path = "../../core/tests/machine/oracle/mod.rs"]
mod oracle;
pub mod programs;
pub mod scenario;
