//! One trial of one case, built up from facts.

use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{num::NonZeroU64, ops::Range, time::Duration};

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

impl From<Duration> for Nanos {
    #[inline]
    fn from(duration: Duration) -> Self {
        Self::new(time::nanos(duration))
    }
}

#[derive(Debug, Default, PartialEq)]
struct Rest {
    /// The first attempt, if it failed and reported no usage. Most items that fail do so once.
    setback: Option<Setback>,
    metrics: Metrics,
    rare: Option<Box<Rare>>,
}

/// An [`Attempt`] in little more than half the room.
#[derive(Debug, PartialEq)]
struct Setback {
    failure: Failure,
    started_at: Timestamp,
    took: Nanos,
    retry_after: Option<Nanos>,
}

impl Setback {
    fn attempt(&self) -> Attempt {
        Attempt {
            failure: Some(self.failure.clone()),
            retry_after: self.retry_after.map(Nanos::get),
            ..Attempt::succeeded(self.started_at, self.took.get())
        }
    }
}

#[derive(Debug, Default, PartialEq)]
struct Rare {
    /// The unsuccessful attempts that follow the setback, if there is one.
    unsuccessful: Vec<Attempt>,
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

    /// The quick way to [`record`](Self::record) an attempt that ran for `span` and gave `output`.
    #[inline(always)]
    pub fn succeed(&mut self, span: Range<Timestamp>, output: O) {
        let took = Nanos::new(span.end.0.saturating_sub(span.start.0));
        self.success = Some(Success { output, started_at: span.start, took });
    }

    /// Adds a fact. Drivers, journals and artifact readers all build items this way.
    #[inline(always)]
    pub fn record(&mut self, fact: Fact<O>) {
        match fact {
            Fact::Attempted(Attempt { started_at, duration, usage, .. }, Some(output)) => {
                self.success = Some(Success { output, started_at, took: duration.into() });
                if usage.is_some() {
                    self.rare_mut().success_usage = usage;
                }
            }
            Fact::Attempted(attempt, None) => self.fail(attempt),
            Fact::Retrying(delay) => self.retry_after(delay),
            Fact::Evaluated(metrics) => self.rest_mut().metrics = metrics,
            Fact::Spent(usage) => self.rare_mut().evaluation_usage += usage,
            Fact::Failed(failure) => self.rare_mut().failure = Some(failure),
            Fact::Published(publications) => self.rare_mut().publications = publications,
            Fact::Reopened => self.reopen(),
        }
    }

    #[inline(always)]
    fn fail(&mut self, Attempt { started_at, duration, failure, retry_after, usage }: Attempt) {
        match (failure, usage) {
            (Some(failure), None) if self.attempt_count() == 0 => {
                let (took, retry_after) = (duration.into(), retry_after.map(Nanos::from));
                self.rest_mut().setback = Some(Setback { failure, started_at, took, retry_after });
            }
            (failure, usage) => {
                let attempt = Attempt { started_at, duration, failure, retry_after, usage };
                self.rare_mut().unsuccessful.push(attempt);
            }
        }
    }

    fn retry_after(&mut self, delay: Duration) {
        let Some(Rest { setback, rare, .. }) = self.rest.as_deref_mut() else { return };
        match (rare.as_mut().and_then(|rare| rare.unsuccessful.last_mut()), setback) {
            (Some(last), _) => last.retry_after = Some(delay),
            (None, Some(setback)) => setback.retry_after = Some(delay.into()),
            (None, None) => {}
        }
    }

    fn reopen(&mut self) {
        let Some(rest) = &mut self.rest else { return };
        rest.metrics = Metrics::default();
        if let Some(rare) = &mut rest.rare {
            rare.failure = None;
        }
    }

    pub(crate) fn forget_evaluation_usage(&mut self) {
        if !self.evaluation_usage().is_empty() {
            self.rare_mut().evaluation_usage = Usage::default();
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
        let of_last_attempt = || match (&self.success, self.unsuccessful().last()) {
            (Some(_), _) => None,
            (None, Some(last)) => last.failure.as_ref(),
            (None, None) => Some(&self.setback()?.failure),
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
        let setback = self.setback().map(Setback::attempt);
        setback.into_iter().chain(self.unsuccessful().iter().cloned()).chain(success)
    }

    /// The number of attempts.
    pub fn attempt_count(&self) -> u32 {
        let inline = u32::from(self.setback().is_some()) + u32::from(self.success.is_some());
        inline + self.unsuccessful().len() as u32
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
        if let Some(first) = self.rest_mut().setback.take_if(|_| index == 0) {
            self.rare_mut().unsuccessful.insert(0, first.attempt());
        }
        let index = index - usize::from(self.setback().is_some());
        match self.rare_mut().unsuccessful.get_mut(index) {
            Some(attempt) => attempt.usage = Some(Box::new(usage)),
            None if exists => self.rare_mut().success_usage = Some(Box::new(usage)),
            None => {}
        }
        exists
    }

    fn unsuccessful(&self) -> &[Attempt] {
        self.rare().map_or(&[], |rare| &rare.unsuccessful)
    }

    fn setback(&self) -> Option<&Setback> {
        self.rest.as_ref()?.setback.as_ref()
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
