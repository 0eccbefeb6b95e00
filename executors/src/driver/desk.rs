//! The state of a run, and how workers and the supervisor get at it.

use std::{sync::Arc, time::Duration};

use trialrun_core::{
    machine::{Action, Adjustment},
    time::Instant,
};

use super::{PerItem, ledger::Ledger, link::RunInfo, roster::Roster};
use crate::Options;

/// What workers read.
pub(super) struct Setup<'a, C, O> {
    pub info: Arc<RunInfo<C>>,
    pub per_item: PerItem<'a, C, O>,
    pub options: Options,
}

/// What workers change.
pub(super) struct State<'a, C, O> {
    pub ledger: Ledger<'a, C, O>,
    pub roster: Roster<C>,
}

impl<C, O> State<'_, C, O> {
    /// Gives `action`, whose deadline has come, the time that it has waited for a thread. Says
    /// whether there was any.
    #[cold]
    pub(super) fn extend(&mut self, now: Instant, action: Action) -> bool {
        let link = &self.roster.holder(action.ticket).link;
        let waited = link.queueing.take(link.run.clock.less_stalls(now));
        if waited.is_zero() {
            return false;
        }
        link.set_deadline(self.ledger.adjust(now, action, Adjustment::Extend(waited)));
        true
    }

    /// Notes that `worker` kept the others from running for this long.
    #[cold]
    pub(super) fn stalled_by(&mut self, worker: u32, stall: Duration) {
        let culprit =
            self.roster.member(worker).slot().and_then(|slot| self.ledger.action_in(slot));
        self.ledger.stalled(stall, culprit);
    }
}

/// Access to the state: direct on one thread, and under a lock on several.
pub(super) trait Desk<'a, C, O> {
    /// Whether all workers are on one thread, so that one of them can stall the others.
    const IS_LOCAL: bool;

    /// Whether the run is still there. Another thread can drop it while a worker is busy.
    fn is_open(&self) -> bool {
        true
    }

    fn with<R>(&mut self, visit: impl FnOnce(&mut State<'a, C, O>) -> R) -> R;
}

impl<'a, C, O> Desk<'a, C, O> for State<'a, C, O> {
    const IS_LOCAL: bool = true;

    #[inline(always)]
    fn with<R>(&mut self, visit: impl FnOnce(&mut Self) -> R) -> R {
        visit(self)
    }
}
