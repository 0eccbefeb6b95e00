//! Deadlines: setting them, moving them, and what happens when they pass.

use core::time::Duration;

use super::{
    Action, Adjustment, Interrupt, Machine, Pending, Refused, Step, Storage, Ticket, slot::Queue,
};
use crate::time::Instant;

impl<S: Storage, Q: Iterator<Item: Into<Pending>>> Machine<S, Q> {
    /// When to call [`poll_interrupt`](Self::poll_interrupt) and then [`poll`](Self::poll).
    ///
    /// It only moves earlier until it has passed, so one timer serves a whole run and is seldom
    /// reset. It may turn out that there is nothing to do by then.
    pub fn deadline(&self) -> Option<Instant> {
        Some(self.next_wake_up).filter(|&next_wake_up| next_wake_up != Instant::NEVER)
    }

    /// The next step whose time is up.
    pub fn poll_interrupt(&mut self, now: Instant) -> Option<Interrupt> {
        self.advance_clock(now);
        if self.now < self.next_wake_up {
            return None;
        }
        match self.first_timer() {
            Some((deadline, id)) if deadline <= self.now => Some(self.interrupt(id)),
            earliest => {
                let others = [
                    earliest.map(|timer| timer.0),
                    self.next_due(),
                    self.throttle.reopens(self.now),
                    self.evaluation_throttle.reopens(self.now),
                ];
                self.next_wake_up = others.into_iter().flatten().min().unwrap_or(Instant::NEVER);
                None
            }
        }
    }

    /// The step that [`poll_interrupt`](Self::poll_interrupt) would time out, so that a driver can
    /// [extend](Adjustment::Extend) it first.
    pub fn overdue(&self, now: Instant) -> Option<Action> {
        let (_, id) = self.first_timer().filter(|timer| timer.0 <= self.now.max(now))?;
        self.action_in(id).filter(|_| self.is_timed(id))
    }

    fn first_timer(&self) -> Option<(Instant, u32)> {
        let firsts = Queue::TIMERS.into_iter().filter_map(|queue| self.queues.first(queue));
        firsts
            .map(|id| (self.storage.slots()[id as usize].deadline, id))
            .min_by_key(|timer| timer.0)
    }

    /// Whether the timeout of an attempt or an evaluation is running.
    fn is_timed(&self, id: u32) -> bool {
        matches!(self.storage.slots()[id as usize].queue, Some(Queue::Attempt | Queue::Evaluation))
    }

    /// Changes the timeout of the step that has `ticket`.
    pub fn adjust(&mut self, now: Instant, ticket: Ticket, why: Adjustment) -> Result<(), Refused> {
        let step = self.step_of(ticket)?;
        let id = ticket.slot;
        self.advance_clock(now);
        match why {
            Adjustment::Extend(extra) if self.is_timed(id) => {
                let deadline = self.slot(id).deadline + extra;
                if let Some(queue) = self.queues.remove(self.storage.slots_mut(), id) {
                    self.set_timer(id, queue, deadline);
                }
            }
            Adjustment::Extend(_) => {}
            // Otherwise a deadline that has passed stays passed.
            _ if self.stop.is_some() || self.storage.slots()[id as usize].is_late(self.now) => {}
            _ if !matches!(step, Step::Attempt | Step::Evaluate) => {}
            Adjustment::Suspend => self.clear_timer(id),
            Adjustment::Restart => {
                self.clear_timer(id);
                self.start_timer(id, step);
            }
        }
        Ok(())
    }

    /// Gives `stall` back to every step but `blocker`, which kept them from running for that long.
    pub fn excuse(&mut self, stall: Duration, blocker: Option<Ticket>) -> Result<(), Refused> {
        blocker.map(|ticket| self.step_of(ticket)).transpose()?;
        let slots = self.storage.slots_mut();
        let own_timer = blocker.and_then(|Ticket { slot: id, .. }| {
            Some((id, self.queues.remove(slots, id)?, slots[id as usize].deadline))
        });
        for queue in [Queue::Attempt, Queue::Evaluation, Queue::Grace, Queue::Cleanup] {
            self.queues.for_each(slots, queue, |slot| slot.deadline = slot.deadline + stall);
        }
        if let Some((id, queue, deadline)) = own_timer {
            self.set_timer(id, queue, deadline);
        }
        Ok(())
    }

    /// Moves the clock on, and with it the retries whose delay is over.
    #[inline(always)]
    pub(super) fn advance_clock(&mut self, now: Instant) {
        self.now = self.now.max(now);
        if self.now >= self.next_wake_up {
            self.unpark_due();
        }
    }

    fn unpark_due(&mut self) {
        while self.next_due().is_some_and(|due| due <= self.now)
            && let Some(parked) = self.storage.unpark()
        {
            self.enqueue(Queue::Due, parked.slot);
        }
    }

    /// After a stop, what is parked waits for the clean-up and not for a time.
    fn next_due(&self) -> Option<Instant> {
        self.storage.first_parked().filter(|_| self.stop.is_none()).map(|parked| parked.until)
    }

    #[inline(always)]
    pub(super) fn start_timer(&mut self, id: u32, step: Step) -> Instant {
        match step {
            Step::Attempt => self.time_out(id, Queue::Attempt, self.config.timeout_of(step)),
            Step::Evaluate => self.time_out(id, Queue::Evaluation, self.config.timeout_of(step)),
            // These share a deadline with the item's other steps of the kind.
            Step::Abort(_) | Step::Dispose(_) => {
                let deadline = self.slot(id).deadline;
                self.set_timer(id, Queue::Cleanup, deadline)
            }
            _ => Instant::NEVER,
        }
    }

    /// Notes that the step of `id` is over, and says whether it overran.
    #[inline(always)]
    pub(super) fn end_step(&mut self, id: u32) -> bool {
        let late = self.storage.slots()[id as usize].is_late(self.now);
        self.clear_timer(id);
        self.slot(id).step = None;
        self.steps_under_way -= 1;
        late
    }

    fn interrupt(&mut self, id: u32) -> Interrupt {
        let queue = self.queues.remove(self.storage.slots_mut(), id);
        let slot = self.slot(id);
        slot.interrupted = true;
        let ticket = Ticket { slot: id, serial: slot.serial };
        match (queue, slot.step) {
            (Some(Queue::Grace | Queue::Cleanup), _) | (_, Some(Step::Lease)) => {
                return Interrupt::Abandon(ticket);
            }
            (_, Some(Step::Attempt | Step::Evaluate)) => {
                self.time_out(id, Queue::Grace, self.config.grace)
            }
            _ => self.time_out(id, Queue::Cleanup, Some(self.config.cleanup_timeout)),
        };
        Interrupt::Signal(ticket)
    }

    #[inline(always)]
    fn time_out(&mut self, id: u32, queue: Queue, after: Option<Duration>) -> Instant {
        after.map_or(Instant::NEVER, |after| self.set_timer(id, queue, self.now + after))
    }

    #[inline(always)]
    pub(super) fn set_timer(&mut self, id: u32, queue: Queue, deadline: Instant) -> Instant {
        self.queues.insert(self.storage.slots_mut(), queue, id, deadline);
        self.wake_at(deadline);
        deadline
    }

    #[inline(always)]
    pub(super) fn clear_timer(&mut self, id: u32) {
        self.queues.remove(self.storage.slots_mut(), id);
    }

    pub(super) fn wake_at(&mut self, deadline: Instant) {
        self.next_wake_up = self.next_wake_up.min(deadline);
    }
}
