//! What must hold in every run, whatever its schedule and its faults.
//!
//! [`Invariants`] is told of each step as it begins and ends, and panics at the first broken rule.
//! It asks nothing of the machine, so it can watch the machine's actions or a real run's callbacks.

use std::time::Duration;

use trialrun_core::{
    machine::{Config, Goal, Pending, Step},
    time::Instant,
};

#[derive(Clone, Debug, Hash)]
pub(crate) struct Invariants {
    concurrency: usize,
    evaluation_bound: usize,
    most_attempts: u32,
    limited: bool,
    /// The state of each item, by its sequence.
    items: Vec<ItemState>,
    last_launched: Option<u32>,
    paused_until: Instant,
    evaluations_paused_until: Instant,
    stopped: bool,
}

#[derive(Clone, Debug, Default, Hash)]
struct ItemState {
    /// Its position in the launch order, or `None` if it may launch without a visible step.
    rank: Option<u32>,
    launched: bool,
    step: Option<Step>,
    leased: bool,
    /// In this and the next three fields, bit `i` stands for scope `i`.
    entered: u32,
    active: u32,
    /// Completed or aborted.
    closed: u32,
    disposed: u32,
    not_before: Instant,
    /// The attempts that count toward the limit.
    counted: u32,
    has_output: bool,
    evaluated: bool,
    finished: bool,
}

impl ItemState {
    fn holds_nothing(&self) -> bool {
        self.step.is_none() && !self.leased && self.active == 0
    }

    fn holds_attempt_slot(&self) -> bool {
        self.leased || matches!(self.step, Some(Step::Lease | Step::Enter(_) | Step::Attempt))
    }
}

/// Panics with the rule and `context` unless the condition is true.
macro_rules! holds {
    ($context:expr, $condition:expr, $rule:literal) => {
        assert!($condition, "broken invariant: {}\n{:?}", $rule, $context)
    };
}

impl Invariants {
    /// For a run of `items` items, none of which may use more than `most_attempts`.
    pub(crate) fn new(config: &Config, most_attempts: u32, items: u32) -> Self {
        Self {
            concurrency: config.concurrency as usize,
            evaluation_bound: config.evaluation_bound as usize,
            most_attempts,
            limited: config.limited,
            items: (0..items)
                .map(|rank| ItemState { rank: Some(rank), ..ItemState::default() })
                .collect(),
            last_launched: None,
            paused_until: Instant(0),
            evaluations_paused_until: Instant(0),
            stopped: false,
        }
    }

    /// Sets the launch rank of an item, and the progress that an earlier run made on it.
    pub(crate) fn start_from(&mut self, pending: Pending) {
        let item = &mut self.items[pending.sequence as usize];
        (item.counted, item.has_output) = (pending.counted, pending.goal == Goal::Evaluate);
        item.rank = Some(pending.rank);
    }

    pub(crate) fn began(&mut self, now: Instant, sequence: u32, step: Step) {
        let item = &mut self.items[sequence as usize];
        let held_nothing = item.holds_nothing();
        let context = (now, sequence, step, item.clone());
        holds!(context, !item.finished, "nothing follows the end of an item");
        holds!(context, item.step.replace(step).is_none(), "an item takes one step at a time");
        if !std::mem::replace(&mut item.launched, true)
            && let Some(rank) = item.rank
        {
            let last = self.last_launched.replace(rank);
            holds!(context, last < Some(rank), "items are launched in stable order");
        }
        let is_cleanup =
            matches!(step, Step::Deactivate(_) | Step::Release | Step::Abort(_) | Step::Dispose(_));
        holds!(context, is_cleanup || !self.stopped, "only clean-up starts after a stop");
        if matches!(step, Step::Lease | Step::Enter(_) | Step::Attempt) {
            holds!(context, now >= item.not_before, "a retry is never early");
            // Activation does not wait, so an item with an active scope began before the pause.
            holds!(context, now >= self.paused_until || item.active != 0, "a pause admits nothing");
            let needs_lease = self.limited && step != Step::Lease;
            holds!(context, item.leased == needs_lease, "one lease covers entry and the attempt");
        }

        let open = item.entered & !item.closed;
        match step {
            Step::Lease | Step::Resume => {}
            Step::Release => holds!(context, item.leased && item.active == 0, "leases balance"),
            Step::Enter(scope) => {
                holds!(context, item.entered >> scope == 0, "scopes are entered once, in order");
            }
            Step::Activate(scope) => {
                let is_next = open >> scope & 1 == 1 && item.active >> scope == 0;
                holds!(context, is_next, "open scopes are activated, in order");
            }
            Step::Deactivate(scope) => {
                holds!(
                    context,
                    item.active >> scope == 1,
                    "active scopes are deactivated, in reverse"
                );
                item.active ^= 1 << scope;
            }
            Step::Attempt => {
                holds!(context, !item.has_output, "an output ends the attempts");
                holds!(
                    context,
                    item.counted < self.most_attempts,
                    "attempts are within their limit"
                );
            }
            Step::AskRetry => {
                holds!(context, held_nothing, "nothing is held while a retry is decided");
            }
            Step::Evaluate => {
                holds!(context, item.has_output && !item.evaluated, "an output is evaluated once");
                holds!(context, !item.leased, "an evaluation holds no lease");
                let is_admitted = now >= self.evaluations_paused_until || item.active != 0;
                holds!(context, is_admitted, "a pause admits nothing");
            }
            Step::Complete(scope) => {
                holds!(context, held_nothing, "nothing is held while scopes are closed");
                let is_first = open.trailing_zeros() == u32::from(scope);
                holds!(context, is_first, "open scopes are completed once, in order");
                item.closed |= 1 << scope;
            }
            Step::Abort(scope) => {
                holds!(context, self.stopped && held_nothing, "only a stop aborts");
                holds!(context, open >> scope == 1, "open scopes are aborted once, in reverse");
                item.closed |= 1 << scope;
            }
            Step::Dispose(scope) => {
                holds!(context, open == 0, "every scope is completed or aborted before disposal");
                let is_last = (item.entered & !item.disposed) >> scope == 1;
                holds!(context, is_last, "entered scopes are disposed once, in reverse");
                item.disposed |= 1 << scope;
            }
        }

        let attempting = self.items.iter().filter(|item| item.holds_attempt_slot()).count();
        holds!(context, attempting <= self.concurrency, "attempts are within their bound");
        let evaluating = self.items.iter().filter(|item| item.step == Some(Step::Evaluate)).count();
        holds!(context, evaluating <= self.evaluation_bound, "evaluations are within their bound");
    }

