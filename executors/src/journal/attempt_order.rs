//! The order in which the attempts of a recorded run started and ended, up to its first resume.

use std::collections::HashMap;

use trialrun_core::machine::Step;

use super::{Recording, StateMachineCall, format::StoredNextStep};

/// The sequence of an item, and whether its attempt ends there or starts.
#[derive(Debug, Default)]
pub(super) struct AttemptOrder(Vec<(u32, bool)>);

/// The start or the end of an attempt.
pub(crate) struct AttemptEvent<'a> {
    pub case_id: &'a str,
    pub trial: u32,
    pub variant: &'a str,
    pub attempt: u32,
    pub is_end: bool,
}

impl AttemptOrder {
    pub(super) fn add(&mut self, sequence: u32, call: &StateMachineCall) {
        use StateMachineCall::{Handle, Poll};
        if matches!(call, Handle { step: Step::Attempt, .. }) {
            self.0.push((sequence, true));
        }
        if matches!(
            call,
            Poll(Step::Attempt) | Handle { next: StoredNextStep::Step(Step::Attempt), .. }
        ) {
            self.0.push((sequence, false));
        }
    }
}

impl Recording {
    pub(crate) fn attempt_events(&self) -> impl Iterator<Item = AttemptEvent<'_>> {
        let mut attempts = HashMap::new();
        let planned = self.attempt_order.0.iter().filter(|event| event.0 < self.plan.total());
        planned.map(move |&(sequence, is_end)| {
            let attempt: &mut u32 = attempts.entry(sequence).or_default();
            *attempt += u32::from(!is_end);
            let key = self.plan.key(sequence);
            AttemptEvent {
                case_id: &self.plan.cases()[key.case as usize].id,
                trial: key.trial,
                variant: self.variants().get(key.variant as usize).map_or("", String::as_str),
                attempt: *attempt,
                is_end,
            }
        })
    }
}
