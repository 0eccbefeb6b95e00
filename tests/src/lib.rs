//! What the cross-crate tests, the fuzz targets and the binaries of this crate share.

pub mod host;
pub mod scenario;
