//! What the cross-crate tests and the binaries of this crate share.

pub mod host;
pub mod scenario;
