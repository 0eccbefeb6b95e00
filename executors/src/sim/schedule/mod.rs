//! The schedule: lets each turn of a step go ahead or holds it back, and keeps the history.
//!
//! A turn first waits for its [`Hold`], if it has one, and then for its priority, if steps have
//! those. Steps are named by their position in the history.

mod held_time;
mod priorities;
mod release;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    task::{Poll, Waker},
    time::Duration,
};

use self::{
    held_time::{HeldTime, TimeOwed},
    priorities::Priorities,
};
pub(super) use self::{priorities::PRIORITIES, release::Idle};
use super::{
    choices::{Choices, Hold, StepKey, Turn, WaitLimit},
    history::{History, StepRecord, TurnRecord},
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
    latest_to_run: Option<usize>,
    /// The latest step with each key, if there are holds.
    by_key: BTreeMap<StepKey, usize>,
    /// The latest step in each slot of the machine, for each run of the simulation.
    by_slot: BTreeMap<(u32, u32), usize>,
    /// The steps that are waiting for their holds.
    on_hold: Vec<(usize, Hold)>,
    held_time: HeldTime,
    /// The steps in their grace period or in clean-up. Those limits cannot be extended, so no time
    /// passes with a turn held while there are any.
    winding_down: u32,
}

struct StepState {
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
            latest_to_run: None,
            by_key: BTreeMap::new(),
            by_slot: BTreeMap::new(),
            on_hold: Vec::new(),
            held_time: HeldTime::default(),
            winding_down: 0,
        }
    }

    pub(super) fn history(&self) -> &History {
        &self.history
    }

    /// Whether steps have started, and there are holds, but none for any of those steps.
    pub(super) fn missed_all_holds(&self) -> bool {
        !self.by_key.is_empty() && !self.holds.keys().any(|it| self.by_key.contains_key(&it.step))
    }

    /// Adds a step, and gives its position.
    pub(super) fn start(
        &mut self,
        record: StepRecord,
        slot: (u32, u32),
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
        self.by_slot.insert(slot, step);
        let owed = TimeOwed::new(self.slow_steps.contains(&record.key), &self.held_time, now);
        let phase = Phase::Waiting;
        self.steps.push(StepState { phase, held_since: None, last_turn_at: now, owed });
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
        (state.last_turn_at, self.latest_to_run) = (now, Some(step));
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

    /// Grows by the time that `step` is owed, whether or not that has been taken.
    pub(super) fn held_time(&self, step: usize, now: Duration) -> Duration {
        self.steps[step].owed.total(&self.held_time, now)
    }

    /// A timeout within `step` has run out.
    pub(super) fn note_timeout(&mut self, step: usize) {
        self.history.steps[step].has_timeout = true;
    }

    pub(super) fn latest_to_run(&self) -> Option<usize> {
        self.latest_to_run
    }

    /// The latest step in this slot of this run.
    pub(super) fn step_in(&self, slot: (u32, u32)) -> Option<usize> {
        self.by_slot.get(&slot).copied()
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

    fn hold(&mut self, step: usize, phase: Phase, now: Duration) {
        let state = &mut self.steps[step];
        state.phase = phase;
        state.held_since.get_or_insert((now, self.history.turns.len()));
        state.owed.own.hold(now);
        self.held_time.hold(now);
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
