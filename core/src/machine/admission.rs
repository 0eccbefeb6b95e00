//! Admission: which waiting item goes next, if any may.

use super::{
    Action, Machine, Pending, Storage,
    slot::{Permit, Queue, Slot},
};
use crate::time::Instant;

/// Where the next item comes from.
#[derive(Clone, Copy)]
enum Source {
    Fresh,
    Due,
    Backlog,
    Cleanup,
}

impl<S: Storage, Q: Iterator<Item: Into<Pending>>> Machine<S, Q> {
    /// Starts or continues a waiting item, if the bounds allow one, and gives its first action.
    #[inline]
    pub fn poll(&mut self, now: Instant) -> Option<Action> {
        self.advance_clock(now);
        let (id, permit) = match self.source()? {
            Source::Fresh => (self.launch()?, Permit::Attempt),
            Source::Due => (self.dequeue(Queue::Due)?, Permit::Attempt),
            Source::Backlog => (self.dequeue(Queue::Backlog)?, Permit::Evaluation),
            Source::Cleanup => (self.storage.unpark()?.slot, Permit::Cleanup),
        };
        self.take_permit(id, permit);
        let step = self.next_step(id).expect("an item that takes a permit has a step to do");
        Some(self.issue(id, step))
    }

    /// Whether [`poll`](Self::poll) would give an action, were no time to pass.
    pub fn has_work(&self) -> bool {
        self.source().is_some()
    }

    /// Holds back the items whose [`rank`](Pending::rank) is `launch_limit` or more, until the next call.
    pub fn launch_up_to(&mut self, launch_limit: u32) {
        self.launch_limit = launch_limit;
    }

    /// Lets `change` take items out of those that are left to launch. The next one has been drawn
    /// from them already, and stays only if `change` returns true for it.
    pub fn retain_pending(&mut self, change: impl FnOnce(&mut Q, Pending) -> bool) {
        if self.upcoming.is_some_and(|next| !change(&mut self.pending, next)) {
            self.upcoming = self.pending.next().map(Into::into);
        }
    }

    /// Launches nothing more. The items under way go on to their end, retries included.
    pub fn stop_launching(&mut self) {
        self.upcoming = None;
    }

    #[inline(always)]
    fn source(&self) -> Option<Source> {
        let (config, load) = (&self.config, &self.load);
        if self.stop.is_some() {
            return (self.steps_under_way == 0 && load.live > 0).then_some(Source::Cleanup);
        }
        let backlog = self.queues.len(Queue::Backlog);
        if backlog > 0 && self.admits_evaluation() {
            return Some(Source::Backlog);
        }
        if self.hold.is_some()
            || !self.throttle.admits(self.now, load.attempting)
            || backlog >= config.evaluation_bound
            || load.closing >= config.live_bound
        {
            return None;
        }
        let has_room = self.free.is_some() || !self.storage.is_full();
        let fresh = has_room && self.upcoming.is_some_and(|item| item.rank < self.launch_limit);
        // Fresh items first gives the shortest run: the delays of their own retries start sooner.
        let retries_first = config.retries_first || load.live >= config.live_bound;
        if self.queues.len(Queue::Due) > 0 && (retries_first || !fresh) {
            return Some(Source::Due);
        }
        fresh.then_some(Source::Fresh)
    }

    #[inline(always)]
    pub(super) fn admits_evaluation(&self) -> bool {
        !self.holds_evaluations() && self.evaluation_throttle.admits(self.now, self.load.evaluating)
    }

    #[inline(always)]
    fn launch(&mut self) -> Option<u32> {
        let pending = self.upcoming?;
        self.upcoming = self.pending.next().map(Into::into);
        self.load.live += 1;
        let scopes = self.config.scopes;
        let Some(id) = self.free else {
            self.storage.add(Slot::new(pending, scopes, 0));
            return Some(self.storage.slots().len() as u32 - 1);
        };
        let slot = &mut self.storage.slots_mut()[id as usize];
        self.free = Some(slot.next).filter(|&next| next != id);
        *slot = Slot::new(pending, scopes, slot.serial);
        Some(id)
    }

    #[inline(always)]
    pub(super) fn take_permit(&mut self, id: u32, permit: Permit) {
        let slot = self.slot(id);
        (slot.permit, slot.releasing) = (Some(permit), false);
        *self.permits_taken(permit) += 1;
    }

    #[inline(always)]
    pub(super) fn return_permit(&mut self, id: u32) {
        if let Some(permit) = self.slot(id).permit.take() {
            *self.permits_taken(permit) -= 1;
        }
    }

    fn permits_taken(&mut self, permit: Permit) -> &mut u32 {
        match permit {
            Permit::Attempt => &mut self.load.attempting,
            Permit::Evaluation => &mut self.load.evaluating,
            Permit::Closing | Permit::Cleanup => &mut self.load.closing,
        }
    }

    /// Frees the slot of an item that has ended.
    #[inline(always)]
    pub(super) fn free(&mut self, id: u32) {
        self.return_permit(id);
        self.load.live -= 1;
        self.slot(id).next = self.free.replace(id).unwrap_or(id);
    }
}
