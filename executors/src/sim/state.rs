//! What the clones of a [`Sim`](super::Sim) share.

use std::time::Duration;

use parking_lot::Mutex;

use super::{
    Fault, Point,
    any_executor::AnyExecutor,
    choices::{Choices, Purpose},
    executor::Chooser,
    schedule::{Idle, Schedule},
    source::Source,
};

/// A timer that repeats keeps a stuck simulation going. So it counts as stuck once the clock has moved
/// this often, with nothing held back and no step started.
const WAIT_LIMIT: u32 = 1_000_000;

type Injector = Box<dyn FnMut(&Point<'_>) -> Option<Fault> + Send>;

pub(super) struct Shared {
    pub seed: u64,
    pub purpose: Purpose,
    pub varies_trial_seeds: bool,
    pub executor: AnyExecutor,
    pub injectors: Mutex<Vec<Injector>>,
    pub state: Mutex<State>,
}

pub(super) struct State {
    pub source: Source,
    pub schedule: Schedule,
    /// How many runs have started.
    pub runs: u32,
    /// How often nothing has been ready or held back since a step last started.
    pub waits: u32,
    /// The seed of the journal that is being followed.
    pub recorded_seed: Option<u64>,
    pub is_search_off: bool,
    pub allows_panics: bool,
    /// The first panic that was not injected.
    pub panic: Option<String>,
    /// The steps that were under way in runs that were dropped.
    pub left_waiting: Vec<String>,
}

impl Shared {
    pub(super) fn new(mut choices: Choices, executor: AnyExecutor) -> Self {
        let state = State {
            schedule: Schedule::new(&mut choices),
            source: choices.source,
            runs: 0,
            waits: 0,
            recorded_seed: None,
            is_search_off: false,
            allows_panics: false,
            panic: None,
            left_waiting: Vec::new(),
        };
        let Choices { seed, purpose, varies_trial_seeds, .. } = choices;
        let (injectors, state) = (Mutex::default(), Mutex::new(state));
        Self { seed, purpose, varies_trial_seeds, executor, injectors, state }
    }

    /// Calls `call` with the schedule and the time.
    pub(super) fn with_schedule<T>(&self, call: impl FnOnce(&mut Schedule, Duration) -> T) -> T {
        call(&mut self.state.lock().schedule, self.executor.now())
    }
}

impl Chooser for Shared {
    fn pick(&self, ready: usize) -> Option<usize> {
        self.executor.spins().add();
        let source = &mut self.state.lock().source;
        source.seed.is_some().then(|| source.below(ready))
    }

    fn idle(&self) -> Idle {
        let state = &mut *self.state.lock();
        let idle = state.schedule.release_one_that_is_due(self.executor.now());
        state.waits += u32::from(matches!(idle, Idle::Nothing));
        if state.waits > WAIT_LIMIT { Idle::Stuck } else { idle }
    }
}
