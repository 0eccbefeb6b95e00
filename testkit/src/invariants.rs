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
    /// By sequence.
    lives: Vec<Life>,
    last_launched: Option<u32>,
    paused_until: Instant,
    evaluations_paused_until: Instant,
    stopped: bool,
}

#[derive(Clone, Debug, Default, Hash)]
struct Life {
    /// Its place in the launch order, if its launch is sure to be seen.
    rank: Option<u32>,
    launched: bool,
    step: Option<Step>,
    leased: bool,
    /// Bit `i` stands for scope `i`.
    entered: u32,
    active: u32,
    /// Completed or aborted.
    closed: u32,
    disposed: u32,
    not_before: Instant,
    /// The attempts that used up a retry.
    counted: u32,
    has_output: bool,
    evaluated: bool,
    finished: bool,
}

impl Life {
    fn holds_nothing(&self) -> bool {
        self.step.is_none() && !self.leased && self.active == 0
    }

    fn holds_attempt_slot(&self) -> bool {
        self.leased || matches!(self.step, Some(Step::Lease | Step::Enter(_) | Step::Attempt))
    }
}

/// Panics with the rule and the item's state unless the rule holds.
macro_rules! holds {
    ($life:expr, $condition:expr, $rule:literal) => {
        assert!($condition, "broken invariant: {}\n{:?}", $rule, $life)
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
            lives: (0..items).map(|rank| Life { rank: Some(rank), ..Life::default() }).collect(),
            last_launched: None,
            paused_until: Instant(0),
            evaluations_paused_until: Instant(0),
            stopped: false,
        }
    }

    /// An item is out of sequence order, or an earlier run left it part of the way.
    pub(crate) fn inherit(&mut self, pending: Pending) {
        let life = &mut self.lives[pending.sequence as usize];
        (life.counted, life.has_output) = (pending.counted, pending.goal == Goal::Evaluate);
        life.rank = Some(pending.rank);
    }

    pub(crate) fn began(&mut self, now: Instant, sequence: u32, step: Step) {
        let life = &mut self.lives[sequence as usize];
        let at = (now, sequence, step, life.clone());
        holds!(at, !life.finished, "nothing follows the end of an item");
        holds!(at, life.step.replace(step).is_none(), "an item takes one step at a time");
        if !std::mem::replace(&mut life.launched, true)
            && let Some(rank) = life.rank
        {
            let last = self.last_launched.replace(rank);
            holds!(at, last < Some(rank), "items are launched in stable order");
        }
        let is_cleanup =
            matches!(step, Step::Deactivate(_) | Step::Release | Step::Abort(_) | Step::Dispose(_));
        holds!(at, is_cleanup || !self.stopped, "only clean-up starts after a stop");
        if matches!(step, Step::Lease | Step::Enter(_) | Step::Attempt) {
            holds!(at, now >= life.not_before, "a retry is never early");
            // Activation does not wait, so an item that has got that far was admitted in time.
            holds!(at, now >= self.paused_until || life.active != 0, "a pause admits nothing");
            let needs_lease = self.limited && step != Step::Lease;
            holds!(at, life.leased == needs_lease, "one lease covers entry and the attempt");
        }

        let open = life.entered & !life.closed;
        match step {
            Step::Lease | Step::Resume => {}
            Step::Release => holds!(at, life.leased && life.active == 0, "leases balance"),
            Step::Enter(scope) => {
                holds!(at, life.entered >> scope == 0, "scopes are entered once, in order");
            }
            Step::Activate(scope) => {
                let is_next = open >> scope & 1 == 1 && life.active >> scope == 0;
                holds!(at, is_next, "open scopes are activated, in order");
            }
            Step::Deactivate(scope) => {
                holds!(at, life.active >> scope == 1, "active scopes are deactivated, in reverse");
                life.active ^= 1 << scope;
            }
            Step::Attempt => {
                holds!(at, !life.has_output, "an output ends the attempts");
                holds!(at, life.counted < self.most_attempts, "attempts are within their limit");
            }
            Step::AskRetry => holds!(at, at.3.holds_nothing(), "a retry is decided empty-handed"),
            Step::Evaluate => {
                holds!(at, life.has_output && !life.evaluated, "an output is evaluated once");
                holds!(at, !life.leased, "an evaluation holds no lease");
                let is_admitted = now >= self.evaluations_paused_until || life.active != 0;
                holds!(at, is_admitted, "a pause admits nothing");
            }
            Step::Complete(scope) => {
                holds!(at, at.3.holds_nothing(), "scopes are closed empty-handed");
                let is_first = open.trailing_zeros() == u32::from(scope);
                holds!(at, is_first, "open scopes are completed once, in order");
                life.closed |= 1 << scope;
            }
            Step::Abort(scope) => {
                holds!(at, self.stopped && at.3.holds_nothing(), "only a stop aborts");
                holds!(at, open >> scope == 1, "open scopes are aborted once, in reverse");
                life.closed |= 1 << scope;
            }
            Step::Dispose(scope) => {
                holds!(at, open == 0, "every scope is completed or aborted before disposal");
                let is_last = (life.entered & !life.disposed) >> scope == 1;
                holds!(at, is_last, "entered scopes are disposed once, in reverse");
                life.disposed |= 1 << scope;
            }
        }

        let attempting = self.lives.iter().filter(|life| life.holds_attempt_slot()).count();
        holds!(at, attempting <= self.concurrency, "attempts are within their bound");
        let evaluating = self.lives.iter().filter(|life| life.step == Some(Step::Evaluate)).count();
        holds!(at, evaluating <= self.evaluation_bound, "evaluations are within their bound");
    }

    /// The step under way is over. `took` is whether it got the lease, scope or activation it was for.
    pub(crate) fn ended(&mut self, sequence: u32, took: bool) {
        let life = &mut self.lives[sequence as usize];
        match life.step.take().expect("a step is under way") {
            Step::Lease => life.leased = took,
            Step::Release => life.leased = false,
            Step::Enter(scope) => life.entered |= u32::from(took) << scope,
            Step::Activate(scope) => life.active |= u32::from(took) << scope,
            Step::Evaluate => life.evaluated = !self.stopped,
            _ => {}
        }
    }

    /// An attempt went on the record as one that uses up a retry.
    pub(crate) fn counted(&mut self, sequence: u32, succeeded: bool) {
        let life = &mut self.lives[sequence as usize];
        holds!(life, !self.stopped, "a stop wins over whatever an attempt returns");
        (life.counted, life.has_output) = (life.counted + 1, succeeded);
    }

    pub(crate) fn parked(&mut self, now: Instant, sequence: u32, delay: Duration) {
        let life = &mut self.lives[sequence as usize];
        holds!(life, life.holds_nothing(), "a parked item holds nothing");
        life.not_before = now + delay;
    }

    pub(crate) fn throttled(&mut self, now: Instant, wait: Duration) {
        self.paused_until = self.paused_until.max(now + wait);
    }

    /// The evaluation that has just ended was throttled, and is owed again after `until`.
    pub(crate) fn put_off(&mut self, sequence: u32, until: Instant) {
        self.lives[sequence as usize].evaluated = false;
        self.evaluations_paused_until = self.evaluations_paused_until.max(until);
    }

    pub(crate) fn stop(&mut self) {
        self.stopped = true;
    }

    /// An item became a sample.
    pub(crate) fn finished(&mut self, sequence: u32) {
        let life = &mut self.lives[sequence as usize];
        holds!(life, !life.finished, "an item is one sample, however many its attempts");
        life.finished = true;
        Self::balances(life);
    }

    /// The run is over, with a verdict or without.
    pub(crate) fn over(&self, has_verdict: bool) {
        holds!(self, has_verdict != self.stopped, "a run has a verdict unless it was stopped");
        for life in self.lives.iter().filter(|life| life.launched) {
            holds!(life, life.finished || self.stopped, "every item ends");
            Self::balances(life);
        }
    }

    fn balances(life: &Life) {
        holds!(life, life.holds_nothing(), "leases and activations balance");
        holds!(life, life.disposed == life.entered, "every entered scope is disposed");
    }

    /// A new run takes over. What the old one recorded stands, and what it held is gone.
    #[cfg(feature = "generate")]
    pub(crate) fn resume(&mut self) {
        (self.last_launched, self.paused_until, self.stopped) = (None, Instant(0), false);
        self.evaluations_paused_until = Instant(0);
        for life in &mut self.lives {
            let Life { counted, has_output, evaluated, finished, .. } = *life;
            // An item that is past an attempt may be taken up without a callback to show it.
            let rank = life.rank.filter(|_| counted == 0);
            *life = Life { rank, counted, has_output, evaluated, finished, ..Life::default() };
        }
    }
}
