//! What a run needs from an async runtime, and adapters for smol and tokio.

mod driver_hooks;
mod interface;
#[cfg(feature = "smol")]
mod smol;
#[cfg(feature = "tokio")]
mod tokio;

pub use futures::future::BoxFuture;

pub(crate) use self::driver_hooks::{DriverHooks, FaultFuture, NoDriverHooks, StepInfo};
pub use self::interface::Runtime;
#[cfg(any(feature = "smol", feature = "tokio"))]
pub use self::interface::block_on;
#[cfg(feature = "smol")]
pub use self::smol::Smol;
#[cfg(feature = "tokio")]
pub use self::tokio::Tokio;
