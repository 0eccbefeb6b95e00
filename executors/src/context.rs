//! What every callback can know about its run.

use std::{
    fmt,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::future::{Either, select};
use parking_lot::Mutex;
use trialrun_core::internal::variant_run_id;

use crate::{Cancel, Runtime, driver::simulation::Simulation, runtime::BoxFuture};

/// How many different notices a run gives.
const MOST_NOTICES: usize = 100;

/// The run that a callback is part of: its name, its clock and its cancellation.
///
/// Code that waits only through this works under any runtime, and in virtual time.
#[derive(Clone)]
pub struct RunContext(Arc<Inner>, Option<Arc<Variant>>);

struct Variant {
    name: String,
    run_id: String,
}

pub(crate) type Redact = dyn Fn(&str) -> String + Send + Sync;

struct Inner {
    id: String,
    experiment: String,
    seed: u64,
    runtime: Arc<dyn Runtime>,
    /// The signal that was given to `Options::cancel_on`.
    caller: Cancel,
    /// Fires when the run is stopped for any reason, or dropped, or over.
    stopped: Cancel,
    redact: Option<Arc<Redact>>,
    simulation: Option<Arc<dyn Simulation>>,
    notices: Mutex<Vec<String>>,
    /// How many of the last `notices` the driver has yet to take.
    new_notices: AtomicUsize,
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
        redact: Option<Arc<Redact>>,
        simulation: Option<Arc<dyn Simulation>>,
    ) -> Self {
        let (id, caller, stopped) = (id.into(), caller.clone(), Cancel::new());
        let (notices, new_notices) = Default::default();
        Self(
            Arc::new(Inner {
                id,
                experiment,
                seed,
                runtime,
                caller,
                stopped,
                redact,
                simulation,
                notices,
                new_notices,
            }),
            None,
        )
    }

    /// The same run, as one of its variants sees it.
    pub(crate) fn of_variant(&self, name: &str) -> Self {
        let variant = Variant { name: name.into(), run_id: variant_run_id(&self.0.id, name) };
        Self(self.0.clone(), Some(variant.into()))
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

    /// The ID of the run. Each variant has its own, as in `nightly-terse`.
    pub fn id(&self) -> &str {
        self.1.as_ref().map_or(&self.0.id, |variant| &variant.run_id)
    }

    /// The name of the variant, if this is one of a larger run.
    pub fn variant(&self) -> Option<&str> {
        self.1.as_ref().map(|variant| &*variant.name)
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
        let future = pin!(future);
        if let Some(timer) = self.0.simulation.clone().and_then(|it| it.timer(self, limit)) {
            // The timer goes first: `future` may have gone on while its step was held back.
            return match select(timer, future).await {
                Either::Left(_) => None,
                Either::Right((value, _)) => Some(value),
            };
        }
        match select(future, self.sleep(limit)).await {
            Either::Left((value, _)) => Some(value),
            Either::Right(_) => None,
        }
    }

    /// `text` as [`Options::redact`](crate::Options::redact) leaves it.
    pub fn redacted(&self, text: String) -> String {
        self.0.redact.as_ref().map(|redact| redact(&text)).unwrap_or(text)
    }

    /// Gives the user a [`Notice`](crate::Notice) when the step under way ends. Each text is given
    /// once, and a run gives 100 at most.
    pub fn notice(&self, text: impl Into<String>) {
        let (text, mut notices) = (self.redacted(text.into()), self.0.notices.lock());
        if notices.len() < MOST_NOTICES && !notices.contains(&text) {
            notices.push(text);
            self.0.new_notices.fetch_add(1, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(crate) fn has_new_notices(&self) -> bool {
        self.0.new_notices.load(Ordering::Relaxed) > 0
    }

    pub(crate) fn take_notices(&self) -> Vec<String> {
        let notices = self.0.notices.lock();
        notices[notices.len() - self.0.new_notices.swap(0, Ordering::Relaxed)..].to_vec()
    }

    /// Whether the run has been stopped, or is over.
    #[inline]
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
