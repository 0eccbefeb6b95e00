//! What the report of a step means.

use std::time::Duration;

use trialrun_core::{
    AttemptStatus, ErrorKind, ItemStatus,
    machine::{Goal, Input, Reply, Ruling, Step, Stop},
    time::millis,
};

use super::{Model, Pace, Place, Scope, life::status_after};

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
            Step::Attempt | Step::Resume => item.place = Place::AfterAttempt,
            Step::Evaluate => item.place = Place::AfterEvaluation,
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
            _ => self.took_or_gave_back(sequence, step, input),
        };
        let place = self.item(sequence).place;
        Reply { ruling, next: self.go(sequence, place) }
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
            _ => (Ruling::Failed, Goal::Retry(AttemptStatus::Failed)),
        };
        let item = self.item(sequence);
        (item.goal, item.counted) = (goal, item.counted + 1);
        self.got_through(Step::Attempt, ruling)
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
        self.got_through(Step::Evaluate, ruling)
    }

    /// The pace of steps of this kind, and their bound.
    fn pace(&mut self, step: Step) -> (&mut Pace, u32) {
        match step {
            Step::Attempt => (&mut self.state.attempts, self.rules.config.concurrency),
            _ => (&mut self.state.evaluations, self.rules.config.evaluation_bound),
        }
    }

    /// A full round of steps with no throttle wins back an eighth of their bound.
    fn got_through(&mut self, step: Step, ruling: Ruling) -> Ruling {
        let (pace, bound) = self.pace(step);
        if ruling == Ruling::Accepted {
            pace.throttled_for = Duration::ZERO;
        }
        pace.streak += 1;
        if pace.streak == bound - pace.lowered_by {
            pace.streak = 0;
            pace.lowered_by = pace.lowered_by.saturating_sub(bound.div_ceil(8));
        }
        ruling
    }

    fn throttled(&mut self, step: Step, wait: Duration) -> Ruling {
        let (wait, now, budget) =
            (wait.max(millis(1)), self.state.now, self.rules.config.throttle_budget);
        let (pace, bound) = self.pace(step);
        let (until, was_paused) = (now + wait, now < pace.paused_until);
        pace.throttled_for += match was_paused {
            true => until.since(pace.paused_until),
            false => wait.max(budget / 1000),
        };
        if pace.throttled_for > budget {
            return self.fail(Stop::Throttled);
        }
        if !was_paused {
            pace.lowered_by += (bound - pace.lowered_by) / 2;
        }
        (pace.streak, pace.paused_until) = (0, pace.paused_until.max(until));
        Ruling::Throttled(wait)
    }

    fn took_or_gave_back(&mut self, sequence: u32, step: Step, input: Input) -> Ruling {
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
                (item.goal, item.place) =
                    (Goal::Close(ItemStatus::PrerequisiteFailed), Place::AfterAttempt);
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
