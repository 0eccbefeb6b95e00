//! The simulator: a runtime with virtual time.

use std::{
    cell::LazyCell,
    fmt,
    pin::pin,
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use trialrun_core::seed;

use super::{
    fault::{Fault, Point},
    state::{Runnable, SimState, Sleep},
};
use crate::{
    RunContext, Runtime,
    runtime::{BoxFuture, DriverHooks, FaultFuture, StepInfo},
};

type Injector = Box<dyn FnMut(&Point<'_>) -> Option<Fault> + Send>;

/// A runtime with virtual time and a seeded scheduler. Clones are the same simulation.
#[derive(Clone)]
pub struct Sim(Arc<Inner>);

struct Inner {
    seed: u64,
    state: Arc<Mutex<SimState>>,
    injectors: Mutex<Vec<Injector>>,
    /// The steps that were under way in runs that were dropped.
    left_waiting: Mutex<Vec<String>>,
}

/// Nothing could run and no timer was set, or something spun without ever getting anywhere.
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
        write!(f, "\n(a real timer, socket or thread cannot wake a simulation)")
    }
}

impl Sim {
    /// A simulation at time zero, whose wall clock shows the start of the year 2000.
    pub fn new(seed: u64) -> Self {
        let state = Arc::new(Mutex::new(SimState::new(seed::named(seed, "schedule"))));
        Self(Arc::new(Inner {
            seed,
            state,
            injectors: Mutex::default(),
            left_waiting: Mutex::default(),
        }))
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.0.seed
    }

    /// Lets `choices` pick what runs next, a byte each time that several things are ready. The seed
    /// takes over when they run out. With a fuzzer's bytes, coverage guides the search of schedules.
    pub fn steer(&self, choices: &[u8]) {
        self.0.state.lock().given_choices.extend(choices);
    }

    /// Asks `injector` about every step that can wait, just before it starts. Of several injectors,
    /// the first to give a fault wins.
    pub fn inject(&self, injector: impl FnMut(&Point<'_>) -> Option<Fault> + Send + 'static) {
        self.0.injectors.lock().push(Box::new(injector));
    }

    /// Runs `future`, and all that has been spawned, until it is done. The clock jumps to the next
    /// timer whenever nothing is ready.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T, Deadlock> {
        let value = self.drive(future);
        // Lets the workers of a finished or dropped run see that, and drops whatever else is left.
        while let Some(runnable) = SimState::next_ready(&self.0.state) {
            self.poll_spawned(runnable);
        }
        let left = self.0.state.lock().clear();
        drop(left);
        let waiting = std::mem::take(&mut *self.0.left_waiting.lock());
        value.ok_or(Deadlock { seed: self.seed(), at: self.now(), waiting })
    }

    fn drive<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        let waker = SimState::start_main(&self.0.state);
        loop {
            match SimState::next(&self.0.state)? {
                Runnable::Main => {
                    if let Poll::Ready(value) =
                        future.as_mut().poll(&mut Context::from_waker(&waker))
                    {
                        return Some(value);
                    }
                }
                spawned => self.poll_spawned(spawned),
            }
        }
    }

    fn poll_spawned(&self, runnable: Runnable) {
        if let Runnable::Spawned(id, mut future, waker) = runnable
            && future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
        {
            self.0.state.lock().put_back(id, future);
        }
    }

    /// Moves the clock on while nothing else can run, as a call that blocks its thread would.
    pub fn block_for(&self, duration: Duration) {
        SimState::advance_by(&self.0.state, duration);
    }
}

impl Runtime for Sim {
    fn now(&self) -> Duration {
        self.0.state.lock().now()
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        Box::pin(Sleep::new(self.0.state.clone(), deadline))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        SimState::spawn(&self.0.state, future);
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(946_684_800) + self.now()
    }
}

impl DriverHooks for Sim {
    fn pick_worker(&self, ready: usize) -> Option<usize> {
        Some(self.0.state.lock().pick(ready))
    }

    fn fault(&self, step: StepInfo<'_>, run: &RunContext) -> Option<FaultFuture> {
        if !step.action.step.may_wait() {
            return None;
        }
        self.0.state.lock().note_progress();
        let point = LazyCell::new(|| Point::new(&step).seeded(self.seed()));
        let fault = self.0.injectors.lock().iter_mut().find_map(|injector| injector(&point))?;
        Some(Box::pin(fault.apply(run.clone())))
    }

    fn has_skipped_a_spin(&self) -> bool {
        self.0.state.lock().has_skipped
    }

    fn left_unfinished(&self, step: StepInfo<'_>) {
        self.0.left_waiting.lock().push(Point::new(&step).to_string());
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").field("seed", &self.seed()).field("now", &self.now()).finish()
    }
}
