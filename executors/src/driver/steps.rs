//! What each step does: one call to the user's task, limiter, scope, retry policy or evaluators.

use std::{pin::pin, sync::Arc};

use trialrun_core::{
    internal::{PublicationBuilder, StepResult},
    machine::Step,
};

use super::{
    experiment_parts::Publisher,
    items::{EvaluationProgress, HAS_ITEM, LiveItem, ScopeState},
    panics::{catch, drop_with},
    poll_step::StepPoller,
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

impl<C, O> StepCallbacks<'_, C, O> {
    /// Does the action in `live`, and leaves its result there.
    pub(super) async fn run_step<Fut: Future<Output = Result<O, Error>>>(
        &self,
        task: &impl Fn(Trial<C>) -> Fut,
        state: &Arc<TrialState<C>>,
        live: &mut LiveItem<C, O>,
    ) {
        let LiveItem {
            action,
            result,
            item,
            lease,
            features,
            scopes,
            publications,
            evaluation,
            span,
            ..
        } = live;
        let (action, item) = (&*action, item.as_ref().expect(HAS_ITEM));
        let context = || self.run.context_of(action.sequence);
        let trial = || Trial::new(state.clone());
        span.begin_trial(&self.run_span, || self.run.describe(*action));
        let simulation = self.run.simulation.as_ref();
        let simulated =
            simulation.and_then(|it| it.start_step(self.run.describe(*action), context()));
        let mut step = StepPoller { trial: state, simulated, result };
        // Only the task and the evaluators run inside the scopes.
        match action.step {
            Step::Attempt => {
                state.set_features(features.as_ref());
                let attempt = pin!(Some(async { task(trial()).await }));
                let attempt = step.run(scopes, attempt, StepResult::Output);
                span.attempt(action.attempt).around(attempt).await;
            }
            Step::Evaluate => {
                state.set_features(features.as_ref());
                let evaluating = pin!(Some(self.evaluate(state, item, evaluation)));
                span.evaluation().around(step.run(scopes, evaluating, StepResult::Metrics)).await;
            }
            Step::Lease => {
                let limiter = self.limiter.as_ref().expect("the machine was told of one");
                let keep = |new| {
                    *lease = Some(new);
                    StepResult::Done
                };
                step.run(&mut [], pin!(Some(async { limiter.start(context()).await })), keep).await;
            }
            Step::Release => *step.result = done(drop_with(|| drop(lease.take()))),
            Step::AskRetry => *step.result = self.ask_retry(item),
            Step::Resume => *step.result = StepResult::Done,
            Step::Enter(index) => {
                for provider in &self.scopes[scopes.len()..] {
                    scopes.push(ScopeState { scope: None, is_active: false });
                    publications.push(PublicationBuilder::of_scope(
                        provider.name.clone(),
                        provider.required,
                    ));
                }
                let entering = async { self.scopes[usize::from(index)].inner.start(trial()).await };
                let keep = |scope| {
                    let scope = scopes[usize::from(index)].scope.insert(scope);
                    let features = Arc::get_mut(features.get_or_insert_default());
                    let features =
                        features.expect("every scope is entered before the first attempt");
                    let merged = catch(|| features.merge(scope.offer()));
                    merged.map_or_else(StepResult::Clashed, |()| StepResult::Done)
                };
                step.run(&mut [], pin!(Some(entering)), keep).await;
            }
            Step::Activate(index) => *step.result = scopes[usize::from(index)].set_active(true),
            Step::Deactivate(index) => *step.result = scopes[usize::from(index)].set_active(false),
            Step::Complete(index) | Step::Abort(index) | Step::Dispose(index) => {
                let index = usize::from(index);
                let ending = async {
                    let Some(report) = scopes[index].entered().end(action.step, item).await? else {
                        return Ok(());
                    };
                    Ok(publications[index].add_report(report.0, report.1)?)
                };
                step.run(&mut [], pin!(Some(ending)), |()| StepResult::Done).await;
                let is_disposal = matches!(action.step, Step::Dispose(_));
                let dropped = drop_with(|| drop(scopes[index].scope.take_if(|_| is_disposal)));
                if let StepResult::Done = step.result {
                    *step.result = done(dropped);
                }
            }
        }
        if let Some(simulated) = step.simulated.take() {
            step.wait_to_report(simulated).await;
        }
    }

    /// Runs each evaluator that is left, in turn.
    async fn evaluate(
        &self,
        state: &Arc<TrialState<C>>,
        item: &Item<C, O>,
        EvaluationProgress { evaluators_done, builder }: &mut EvaluationProgress,
    ) -> Result<Metrics, Error> {
        let output = item.output().expect("only an output is evaluated");
        let metrics = &mut builder.metrics;
        for evaluator in &self.evaluators[*evaluators_done..] {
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
        Ok(builder.finish()?)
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
        match catch(|| policy(&question)) {
            Ok(delay) => delay.map_or(StepResult::Done, StepResult::Retry),
            Err(error) => StepResult::Failed(error),
        }
    }
}

impl<C, O> ScopeState<C, O> {
    pub(super) fn entered(&mut self) -> &mut BoxScope<C, O> {
        self.scope.as_mut().expect("the machine names only scopes that were entered")
    }

    fn set_active(&mut self, is_active: bool) -> StepResult<O> {
        let result = catch(|| self.entered().set_active(is_active));
        self.is_active = is_active && result.is_ok();
        done(result)
    }
}

fn done<O>(ended: Result<(), Error>) -> StepResult<O> {
    ended.map_or_else(StepResult::Failed, |()| StepResult::Done)
}
