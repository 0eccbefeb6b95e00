//! Interrupting the steps whose time is up, and giving back time that was not theirs.

use std::time::Duration;

use trialrun_core::{
    machine::{Action, Adjustment, Interrupt},
    time::Instant,
};

use super::Scheduler;
use crate::journal::StateMachineCall;

impl<C, O> Scheduler<'_, C, O> {
    /// The next step whose time is up.
    pub(in crate::driver) fn next_interrupt(&mut self, now: Instant) -> Option<Interrupt> {
        let now = self.advance_to(now);
        let interrupt = self.machine.poll_interrupt(now)?;
        let (ticket, call) = match interrupt {
            Interrupt::Signal(ticket) => (ticket, StateMachineCall::Signal),
            Interrupt::Abandon(ticket) => (ticket, StateMachineCall::Abandon),
        };
        self.write_call(self.machine.action_in(ticket.slot).map(|action| action.sequence), call);
        Some(interrupt)
    }

    /// Changes the timeout of the step that this `worker` is doing.
    pub(in crate::driver) fn adjust_timeout_of(
        &mut self,
        worker: u32,
        now: Instant,
        change: Adjustment,
    ) {
        if let Some(action) = self.action_of(worker) {
            self.adjust_timeout(now, &action, change);
        }
    }

    fn action_of(&self, worker: u32) -> Option<Action> {
        self.machine.action_in(self.workers.slot_of(worker)?)
    }

    /// Changes the timeout of `action`, and tells its trial the new deadline.
    fn adjust_timeout(&mut self, now: Instant, action: &Action, change: Adjustment) {
        let now = self.advance_to(now);
        self.machine.adjust(now, action.ticket, change).expect("the step is under way");
        self.write_call(Some(action.sequence), StateMachineCall::Adjust(change));
        let deadline = self.machine.action_in(action.ticket.slot).map(|action| action.deadline);
        self.workers.doing(action.ticket).trial.set_deadline(deadline.unwrap_or(Instant::NEVER));
    }

    /// Extends the timeout of `action` by the time that it has waited for a thread, or that a
    /// simulation has held it back. Says whether there was any.
    pub(in crate::driver) fn extend_by_scheduling_delay(
        &mut self,
        now: Instant,
        action: &Action,
    ) -> bool {
        let scheduling_delay = &self.workers.doing(action.ticket).trial.scheduling_delay;
        let mut waited = Duration::ZERO;
        if let Some(simulation) = &self.run.simulation {
            waited = scheduling_delay.take_held() + simulation.take_held_time(action.ticket.slot);
        }
        if !self.run.simulation.as_ref().is_some_and(|it| it.has_skipped_a_spin()) {
            waited += scheduling_delay.take(self.run.clock.without_stalls(now));
        }
        if !waited.is_zero() {
            self.adjust_timeout(now, action, Adjustment::Extend(waited));
        }
        !waited.is_zero()
    }

    /// The same for each step that is about to time out.
    pub(in crate::driver) fn extend_overdue_steps(&mut self, now: Instant) {
        while self.machine.overdue(now).is_some_and(|it| self.extend_by_scheduling_delay(now, &it))
        {
        }
    }

    /// Gives a stall back to every step but that of the `worker` which caused it, if one did.
    pub(in crate::driver) fn excuse_stall(&mut self, stall: Duration, worker: Option<u32>) {
        let blocker = worker.and_then(|id| self.action_of(id));
        self.machine.excuse(stall, blocker.map(|it| it.ticket)).expect("the step is under way");
        self.write_call(blocker.map(|it| it.sequence), StateMachineCall::Excuse(stall));
        if let Some(blocker) = blocker.filter(|_| self.machine.load().live > 1) {
            self.stalls.add(stall, blocker.sequence);
        }
    }

    /// Observers and the journal hold up every worker, so the time that they have taken `since`
    /// counts toward no timeout. Gives the time now, and how much was given back.
    pub(in crate::driver) fn excuse_own_time(&mut self, since: Instant) -> (Instant, Duration) {
        let (now, stall) = self.run.clock.read_after(since);
        if let Some(stall) = stall {
            self.excuse_stall(stall, None);
        }
        (now, stall.unwrap_or_default())
    }
}
