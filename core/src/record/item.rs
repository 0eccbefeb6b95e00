//! One trial of one case, built up from facts.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{num::NonZeroU64, ops::Range, time::Duration};

use smallvec::SmallVec;

use super::{
    Attempt, Case, Correlation, Failure, FailureCode, Metric, Metrics, Publication, Timestamp,
    Usage,
};
use crate::{ItemStatus, time};

/// The record of one trial of one case: one statistical sample.
#[derive(Debug, PartialEq)]
pub struct Item<C, O> {
    case: Arc<Case<C>>,
    sequence: u32,
    trial: u32,
    /// The output, with the attempt that gave it.
    success: Option<Success<O>>,
    /// A run's speed and memory follow the size of this struct, so all that a plain success lacks
    /// is behind one pointer.
    rest: Option<Box<Rest>>,
}

#[derive(Debug, PartialEq)]
struct Success<O> {
    output: O,
    started_at: Timestamp,
    took: Nanos,
}

/// A duration that leaves a niche, so that `Option<Success>` needs no tag.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Nanos(NonZeroU64);

impl Nanos {
    #[inline]
    fn new(nanos: u64) -> Self {
        Self(NonZeroU64::MIN.saturating_add(nanos))
    }

    fn get(self) -> Duration {
        Duration::from_nanos(self.0.get() - 1)
    }
}

#[derive(Debug, Default, PartialEq)]
struct Rest {
    /// Most items that fail do so once.
    unsuccessful: SmallVec<[Attempt; 1]>,
    metrics: Metrics,
    rare: Option<Box<Rare>>,
}

#[derive(Debug, Default, PartialEq)]
struct Rare {
    /// A failure that is not simply that of the last attempt.
    failure: Option<Failure>,
    publications: Vec<Publication>,
    success_usage: Option<Box<Usage>>,
    evaluation_usage: Usage,
}

/// Something that happened to an item. See [`Item::record`].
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
    /// The item is taken up again. It loses its metrics and any [`Failed`](Self::Failed) fact.
    Reopened,
}

impl<C, O> Item<C, O> {
    /// An item to which nothing has happened yet.
    #[inline]
    pub fn new(case: Arc<Case<C>>, sequence: u32, trial: u32) -> Self {
        Self { case, sequence, trial, success: None, rest: None }
    }

    /// The item after an attempt that ran for `span` and gave `output`: the quick way to
    /// [`record`](Self::record) that.
    #[inline(always)]
    #[must_use]
    pub fn succeed(self, span: Range<Timestamp>, output: O) -> Self {
        let took = Nanos::new(span.end.0.saturating_sub(span.start.0));
        Self { success: Some(Success { output, started_at: span.start, took }), ..self }
    }

    /// Adds a fact. Drivers, journals and artifact readers all build items this way.
    pub fn record(&mut self, fact: Fact<O>) {
        match fact {
            Fact::Attempted(Attempt { started_at, duration, usage, .. }, Some(output)) => {
                let took = Nanos::new(time::nanos(duration));
                self.success = Some(Success { output, started_at, took });
                if usage.is_some() {
                    self.rare_mut().success_usage = usage;
                }
            }
            Fact::Attempted(attempt, None) => self.rest_mut().unsuccessful.push(attempt),
            Fact::Retrying(delay) => {
                if let Some(last) = self.rest_mut().unsuccessful.last_mut() {
                    last.retry_after = Some(delay);
                }
            }
            Fact::Evaluated(metrics) => self.rest_mut().metrics = metrics,
            Fact::Spent(usage) => self.rare_mut().evaluation_usage += usage,
            Fact::Failed(failure) => self.rare_mut().failure = Some(failure),
            Fact::Published(publications) => self.rare_mut().publications = publications,
            Fact::Reopened => self.reopen(),
        }
    }

    fn reopen(&mut self) {
        let Some(rest) = &mut self.rest else { return };
        rest.metrics = Metrics::default();
        if let Some(rare) = &mut rest.rare {
            rare.failure = None;
        }
    }

