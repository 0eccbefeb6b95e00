//! A second, simple implementation of the machine: one list of items, which every call scans.
//!
//! It has no slots, so a ticket's `slot` is the item's sequence and its `serial` is 0.

mod next_step;
mod step_end;

use std::time::Duration;

use trialrun_core::{
    machine::{
        Action, Adjustment, Config, Goal, Interrupt, Load, Next, Pending, Phase, Step, Stop, Ticket,
    },
    time::Instant,
};

/// The settings of a run, with the retry policy in fields that the model can read.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// The machine's settings. The other fields replace its `retry`.
    pub config: Config,
    /// The limit on the attempts of one item.
    pub most_attempts: u32,
    /// Whether to repeat a failure, a timeout and a cancellation.
    pub repeats: [bool; 3],
    /// The first retry's delay, which doubles each time if `doubles`.
    pub delay: Duration,
    /// Whether each retry waits twice as long as the one before.
    pub doubles: bool,
}

/// What the machine should do, written for clarity and not for speed.
#[derive(Clone, Debug)]
pub struct Model {
    rules: Rules,
    capacity: usize,
    pub(crate) state: State,
}

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct State {
    pub now: Instant,
    pending: Vec<Pending>,
    horizon: Option<u32>,
    /// In launch order.
    items: Vec<Item>,
    /// These three hold the sequences of waiting items, oldest first: those whose retry delay is
    /// running, those that need an attempt slot, and those that need an evaluation slot.
    parked: Vec<(Instant, u32)>,
    due: Vec<u32>,
    backlog: Vec<u32>,
    stop: Option<Stop>,
    cleanup_deadline: Option<Instant>,
    attempts: Throttling,
    evaluations: Throttling,
}

/// Rate-limit state, kept apart for attempts and evaluations.
#[derive(Clone, Debug, Default, Hash)]
struct Throttling {
    paused_until: Instant,
    throttled_for: Duration,
    /// How far throttling has lowered the concurrency.
    lowered_by: u32,
    /// The steps that have ended since `lowered_by` last changed or a step was throttled.
    unthrottled_steps: u32,
}

#[derive(Clone, Debug, Hash)]
struct Item {
    sequence: u32,
    attempts: u32,
    counted: u32,
    goal: Goal,
    activity: Activity,
    leased: bool,
    scopes: Vec<Scope>,
    step: Option<Step>,
    interrupted: bool,
    timer: Option<(Instant, Timer)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Activity {
    Attempting,
    AfterAttempt,
    AskingRetry,
    /// Parked, due or in the backlog.
    Waiting,
    Evaluating,
    AfterEvaluation,
    Completing,
    Disposing(Instant),
    AwaitingCleanup,
    InCleanup,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Scope {
    Unentered,
    Idle,
    Active,
    /// Its activation failed.
    Broken,
    /// Completed or aborted.
    Closed,
    /// Disposed, or its entry failed or was skipped.
    Gone,
}

/// What happens when a step's time is up.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Timer {
    /// It is told that the run has stopped. A stall does not delay this.
    Stop,
    Signal,
    Abandon,
}

impl Model {
    pub(crate) fn new(rules: Rules, pending: Vec<Pending>, capacity: usize) -> Self {
        Self { rules, capacity, state: State { pending, ..State::default() } }
    }

    pub(crate) fn tick(&mut self, now: Instant) {
        let state = &mut self.state;
        state.now = state.now.max(now);
        state.parked.sort_by_key(|&(until, _)| until);
        let over = state.parked.extract_if(.., |(until, _)| *until <= state.now);
        state.due.extend(over.map(|(_, sequence)| sequence));
    }

