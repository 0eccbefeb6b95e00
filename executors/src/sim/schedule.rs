//! The schedule: lets each turn of a step go ahead or holds it back, and keeps the history.
//!
//! A turn first waits for its [`Hold`], if it has one, and then for its priority, if steps have
//! those. Steps are named by their position in the history.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    task::{Poll, Waker},
    time::Duration,
};

use super::{
    choices::{Choices, Hold, StepKey, Turn, WaitLimit},
    held_time::{HeldTime, TimeOwed},
    history::{History, StepRecord, TurnRecord},
    priorities::Priorities,
};
use crate::driver::simulation::StepEnd;

pub(super) struct Schedule {
    pub holds: BTreeMap<Turn, Hold>,
    /// How long a turn waits for the one that its hold names.
    pub hold_limit: WaitLimit,
    /// The test's own limit on how long any turn is held.
    pub bound: Duration,
    history: History,
    priorities: Option<Priorities>,
    /// A step that waits longer than this for a wake-up, or takes more turns, may be waiting for one
    /// with a worse priority.
    priority_limit: WaitLimit,
    slow_steps: BTreeSet<StepKey>,
    steps: Vec<StepState>,
    /// The latest step with each key. It is kept only if there are holds.
    by_key: BTreeMap<StepKey, usize>,
    /// The steps that are waiting for their holds.
    on_hold: Vec<(usize, Hold)>,
    held_time: HeldTime,
    /// The steps in their grace period or in clean-up. Those limits cannot be extended, so no time
    /// passes with a turn held while there are any.
    winding_down: u32,
}

struct StepState {
    /// The run of the simulation that it is part of, and the sequence of its item.
    item: (u32, u32),
    phase: Phase,
    /// When it asked for its next turn, and how many turns there had been, if that was held.
    held_since: Option<(Duration, usize)>,
    last_turn_at: Duration,
    owed: TimeOwed,
}

enum Phase {
    /// It has not asked for its next turn yet.
    Waiting,
    OnHold(Waker),
    PastHold,
    Outranked(Waker),
    Released,
    WindingDown,
    Over,
}

/// What the schedule needs when nothing is ready to run.
pub(super) enum Idle {
    /// It has woken a step.
    Woke,
    /// To be asked again after this long at the latest.
    Wait(Duration),
    Nothing,
}

impl Schedule {
    pub(super) fn new(choices: &mut Choices) -> Self {
        Self {
            holds: mem::take(&mut choices.holds),
            hold_limit: choices.wait_limit,
            bound: Duration::MAX,
            history: History::default(),
            priorities: choices.change_points.take().map(Priorities::new),
            priority_limit: choices.wait_limit,
            slow_steps: mem::take(&mut choices.slow_steps),
            steps: Vec::new(),
            by_key: BTreeMap::new(),
            on_hold: Vec::new(),
            held_time: HeldTime::default(),
            winding_down: 0,
        }
    }

    pub(super) fn history(&self) -> &History {
        &self.history
    }

    /// Adds a step, and gives its position.
    pub(super) fn start(
        &mut self,
        record: StepRecord,
        item: (u32, u32),
        priority: impl FnOnce() -> usize,
        now: Duration,
    ) -> usize {
        let step = self.steps.len();
        if let Some(priorities) = &mut self.priorities {
            priorities.add(priority());
        }
        if !self.holds.is_empty() {
            self.by_key.insert(record.key, step);
        }
        let owed = TimeOwed::new(self.slow_steps.contains(&record.key), &self.held_time, now);
        let phase = Phase::Waiting;
        self.steps.push(StepState { item, phase, held_since: None, last_turn_at: now, owed });
        self.history.steps.push(record);
        step
    }

