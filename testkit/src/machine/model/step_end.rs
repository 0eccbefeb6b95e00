//! What follows from the input that ends a step.

use std::time::Duration;

use trialrun_core::{
    AttemptStatus, ErrorKind, ItemStatus,
    machine::{Goal, Input, Reply, Ruling, Step, Stop},
    time::millis,
};

use super::{Activity, Model, Scope, Throttling, next_step::status_after};

const FATAL: Input = Input::Failed(ErrorKind::Fatal);

impl Model {
    /// Whether the step of `sequence` can end with `input`.
    pub(crate) fn accepts(&mut self, sequence: u32, input: Input) -> bool {
        let item = self.item(sequence);
        match (input, item.step) {
            (Input::Done | Input::Failed(_), _)
            | (Input::Clashed, Some(Step::Enter(_)))
            | (Input::Retry(_), Some(Step::AskRetry)) => true,
            (input, _) => input == Input::Abandoned && item.interrupted,
        }
    }

    pub(crate) fn handle(&mut self, sequence: u32, input: Input) -> Reply {
        let (now, is_stopped) = (self.state.now, self.state.stop.is_some());
        let item = self.item(sequence);
        let (step, is_late) = (item.step.take().expect("it is under way"), item.is_late(now));
        (item.timer, item.interrupted) = (None, false);
        match step {
            Step::Attempt | Step::Resume => item.activity = Activity::AfterAttempt,
            Step::Evaluate => item.activity = Activity::AfterEvaluation,
            _ => {}
        }
        let ruling = match step {
            Step::Attempt | Step::Evaluate | Step::AskRetry if is_stopped => Ruling::Interrupted,
            Step::Attempt | Step::Evaluate if input == FATAL => self.fail(Stop::Fatal),
            Step::Attempt => self.attempted(sequence, input, is_late),
            Step::Evaluate => self.evaluated(sequence, input, is_late),
            Step::AskRetry => match (input, item.goal) {
                (Input::Retry(delay), _) if delay <= millis(4_294_967_294) => {
                    return Reply { ruling: Ruling::Accepted, next: self.park(sequence, delay) };
                }
                (Input::Done, Goal::Retry(last)) => {
                    item.goal = Goal::Close(status_after(last));
                    Ruling::Accepted
                }
                _ => {
                    item.goal = Goal::Close(ItemStatus::ExecutionFailed);
                    Ruling::Failed
                }
            },
            _ => self.lease_or_scope_step_ended(sequence, step, input),
        };
        let activity = self.item(sequence).activity;
        Reply { ruling, next: self.advance(sequence, activity) }
    }

    fn attempted(&mut self, sequence: u32, input: Input, is_late: bool) -> Ruling {
        let (ruling, goal) = match (is_late, input) {
            (true, _) => (Ruling::TimedOut, Goal::Retry(AttemptStatus::TimedOut)),
            (_, Input::Done) => (Ruling::Accepted, Goal::Evaluate),
            (_, Input::Failed(ErrorKind::Throttled(wait))) => {
                return self.throttled(Step::Attempt, wait);
            }
            (_, Input::Failed(ErrorKind::Canceled)) => {
                (Ruling::Canceled, Goal::Retry(AttemptStatus::Canceled))
            }
            (_, Input::Failed(ErrorKind::Permanent)) => {
                (Ruling::Failed, Goal::Close(ItemStatus::ExecutionFailed))
            }
            (_, Input::Failed(ErrorKind::Unknown)) => {
                (Ruling::Failed, Goal::Close(ItemStatus::EvaluationFailed))
            }
            _ => (Ruling::Failed, Goal::Retry(AttemptStatus::Failed)),
        };
        let item = self.item(sequence);
        (item.goal, item.counted) = (goal, item.counted + 1);
        self.not_throttled(Step::Attempt, ruling)
    }

    fn evaluated(&mut self, sequence: u32, input: Input, is_late: bool) -> Ruling {
        let (ruling, status) = match (is_late, input) {
            (true, _) => (Ruling::TimedOut, ItemStatus::EvaluationFailed),
            (_, Input::Done) => (Ruling::Accepted, ItemStatus::Succeeded),
            (_, Input::Failed(ErrorKind::Throttled(wait))) => {
                return self.throttled(Step::Evaluate, wait);
            }
            _ => (Ruling::Failed, ItemStatus::EvaluationFailed),
        };
        self.item(sequence).goal = Goal::Close(status);
        self.not_throttled(Step::Evaluate, ruling)
    }

