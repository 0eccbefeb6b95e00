//! What a task, an evaluator or a scope knows about its item.

use std::{
    any::{Any, type_name},
    fmt,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::future::select;
use futures_lite::future::yield_now;
use trialrun_core::seed;

use crate::{Error, RunContext, Usage, driver::TrialState, runtime::BoxFuture};

/// One trial of one case, as a task, an evaluator or a scope sees it. Clones are cheap.
pub struct Trial<C>(pub(crate) Arc<TrialState<C>>, Option<Arc<C>>);

impl<C> Trial<C> {
    pub(crate) fn new(state: Arc<TrialState<C>>) -> Self {
        Self(state, None)
    }

    /// The value of the case.
    pub fn case(&self) -> &C {
        self.1.as_deref().unwrap_or_else(|| &self.0.case().value)
    }

    /// The same trial, whose [`case`](Self::case) is `value`. What the run records does not change.
    #[must_use]
    pub fn with_case(self, value: Arc<C>) -> Self {
        Self(self.0, Some(value))
    }

    /// The ID of the case.
    pub fn case_id(&self) -> &str {
        &self.0.case().id
    }

    /// The tags of the case.
    pub fn tags(&self) -> &[String] {
        &self.0.case().tags
    }

    /// Which trial of the case this is, from 1.
    pub fn index(&self) -> u32 {
        self.0.key().trial
    }

    /// The name of its [variant](crate::Experiment::variants). It is empty if there are none.
    pub fn variant(&self) -> &str {
        self.run().variant().unwrap_or_default()
    }

    /// The position in the whole plan, from 0.
    pub fn sequence(&self) -> u32 {
        self.0.sequence()
    }

    /// Which attempt this is, from 1. An evaluator sees the one that succeeded, and a scope that is
    /// being entered sees how many there have been.
    pub fn attempt(&self) -> u32 {
        self.0.attempt()
    }

    /// A seed derived from the run's seed, the case ID and the trial index. All attempts and
    /// variants of a trial get the same one. It fits 53 bits, so it survives JSON in any language.
    pub fn seed(&self) -> u64 {
        seed::of_trial(self.run().seed(), self.case_id(), self.index())
    }

    /// The run that this trial is part of.
    pub fn run(&self) -> &RunContext {
        self.0.run.context_of(self.sequence())
    }

    /// The value of type `F` that one of this trial's scopes offers.
    ///
    /// # Errors
    ///
    /// A [permanent](Error::permanent) one, if no scope offers it.
    pub fn feature<F: Any>(&self) -> Result<&F, Error> {
        let feature = self.0.features.get().and_then(|features| features.get());
        feature.ok_or_else(|| Error::permanent(format!("no scope offers a {}", type_name::<F>())))
    }

    /// Adds to what this attempt or evaluation has spent. It is kept even if that then fails.
    pub fn report(&self, usage: Usage) {
        self.0.add_usage(usage);
    }

    /// Keeps a named text with this attempt, such as a model's reasoning. Reports show it, and
    /// checks do not grade it. In an evaluator or a scope, this does nothing.
    pub fn annotate(&self, name: &str, text: impl Into<String>) {
        self.0.annotate(name.into(), self.run().redacted(text.into()));
    }

    /// Waits for `duration` by the run's clock, which may be a simulator's.
    pub fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.run().sleep(duration)
    }

    /// Whether the deadline has passed or the run has been stopped.
    ///
    /// This reads the clock, so it also works in a loop that never yields.
    pub fn is_canceled(&self) -> bool {
        self.0.signal.is_canceled() || self.run().is_canceled() || self.0.is_overdue()
    }

    /// Waits until the deadline passes or the run is stopped. The task then has a grace period to
    /// wind down, after which it is dropped.
    pub async fn canceled(&self) {
        select(pin!(self.0.signal.canceled()), pin!(self.run().canceled())).await;
    }

    /// Runs `set_up` outside the timeout: the timeout, and the attempt's recorded start, begin afresh
    /// when it is done. It is for waits that say nothing about the system under test, such as for
    /// a process to start. Nothing limits `set_up` but a stop of the run.
    pub async fn untimed<T>(&self, set_up: impl Future<Output = T>) -> T {
        // The worker reports each end of the wait when the task yields, which it may not do again.
        let wait = self.0.start_untimed_wait();
        yield_now().await;
        let value = set_up.await;
        drop(wait);
        yield_now().await;
        value
    }

    /// Moves the deadline later by `time`, for which something else has held this step up. The
    /// recorded duration still includes that time. A deadline that has fired stays so.
    pub fn extend_timeout(&self, time: Duration) {
        self.0.extend_timeout(time);
    }
}

impl<C> Clone for Trial<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

impl<C> fmt::Debug for Trial<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trial")
            .field("case_id", &self.case_id())
            .field("index", &self.index())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
