//! What every callback can know about its run.

use std::{fmt, pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};

use crate::{Cancel, Runtime, runtime::BoxFuture};

/// The run that a callback is part of: its name, its clock and its cancellation.
///
/// Code that waits only through this works under any runtime, and in virtual time.
#[derive(Clone)]
pub struct RunContext(Arc<Inner>);

struct Inner {
    id: String,
    experiment: String,
    seed: u64,
    runtime: Arc<dyn Runtime>,
    /// The signal that was given to `Options::cancel_on`.
    caller: Cancel,
    /// Fires when the run is stopped for any reason, or dropped, or over.
    stopped: Cancel,
}

/// Tells whatever user code has left running in the background that the run is over.
pub(crate) struct StopOnDrop(RunContext);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl RunContext {
    pub(crate) fn new(
        id: &str,
        experiment: String,
        seed: u64,
        runtime: Arc<dyn Runtime>,
        caller: &Cancel,
    ) -> Self {
        let (id, caller, stopped) = (id.into(), caller.clone(), Cancel::new());
        Self(Arc::new(Inner { id, experiment, seed, runtime, caller, stopped }))
    }

    #[inline]
    pub(crate) fn caller_signal(&self) -> &Cancel {
        &self.0.caller
    }

    pub(crate) fn stop(&self) {
        self.0.stopped.cancel();
    }

    pub(crate) fn stop_on_drop(&self) -> StopOnDrop {
        StopOnDrop(self.clone())
    }

    /// The ID of the run.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The name of the experiment.
    pub fn experiment(&self) -> &str {
        &self.0.experiment
    }

    /// The seed of the run.
    pub fn seed(&self) -> u64 {
        self.0.seed
    }

    /// The runtime, for its clocks.
    pub fn runtime(&self) -> &dyn Runtime {
        &*self.0.runtime
    }

    /// Waits for `duration` by the run's clock.
    pub fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.runtime().sleep_until(self.runtime().now().saturating_add(duration))
    }

    /// Gives `future` this long by the run's clock, and drops it if that is not enough.
    pub async fn timeout<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        match select(pin!(future), self.sleep(limit)).await {
            Either::Left((value, _)) => Some(value),
            Either::Right(_) => None,
        }
    }

    /// Whether the run has been stopped, or is over.
    pub fn is_canceled(&self) -> bool {
        self.0.caller.is_canceled() || self.0.stopped.is_canceled()
    }

    /// Waits until the run is stopped, or over.
    pub async fn canceled(&self) {
        select(pin!(self.0.caller.canceled()), pin!(self.0.stopped.canceled())).await;
    }
}

impl fmt::Debug for RunContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunContext").field("id", &self.id()).finish_non_exhaustive()
    }
}
