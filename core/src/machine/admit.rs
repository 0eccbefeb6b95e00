//! Admission: which waiting item goes next, if any may.

use super::{
    Action, Goal, Machine, Pending, Step, Storage,
    queues::Queue,
    slot::{Seat, Slot},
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
    /// Takes up a waiting item, if the bounds allow one, and gives its first action.
    #[inline(always)]
    pub fn poll(&mut self, now: Instant) -> Option<Action> {
        self.tick(now);
        let (id, seat) = match self.source()? {
            Source::Fresh => (self.launch()?, Seat::Attempt),
            Source::Due => (self.dequeue(Queue::Due)?, Seat::Attempt),
            Source::Backlog => (self.dequeue(Queue::Backlog)?, Seat::Evaluation),
            Source::Cleanup => (self.storage.unpark()?.slot, Seat::Cleanup),
        };
        self.take_seat(id, seat);
        let is_plain = self.is_plain && self.slot(id).goal == Goal::Attempt;
        let step = if is_plain { Step::Attempt } else { self.first_step(id) };
        Some(self.issue(id, step))
    }

    #[inline(never)]
    fn first_step(&mut self, id: u32) -> Step {
        self.next_step(id).expect("an item that takes a seat has a step to do in it")
    }

    /// Whether [`poll`](Self::poll) would give an action, were no time to pass.
    #[inline]
    pub fn has_work(&self) -> bool {
        self.source().is_some()
    }

    /// Holds back the items whose [`rank`](Pending::rank) is `horizon` or more, until the next call.
    pub fn launch_up_to(&mut self, horizon: u32) {
        self.horizon = horizon;
    }

    /// Launches nothing more. The items under way go on to their end, retries included.
    pub fn stop_launching(&mut self) {
        self.upcoming = None;
    }

    #[inline(always)]
    fn source(&self) -> Option<Source> {
        let (config, load) = (&self.config, &self.load);
        if self.stop.is_some() {
            return (self.working == 0 && load.live > 0).then_some(Source::Cleanup);
        }
        let backlog = self.queues.len(Queue::Backlog);
        if backlog > 0 && self.evaluation_throttle.admits(self.now, load.evaluating) {
            return Some(Source::Backlog);
        }
        if !self.throttle.admits(self.now, load.attempting)
            || backlog >= config.evaluation_bound
            || load.closing >= config.live_bound
        {
            return None;
        }
        let has_room = self.free.is_some() || !self.storage.is_full();
        let fresh = has_room && self.upcoming.is_some_and(|item| item.rank < self.horizon);
        // Fresh items first gives the shortest run: the delays of their own retries start sooner.
        let retries_first = config.retries_first || load.live >= config.live_bound;
        if self.queues.len(Queue::Due) > 0 && (retries_first || !fresh) {
            return Some(Source::Due);
        }
        fresh.then_some(Source::Fresh)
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

    #[inline]
    pub(super) fn take_seat(&mut self, id: u32, seat: Seat) {
        let slot = self.slot(id);
        (slot.seat, slot.leaving) = (Some(seat), false);
        *self.occupancy(seat) += 1;
    }

    #[inline]
    pub(super) fn leave_seat(&mut self, id: u32) {
        if let Some(seat) = self.slot(id).seat.take() {
            *self.occupancy(seat) -= 1;
        }
    }

    #[inline]
    fn occupancy(&mut self, seat: Seat) -> &mut u32 {
        match seat {
            Seat::Attempt => &mut self.load.attempting,
            Seat::Evaluation => &mut self.load.evaluating,
            Seat::Closing | Seat::Cleanup => &mut self.load.closing,
        }
    }

    /// Ends an item's life.
    pub(super) fn free(&mut self, id: u32) {
        self.leave_seat(id);
        self.release(id);
    }

    /// Makes the slot of an item that holds nothing free for another.
    #[inline(always)]
    pub(super) fn release(&mut self, id: u32) {
        self.load.live -= 1;
        self.slot(id).next = self.free.replace(id).unwrap_or(id);
    }
}