    pub(crate) fn poll(&mut self) -> Option<Action> {
        let (sequence, activity) = self.next_up()?;
        let state = &mut self.state;
        state.due.retain(|&waiting| waiting != sequence);
        state.backlog.retain(|&waiting| waiting != sequence);
        if state.items.iter().all(|item| item.sequence != sequence) {
            let Pending { attempts, counted, goal, .. } = state.pending.remove(0);
            state.items.push(Item {
                sequence,
                attempts,
                counted,
                goal,
                activity,
                leased: false,
                scopes: vec![Scope::Unentered; self.rules.config.scopes as usize],
                step: None,
                interrupted: false,
                timer: None,
            });
        }
        let Next::Action(action) = self.advance(sequence, activity) else {
            panic!("it had nothing to do")
        };
        Some(action)
    }

    pub(crate) fn has_work(&self) -> bool {
        self.next_up().is_some()
    }

    /// The item that `poll` would start next, and what that item would do.
    fn next_up(&self) -> Option<(u32, Activity)> {
        let (state, config, load) = (&self.state, &self.rules.config, self.load());
        if state.stop.is_some() {
            let is_quiet = state.items.iter().all(|item| item.step.is_none());
            let first = state.items.iter().map(|item| item.sequence).min();
            return first.filter(|_| is_quiet).map(|sequence| (sequence, Activity::InCleanup));
        }
        if let Some(&sequence) = state.backlog.first()
            && self.may_evaluate()
        {
            return Some((sequence, Activity::Evaluating));
        }
        let admits = !self.is_paused(&state.attempts)
            && load.attempting < config.concurrency - state.attempts.lowered_by
            && load.backlog < config.evaluation_bound
            && load.closing < config.live_bound;
        let fresh = state.pending.first().filter(|_| state.items.len() < self.capacity);
        let fresh = fresh.filter(|item| state.horizon.is_none_or(|horizon| item.rank < horizon));
        let (fresh, due) = (fresh.map(|item| item.sequence), state.due.first().copied());
        let retries_first = config.retries_first || load.live >= config.live_bound;
        let next = if retries_first { due.or(fresh) } else { fresh.or(due) };
        next.filter(|_| admits).map(|sequence| (sequence, Activity::Attempting))
    }

    pub(crate) fn launch_up_to(&mut self, horizon: u32) {
        self.state.horizon = Some(horizon);
    }

    pub(crate) fn retain_pending(&mut self, keeps: impl Fn(&Pending) -> bool) {
        self.state.pending.retain(keeps);
    }

    pub(crate) fn stop_launching(&mut self) {
        self.state.pending.clear();
    }

    pub(crate) fn stop(&mut self, why: Stop) {
        let state = &mut self.state;
        if state.stop.is_some() {
            return;
        }
        (state.stop, state.parked, state.due, state.backlog) = (Some(why), vec![], vec![], vec![]);
        state.items.retain(|item| item.activity != Activity::Waiting || item.needs_cleanup());
        for item in state.items.iter_mut().filter(|item| !item.interrupted) {
            if let Some(
                Step::Lease | Step::Enter(_) | Step::Attempt | Step::Evaluate | Step::Complete(_),
            ) = item.step
            {
                item.timer = Some((state.now, Timer::Stop));
            }
        }
    }

    /// The items with the earliest deadline, if it has passed. Any of them may be interrupted next.
    pub(crate) fn overdue(&self) -> Vec<u32> {
        let earliest = self.timers().min().filter(|&deadline| deadline <= self.state.now);
        let is_first = |item: &&Item| item.timer.is_some_and(|(at, _)| Some(at) == earliest);
        self.state.items.iter().filter(is_first).map(|item| item.sequence).collect()
    }

    pub(crate) fn interrupt(&mut self, sequence: u32) -> Interrupt {
        let (now, config) = (self.state.now, self.rules.config);
        let item = self.item(sequence);
        item.interrupted = true;
        let (_, timer) = item.timer.take().expect("it is overdue");
        if timer == Timer::Abandon || item.step == Some(Step::Lease) {
            return Interrupt::Abandon(ticket_of(sequence));
        }
        let is_task = matches!(item.step, Some(Step::Attempt | Step::Evaluate));
        let time_to_stop = if is_task { config.grace } else { Some(config.cleanup_timeout) };
        item.timer = time_to_stop.map(|time_to_stop| (now + time_to_stop, Timer::Abandon));
        Interrupt::Signal(ticket_of(sequence))
    }

