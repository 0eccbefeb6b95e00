//! How the result of a step counts, and what it changes about its item.

use core::time::Duration;

use super::{
    Goal, Input, Machine, Pending, Refused, Reply, Ruling, Step, Stop, Storage, Ticket,
    slot::ScopeSet,
};
use crate::{
    AttemptStatus, ErrorKind, ItemStatus,
    time::{Instant, MAX_WAIT},
};

/// Whether `step` can end with `input`.
fn fits(step: Step, input: Input, interrupted: bool) -> bool {
    match input {
        Input::Done | Input::Failed(_) => true,
        Input::Abandoned => interrupted,
        Input::Clashed => matches!(step, Step::Enter(_)),
        Input::Retry(_) => step == Step::AskRetry,
    }
}

impl<S: Storage, Q: Iterator<Item: Into<Pending>>> Machine<S, Q> {
    /// Takes the result of a step, and says how it counts and what its item does next.
    #[inline]
    pub fn handle(&mut self, now: Instant, ticket: Ticket, input: Input) -> Result<Reply, Refused> {
        let step = self.step_of(ticket)?;
        let id = ticket.slot;
        if !fits(step, input, self.slot(id).interrupted) {
            return Err(Refused::Input { step, input });
        }
        self.advance_clock(now);
        let late = self.end_step(id);
        let ruling = self.rule(id, step, input, late);
        let next = match (input, ruling) {
            (Input::Retry(delay), Ruling::Accepted) => self.park(id, delay),
            _ => self.advance(id),
        };
        Ok(Reply { ruling, next })
    }

    #[inline(always)]
    fn rule(&mut self, id: u32, step: Step, input: Input, late: bool) -> Ruling {
        match step {
            Step::Attempt => self.rule_attempt(id, input, late),
            Step::Evaluate => self.rule_evaluation(id, input, late),
            Step::AskRetry => self.rule_retry(id, input),
            _ => self.rule_resource(id, step, input),
        }
    }

    /// The first rule that fits: the run had stopped, the set-up is broken, the deadline had
    /// passed, and only then what the task said.
    #[inline(always)]
    fn rule_attempt(&mut self, id: u32, input: Input, late: bool) -> Ruling {
        self.slot(id).releasing = true;
        let (ruling, goal) = match input {
            _ if self.stop.is_some() => return Ruling::Interrupted,
            Input::Failed(ErrorKind::Fatal) => return self.fail_run(Stop::Fatal),
            _ if late => (Ruling::TimedOut, Goal::Retry(AttemptStatus::TimedOut)),
            Input::Done => (Ruling::Accepted, Goal::Evaluate),
            Input::Failed(ErrorKind::Throttled(wait)) => {
                let pause = self.throttle.hit(self.now, wait, self.config.throttle_budget);
                return self.rule_pause(pause);
            }
            Input::Failed(ErrorKind::Canceled) => {
                (Ruling::Canceled, Goal::Retry(AttemptStatus::Canceled))
            }
            Input::Failed(ErrorKind::Permanent) => {
                (Ruling::Failed, Goal::Close(ItemStatus::ExecutionFailed))
            }
            Input::Failed(ErrorKind::Unknown) => {
                (Ruling::Failed, Goal::Close(ItemStatus::EvaluationFailed))
            }
            _ => (Ruling::Failed, Goal::Retry(AttemptStatus::Failed)),
        };
        self.throttle.pass(ruling == Ruling::Accepted);
        let slot = self.slot(id);
        (slot.goal, slot.counted) = (goal, slot.counted.saturating_add(1));
        ruling
    }

    #[inline(always)]
    fn rule_evaluation(&mut self, id: u32, input: Input, late: bool) -> Ruling {
        self.slot(id).releasing = true;
        let (ruling, status) = match input {
            _ if self.stop.is_some() => return Ruling::Interrupted,
            Input::Failed(ErrorKind::Fatal) => return self.fail_run(Stop::Fatal),
            _ if late => (Ruling::TimedOut, ItemStatus::EvaluationFailed),
            Input::Done => (Ruling::Accepted, ItemStatus::Succeeded),
            Input::Failed(ErrorKind::Throttled(wait)) => {
                let budget = self.config.throttle_budget;
                let pause = self.evaluation_throttle.hit(self.now, wait, budget);
                return self.rule_pause(pause);
            }
            _ => (Ruling::Failed, ItemStatus::EvaluationFailed),
        };
        self.evaluation_throttle.pass(ruling == Ruling::Accepted);
        self.slot(id).goal = Goal::Close(status);
        ruling
    }

    /// A throttled item keeps its goal, and so repeats the step. `None` is a spent budget.
    fn rule_pause(&mut self, pause: Option<(Duration, Instant)>) -> Ruling {
        let Some((wait, until)) = pause else { return self.fail_run(Stop::Throttled) };
        self.wake_at(until);
        Ruling::Throttled(wait)
    }

    fn rule_retry(&mut self, id: u32, input: Input) -> Ruling {
        let (ruling, status) = match (input, self.slot(id).goal) {
            _ if self.stop.is_some() => return Ruling::Interrupted,
            (Input::Retry(delay), _) if delay <= MAX_WAIT => return Ruling::Accepted,
            (Input::Done, Goal::Retry(status)) => (Ruling::Accepted, status.into()),
            _ => (Ruling::Failed, ItemStatus::ExecutionFailed),
        };
        self.slot(id).goal = Goal::Close(status);
        ruling
    }

    /// The steps that take or give back a lease or a scope.
    fn rule_resource(&mut self, id: u32, step: Step, input: Input) -> Ruling {
        let stopped = self.stop.is_some();
        let (prerequisites, retry) = (ScopeSet(self.config.prerequisites), self.config.retry);
        let done = input == Input::Done;
        let slot = self.slot(id);
        let scopes = &mut slot.scopes;
        match step {
            Step::Lease => slot.leased = done,
            Step::Release => slot.leased = false,
            Step::Enter(scope) if done || input == Input::Clashed => {
                scopes.undisposed.insert(scope);
                scopes.open.insert(scope);
                scopes.inactive.insert(scope);
            }
            Step::Activate(scope) if done => scopes.active.insert(scope),
            Step::Deactivate(scope) => scopes.inactive.insert(scope),
            _ => {}
        }
        let before_attempt = match slot.goal {
            Goal::Attempt => true,
            Goal::Retry(status) => retry.allows(slot.counted, status),
            Goal::Evaluate | Goal::Close(_) => false,
        };
        match step {
            _ if done => Ruling::Accepted,
            Step::Lease | Step::Enter(_) | Step::Activate(_) if stopped => Ruling::Interrupted,
            // A broken limiter must not read as poor quality.
            Step::Lease => self.fail_run(Stop::Fatal),
            Step::Enter(scope) | Step::Activate(scope)
                if before_attempt && prerequisites.contains(scope) =>
            {
                if input == Input::Failed(ErrorKind::Fatal) {
                    return self.fail_run(Stop::Fatal);
                }
                slot.scopes.unentered = ScopeSet::default();
                (slot.goal, slot.releasing) = (Goal::Close(ItemStatus::PrerequisiteFailed), true);
                Ruling::Blocked
            }
            _ => Ruling::Failed,
        }
    }

    fn fail_run(&mut self, why: Stop) -> Ruling {
        self.halt(why);
        Ruling::Fatal
    }
}