    /// The step under way is over. `acquired` is whether it got its lease, scope or activation.
    pub(crate) fn ended(&mut self, sequence: u32, acquired: bool) {
        let item = &mut self.items[sequence as usize];
        match item.step.take().expect("a step is under way") {
            Step::Lease => item.leased = acquired,
            Step::Release => item.leased = false,
            Step::Enter(scope) => item.entered |= u32::from(acquired) << scope,
            Step::Activate(scope) => item.active |= u32::from(acquired) << scope,
            Step::Evaluate => item.evaluated = !self.stopped,
            _ => {}
        }
    }

    /// An attempt was recorded, and counts toward the limit on attempts.
    pub(crate) fn counted(&mut self, sequence: u32, succeeded: bool) {
        let item = &mut self.items[sequence as usize];
        holds!(item, !self.stopped, "a stop wins over whatever an attempt returns");
        (item.counted, item.has_output) = (item.counted + 1, succeeded);
    }

    pub(crate) fn parked(&mut self, now: Instant, sequence: u32, delay: Duration) {
        let item = &mut self.items[sequence as usize];
        holds!(item, item.holds_nothing(), "a parked item holds nothing");
        item.not_before = now + delay;
    }

    pub(crate) fn throttled(&mut self, now: Instant, wait: Duration) {
        self.paused_until = self.paused_until.max(now + wait);
    }

    /// The evaluation that has just ended was throttled, and must run again after `until`.
    pub(crate) fn evaluation_throttled(&mut self, sequence: u32, until: Instant) {
        self.items[sequence as usize].evaluated = false;
        self.evaluations_paused_until = self.evaluations_paused_until.max(until);
    }

    pub(crate) fn stop(&mut self) {
        self.stopped = true;
    }

    /// An item ended, and so became one sample.
    pub(crate) fn finished(&mut self, sequence: u32) {
        let item = &mut self.items[sequence as usize];
        holds!(item, !item.finished, "an item is one sample, however many its attempts");
        item.finished = true;
        Self::assert_released(item);
    }

    /// The run is over, with a verdict or without.
    pub(crate) fn over(&self, has_verdict: bool) {
        holds!(self, has_verdict != self.stopped, "a run has a verdict unless it was stopped");
        for item in self.items.iter().filter(|item| item.launched) {
            holds!(item, item.finished || self.stopped, "every item ends");
            Self::assert_released(item);
        }
    }

    fn assert_released(item: &ItemState) {
        holds!(item, item.holds_nothing(), "leases and activations balance");
        holds!(item, item.disposed == item.entered, "every entered scope is disposed");
    }

    /// The run is resumed. Attempts and results are kept; leases, scopes and pauses are not.
    #[cfg(feature = "generate")]
    pub(crate) fn resume(&mut self) {
        (self.last_launched, self.paused_until, self.stopped) = (None, Instant(0), false);
        self.evaluations_paused_until = Instant(0);
        for item in &mut self.items {
            let ItemState { counted, has_output, evaluated, finished, .. } = *item;
            // An item that has had an attempt may resume with no callback to show its launch.
            let rank = item.rank.filter(|_| counted == 0);
            *item = ItemState {
                rank,
                counted,
                has_output,
                evaluated,
                finished,
                ..ItemState::default()
            };
        }
    }
}