    pub(crate) fn adjust(&mut self, sequence: u32, adjustment: Adjustment) {
        let (now, is_stopped) = (self.state.now, self.state.stop.is_some());
        let step = self.item(sequence).step.expect("it is under way");
        let timeout = self.rules.config.timeout_of(step);
        let item = self.item(sequence);
        if let Adjustment::Extend(extra) = adjustment {
            if let (Some((deadline, Timer::Signal)), false) = (&mut item.timer, is_stopped) {
                *deadline = *deadline + extra;
            }
        } else if let Some(timeout) = timeout.filter(|_| !is_stopped && !item.is_late(now)) {
            item.timer =
                (adjustment == Adjustment::Restart).then(|| (now + timeout, Timer::Signal));
        }
    }

    pub(crate) fn excuse(&mut self, stall: Duration, culprit: Option<u32>) {
        for item in self.state.items.iter_mut().filter(|item| Some(item.sequence) != culprit) {
            if let Some((deadline, Timer::Signal | Timer::Abandon)) = &mut item.timer {
                *deadline = *deadline + stall;
                if let Activity::Disposing(shared) = &mut item.activity {
                    *shared = *deadline;
                }
            }
        }
    }

    /// The next time at which something happens by itself.
    pub(crate) fn next_event(&self) -> Option<Instant> {
        let retries = self.state.parked.iter().map(|&(until, _)| until);
        let throttlings = [&self.state.attempts, &self.state.evaluations].into_iter();
        let unpause = throttlings
            .filter(|throttling| self.is_paused(throttling))
            .map(|throttling| throttling.paused_until);
        self.timers().chain(retries).chain(unpause).min()
    }

    pub(crate) fn phase(&self) -> Phase {
        let State { stop, items, pending, .. } = &self.state;
        match *stop {
            Some(why) if items.is_empty() => Phase::Stopped(why),
            Some(why) => Phase::Stopping(why),
            None if items.is_empty() && pending.is_empty() => Phase::Finished,
            None => Phase::Running,
        }
    }

    pub(crate) fn load(&self) -> Load {
        let (live, backlog) = (self.state.items.len() as u32, self.state.backlog.len() as u32);
        let mut load = Load { live, backlog, ..Load::default() };
        for item in &self.state.items {
            match item.activity {
                Activity::Attempting | Activity::AfterAttempt => load.attempting += 1,
                Activity::Evaluating | Activity::AfterEvaluation => load.evaluating += 1,
                Activity::Completing | Activity::Disposing(_) | Activity::InCleanup => {
                    load.closing += 1
                }
                Activity::AskingRetry | Activity::Waiting | Activity::AwaitingCleanup => {}
            }
        }
        load
    }

    fn timers(&self) -> impl Iterator<Item = Instant> {
        self.state.items.iter().filter_map(|item| Some(item.timer?.0))
    }

    fn is_paused(&self, throttling: &Throttling) -> bool {
        self.state.now < throttling.paused_until
    }

    fn may_evaluate(&self) -> bool {
        let (throttling, bound) = (&self.state.evaluations, self.rules.config.evaluation_bound);
        !self.is_paused(throttling) && self.load().evaluating < bound - throttling.lowered_by
    }

    fn item(&mut self, sequence: u32) -> &mut Item {
        self.state.items.iter_mut().find(|item| item.sequence == sequence).expect("it is live")
    }
}

impl Item {
    fn is_late(&self, now: Instant) -> bool {
        self.interrupted || self.timer.is_some_and(|(deadline, _)| deadline <= now)
    }

    fn needs_cleanup(&self) -> bool {
        self.scopes.iter().any(|scope| !matches!(scope, Scope::Unentered | Scope::Gone))
    }
}

pub(crate) fn ticket_of(sequence: u32) -> Ticket {
    Ticket { slot: sequence, serial: 0 }
}
