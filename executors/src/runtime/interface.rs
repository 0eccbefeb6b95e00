//! The trait that an async runtime implements, and what the adapters share.

use std::{
    any::Any,
    time::{Duration, SystemTime},
};

use futures::future::BoxFuture;

/// What a run needs from an async runtime: a clock, a timer and, if it is parallel, a way to spawn.
///
/// Give one to [`Options::runtime`](crate::Options::runtime). For a timer that is not `Send`, see
/// [`Experiment::run_with_timer`](crate::Experiment::run_with_timer).
pub trait Runtime: Any + Send + Sync {
    /// The time since any fixed origin, by a clock that never goes back on any one thread.
    fn now(&self) -> Duration;

    /// A future that is ready once [`now`](Self::now) has reached `deadline`.
    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()>;

    /// Runs `future` to its end in the background. Only parallel runs call this.
    ///
    /// By default it drops `future`, which ends a parallel run with an error.
    fn spawn(&self, future: BoxFuture<'static, ()>) {
        drop(future);
    }

    /// The date and time. All the timestamps of a run derive from its first reading.
    ///
    /// By default it is the system's. `wasm32-unknown-unknown` has none, so there it is
    /// [`now`](Self::now), counted from 1970.
    fn wall_clock(&self) -> SystemTime {
        if cfg!(all(target_family = "wasm", target_os = "unknown")) {
            return SystemTime::UNIX_EPOCH + self.now();
        }
        SystemTime::now()
    }
}

/// Runs `future` on this thread, for a `main` or a `#[test]` that has no runtime of its own.
///
/// It uses smol's reactor or, without the `smol` feature, a new single-threaded tokio runtime.
#[cfg(any(feature = "smol", feature = "tokio"))]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    #[cfg(feature = "smol")]
    return async_io::block_on(future);
    #[cfg(not(feature = "smol"))]
    return block_on_tokio(future);
}

#[cfg(feature = "tokio")]
pub(crate) fn block_on_tokio<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("the system has room for a tokio runtime");
    let value = runtime.block_on(future);
    // Dropping it would wait for a blocking call whose attempt has long timed out.
    runtime.shutdown_background();
    value
}

/// One origin for the process, so that runs which share a limiter agree on the time.
#[cfg(any(feature = "smol", feature = "tokio"))]
pub(super) fn origin() -> std::time::Instant {
    static ORIGIN: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    *ORIGIN.get_or_init(std::time::Instant::now)
}
