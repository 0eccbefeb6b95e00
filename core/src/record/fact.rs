//! Building an item from what happened to it. The driver, the journal and the artifact reader all
//! do it this way.

use alloc::{sync::Arc, vec::Vec};
use core::time::Duration;

use super::{
    Attempt, AttemptKind, Case, Failure, FailureCode, Item, Metrics, Publication, Usage,
    item::Success,
};
use crate::plan::{Plan, TrialKey};

/// Something that happened to an item.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact<O> {
    /// An attempt ended, with its output if it succeeded.
    Attempted(Attempt, Option<O>),
    /// Another attempt will follow the last one after this delay.
    Retrying(Duration),
    /// The output was evaluated.
    Evaluated(Metrics),
    /// An evaluation spent this.
    Spent(Usage),
    /// The retry policy, a prerequisite or the evaluation failed, which ends the item.
    Failed(Failure),
    /// The scopes were completed and disposed.
    Published(Vec<Publication>),
    /// The item is to be continued. It loses its metrics and any [`Failed`](Self::Failed) fact.
    Reopened,
    /// The output is dropped before it was evaluated. Its attempt becomes an interrupted one.
    Discarded,
}

/// The methods that change an [`Item`]. They are in a trait so that they are not part of its API.
pub trait BuildItem<C, O> {
    /// An item to which nothing has happened yet.
    fn new(case: Arc<Case<C>>, sequence: u32, trial: u32) -> Self;

    /// The same for the item of `plan` with this sequence.
    fn planned(plan: &Plan<C>, sequence: u32) -> Self;

    /// The same, for a caller who has the `key` of that sequence.
    fn at(plan: &Plan<C>, sequence: u32, key: TrialKey) -> Self;

    /// Adds a fact.
    fn record(&mut self, fact: Fact<O>);

    /// Its output, so that it can be replaced by an equal one that takes less memory.
    fn output_mut(&mut self) -> Option<&mut O>;

    /// Facts from which [`record`](Self::record) builds this item again.
    fn facts(&self) -> Vec<Fact<O>>
    where
        O: Clone;
}

impl<C, O> BuildItem<C, O> for Item<C, O> {
    fn new(case: Arc<Case<C>>, sequence: u32, trial: u32) -> Self {
        let metrics = Metrics::default();
        Self { case, sequence, trial, variant: 0, success: None, metrics, details: None }
    }

    fn planned(plan: &Plan<C>, sequence: u32) -> Self {
        Self::at(plan, sequence, plan.key(sequence))
    }

    #[inline]
    fn at(plan: &Plan<C>, sequence: u32, key: TrialKey) -> Self {
        let case = plan.cases()[key.case as usize].clone();
        Self { variant: key.variant, ..Self::new(case, sequence, key.trial) }
    }

    #[inline(always)]
    fn record(&mut self, fact: Fact<O>) {
        match fact {
            Fact::Attempted(
                Attempt { started_at, duration, usage, annotations, .. },
                Some(output),
            ) => {
                self.success = Some(Success { output, started_at, duration });
                if usage.is_some() || !annotations.is_empty() {
                    let details = self.details_mut();
                    (details.success_usage, details.success_annotations) = (usage, annotations);
                }
            }
            Fact::Attempted(attempt, None) => {
                let attempts = &mut self.details_mut().failed_attempts;
                // Most items that fail do so once, and `push` would make room for four.
                attempts.reserve_exact(usize::from(attempts.is_empty()));
                attempts.push(attempt);
            }
            Fact::Retrying(delay) => {
                if let Some(last) = self.details_mut().failed_attempts.last_mut() {
                    last.retry_after = Some(delay);
                }
            }
            Fact::Evaluated(metrics) => self.metrics = metrics,
            Fact::Spent(usage) => self.details_mut().evaluation_usage += usage,
            Fact::Failed(failure) => self.details_mut().failure = Some(failure),
            Fact::Published(publications) => self.details_mut().publications = publications,
            Fact::Reopened => {
                self.metrics = Metrics::default();
                if let Some(details) = &mut self.details {
                    details.failure = None;
                }
            }
            Fact::Discarded => {
                let last = self.attempts().next_back();
                let (Some(attempt), Some(_)) = (last, self.success.take()) else { return };
                let details = self.details_mut();
                (details.success_usage, details.success_annotations) = (None, Vec::new());
                let (kind, message) =
                    (AttemptKind::Interrupted, "the run was stopped before its checks");
                let name = kind.stored_name().unwrap_or_default();
                let failure = Some(Failure::new(FailureCode::TaskCanceled, name, message));
                details.failed_attempts.push(Attempt { kind, failure, ..attempt });
            }
        }
    }

    fn output_mut(&mut self) -> Option<&mut O> {
        self.success.as_mut().map(|success| &mut success.output)
    }

    fn facts(&self) -> Vec<Fact<O>>
    where
        O: Clone,
    {
        let mut facts = Vec::new();
        for attempt in self.attempts() {
            let output = self.output().filter(|_| attempt.failure.is_none()).cloned();
            let retrying = attempt.retry_after.map(Fact::Retrying);
            facts.push(Fact::Attempted(attempt, output));
            facts.extend(retrying);
        }
        if !self.metrics.is_empty() {
            facts.push(Fact::Evaluated(self.metrics.clone()));
        }
        if !self.evaluation_usage().is_empty() {
            facts.push(Fact::Spent(self.evaluation_usage()));
        }
        facts.extend(self.details.as_ref().and_then(|it| it.failure.clone()).map(Fact::Failed));
        if !self.publications().is_empty() {
            facts.push(Fact::Published(self.publications().into()));
        }
        facts
    }
}
