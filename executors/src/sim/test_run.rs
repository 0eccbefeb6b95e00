//! One call of a test, in a simulation that follows given choices.

use std::{mem, sync::Arc};

use super::{
    Sim,
    any_executor::AnyExecutor,
    choices::{Choices, Host},
    history::History,
    panic_hook::{self, Panic},
    source::Source,
    state::Shared,
};

pub(super) type Test<'a> = &'a mut dyn FnMut(&Sim);

pub(super) struct TestRun {
    pub panic: Option<Panic>,
    pub history: Arc<History>,
    /// With the draws that were made, and the bytes that are left.
    pub source: Source,
    pub is_search_off: bool,
}

impl TestRun {
    /// Its panics are printed unless it `is_quiet`.
    pub(super) fn new(choices: &Choices, test: Test<'_>, is_quiet: bool) -> Self {
        let mut run_on = |executor| {
            let sim = Sim(Arc::new(Shared::new(choices.clone(), executor)));
            let panic = panic_hook::catch(is_quiet, || test(&sim));
            // An injector may hold the simulation.
            drop(mem::take(&mut *sim.0.injectors.lock()));
            (sim, panic)
        };
        let (sim, panic) = match choices.host {
            Host::Own => run_on(AnyExecutor::Own(Arc::default())),
            #[cfg(feature = "tokio")]
            Host::Tokio => {
                let (executor, runtime) = super::tokio_executor::TokioExecutor::new(choices.seed);
                let _entered = runtime.enter();
                run_on(AnyExecutor::Tokio(executor))
            }
        };
        let mut state = sim.0.state.lock();
        Self {
            panic,
            history: Arc::new(state.schedule.history().clone()),
            source: mem::replace(&mut state.source, Source::new(None)),
            is_search_off: state.is_search_off,
        }
    }

    /// Whether both panicked in the same place, or neither did.
    pub(super) fn ends_like(&self, other: &Self) -> bool {
        self.panic.as_ref().map(|it| &it.location) == other.panic.as_ref().map(|it| &it.location)
    }
}
