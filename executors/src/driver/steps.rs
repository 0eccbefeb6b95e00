//! What each step does: one call to the user's task, limiter, scope, retry policy or evaluators.

use std::{mem, sync::Arc};

use trialrun_core::{
    internal::{PublicationBuilder, StepResult},
    machine::{Action, Step},
};

use super::{
    experiment_parts::Publisher,
    items::{EvaluationProgress, LiveItem, ScopeState},
    panics::{catch, drop_with},
    poll_step::poll_step,
    spans::Span,
    trial_state::{SharedRunState, TrialState},
};
use crate::{
    Error, FailedAttempt, Item, Metrics, Trial,
    evaluate::ItemEvaluator,
    limiter::AnyLimiter,
    options::RetryPolicy,
    scope::{AnyProvider, BoxScope},
};

/// The user code that workers call, apart from the task.
pub(super) struct StepCallbacks<'a, C, O> {
    pub run: Arc<SharedRunState<C>>,
    pub scopes: Vec<Publisher<Box<dyn AnyProvider<C, O> + 'a>>>,
    pub evaluators: Vec<ItemEvaluator<'a, C, O>>,
    pub limiter: Option<Arc<dyn AnyLimiter>>,
    pub retry_policy: Option<Arc<RetryPolicy>>,
    pub run_span: Span,
}

/// The item that a step was given, and what came of that step.
pub(super) type StepOutput<C, O> = (Box<LiveItem<C, O>>, StepResult<O>);

impl<C, O> StepCallbacks<'_, C, O> {
    pub(super) async fn run_step<Fut: Future<Output = Result<O, Error>>>(
        &self,
        task: &impl Fn(Trial<C>) -> Fut,
        action: Action,
        state: Arc<TrialState<C>>,
        mut live: Box<LiveItem<C, O>>,
    ) -> StepOutput<C, O> {
        let LiveItem { item, lease, features, scopes, publications, evaluation, span, .. } = &mut *live;
        let context = self.run.context_of(action.sequence);
        let trial = || Trial::new(state.clone());
        let variant = context.variant().unwrap_or_default();
        span.begin_trial(&self.run_span, &item.case().id, item.trial(), variant);
        let simulated = self
            .run
            .simulation
            .as_ref()
            .and_then(|simulation| simulation.start_step(self.run.describe(action), context));
        // Only the task and the evaluators run inside the scopes.
        let no_scopes: &mut [ScopeState<C, O>] = &mut [];
        let result = match action.step {
            Step::Attempt => {
                state.set_features(features.as_ref());
                let attempt = poll_step(&state, simulated, scopes, || task(trial()));
                result_of(span.attempt(action.attempt).around(attempt).await, StepResult::Output)
            }
            Step::Evaluate => {
                state.set_features(features.as_ref());
                let evaluating =
                    poll_step(&state, simulated, scopes, || self.evaluate(&state, item, evaluation));
                result_of(span.evaluation().around(evaluating).await, StepResult::Metrics)
            }
            Step::Lease => {
                let limiter = self.limiter.as_ref().expect("the machine was told of one");
                let leasing = || limiter.start(context);
                result_of(poll_step(&state, simulated, no_scopes, leasing).await, |new| {
                    *lease = Some(new);
                    StepResult::Done
                })
            }
            Step::Release => done(drop_with(|| drop(lease.take()))),
            Step::AskRetry => self.ask_retry(item),
            Step::Resume => StepResult::Done,
            Step::Enter(index) => {
                for provider in &self.scopes[scopes.len()..] {
                    scopes.push(ScopeState { scope: None, is_active: false });
                    publications.push(PublicationBuilder::of_scope(
                        provider.name.clone(),
                        provider.required,
                    ));
                }
                let entering = || self.scopes[usize::from(index)].inner.start(trial());
                result_of(poll_step(&state, simulated, no_scopes, entering).await, |scope| {
                    let scope = scopes[usize::from(index)].scope.insert(scope);
                    let features = Arc::get_mut(features.get_or_insert_default());
                    let features =
                        features.expect("every scope is entered before the first attempt");
                    let merged = catch(|| features.merge(scope.offer()));
                    merged.map_or_else(StepResult::Clashed, |()| StepResult::Done)
                })
            }
            Step::Activate(index) => done(scopes[usize::from(index)].set_active(true)),
            Step::Deactivate(index) => done(scopes[usize::from(index)].set_active(false)),
            Step::Complete(index) | Step::Abort(index) | Step::Dispose(index) => {
                let (index, step) = (usize::from(index), action.step);
                let ending = poll_step(&state, simulated, no_scopes, || async {
                    let Some(report) = scopes[index].entered().end(step, item).await? else {
                        return Ok(());
                    };
                    Ok(publications[index].add_report(report.0, report.1)?)
                });
                let ended = ending.await;
                let disposed = scopes[index].scope.take_if(|_| matches!(step, Step::Dispose(_)));
                let dropped = drop_with(|| drop(disposed));
                ended.map_or(StepResult::Abandoned, |ended| done(ended.and(dropped)))
            }
        };
        (live, result)
    }

    /// Runs each evaluator that is left, in turn.
    async fn evaluate(
        &self,
        state: &Arc<TrialState<C>>,
        item: &Item<C, O>,
        EvaluationProgress { evaluators_done, metrics }: &mut EvaluationProgress,
    ) -> Result<Metrics, Error> {
        let output = item.output().expect("only an output is evaluated");
        let remaining = &self.evaluators[*evaluators_done..];
        metrics.reserve_exact(remaining.len());
        for evaluator in remaining {
            // Nothing new starts after a stop. The machine discards this error.
            if self.run.context.is_canceled() {
                return Err(Error::canceled());
            }
            match evaluator {
                ItemEvaluator::Direct(measure) => metrics.push(measure(&item.case().value, output)),
                ItemEvaluator::Async(evaluator) => {
                    metrics.extend(evaluator.start(Trial::new(state.clone()), output, item).await?);
                }
            }
            *evaluators_done += 1;
        }
        Ok(mem::take(metrics).try_into()?)
    }

    fn ask_retry(&self, item: &Item<C, O>) -> StepResult<O> {
        let policy = self.retry_policy.as_ref().expect("the machine was told of one");
        let question = FailedAttempt {
            sequence: item.sequence(),
            case_id: &item.case().id,
            trial: item.trial(),
            variant: self.run.variant_of(item.sequence()),
            number: item.attempt_count(),
            attempt: &item.attempts().next_back().expect("a retry follows an attempt"),
        };
        let answer = catch(|| policy(&question));
        result_of(Some(answer), |delay| delay.map_or(StepResult::Done, StepResult::Retry))
    }
}

impl<C, O> ScopeState<C, O> {
    fn entered(&mut self) -> &mut BoxScope<C, O> {
        self.scope.as_mut().expect("the machine names only scopes that were entered")
    }

    fn set_active(&mut self, is_active: bool) -> Result<(), Error> {
        let result = catch(|| self.entered().set_active(is_active));
        self.is_active = is_active && result.is_ok();
        result
    }
}

/// The result of a step that returned `ended` or, with `None`, was abandoned.
fn result_of<T, O>(
    ended: Option<Result<T, Error>>,
    on_success: impl FnOnce(T) -> StepResult<O>,
) -> StepResult<O> {
    ended.map_or(StepResult::Abandoned, |it| it.map_or_else(StepResult::Failed, on_success))
}

fn done<O>(ended: Result<(), Error>) -> StepResult<O> {
    result_of(Some(ended), |()| StepResult::Done)
}