    /// The rate-limit state of steps of this kind, and how many of them may run at once.
    fn throttling(&mut self, step: Step) -> (&mut Throttling, u32) {
        match step {
            Step::Attempt => (&mut self.state.attempts, self.rules.config.concurrency),
            _ => (&mut self.state.evaluations, self.rules.config.evaluation_bound),
        }
    }

    /// Once as many steps as may run at once have ended unthrottled, the lowered concurrency rises
    /// by an eighth of its full value.
    fn not_throttled(&mut self, step: Step, ruling: Ruling) -> Ruling {
        let (throttling, bound) = self.throttling(step);
        if ruling == Ruling::Accepted {
            throttling.throttled_for = Duration::ZERO;
        }
        throttling.unthrottled_steps += 1;
        if throttling.unthrottled_steps == bound - throttling.lowered_by {
            throttling.unthrottled_steps = 0;
            throttling.lowered_by = throttling.lowered_by.saturating_sub(bound.div_ceil(8));
        }
        ruling
    }

    fn throttled(&mut self, step: Step, wait: Duration) -> Ruling {
        let (wait, now, budget) =
            (wait.max(millis(1)), self.state.now, self.rules.config.throttle_budget);
        let (throttling, bound) = self.throttling(step);
        let (until, was_paused) = (now + wait, now < throttling.paused_until);
        throttling.throttled_for += match was_paused {
            true => until.since(throttling.paused_until),
            false => wait.max(budget / 1000),
        };
        if throttling.throttled_for > budget {
            return self.fail(Stop::Throttled);
        }
        if !was_paused {
            throttling.lowered_by += (bound - throttling.lowered_by) / 2;
        }
        (throttling.unthrottled_steps, throttling.paused_until) =
            (0, throttling.paused_until.max(until));
        Ruling::Throttled(wait)
    }

    fn lease_or_scope_step_ended(&mut self, sequence: u32, step: Step, input: Input) -> Ruling {
        let (is_stopped, prerequisites) =
            (self.state.stop.is_some(), self.rules.config.prerequisites);
        let (goal, counted) = (self.item(sequence).goal, self.item(sequence).counted);
        let may_attempt = match goal {
            Goal::Retry(last) => self.may_retry(counted, last),
            goal => goal == Goal::Attempt,
        };
        let item = self.item(sequence);
        let mut set = |scope: u8, state| item.scopes[usize::from(scope)] = state;
        match (step, input) {
            (Step::Enter(scope), Input::Done | Input::Clashed) | (Step::Deactivate(scope), _) => {
                set(scope, Scope::Idle);
            }
            (Step::Enter(scope) | Step::Dispose(scope), _) => set(scope, Scope::Gone),
            (Step::Activate(scope), Input::Done) => set(scope, Scope::Active),
            (Step::Activate(scope), _) => set(scope, Scope::Broken),
            (Step::Complete(scope) | Step::Abort(scope), _) => set(scope, Scope::Closed),
            (Step::Lease | Step::Release, _) => {
                item.leased = (step, input) == (Step::Lease, Input::Done);
            }
            _ => {}
        }
        match step {
            _ if input == Input::Done => Ruling::Accepted,
            Step::Lease | Step::Enter(_) | Step::Activate(_) if is_stopped => Ruling::Interrupted,
            Step::Lease => self.fail(Stop::Fatal),
            Step::Enter(scope) | Step::Activate(scope)
                if may_attempt && prerequisites >> scope & 1 == 1 =>
            {
                if input == FATAL {
                    return self.fail(Stop::Fatal);
                }
                for later in item.scopes.iter_mut().filter(|scope| **scope == Scope::Unentered) {
                    *later = Scope::Gone;
                }
                (item.goal, item.activity) =
                    (Goal::Close(ItemStatus::PrerequisiteFailed), Activity::AfterAttempt);
                Ruling::Blocked
            }
            _ => Ruling::Failed,
        }
    }

    fn fail(&mut self, why: Stop) -> Ruling {
        self.stop(why);
        Ruling::Fatal
    }
}
