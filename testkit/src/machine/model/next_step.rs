//! What an item does next.

use std::time::Duration;

use trialrun_core::{
    AttemptStatus, ItemStatus,
    machine::{Action, Goal, Next, Step},
    time::Instant,
};

use super::{Activity, Item, Model, Scope, State, Timer, ticket_of};

const OPEN: &[Scope] = &[Scope::Idle, Scope::Broken];

impl Model {
    /// Sets the activity of an item, and moves it on until it starts a step, waits or ends.
    pub(super) fn advance(&mut self, sequence: u32, activity: Activity) -> Next {
        let (now, config) = (self.state.now, self.rules.config);
        let State { attempts, evaluations, .. } = &self.state;
        let is_paused =
            self.is_paused(if activity == Activity::Evaluating { evaluations } else { attempts });
        let is_stopped = self.state.stop.is_some();
        let item = self.item(sequence);
        item.activity = activity;
        let is_held = is_stopped || is_paused && item.last(&[Scope::Active]).is_none();
        let step = match activity {
            Activity::Attempting if is_held => {
                return self.advance(sequence, Activity::AfterAttempt);
            }
            Activity::Attempting => (config.limited && !item.leased)
                .then_some(Step::Lease)
                .or(item.first(&[Scope::Unentered]).map(Step::Enter))
                .or((item.goal != Goal::Attempt).then_some(Step::Resume))
                .or(item.first(&[Scope::Idle]).map(Step::Activate))
                .or(Some(Step::Attempt)),
            Activity::Evaluating if is_held => {
                return self.advance(sequence, Activity::AfterEvaluation);
            }
            Activity::Evaluating => {
                item.first(&[Scope::Idle]).map(Step::Activate).or(Some(Step::Evaluate))
            }
            Activity::AfterAttempt | Activity::AfterEvaluation => {
                let deactivate = item.last(&[Scope::Active]).map(Step::Deactivate);
                deactivate.or(item.leased.then_some(Step::Release))
            }
            Activity::Completing if is_stopped => None,
            Activity::Completing => match item.first(OPEN) {
                Some(scope) => Some(Step::Complete(scope)),
                None => {
                    return self
                        .advance(sequence, Activity::Disposing(now + config.cleanup_timeout));
                }
            },
            Activity::Disposing(_) => match (item.last(&[Scope::Closed]), item.goal) {
                (Some(scope), _) => Some(Step::Dispose(scope)),
                (None, Goal::Close(status)) => {
                    return self.remove(sequence, Next::Finished(status));
                }
                (None, goal) => panic!("it was closed with the goal {goal:?}"),
            },
            Activity::InCleanup => {
                let abort = item.last(OPEN).map(Step::Abort);
                abort.or(item.last(&[Scope::Closed]).map(Step::Dispose))
            }
            Activity::AskingRetry | Activity::Waiting | Activity::AwaitingCleanup => None,
        };
        match step {
            Some(step) => self.start(sequence, step),
            None => self.follow_goal(sequence),
        }
    }

    fn follow_goal(&mut self, sequence: u32) -> Next {
        let (rules, is_stopped) = (self.rules, self.state.stop.is_some());
        let item = self.item(sequence);
        item.activity = if is_stopped { Activity::AwaitingCleanup } else { Activity::Waiting };
        let (goal, counted, needs_cleanup) = (item.goal, item.counted, item.needs_cleanup());
        let needs_admission = goal == Goal::Attempt || item.scopes.contains(&Scope::Unentered);
        let status = match goal {
            _ if is_stopped && needs_cleanup => return Next::Queued,
            _ if is_stopped => return self.remove(sequence, Next::Dropped),
            Goal::Retry(status) if !needs_admission && self.may_retry(counted, status) => {
                if rules.config.ask_retry {
                    self.item(sequence).activity = Activity::AskingRetry;
                    return self.start(sequence, Step::AskRetry);
                }
                let factor = if rules.doubles { 1 << (counted - 1) } else { 1 };
                return self.park(sequence, rules.delay * factor);
            }
            Goal::Evaluate if !needs_admission && rules.config.evaluated => {
                if self.may_evaluate() && self.state.backlog.is_empty() {
                    return self.advance(sequence, Activity::Evaluating);
                }
                self.state.backlog.push(sequence);
                return Next::Queued;
            }
            Goal::Evaluate if !needs_admission => ItemStatus::Succeeded,
            Goal::Retry(status) if !needs_admission => status_after(status),
            Goal::Close(status) if !needs_admission => status,
            _ => {
                self.state.due.push(sequence);
                return Next::Queued;
            }
        };
        self.item(sequence).goal = Goal::Close(status);
        self.advance(sequence, Activity::Completing)
    }

    pub(super) fn may_retry(&self, counted: u32, status: AttemptStatus) -> bool {
        let kinds = [AttemptStatus::Failed, AttemptStatus::TimedOut, AttemptStatus::Canceled];
        let is_eligible = kinds.into_iter().zip(self.rules.repeats).any(|on| on == (status, true));
        is_eligible && counted < self.rules.most_attempts
    }

    pub(super) fn park(&mut self, sequence: u32, delay: Duration) -> Next {
        let item = self.item(sequence);
        (item.goal, item.activity) = (Goal::Attempt, Activity::Waiting);
        self.state.parked.push((self.state.now + delay, sequence));
        self.tick(self.state.now);
        Next::Parked(delay)
    }

    fn start(&mut self, sequence: u32, step: Step) -> Next {
        let now = self.state.now;
        let timer = match self.item(sequence).activity {
            Activity::Disposing(deadline) => Some((deadline, Timer::Abandon)),
            Activity::InCleanup => {
                let first = now + self.rules.config.cleanup_timeout;
                Some((*self.state.cleanup_deadline.get_or_insert(first), Timer::Abandon))
            }
            _ => self.rules.config.timeout_of(step).map(|timeout| (now + timeout, Timer::Signal)),
        };
        let item = self.item(sequence);
        (item.step, item.timer) = (Some(step), timer);
        item.attempts += u32::from(step == Step::Attempt);
        let (ticket, attempt) = (ticket_of(sequence), item.attempts);
        let deadline = timer.map_or(Instant::NEVER, |(deadline, _)| deadline);
        Next::Action(Action { ticket, sequence, attempt, step, deadline })
    }

    fn remove(&mut self, sequence: u32, next: Next) -> Next {
        self.state.items.retain(|item| item.sequence != sequence);
        next
    }
}

impl Item {
    fn first(&self, states: &[Scope]) -> Option<u8> {
        self.scopes.iter().position(|scope| states.contains(scope)).map(|index| index as u8)
    }

    fn last(&self, states: &[Scope]) -> Option<u8> {
        self.scopes.iter().rposition(|scope| states.contains(scope)).map(|index| index as u8)
    }
}

pub(super) fn status_after(last: AttemptStatus) -> ItemStatus {
    match last {
        AttemptStatus::Succeeded => ItemStatus::Succeeded,
        AttemptStatus::Failed => ItemStatus::ExecutionFailed,
        AttemptStatus::TimedOut => ItemStatus::TimedOut,
        AttemptStatus::Canceled => ItemStatus::Canceled,
    }
}
