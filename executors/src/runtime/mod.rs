//! What a run needs from an async runtime, and adapters for smol and tokio.

mod driver_hooks;
mod interface;
mod local_timer;
#[cfg(feature = "smol")]
mod lost_wake_ups;
#[cfg(feature = "smol")]
mod smol;
#[cfg(feature = "tokio")]
mod tokio;

pub use futures::future::BoxFuture;

pub(crate) use self::driver_hooks::{DriverHooks, NoDriverHooks, StepInfo};
pub use self::interface::Runtime;
#[cfg(any(feature = "smol", feature = "tokio"))]
pub use self::interface::block_on;
#[cfg(feature = "tokio")]
pub(crate) use self::interface::block_on_tokio;
pub(crate) use self::local_timer::LocalTimer;
#[cfg(feature = "smol")]
pub(crate) use self::lost_wake_ups::fail_on_lost_wake_ups;
#[cfg(feature = "smol")]
pub use self::smol::Smol;
#[cfg(feature = "tokio")]
pub use self::tokio::Tokio;
