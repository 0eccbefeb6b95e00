//! Every decision of the `trialrun` experiment runner, with no I/O, clock, randomness or runtime.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;

#[cfg(feature = "serde")]
mod artifact;
#[cfg(feature = "alloc")]
pub mod compare;
#[cfg(feature = "alloc")]
mod error;
mod invalid;
pub mod machine;
#[cfg(feature = "alloc")]
pub mod measure;
pub mod plan;
#[cfg(feature = "alloc")]
pub mod policy;
#[cfg(feature = "alloc")]
pub mod publish;
#[cfg(feature = "alloc")]
pub mod record;
#[cfg(feature = "alloc")]
pub mod resume;
mod retry;
pub mod seed;
pub mod stats;
mod status;
#[cfg(feature = "alloc")]
pub mod summary;
#[cfg(feature = "alloc")]
pub mod threshold;
pub mod time;

#[cfg(feature = "alloc")]
pub use error::Error;
pub use invalid::Invalid;
pub use retry::Retry;
pub use status::{AttemptStatus, Decision, ErrorKind, ItemStatus, PublicationStatus};
