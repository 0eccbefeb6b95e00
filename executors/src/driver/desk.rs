//! The state of a run, and how workers and the supervisor get at it.

use std::{sync::Arc, time::Duration};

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

    fn with<R>(&mut self, visit: impl FnOnce(&mut State<'a, C, O>) -> R) -> R;
}

impl<'a, C, O> Desk<'a, C, O> for State<'a, C, O> {
    const IS_LOCAL: bool = true;

    #[inline(always)]
    fn with<R>(&mut self, visit: impl FnOnce(&mut Self) -> R) -> R {
        visit(self)
    }
}
