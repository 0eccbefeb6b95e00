//! Stopping a run: interrupt what is under way, wait for it, then clean up one item at a time.

use super::{Machine, Next, Pending, Step, Stop, Storage, slot::Queue, storage::Parked};
use crate::time::Instant;

impl<S: Storage, Q: Iterator<Item: Into<Pending>>> Machine<S, Q> {
    /// Stops the run. From now on the only steps that start are `Deactivate`, `Release`, `Abort`
    /// and `Dispose`. Items that are waiting and have entered no scope are dropped at once.
    ///
    /// A run that has already been stopped keeps its first cause.
    pub fn cancel(&mut self, now: Instant) {
        self.advance_clock(now);
        if self.stop.is_none() {
            self.halt(Stop::Canceled);
        }
    }

    pub(super) fn halt(&mut self, why: Stop) {
        self.stop = Some(why);
        while let Some(parked) = self.storage.unpark() {
            self.enqueue(Queue::Due, parked.slot);
        }
        while let Some(id) = self.dequeue(Queue::Due).or_else(|| self.dequeue(Queue::Backlog)) {
            self.queue_for_cleanup(id);
        }
        for id in 0..self.storage.slots().len() as u32 {
            let slot = self.slot(id);
            let may_wait = matches!(
                slot.step,
                Some(
                    Step::Lease
                        | Step::Enter(_)
                        | Step::Attempt
                        | Step::Evaluate
                        | Step::Complete(_)
                )
            );
            if may_wait && !slot.interrupted {
                self.clear_timer(id);
                self.set_timer(id, Queue::Stopping, self.now);
            }
        }
    }

    /// Leaves an unfinished item for the clean-up, if it has anything to clean up.
    pub(super) fn queue_for_cleanup(&mut self, id: u32) -> Next {
        let slot = self.slot(id);
        if slot.scopes.undisposed.is_empty() {
            self.free(id);
            return Next::Dropped;
        }
        // With one time for all, they come back in sequence order.
        let parked = Parked { until: Instant(0), order: slot.sequence, slot: id };
        self.storage.park(parked);
        Next::Queued
    }

    /// Abort, dispose.
    pub(super) fn cleanup_step(&mut self, id: u32) -> Option<Step> {
        let deadline = *self.cleanup_deadline.get_or_insert(self.now + self.config.cleanup_timeout);
        let slot = self.slot(id);
        slot.deadline = deadline;
        let abort = slot.scopes.open.pop_last().map(Step::Abort);
        abort.or_else(|| slot.scopes.undisposed.pop_last().map(Step::Dispose))
    }
}