    /// Facts from which [`record`](Self::record) builds this item again.
    pub fn facts(&self) -> Vec<Fact<O>>
    where
        O: Clone,
    {
        let mut facts = Vec::new();
        for attempt in self.attempts() {
            let output = self.output().filter(|_| attempt.failure.is_none()).cloned();
            let retrying = attempt.retry_after.map(Fact::Retrying);
            facts.extend([Fact::Attempted(attempt, output)].into_iter().chain(retrying));
        }
        let metrics = self.rest.as_ref().map(|rest| &rest.metrics).filter(|it| !it.is_empty());
        facts.extend(metrics.cloned().map(Fact::Evaluated));
        if let Some(Rare { failure, publications, evaluation_usage, .. }) = self.rare() {
            facts.extend((!evaluation_usage.is_empty()).then_some(Fact::Spent(*evaluation_usage)));
            facts.extend(failure.clone().map(Fact::Failed));
            facts.extend((!publications.is_empty()).then(|| Fact::Published(publications.clone())));
        }
        facts
    }

    pub(crate) fn convert<D, P, E>(
        self,
        case: Arc<Case<D>>,
        convert: impl FnOnce(O) -> Result<P, E>,
    ) -> Result<Item<D, P>, E> {
        let success = self.success.map(|Success { output, started_at, took }| {
            Ok(Success { output: convert(output)?, started_at, took })
        });
        let Self { sequence, trial, rest, .. } = self;
        Ok(Item { case, sequence, trial, success: success.transpose()?, rest })
    }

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

    /// How it ended.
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
    pub fn failure(&self) -> Option<&Failure> {
        let of_last_attempt = || match self.success {
            Some(_) => None,
            None => self.unsuccessful().last()?.failure.as_ref(),
        };
        self.rare().and_then(|rare| rare.failure.as_ref()).or_else(of_last_attempt)
    }

    /// What the task returned. It is kept when the evaluation fails.
    pub fn output(&self) -> Option<&O> {
        self.success.as_ref().map(|success| &success.output)
    }

    /// Every attempt, in order.
    pub fn attempts(&self) -> impl DoubleEndedIterator<Item = Attempt> + Clone + use<'_, C, O> {
        let success = self.success.as_ref().map(|success| Attempt {
            usage: self.rare().and_then(|rare| rare.success_usage.clone()),
            ..Attempt::succeeded(success.started_at, success.took.get())
        });
        self.unsuccessful().iter().cloned().chain(success)
    }

    /// The number of attempts.
    pub fn attempt_count(&self) -> u32 {
        self.unsuccessful().len() as u32 + u32::from(self.success.is_some())
    }

    /// The metrics, sorted by name. Only an item that succeeded has any.
    pub fn metrics(&self) -> &[Metric] {
        self.rest.as_ref().map_or(&[], |rest| &rest.metrics)
    }

    /// The metric with this name.
    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.rest.as_ref()?.metrics.named(name)
    }

    /// What each scope published, in registration order.
    pub fn publications(&self) -> &[Publication] {
        self.rare().map_or(&[], |rare| &rare.publications)
    }

    /// The correlations of all publications.
    pub fn correlations(&self) -> impl Iterator<Item = &Correlation> + Clone {
        self.publications().iter().flat_map(|publication| &publication.correlations)
    }

    /// What the evaluators spent.
    pub fn evaluation_usage(&self) -> Usage {
        self.rare().map(|rare| rare.evaluation_usage).unwrap_or_default()
    }

    /// What all attempts and the evaluators spent.
    pub fn usage(&self) -> Usage {
        let attempts = self.attempts().filter_map(|attempt| attempt.usage.map(|usage| *usage));
        attempts.chain([self.evaluation_usage()]).sum()
    }

    /// Sets the usage of the attempt at `index`, and says whether there is one.
    #[cfg(feature = "serde")]
    pub(crate) fn set_usage(&mut self, index: usize, usage: Usage) -> bool {
        let exists = index < self.attempt_count() as usize;
        match self.rest_mut().unsuccessful.get_mut(index) {
            Some(attempt) => attempt.usage = Some(Box::new(usage)),
            None if exists => self.rare_mut().success_usage = Some(Box::new(usage)),
            None => {}
        }
        exists
    }

    fn unsuccessful(&self) -> &[Attempt] {
        self.rest.as_ref().map_or(&[], |rest| &rest.unsuccessful)
    }

    fn rare(&self) -> Option<&Rare> {
        self.rest.as_ref()?.rare.as_deref()
    }

    fn rest_mut(&mut self) -> &mut Rest {
        self.rest.get_or_insert_default()
    }

    fn rare_mut(&mut self) -> &mut Rare {
        self.rest_mut().rare.get_or_insert_default()
    }
}