    /// Whether `step` may have its next turn now.
    pub(super) fn poll_turn(&mut self, step: usize, waker: &Waker, now: Duration) -> Poll<()> {
        let turn =
            Turn { step: self.history.steps[step].key, number: self.history.steps[step].turns };
        if let Phase::Waiting = self.steps[step].phase {
            let waited = now - self.steps[step].last_turn_at;
            self.history.longest_wait = self.history.longest_wait.max(waited);
        }
        if self.is_on_hold(step, turn, waker, now) || self.is_outranked(step, turn, waker, now) {
            return Poll::Pending;
        }
        let state = &mut self.steps[step];
        let held_for = state.held_since.take().map(|(since, _)| now - since);
        state.last_turn_at = now;
        if !matches!(state.phase, Phase::WindingDown) {
            state.phase = Phase::Waiting;
        }
        self.history.steps[step].turns = turn.number.saturating_add(1).min(Turn::END - 1);
        self.history.turns.push(TurnRecord { turn, at: now, held_for });
        self.end_holds_that_are_met(now);
        // If this step only ever yields, there is no moment at which nothing is ready.
        if self.priorities.is_some() && turn.number > self.priority_limit.turns {
            self.release_one_that_is_due(now);
        }
        Poll::Ready(())
    }

    /// Whether the end of `step` may be reported now.
    pub(super) fn poll_end(
        &mut self,
        step: usize,
        end: StepEnd,
        waker: &Waker,
        now: Duration,
    ) -> Poll<()> {
        self.history.steps[step].end = Some(end);
        let turn = Turn { step: self.history.steps[step].key, number: Turn::END };
        if self.is_on_hold(step, turn, waker, now) { Poll::Pending } else { Poll::Ready(()) }
    }

    /// `step` is in its grace period, or is part of a clean-up.
    pub(super) fn wind_down(&mut self, step: usize, now: Duration) {
        self.leave(step, Phase::WindingDown, now);
        self.winding_down += 1;
    }

    pub(super) fn end(&mut self, step: usize, now: Duration) {
        self.leave(step, Phase::Over, now);
        self.end_holds_that_are_met(now);
    }

    pub(super) fn take_held_time(&mut self, step: usize, now: Duration) -> Duration {
        self.steps[step].owed.take(&self.held_time, now)
    }

    /// The step that this item of this run is doing.
    pub(super) fn step_of(&self, item: (u32, u32)) -> Option<usize> {
        let step = self.steps.iter().rposition(|step| step.item == item)?;
        (!matches!(self.steps[step].phase, Phase::Over)).then_some(step)
    }

    /// It is for when nothing is ready, and the clock is about to move.
    pub(super) fn release_one_that_is_due(&mut self, now: Duration) -> Idle {
        if !self.held_time.is_any_held() {
            return Idle::Nothing;
        }
        let bound = if self.winding_down > 0 { Duration::ZERO } else { self.bound };
        let first_waits = self.set_aside_those_that_wait_too_long(now);
        let left = |step: usize, limit: Duration| {
            let waited = self.steps[step].held_since.map(|(since, _)| now - since);
            limit.min(bound).saturating_sub(waited.unwrap_or_default())
        };
        // Of the turns that are due together, one that has all that it waits for goes first.
        let on_hold = self.on_hold.iter().map(|&(step, hold)| {
            let (is_met, time) = (self.has_happened(hold.after), hold.time.unwrap_or_default());
            (left(step, if is_met { time } else { time.max(self.hold_limit.time) }), !is_met, step)
        });
        let by_priority = self.priorities.iter().flat_map(Priorities::in_order);
        let outranked = by_priority
            .take(if bound == Duration::MAX { 1 } else { usize::MAX })
            .enumerate()
            .filter(|&(_, step)| matches!(self.steps[step].phase, Phase::Outranked(_)))
            .map(|(place, step)| match place {
                0 => (Duration::ZERO, false, step),
                _ => (left(step, bound), true, step),
            });
        let next = on_hold.chain(outranked).min_by_key(|&(left, gives_up, _)| (left, gives_up));
        if let Some((Duration::ZERO, _, step)) = next {
            self.release(step, now);
            return Idle::Woke;
        }
        let waits = next.map(|(left, ..)| left).into_iter().chain(first_waits);
        waits.min().map_or(Idle::Nothing, Idle::Wait)
    }

