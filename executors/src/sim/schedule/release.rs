//! When a turn that is held back may go on.

use std::time::Duration;

use super::{Phase, Schedule, StepState, priorities::Priorities};
use crate::sim::choices::Turn;

/// What the schedule needs when nothing is ready to run.
pub(in crate::sim) enum Idle {
    /// It has woken a step.
    Woke,
    /// To be asked again after this long at the latest.
    Wait(Duration),
    Nothing,
    /// The runs will get nowhere, however long the clock goes on.
    Stuck,
}

impl Schedule {
    /// It is for when nothing is ready, and the clock is about to move.
    pub(in crate::sim) fn release_one_that_is_due(&mut self, now: Duration) -> Idle {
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

    pub(super) fn has_happened(&self, turn: Option<Turn>) -> bool {
        turn.is_none_or(|turn| {
            self.by_key.get(&turn.step).is_some_and(|&step| {
                self.history.steps[step].turns > turn.number
                    || matches!(self.steps[step].phase, Phase::Over)
            })
        })
    }

    pub(super) fn end_holds_that_are_met(&mut self, now: Duration) {
        while let Some(&(step, _)) = self.on_hold.iter().find(|&&(step, hold)| {
            let since = self.steps[step].held_since.map_or(0, |(_, turns)| turns);
            hold.time.is_none() && self.has_happened(hold.after)
                || self.history.turns.len() - since > self.hold_limit.turns as usize
        }) {
            self.release(step, now);
        }
    }

    fn release(&mut self, step: usize, now: Duration) {
        let is_on_hold = matches!(self.steps[step].phase, Phase::OnHold(_));
        let next = if is_on_hold { Phase::PastHold } else { Phase::Released };
        if let Some(waker) = self.change_phase(step, next, now) {
            waker.wake();
        }
    }
}
