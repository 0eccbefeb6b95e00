//! What an item does next.
//!
//! An item takes a permit for one of the run's bounds, does the steps that need it, and gives it
//! back. Its goal then says which permit it needs next.

use core::time::Duration;

use super::{
    Action, Goal, Machine, Next, Pending, Step, Storage, Ticket,
    slot::{Permit, Queue},
    storage::Parked,
};
use crate::{AttemptStatus, ItemStatus, seed};

impl<S: Storage, Q: Iterator<Item: Into<Pending>>> Machine<S, Q> {
    #[inline(always)]
    pub(super) fn advance(&mut self, id: u32) -> Next {
        match self.next_step(id) {
            Some(step) => Next::Action(self.issue(id, step)),
            None => self.move_on(id),
        }
    }

    /// The next step under the item's permit, unless none is left.
    #[inline(always)]
    pub(super) fn next_step(&mut self, id: u32) -> Option<Step> {
        match self.slot(id).permit? {
            Permit::Attempt => self.attempt_step(id).or_else(|| self.releasing_step(id)),
            Permit::Evaluation => self.evaluation_step(id).or_else(|| self.releasing_step(id)),
            Permit::Closing => self.closing_step(id),
            Permit::Cleanup => self.cleanup_step(id),
        }
    }

    /// Lease, enter, activate, attempt.
    #[inline(always)]
    fn attempt_step(&mut self, id: u32) -> Option<Step> {
        let (limited, stopped) = (self.config.limited, self.stop.is_some());
        let paused = self.throttle.is_paused(self.now) || self.hold.is_some();
        let slot = self.slot(id);
        // A pause also stops those who were waiting for a lease or entering scopes when it began.
        if slot.releasing || stopped || (paused && slot.scopes.active.is_empty()) {
            return None;
        }
        if limited && !slot.leased {
            return Some(Step::Lease);
        }
        if let Some(scope) = slot.scopes.unentered.pop_first() {
            return Some(Step::Enter(scope));
        }
        if slot.goal != Goal::Attempt {
            slot.releasing = true;
            return Some(Step::Resume);
        }
        Some(slot.scopes.inactive.pop_first().map_or(Step::Attempt, Step::Activate))
    }

    /// Activate, evaluate.
    #[inline(always)]
    fn evaluation_step(&mut self, id: u32) -> Option<Step> {
        let (stopped, paused) = (self.stop.is_some(), self.evaluation_throttle.is_paused(self.now));
        let slot = self.slot(id);
        if slot.releasing || stopped || (paused && slot.scopes.active.is_empty()) {
            return None;
        }
        Some(slot.scopes.inactive.pop_first().map_or(Step::Evaluate, Step::Activate))
    }

    /// Deactivate, release.
    #[inline(always)]
    fn releasing_step(&mut self, id: u32) -> Option<Step> {
        let slot = self.slot(id);
        slot.releasing = true;
        slot.scopes.active.pop_last().map(Step::Deactivate).or(slot.leased.then_some(Step::Release))
    }

    /// Complete, dispose. A stop leaves the rest to the clean-up, unless disposal has begun.
    fn closing_step(&mut self, id: u32) -> Option<Step> {
        let (stopped, deadline) = (self.stop.is_some(), self.now + self.config.cleanup_timeout);
        let slot = self.slot(id);
        if !slot.releasing {
            if stopped {
                return None;
            }
            if let Some(scope) = slot.scopes.open.pop_first() {
                return Some(Step::Complete(scope));
            }
            (slot.releasing, slot.deadline) = (true, deadline);
        }
        slot.scopes.undisposed.pop_last().map(Step::Dispose)
    }

    #[inline(always)]
    pub(super) fn issue(&mut self, id: u32, step: Step) -> Action {
        self.steps_under_way += 1;
        let slot = self.slot(id);
        slot.serial = slot.serial.wrapping_add(1);
        slot.attempts = slot.attempts.saturating_add(u32::from(step == Step::Attempt));
        (slot.step, slot.interrupted) = (Some(step), false);
        let ticket = Ticket { slot: id, serial: slot.serial };
        let (sequence, attempt) = (slot.sequence, slot.attempts);
        let deadline = self.start_timer(id, step);
        Action { ticket, sequence, attempt, step, deadline }
    }

    /// Gives the permit back, and goes on toward the item's goal.
    #[inline(always)]
    fn move_on(&mut self, id: u32) -> Next {
        let slot = self.slot(id);
        let (goal, scopes) = (slot.goal, slot.scopes);
        let closed = slot.permit == Some(Permit::Closing) && slot.releasing;
        self.return_permit(id);
        match goal {
            Goal::Close(status) if closed => self.finish(id, status),
            _ if self.stop.is_some() => self.queue_for_cleanup(id),
            _ if !scopes.unentered.is_empty() => self.wait_in(Queue::Due, id),
            Goal::Attempt => self.wait_in(Queue::Due, id),
            Goal::Retry(status) => self.consider_retry(id, status),
            Goal::Evaluate => self.seek_evaluation(id),
            Goal::Close(status) => self.close(id, status),
        }
    }

    fn wait_in(&mut self, queue: Queue, id: u32) -> Next {
        self.enqueue(queue, id);
        Next::Queued
    }

    fn consider_retry(&mut self, id: u32, status: AttemptStatus) -> Next {
        let slot = self.slot(id);
        let (made, sequence) = (slot.counted, slot.sequence);
        if !self.config.retry.allows(made, status) {
            return self.close(id, status.into());
        }
        if self.config.ask_retry {
            return Next::Action(self.issue(id, Step::AskRetry));
        }
        let item_seed = seed::derive(self.config.seed, sequence.into());
        self.park(id, self.config.retry.delay(made, item_seed))
    }

    pub(super) fn park(&mut self, id: u32, delay: Duration) -> Next {
        let until = self.now + delay;
        self.slot(id).goal = Goal::Attempt;
        if delay.is_zero() {
            self.enqueue(Queue::Due, id);
        } else {
            self.delayed_retries = self.delayed_retries.wrapping_add(1);
            self.storage.park(Parked { until, order: self.delayed_retries, slot: id });
            self.wake_at(until);
        }
        Next::Parked(delay)
    }

    #[inline(always)]
    fn seek_evaluation(&mut self, id: u32) -> Next {
        if !self.config.evaluated {
            return self.close(id, ItemStatus::Succeeded);
        }
        if !self.admits_evaluation() || self.queues.len(Queue::Backlog) > 0 {
            return self.wait_in(Queue::Backlog, id);
        }
        self.take_permit(id, Permit::Evaluation);
        let step = self.evaluation_step(id).expect("evaluations are admitted");
        Next::Action(self.issue(id, step))
    }

    #[inline(always)]
    fn close(&mut self, id: u32, status: ItemStatus) -> Next {
        let slot = self.slot(id);
        slot.goal = Goal::Close(status);
        if slot.scopes.undisposed.is_empty() {
            return self.finish(id, status);
        }
        self.start_closing(id)
    }

    #[inline(never)]
    fn start_closing(&mut self, id: u32) -> Next {
        self.take_permit(id, Permit::Closing);
        self.advance(id)
    }

    #[inline(always)]
    fn finish(&mut self, id: u32, status: ItemStatus) -> Next {
        self.free(id);
        Next::Finished(status)
    }
}
