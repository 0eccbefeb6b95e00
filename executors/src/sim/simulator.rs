//! The simulator: a runtime with virtual time.

use std::{
    fmt, mem,
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    Fault, Point,
    any_executor::AnyExecutor,
    choices::{Choices, Host, Purpose},
    state::Shared,
};
use crate::{
    Error, Experiment, Options, Outcome, RunError, Runtime, Trial,
    driver::simulation::{self, Simulation},
    runtime::BoxFuture,
};

/// A runtime with virtual time and a seeded scheduler. Clones are the same simulation.
#[derive(Clone)]
pub struct Sim(pub(super) Arc<Shared>);

/// Nothing could run and no timer was set, or a loop yielded or slept without ever getting anywhere.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Deadlock {
    /// The seed of the simulation.
    pub seed: u64,
    /// The virtual time at which it got stuck.
    pub at: Duration,
    /// The steps that were under way, in words.
    pub waiting: Vec<String>,
}

impl fmt::Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "deadlock at {:?} with seed {}; waiting:", self.at, self.seed)?;
        self.waiting.iter().try_for_each(|step| write!(f, "\n  {step}"))?;
        if self.waiting.is_empty() {
            write!(f, " no item, so a source, a run evaluator, a sink or code around the run")?;
        }
        write!(
            f,
            "\n(a real timer, socket or thread cannot wake a simulation, and a run in `block_on` \
             needs `options.runtime(sim.clone())`)"
        )
    }
}

impl Sim {
    /// A simulation at time zero, whose wall clock shows the start of the year 2000.
    ///
    /// It holds nothing back: the seed orders only what is ready at once. This is the first of the
    /// runs that a [`sweep`](super::sweep) makes of that seed.
    pub fn new(seed: u64) -> Self {
        let choices = Choices::of_seed(seed, Host::Own, Purpose::Alone);
        Self(Arc::new(Shared::new(choices, AnyExecutor::Own(Arc::default()))))
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.0.seed
    }

    /// Lets `choices` pick what runs next, a byte each time that several things are ready, and make
    /// the draws of injectors. The seed takes over when they run out. [`fuzz`](super::fuzz) lets
    /// bytes drive the search as well.
    pub fn steer(&self, choices: &[u8]) {
        self.0.state.lock().source.bytes.extend(choices);
    }

    /// Asks `injector` about every step that can wait, just before it starts. Of several injectors,
    /// the first to give a fault wins.
    pub fn inject(&self, injector: impl FnMut(&Point<'_>) -> Option<Fault> + Send + 'static) {
        self.0.injectors.lock().push(Box::new(injector));
    }

    /// Holds no wake-up back for longer than this, for code with timeouts of its own. With zero, the
    /// search moves nothing to a later time, and still changes the order within each instant.
    pub fn hold_back_at_most(&self, longest: Duration) {
        self.0.state.lock().schedule.bound = longest;
    }

    /// Makes a sweep try this seed only as [`new`](Self::new) would, for a test that checks exact
    /// times or the order of starts.
    pub fn turn_off_search(&self) {
        self.0.state.lock().is_search_off = true;
    }

    /// Lets user code panic, as it may outside a simulation, where that fails only its step.
    pub fn allow_panics(&self) {
        self.0.state.lock().allows_panics = true;
    }

    /// Runs `experiment` as a local run. For any other kind, give this simulation to
    /// [`Options::runtime`] and pass the run to [`block_on`](Self::block_on).
    ///
    /// # Panics
    ///
    /// On a [`Deadlock`], and when [`block_on`](Self::block_on) does.
    #[track_caller]
    pub fn run<C, O, T, Fut>(
        &self,
        experiment: Experiment<'_, C, O, T>,
        options: Options,
    ) -> Result<Outcome<C, O>, RunError>
    where
        T: Fn(Trial<C>) -> Fut,
        Fut: Future<Output = Result<O, Error>>,
    {
        match self.block_on(experiment.run(options.runtime(self.clone()))) {
            Ok(result) => result,
            Err(deadlock) => panic!("{deadlock}"),
        }
    }

    /// Runs `future`, and all that has been spawned, until it is done. The clock jumps to the next
    /// timer whenever nothing is ready. Every run that starts inside it gets the faults and the
    /// search, even if its runtime is a wrapper around this one.
    ///
    /// # Panics
    ///
    /// If user code has panicked, unless that was injected or is [allowed](Self::allow_panics). Also if
    /// a run has nothing in common with the recording that it was to [follow](Self::follow).
    #[track_caller]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T, Deadlock> {
        let future = Box::pin(future);
        let ended =
            simulation::within(self.as_simulation(), || self.0.executor.block_on(future, &self.0));
        let mut state = self.0.state.lock();
        let waiting = mem::take(&mut state.left_waiting);
        let panic = state.panic.take().filter(|_| !state.allows_panics);
        let has_missed_recording =
            state.recorded_seed.is_some() && state.schedule.missed_all_holds();
        state.waits = 0;
        drop(state);
        assert!(
            !has_missed_recording,
            "the run has none of the attempts of the recording to follow"
        );
        if let Some(message) = panic {
            panic!(
                "code in the simulation {message}\n(if that is meant, call `sim.allow_panics()`; \
                 code that needs tokio runs in `sim::tokio::sweep`)"
            );
        }
        ended.map_err(|at| Deadlock { seed: self.seed(), at, waiting })
    }

    /// Moves the clock on while nothing else can run, as a call that blocks its thread would.
    pub fn block_for(&self, duration: Duration) {
        self.0.executor.advance_by(duration);
    }

    pub(crate) fn as_simulation(&self) -> Arc<dyn Simulation> {
        self.0.clone()
    }
}

impl Runtime for Sim {
    fn now(&self) -> Duration {
        self.0.executor.now()
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        self.0.executor.sleep_until(deadline)
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.0.executor.spawn(future);
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(946_684_800) + self.now()
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").field("seed", &self.seed()).field("now", &self.now()).finish()
    }
}
