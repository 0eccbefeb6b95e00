//! The steps other than the attempt: each is one call to the user's limiter, scope, retry policy
//! or evaluators.

use std::{pin::pin, sync::Arc};

use trialrun_core::{
    machine::{Action, Step},
    publish::Publishing,
};

use super::{
    PerItem,
    catch::catch,
    job::{Assignment, Held, Job, Report, Scoped},
    worker::Worker,
};
use crate::{Error, FailedAttempt, Item, Metrics, Trial, evaluate::ItemMeasure, scope::BoxScope};

impl<C, O> Worker<'_, C, O> {
    pub(super) async fn perform(&mut self, assignment: &mut Assignment<C, O>) -> Report<O> {
        let Assignment { job, action, .. } = assignment;
        match action.step {
            Step::Lease => self.lease(job, action).await,
            Step::Enter(scope) => self.enter(job, action, scope).await,
            Step::Activate(scope) => self.set_active(job, scope, true),
            Step::Deactivate(scope) => self.set_active(job, scope, false),
            Step::Release => Report::of(Some(discard(self.held(job).lease.take())), done),
            Step::AskRetry => self.ask_retry(job, action),
            Step::Evaluate => self.evaluate(job, action).await,
            Step::Complete(scope) | Step::Abort(scope) | Step::Dispose(scope) => {
                self.wind_up(job, action, scope).await
            }
            Step::Resume | Step::Attempt => Report::Done,
        }
    }

    fn held<'j>(&self, job: &'j mut Job<C, O>) -> &'j mut Held<C, O> {
        job.held.get_or_insert_with(|| {
            let scopes = self.shared.per_item.scopes.iter().map(|provider| Scoped {
                scope: None,
                active: false,
                publishing: Publishing::of_scope(provider.name.clone(), provider.required),
            });
            Box::new(Held { lease: None, features: None, scopes: scopes.collect() })
        })
    }

    async fn lease(&mut self, job: &mut Job<C, O>, action: &Action) -> Report<O> {
        let shared = self.shared.clone();
        let limiter = shared.options.limiter.as_ref().expect("the machine was told of a limiter");
        let step = pin!(Some(async { limiter.start(&shared.info.context).await }));
        let ending = self.watch(action, &mut [], step).await;
        Report::of(ending, |lease| {
            self.held(job).lease = Some(lease);
            Report::Done
        })
    }

    async fn enter(&mut self, job: &mut Job<C, O>, action: &Action, index: u8) -> Report<O> {
        let shared = self.shared.clone();
        let provider = &shared.per_item.scopes[usize::from(index)].inner;
        // No trial may hold the features until the last scope has added to them.
        let trial = self.trial(job.place, action, None);
        let held = self.held(job);
        let step = pin!(Some(async { provider.start(trial).await }));
        Report::of(self.watch(action, &mut [], step).await, |scope| {
            let scope = held.scopes[usize::from(index)].scope.insert(scope);
            let features = Arc::get_mut(held.features.get_or_insert_default());
            let features = features.expect("every scope is entered before the first attempt");
            catch(|| features.merge(scope.offer())).map_or_else(Report::Clashed, done)
        })
    }

    fn set_active(&self, job: &mut Job<C, O>, index: u8, active: bool) -> Report<O> {
        let scoped = &mut self.held(job).scopes[usize::from(index)];
        let result = catch(|| entered(&mut scoped.scope).set_active(active));
        scoped.active = active && result.is_ok();
        Report::of(Some(result), done)
    }

    fn ask_retry(&self, Job { item, .. }: &Job<C, O>, action: &Action) -> Report<O> {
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

    async fn evaluate(&mut self, job: &mut Job<C, O>, action: &Action) -> Report<O> {
        let shared = self.shared.clone();
        let trial = self.trial(job.place, action, job.held.as_deref());
        let scopes = job.held.as_mut().map_or(&mut [][..], |held| &mut held.scopes);
        let step = pin!(Some(measure(&shared.per_item, trial, &job.item)));
        Report::of(self.watch(action, scopes, step).await, Report::Metrics)
    }

    /// Completes, aborts or disposes a scope.
    async fn wind_up(&mut self, job: &mut Job<C, O>, action: &Action, index: u8) -> Report<O> {
        let Job { item, held, .. } = job;
        let held = held.as_mut().expect("a scope was entered");
        let Scoped { scope, publishing, .. } = &mut held.scopes[usize::from(index)];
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
