//! What a simulation does to a run: it injects faults, holds steps back, and is told of panics.

use std::{
    cell::RefCell,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use crate::{
    Error, RunContext,
    runtime::{BoxFuture, DriverHooks, StepInfo},
};

thread_local! {
    /// The simulation that is running on this thread. A run finds it here, whatever its runtime is.
    static CURRENT: RefCell<Option<Arc<dyn Simulation>>> = const { RefCell::new(None) };
}

pub(crate) trait Simulation: Send + Sync {
    /// The seed for a run whose options fix none, in place of `usual`.
    fn seed_for_run(&self, usual: u64) -> u64;

    fn start_run(self: Arc<Self>) -> Arc<dyn SimulatedRun>;

    /// Whether the tokio runtime on this thread is the simulation's.
    fn is_on_tokio(&self) -> bool;

    /// The timer for a [`RunContext::timeout`] of the step that is being polled, if steps may be held
    /// back. That time does not count toward `limit`.
    fn timer(self: Arc<Self>, run: &RunContext, limit: Duration) -> Option<BoxFuture<'static, ()>>;

    /// User code has panicked, and the panic was caught.
    fn note_panic(&self, message: &str);
}

pub(crate) trait SimulatedRun: DriverHooks {
    /// A step is about to start. `None` leaves it alone.
    fn start_step(&self, step: StepInfo<'_>, run: &RunContext) -> Option<Box<dyn SimulatedStep>>;

    /// The time that holding back has cost the step in this slot of the machine, since that was
    /// last given. It counts toward no timeout.
    fn take_held_time(&self, slot: u32) -> Duration;

    /// Whether the clock has just been moved past a step that only ever yields. That time counts
    /// toward the step's timeout, although it was not being polled.
    fn has_skipped_a_spin(&self) -> bool;

    /// The run was dropped while this step was under way.
    fn left_unfinished(&self, step: StepInfo<'_>);
}

/// A step under way. It is dropped when the step is over.
pub(crate) trait SimulatedStep: Send {
    /// Ready when the step may be polled, with its [held time](SimulatedRun::take_held_time).
    fn poll_turn(&mut self, cx: &mut Context<'_>, is_signaled: bool) -> Poll<Duration>;

    /// Ready when any fault has done its work. After an error, the step is not called.
    fn poll_fault(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>>;

    /// Ready when its end may be reported, with its held time.
    fn poll_end(&mut self, cx: &mut Context<'_>, end: StepEnd) -> Poll<Duration>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct StepEnd {
    pub is_success: bool,
    /// Whether its time was up, or the run was stopped.
    pub is_late: bool,
}

/// What an injected panic unwinds with.
pub(crate) struct InjectedPanic;

pub(crate) fn current() -> Option<Arc<dyn Simulation>> {
    CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
}

/// Makes `simulation` the current one during `run`.
#[cfg(feature = "sim")]
pub(crate) fn within<T>(simulation: Arc<dyn Simulation>, run: impl FnOnce() -> T) -> T {
    struct RestoreOnDrop(Option<Arc<dyn Simulation>>);

    impl Drop for RestoreOnDrop {
        fn drop(&mut self) {
            drop(CURRENT.replace(self.0.take()));
        }
    }

    let _outer = RestoreOnDrop(CURRENT.replace(Some(simulation)));
    run()
}
