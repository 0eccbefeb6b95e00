//! What the supervisor and the workers of a run share.

use std::{sync::Arc, task::Waker};

use futures::task::AtomicWaker;
use parking_lot::{Mutex, MutexGuard};
use trialrun_core::time::Instant;

use super::{
    PerItem,
    ledger::Ledger,
    link::{Link, RunInfo},
    roster::Roster,
};
use crate::Options;

pub(crate) struct Shared<'a, C, O> {
    pub(super) info: Arc<RunInfo<C>>,
    pub(super) per_item: PerItem<'a, C, O>,
    pub(super) options: Options,
    pub(super) supervisor: AtomicWaker,
    state: Mutex<State<'a, C, O>>,
}

pub(super) struct State<'a, C, O> {
    pub ledger: Ledger<'a, C, O>,
    pub roster: Roster<C>,
    /// When the supervisor will next wake by itself.
    pub alarm: Instant,
}

impl<'a, C, O> Shared<'a, C, O> {
    pub(super) fn new(
        info: Arc<RunInfo<C>>,
        per_item: PerItem<'a, C, O>,
        options: &Options,
        ledger: Ledger<'a, C, O>,
    ) -> Self {
        let state = Mutex::new(State { ledger, roster: Roster::new(), alarm: Instant::NEVER });
        Self { info, per_item, options: options.clone(), supervisor: AtomicWaker::new(), state }
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State<'a, C, O>> {
        self.state.lock()
    }

    /// Puts a new worker, which `waker` wakes, on the roster.
    pub(super) fn hire(&self, waker: Waker) -> (u32, Arc<Link<C>>) {
        let link = Link::new(self.info.clone());
        (self.lock().roster.hire(waker, link.clone()), link)
    }

    /// Reads the clock after `worker` has run user code.
    #[inline(always)]
    pub(super) fn lap(&self, worker: u32) -> Instant {
        let (now, stall) = self.info.clock.lap();
        if let Some(stall) = stall {
            let mut state = self.lock();
            let culprit =
                state.roster.member(worker).slot().and_then(|slot| state.ledger.action_in(slot));
            state.ledger.stalled(stall, culprit);
        }
        now
    }
}
