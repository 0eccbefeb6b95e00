//! Cases expanded into items: by variant, then in source order, then by trial.

#[cfg(feature = "alloc")]
mod cases;
#[cfg(feature = "alloc")]
pub(crate) mod order;
#[cfg(feature = "alloc")]
pub(crate) mod pending;
mod shard;
mod size;

#[cfg(feature = "alloc")]
pub use cases::{Plan, TrialKey};
#[cfg(feature = "alloc")]
pub(crate) use order::LaunchOrder;
pub use shard::Shard;
pub use size::{MAX_ITEMS, count};
