//! The record of one trial of one case.

use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use core::time::Duration;

use super::{
    Attempt, Case, Correlation, Failure, FailureCode, Metric, Metrics, Publication, Timestamp,
    Usage,
};
use crate::ItemStatus;

/// The record of one trial of one case: one statistical sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Item<C, O> {
    pub(super) case: Arc<Case<C>>,
    pub(super) sequence: u32,
    pub(super) trial: u32,
    pub(super) variant: u32,
    pub(super) success: Option<Success<O>>,
    pub(super) metrics: Metrics,
    pub(super) details: Option<Box<Details>>,
}

/// The attempt that gave the output.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Success<O> {
    pub output: O,
    pub started_at: Timestamp,
    pub duration: Duration,
}

/// What many items lack. It is boxed because a run holds millions of items in memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Details {
    pub failed_attempts: Vec<Attempt>,
    /// A failure that is not simply that of the last attempt.
    pub failure: Option<Failure>,
    pub publications: Vec<Publication>,
    pub success_usage: Option<Box<Usage>>,
    pub success_annotations: Vec<(String, String)>,
    pub evaluation_usage: Usage,
}

impl<C, O> Item<C, O> {
    /// The position in the whole plan, from 0.
    pub fn sequence(&self) -> u32 {
        self.sequence
    }

    /// The case, with its ID and tags.
    pub fn case(&self) -> &Case<C> {
        &self.case
    }

    /// Which trial of the case this is, from 1.
    pub fn trial(&self) -> u32 {
        self.trial
    }

    /// While a run with variants is under way, the position of this item's variant, from 0. In the
    /// outcome each variant is a run of its own, and this is 0.
    pub fn variant(&self) -> u32 {
        self.variant
    }

    /// How it ended.
    #[inline]
    pub fn status(&self) -> ItemStatus {
        match self.failure().map(Failure::code) {
            None if self.success.is_some() => ItemStatus::Succeeded,
            None | Some(FailureCode::TaskCanceled) => ItemStatus::Canceled,
            Some(FailureCode::AttemptTimedOut) => ItemStatus::TimedOut,
            Some(FailureCode::EvaluationFailed) => ItemStatus::EvaluationFailed,
            Some(FailureCode::ItemScopePrerequisiteFailed) => ItemStatus::PrerequisiteFailed,
            Some(_) => ItemStatus::ExecutionFailed,
        }
    }

    /// Why it did not succeed.
    #[inline]
    pub fn failure(&self) -> Option<&Failure> {
        let details = self.details.as_ref()?;
        let last_attempt = details.failed_attempts.last().filter(|_| self.success.is_none());
        details.failure.as_ref().or_else(|| last_attempt?.failure.as_ref())
    }

    /// What the task returned. It is kept when the evaluation fails.
    pub fn output(&self) -> Option<&O> {
        self.success.as_ref().map(|success| &success.output)
    }

    /// Every attempt, in order.
    pub fn attempts(&self) -> impl DoubleEndedIterator<Item = Attempt> + Clone + use<'_, C, O> {
        let details = self.details.as_ref();
        let success = self.success.as_ref().map(|success| Attempt {
            usage: details.and_then(|it| it.success_usage.clone()),
            annotations: details.map(|it| it.success_annotations.clone()).unwrap_or_default(),
            ..Attempt::succeeded(success.started_at, success.duration)
        });
        self.failed_attempts().iter().cloned().chain(success)
    }

    /// The number of attempts.
    pub fn attempt_count(&self) -> u32 {
        self.failed_attempts().len() as u32 + u32::from(self.success.is_some())
    }

    /// The metrics, sorted by name. Only an item that succeeded has any.
    pub fn metrics(&self) -> &[Metric] {
        &self.metrics
    }

    /// The metric with this name.
    #[inline]
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics.named(name)
    }

    /// What each scope published, in registration order.
    pub fn publications(&self) -> &[Publication] {
        self.details.as_ref().map_or(&[], |details| &details.publications)
    }

    /// The correlations of all publications.
    pub fn correlations(&self) -> impl Iterator<Item = &Correlation> + Clone {
        self.publications().iter().flat_map(|publication| &publication.correlations)
    }

    /// What the evaluators spent.
    pub fn evaluation_usage(&self) -> Usage {
        self.details.as_ref().map(|details| details.evaluation_usage).unwrap_or_default()
    }

    /// What all attempts and the evaluators spent.
    pub fn usage(&self) -> Usage {
        let attempts = self.attempts().filter_map(|attempt| attempt.usage.map(|usage| *usage));
        attempts.chain([self.evaluation_usage()]).sum()
    }

    /// Whether its output came from a cache, whole or in part.
    pub(crate) fn is_replayed(&self) -> bool {
        let usage = self.details.as_ref().and_then(|details| details.success_usage.as_ref());
        usage.is_some_and(|usage| usage.replayed > 0)
    }

    /// All of it but the value of its output.
    pub(crate) fn without_output(&self) -> Item<C, ()> {
        let Self { sequence, trial, variant, .. } = *self;
        let success = self.success.as_ref();
        let success = success.map(|&Success { started_at, duration, .. }| Success {
            output: (),
            started_at,
            duration,
        });
        let (case, metrics, details) =
            (self.case.clone(), self.metrics.clone(), self.details.clone());
        Item { case, sequence, trial, variant, success, metrics, details }
    }

    /// The same results, as those of the item of `plan` with this sequence.
    pub(crate) fn moved_to(self, plan: &crate::plan::Plan<C>, sequence: u32) -> Self {
        let key = plan.key(sequence);
        let case = plan.cases()[key.case as usize].clone();
        Self { case, sequence, trial: key.trial, variant: key.variant, ..self }
    }

    /// Changes the usage or the annotations of the attempt with this `number`, if there is one.
    #[cfg(feature = "serde")]
    pub(crate) fn edit_attempt(
        &mut self,
        number: u32,
        edit: impl FnOnce(&mut Attempt),
    ) -> Option<()> {
        let index = (number as usize).checked_sub(1)?;
        let mut attempt = self.attempts().nth(index)?;
        edit(&mut attempt);
        let details = self.details_mut();
        match details.failed_attempts.get_mut(index) {
            Some(failed) => *failed = attempt,
            None => {
                (details.success_usage, details.success_annotations) =
                    (attempt.usage, attempt.annotations)
            }
        }
        Some(())
    }

    pub(super) fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    fn failed_attempts(&self) -> &[Attempt] {
        self.details.as_ref().map_or(&[], |details| &details.failed_attempts)
    }
}
