//! Finding a trial by its case ID, its number and its variant.

use super::{JournalError, Recording};
use crate::Plan;

#[derive(Clone, Debug)]
pub(crate) struct TrialName {
    case_id: String,
    trial: u32,
    variant: String,
}

impl TrialName {
    /// Refuses a trial that `recording` does not plan.
    pub(crate) fn in_recording(
        recording: &Recording,
        case_id: &str,
        trial: u32,
        variant: &str,
    ) -> Result<Self, JournalError> {
        let name = Self { case_id: case_id.into(), trial, variant: variant.into() };
        let within = format!("the run in {}", recording.name);
        name.find(&recording.plan).map_err(|what| JournalError::NoSuchTrial { within, what })?;
        Ok(name)
    }

    /// Its sequence in the plan of an experiment.
    pub(crate) fn sequence_in<C>(&self, plan: &Plan<C>) -> Result<u32, JournalError> {
        let within = "the experiment".into();
        self.find(plan).map_err(|what| JournalError::NoSuchTrial { within, what })
    }

    /// Its sequence, or what `plan` lacks.
    fn find<C>(&self, plan: &Plan<C>) -> Result<u32, String> {
        let Self { case_id, trial, variant } = self;
        let variants = plan.variants();
        let variant = match variants.iter().position(|name| name == variant) {
            Some(position) => position as u32,
            None if variants.is_empty() && variant.is_empty() => 0,
            None if variants.is_empty() => return Err("variants".into()),
            None => return Err(format!("variant {variant:?}, only {variants:?}")),
        };
        let mut cases = plan.cases().iter().zip(plan.sequences());
        let (_, sequences) =
            cases.find(|(case, _)| case.id == *case_id).ok_or(format!("case {case_id:?}"))?;
        let count = sequences.len() as u32;
        if !(1..=count).contains(trial) {
            return Err(format!(
                "trial {trial} of case {case_id:?}, whose trials are 1 to {count}"
            ));
        }
        Ok(variant * plan.len() + sequences.start + trial - 1)
    }
}
