//! The steps other than the attempt: each is one call to the user's limiter, scope, retry policy
//! or evaluators.

use std::{pin::pin, sync::Arc};

use trialrun_core::{
    machine::{Action, Step},
    plan::Place,
    publish::Publishing,
};

use super::{
    PerItem,
    catch::catch,
    job::{Assignment, Dossier, Report, Scoped},
    worker::Worker,
};
use crate::{Error, FailedAttempt, Item, Metrics, Trial, evaluate::ItemMeasure, scope::BoxScope};

impl<C, O> Worker<'_, C, O> {
    pub(super) async fn perform(&mut self, assignment: &mut Assignment<C, O>) -> Report<O> {
        let Assignment { job, action, .. } = assignment;
        let (place, dossier) = (job.place, job.open(&self.shared.info.plan));
        match action.step {
            Step::Lease => self.lease(dossier, action).await,
            Step::Enter(scope) => self.enter(dossier, (place, action), scope).await,
            Step::Activate(scope) => set_active(dossier, scope, true),
            Step::Deactivate(scope) => set_active(dossier, scope, false),
            Step::Release => Report::of(Some(discard(dossier.lease.take())), done),
            Step::AskRetry => self.ask_retry(&dossier.item, action),
            Step::Evaluate => self.evaluate(dossier, (place, action)).await,
            Step::Complete(scope) | Step::Abort(scope) | Step::Dispose(scope) => {
                self.wind_up(dossier, action, scope).await
            }
            Step::Resume | Step::Attempt => Report::Done,
        }
    }

    async fn lease(&mut self, dossier: &mut Dossier<C, O>, action: &Action) -> Report<O> {
        let shared = self.shared.clone();
        let limiter = shared.options.limiter.as_ref().expect("the machine was told of a limiter");
        let step = pin!(Some(async { limiter.start(&shared.info.context).await }));
        Report::of(self.watch(action, &mut [], step).await, |lease| {
            dossier.lease = Some(lease);
            Report::Done
        })
    }

    async fn enter(
        &mut self,
        dossier: &mut Dossier<C, O>,
        (place, action): (Place, &Action),
        index: u8,
    ) -> Report<O> {
        let shared = self.shared.clone();
        let providers = &shared.per_item.scopes;
        dossier.scopes.extend(providers[dossier.scopes.len()..].iter().map(|provider| Scoped {
            scope: None,
            active: false,
            publishing: Publishing::of_scope(provider.name.clone(), provider.required),
        }));
        // No trial may hold the features until the last scope has added to them.
        let trial = self.trial(place, action, None);
        let step = pin!(Some(async { providers[usize::from(index)].inner.start(trial).await }));
        Report::of(self.watch(action, &mut [], step).await, |scope| {
            let scope = dossier.scopes[usize::from(index)].scope.insert(scope);
            let features = Arc::get_mut(dossier.features.get_or_insert_default());
            let features = features.expect("every scope is entered before the first attempt");
            catch(|| features.merge(scope.offer())).map_or_else(Report::Clashed, done)
        })
    }

    fn ask_retry(&self, item: &Item<C, O>, action: &Action) -> Report<O> {
        let policy =
            self.shared.options.retry_policy.as_ref().expect("the machine was told of one");
        let question = FailedAttempt {
            sequence: item.sequence(),
            case_id: &item.case().id,
            trial: item.trial(),
            number: action.attempt,
            attempt: &item.attempts().next_back().expect("a retry follows an attempt"),
        };
        Report::of(Some(catch(|| policy(&question))), |delay| {
            delay.map_or(Report::Done, Report::Retry)
        })
    }

    async fn evaluate(
        &mut self,
        dossier: &mut Dossier<C, O>,
        (place, action): (Place, &Action),
    ) -> Report<O> {
        let shared = self.shared.clone();
        let trial = self.trial(place, action, Some(dossier));
        let step = pin!(Some(measure(&shared.per_item, trial, &dossier.item)));
        Report::of(self.watch(action, &mut dossier.scopes, step).await, Report::Metrics)
    }

    /// Completes, aborts or disposes a scope.
    async fn wind_up(
        &mut self,
        dossier: &mut Dossier<C, O>,
        action: &Action,
        index: u8,
    ) -> Report<O> {
        let Dossier { item, scopes, .. } = dossier;
        let Scoped { scope, publishing, .. } = &mut scopes[usize::from(index)];
        let ending = {
            let step = pin!(Some(async {
                match action.step {
                    Step::Complete(_) => {
                        let (published, correlations) = entered(scope).start_complete(item).await?;
                        Ok(publishing.reported(published, correlations)?)
                    }
                    Step::Abort(_) => entered(scope).start_abort().await,
                    _ => entered(scope).start_dispose().await,
                }
            }));
            self.watch(action, &mut [], step).await
        };
        let dropped = discard(scope.take_if(|_| matches!(action.step, Step::Dispose(_))));
        Report::of(ending.map(|result| result.and(dropped)), done)
    }
}

fn set_active<C, O>(dossier: &mut Dossier<C, O>, index: u8, active: bool) -> Report<O> {
    let scoped = &mut dossier.scopes[usize::from(index)];
    let result = catch(|| entered(&mut scoped.scope).set_active(active));
    scoped.active = active && result.is_ok();
    Report::of(Some(result), done)
}

/// Runs every evaluator in turn.
async fn measure<C, O>(
    per_item: &PerItem<'_, C, O>,
    trial: Trial<C>,
    item: &Item<C, O>,
) -> Result<Metrics, Error> {
    let output = item.output().expect("only an output is evaluated");
    let mut metrics = Vec::with_capacity(per_item.evaluators.len());
    for evaluator in &per_item.evaluators {
        // Nothing new starts after a stop. The machine discards this error.
        if trial.run().is_canceled() {
            return Err(Error::canceled());
        }
        match evaluator {
            ItemMeasure::Direct(measure) => metrics.push(measure(&item.case().value, output)),
            ItemMeasure::Async(evaluator) => {
                metrics.extend(evaluator.start(trial.clone(), output, item).await?);
            }
        }
    }
    Ok(metrics.try_into()?)
}

fn entered<C, O>(scope: &mut Option<BoxScope<C, O>>) -> &mut BoxScope<C, O> {
    scope.as_mut().expect("the machine names only scopes that were entered")
}

/// Drops something of the user's.
fn discard<T>(value: T) -> Result<(), Error> {
    catch(|| {
        drop(value);
        Ok(())
    })
}

fn done<O>((): ()) -> Report<O> {
    Report::Done
}
