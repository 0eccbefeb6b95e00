//! What happened in one run of a test: its steps, and the order of their turns.

use std::{collections::BTreeSet, time::Duration};

use super::choices::{StepKey, Turn};
use crate::driver::simulation::StepEnd;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct History {
    /// In the order of their starts.
    pub steps: Vec<StepRecord>,
    pub turns: Vec<TurnRecord>,
    /// The longest time from a turn of a step to its next wake-up.
    pub longest_wait: Duration,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct StepRecord {
    pub key: StepKey,
    /// How many turns it has had.
    pub turns: u32,
    pub end: Option<StepEnd>,
    /// Whether a [`RunContext::timeout`](crate::RunContext::timeout) ran out in it.
    pub has_timeout: bool,
    /// Only a replay fills this in.
    pub name: String,
    /// The same: when it got a fault, and what that did.
    pub fault: Option<(Duration, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TurnRecord {
    pub turn: Turn,
    pub at: Duration,
    pub held_for: Option<Duration>,
}

impl History {
    /// From the start to the last turn.
    pub(super) fn duration(&self) -> Duration {
        self.turns.last().map_or(Duration::ZERO, |turn| turn.at)
    }

    /// The turns that are not the start of a step.
    pub(super) fn wake_ups(&self) -> usize {
        self.turns.iter().filter(|record| record.turn.number > 0).count()
    }

    pub(super) fn most_turns_of_a_step(&self) -> u32 {
        self.steps.iter().map(|step| step.turns).max().unwrap_or(0)
    }

    pub(super) fn late_steps(&self) -> BTreeSet<StepKey> {
        let late = self
            .steps
            .iter()
            .filter(|step| step.has_timeout || step.end.is_some_and(|end| end.is_late));
        late.map(|step| step.key).collect()
    }

    pub(super) fn step(&self, key: StepKey) -> Option<&StepRecord> {
        self.steps.iter().find(|step| step.key == key)
    }
}
