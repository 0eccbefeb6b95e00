//! Measuring: each output on its own, and then the run as a whole.

use std::future::ready;

use futures::FutureExt;

use crate::{Error, Item, Metric, RunContext, Trial, runtime::BoxFuture};

/// Measures the output of a trial, once, after the attempt that succeeded.
///
/// [`Experiment::check`](crate::Experiment::check) and its neighbours take closures instead.
pub trait Evaluator<C, O>: Send + Sync {
    /// Measures `output`. `item` has the history of attempts.
    ///
    /// An error keeps the output, makes the item an unknown sample, and never runs the task again.
    /// A [fatal](Error::fatal) one stops the run. A [throttled](Error::throttled) one pauses all
    /// evaluation, and this evaluator is then called again; those before it are not.
    fn evaluate(
        &self,
        trial: Trial<C>,
        output: &O,
        item: &Item<C, O>,
    ) -> impl Future<Output = Result<Vec<Metric>, Error>> + Send;
}

/// Measures a whole run, for policies to decide on.
///
/// [`Experiment::measure`](crate::Experiment::measure) takes a closure instead.
pub trait RunEvaluator<C, O>: Send + Sync {
    /// Measures `items`, which are in sequence order and include every failure.
    fn evaluate(
        &self,
        run: &RunContext,
        items: &[Item<C, O>],
    ) -> impl Future<Output = Result<Vec<Metric>, Error>> + Send;
}

type MetricsFuture<'a> = BoxFuture<'a, Result<Vec<Metric>, Error>>;
type MetricFn<'a, C, O> = dyn Fn(&C, &O) -> Metric + Send + Sync + 'a;

/// A registered item evaluator. One that never waits needs no future.
pub(crate) enum ItemEvaluator<'a, C, O> {
    Direct(Box<MetricFn<'a, C, O>>),
    Async(Box<dyn AnyEvaluator<C, O> + 'a>),
}

pub(crate) trait AnyEvaluator<C, O>: Send + Sync {
    fn start<'s>(
        &'s self,
        trial: Trial<C>,
        output: &'s O,
        item: &'s Item<C, O>,
    ) -> MetricsFuture<'s>;
}

impl<C, O, E: Evaluator<C, O>> AnyEvaluator<C, O> for E {
    fn start<'s>(
        &'s self,
        trial: Trial<C>,
        output: &'s O,
        item: &'s Item<C, O>,
    ) -> MetricsFuture<'s> {
        self.evaluate(trial, output, item).boxed()
    }
}

pub(crate) trait AnyRunEvaluator<C, O>: Send + Sync {
    fn start<'s>(&'s self, run: &'s RunContext, items: &'s [Item<C, O>]) -> MetricsFuture<'s>;
}

impl<C, O, E: RunEvaluator<C, O>> AnyRunEvaluator<C, O> for E {
    fn start<'s>(&'s self, run: &'s RunContext, items: &'s [Item<C, O>]) -> MetricsFuture<'s> {
        self.evaluate(run, items).boxed()
    }
}

/// A closure as an evaluator. One for an item gets its own copy of the output.
pub(crate) struct ClosureEvaluator<F>(pub F);

impl<C, O: Clone, F, Fut> Evaluator<C, O> for ClosureEvaluator<F>
where
    F: Fn(Trial<C>, O) -> Fut + Send + Sync,
    Fut: Future<Output = Result<Vec<Metric>, Error>> + Send,
{
    fn evaluate(
        &self,
        trial: Trial<C>,
        output: &O,
        _: &Item<C, O>,
    ) -> impl Future<Output = Result<Vec<Metric>, Error>> + Send {
        self.0(trial, output.clone())
    }
}

impl<C, O, F: Fn(&[Item<C, O>]) -> Vec<Metric> + Send + Sync> RunEvaluator<C, O>
    for ClosureEvaluator<F>
{
    fn evaluate(
        &self,
        _: &RunContext,
        items: &[Item<C, O>],
    ) -> impl Future<Output = Result<Vec<Metric>, Error>> + Send {
        ready(Ok(self.0(items)))
    }
}