    /// Gives how much longer the others will wait for the first step, if that is not itself held.
    fn set_aside_those_that_wait_too_long(&mut self, now: Duration) -> Option<Duration> {
        let priorities = self.priorities.as_mut()?;
        loop {
            let first = priorities.first()?;
            let StepState { phase, last_turn_at, .. } = &self.steps[first];
            match self.priority_limit.time.saturating_sub(now - *last_turn_at) {
                _ if matches!(phase, Phase::Outranked(_)) => return None,
                Duration::ZERO => priorities.set_aside(first),
                left => return Some(left),
            }
        }
    }

    fn is_on_hold(&mut self, step: usize, turn: Turn, waker: &Waker, now: Duration) -> bool {
        match &mut self.steps[step].phase {
            Phase::Waiting => {}
            Phase::OnHold(kept) => {
                kept.clone_from(waker);
                return true;
            }
            _ => return false,
        }
        let Some(&hold) = self.holds.get(&turn) else { return false };
        if hold.time.is_none() && self.has_happened(hold.after) {
            return false;
        }
        if let Some(priorities) = &mut self.priorities {
            priorities.set_aside(step);
        }
        self.on_hold.push((step, hold));
        self.hold(step, Phase::OnHold(waker.clone()), now);
        true
    }

    fn is_outranked(&mut self, step: usize, turn: Turn, waker: &Waker, now: Duration) -> bool {
        let Some(priorities) = &mut self.priorities else { return false };
        match &mut self.steps[step].phase {
            Phase::Waiting | Phase::PastHold => {}
            Phase::Outranked(kept) => {
                kept.clone_from(waker);
                return true;
            }
            _ => return false,
        }
        if turn.number > self.priority_limit.turns {
            priorities.remove(step);
        }
        let is_outranked = !priorities.ask(step, turn.number == 0);
        if is_outranked {
            self.hold(step, Phase::Outranked(waker.clone()), now);
        }
        is_outranked
    }

    fn has_happened(&self, turn: Option<Turn>) -> bool {
        turn.is_none_or(|turn| {
            self.by_key.get(&turn.step).is_some_and(|&step| {
                self.history.steps[step].turns > turn.number
                    || matches!(self.steps[step].phase, Phase::Over)
            })
        })
    }

    fn end_holds_that_are_met(&mut self, now: Duration) {
        while let Some(&(step, _)) = self.on_hold.iter().find(|&&(step, hold)| {
            let since = self.steps[step].held_since.map_or(0, |(_, turns)| turns);
            hold.time.is_none() && self.has_happened(hold.after)
                || self.history.turns.len() - since > self.hold_limit.turns as usize
        }) {
            self.release(step, now);
        }
    }

    fn hold(&mut self, step: usize, phase: Phase, now: Duration) {
        let state = &mut self.steps[step];
        state.phase = phase;
        state.held_since.get_or_insert((now, self.history.turns.len()));
        state.owed.own.hold(now);
        self.held_time.hold(now);
    }

    fn release(&mut self, step: usize, now: Duration) {
        let is_on_hold = matches!(self.steps[step].phase, Phase::OnHold(_));
        let next = if is_on_hold { Phase::PastHold } else { Phase::Released };
        if let Some(waker) = self.change_phase(step, next, now) {
            waker.wake();
        }
    }

    /// Takes `step` out of the search.
    fn leave(&mut self, step: usize, phase: Phase, now: Duration) {
        self.change_phase(step, phase, now);
        if let Some(priorities) = &mut self.priorities {
            priorities.remove(step);
        }
    }

    /// Gives the waker of the step, if it was held.
    fn change_phase(&mut self, step: usize, phase: Phase, now: Duration) -> Option<Waker> {
        let state = &mut self.steps[step];
        match mem::replace(&mut state.phase, phase) {
            Phase::OnHold(waker) | Phase::Outranked(waker) => {
                state.owed.own.release(now);
                self.held_time.release(now);
                self.on_hold.retain(|&(other, _)| other != step);
                return Some(waker);
            }
            Phase::WindingDown => self.winding_down -= 1,
            _ => {}
        }
        None
    }
}
