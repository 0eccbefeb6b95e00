//! Every decision of the `trialrun` experiment runner, with no I/O, clock, randomness or runtime.
//!
//! Most programs want the `trialrun` crate, which drives this one. Use it directly to write another
//! driver, or to run where there is no operating system.
//!
//! ```
//! use trialrun_core::machine::{Config, Fixed, Input, Machine, Phase};
//! use trialrun_core::time::Instant;
//!
//! let mut machine = Machine::<Fixed<1>, _>::new(Config::new(1), 0..3)?;
//! while let Some(action) = machine.poll(Instant(0)) {
//!     machine.handle(Instant(0), action.ticket, Input::Done)?;
//! }
//! assert_eq!(machine.phase(), Phase::Finished);
//! # Ok::<(), Box<dyn core::error::Error>>(())
//! ```
//!
//! | Module | Job | Needs |
//! |---|---|---|
//! | [`machine`] | admission, deadlines, retries, scope steps and clean-up | |
//! | `driver` | an async run of one task, with no allocator | `driver` |
//! | [`backoff`] | growing delays, and a budget for pauses | |
//! | [`plan`] | cases × trials, and shards | `alloc` for `Plan` |
//! | [`stats`] | intervals and tests on plain counts | |
//! | [`threshold`] | fixed bounds | `alloc` for metrics by name |
//! | [`seed`], [`time`] | derived seeds, and the machine's clock readings | |
//! | `record` | items, attempts, metrics and the outcome | `alloc`; `serde` for the artifact |
//! | `measure`, `policy`, `compare` | figures, gates, early stopping, and comparing runs and variants | `alloc` |
//! | `suite` | how each test of a suite fared over the trials | `alloc` |
//! | `view`, `summary` | the one reading of a run, and that reading in words | `alloc` |
//!
//! The design is that of NexusLabs Foundry's experiment runner.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;

#[cfg(feature = "serde")]
mod artifact;
pub mod backoff;
#[cfg(feature = "alloc")]
pub mod compare;
#[cfg(feature = "alloc")]
mod cost;
#[cfg(feature = "driver")]
pub mod driver;
#[cfg(feature = "alloc")]
mod error;
#[cfg(feature = "alloc")]
#[doc(hidden)]
pub mod internal;
mod invalid;
pub mod machine;
#[cfg(feature = "alloc")]
pub mod measure;
pub mod plan;
#[cfg(feature = "alloc")]
pub mod policy;
#[cfg(feature = "alloc")]
pub mod record;
mod retry;
pub mod seed;
pub mod stats;
mod status;
#[cfg(feature = "alloc")]
pub mod suite;
#[cfg(feature = "alloc")]
pub mod summary;
#[cfg(feature = "alloc")]
mod text;
pub mod threshold;
pub mod time;
#[cfg(feature = "alloc")]
mod verdict;
#[cfg(feature = "alloc")]
pub mod view;

#[cfg(feature = "alloc")]
pub use error::Error;
pub use invalid::Invalid;
pub use retry::Retry;
pub use status::{AttemptStatus, Decision, ErrorKind, ItemStatus, PublicationStatus, Unknown};
#[cfg(feature = "alloc")]
pub use verdict::Forecast;
