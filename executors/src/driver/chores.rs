//! The steps other than the attempt: each is one call to the user's limiter, scope, retry policy
//! or evaluators.

use std::{mem, sync::Arc};

use trialrun_core::{
    machine::{Action, Step},
    publish::Publishing,
};

use super::{
    PerItem,
    catch::{catch, discard},
    desk::Setup,
    guard::Guard,
    job::{Dossier, Measured, Report, Scoped},
};
use crate::{Error, FailedAttempt, Item, Metrics, Trial, evaluate::ItemMeasure, scope::BoxScope};

/// The dossier that a chore took, and its report.
pub(super) type Chored<C, O> = (Box<Dossier<C, O>>, Report<O>);

pub(super) async fn chore<C, O>(
    setup: &Setup<'_, C, O>,
    action: Action,
    trial: Trial<C>,
    mut dossier: Box<Dossier<C, O>>,
) -> Chored<C, O> {
    let Dossier { item, lease, features, scopes, measured } = &mut *dossier;
    let (link, mut fault) = (trial.0.clone(), None);
    if action.step.may_wait() {
        fault = setup.fault_at(&action);
    }
    let guard = Guard::<C, O> { link: &link, fault: &mut fault, scopes: &mut [] };
    let report = match action.step {
        Step::Lease => {
            let limiter = setup.options.limiter.as_ref().expect("the machine was told of one");
            let leasing = async { limiter.start(&setup.info.context).await };
            Report::of(guard.watch(leasing).await, |new| {
                *lease = Some(new);
                Report::Done
            })
        }
        Step::Enter(index) => {
            let providers = &setup.per_item.scopes;
            scopes.extend(providers[scopes.len()..].iter().map(|provider| Scoped {
                scope: None,
                active: false,
                publishing: Publishing::of_scope(provider.name.clone(), provider.required),
            }));
            let entering = async { providers[usize::from(index)].inner.start(trial).await };
            Report::of(guard.watch(entering).await, |scope| {
                let scope = scopes[usize::from(index)].scope.insert(scope);
                let features = Arc::get_mut(features.get_or_insert_default());
                let features = features.expect("every scope is entered before the first attempt");
                catch(|| features.merge(scope.offer())).map_or_else(Report::Clashed, done)
            })
        }
        Step::Activate(index) => set_active(&mut scopes[usize::from(index)], true),
        Step::Deactivate(index) => set_active(&mut scopes[usize::from(index)], false),
        Step::Release => Report::of(Some(discard(lease.take())), done),
        Step::AskRetry => ask_retry(setup, item),
        Step::Evaluate => {
            link.offer(features.as_ref());
            let measuring = measure(&setup.per_item, trial, item, measured);
            Report::of(Guard { scopes, ..guard }.watch(measuring).await, Report::Metrics)
        }
        Step::Complete(index) => {
            let Scoped { scope, publishing, .. } = &mut scopes[usize::from(index)];
            let completing = async {
                let (published, correlations) = entered(scope).start_complete(item).await?;
                Ok(publishing.reported(published, correlations)?)
            };
            Report::of(guard.watch(completing).await, done)
        }
        Step::Abort(index) => {
            let scope = entered(&mut scopes[usize::from(index)].scope);
            Report::of(guard.watch(async { scope.start_abort().await }).await, done)
        }
        Step::Dispose(index) => {
            let scope = &mut scopes[usize::from(index)].scope;
            let ending = guard.watch(async { entered(scope).start_dispose().await }).await;
            let dropped = discard(scope.take());
            Report::of(ending.map(|disposed| disposed.and(dropped)), done)
        }
        Step::Resume | Step::Attempt => Report::Done,
    };
    (dossier, report)
}

fn set_active<C, O>(scoped: &mut Scoped<C, O>, active: bool) -> Report<O> {
    let result = catch(|| entered(&mut scoped.scope).set_active(active));
    scoped.active = active && result.is_ok();
    Report::of(Some(result), done)
}

fn ask_retry<C, O>(setup: &Setup<'_, C, O>, item: &Item<C, O>) -> Report<O> {
    let policy = setup.options.retry_policy.as_ref().expect("the machine was told of one");
    let question = FailedAttempt {
        sequence: item.sequence(),
        case_id: &item.case().id,
        trial: item.trial(),
        number: item.attempt_count(),
        attempt: &item.attempts().next_back().expect("a retry follows an attempt"),
    };
    Report::of(Some(catch(|| policy(&question))), |delay| delay.map_or(Report::Done, Report::Retry))
}

/// Runs each evaluator that is left, in turn.
async fn measure<C, O>(
    per_item: &PerItem<'_, C, O>,
    trial: Trial<C>,
    item: &Item<C, O>,
    Measured { evaluators: done, metrics }: &mut Measured,
) -> Result<Metrics, Error> {
    let output = item.output().expect("only an output is evaluated");
    let remaining = &per_item.evaluators[*done..];
    metrics.reserve_exact(remaining.len());
    for evaluator in remaining {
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
        *done += 1;
    }
    Ok(mem::take(metrics).try_into()?)
}

fn entered<C, O>(scope: &mut Option<BoxScope<C, O>>) -> &mut BoxScope<C, O> {
    scope.as_mut().expect("the machine names only scopes that were entered")
}

fn done<O>((): ()) -> Report<O> {
    Report::Done
}
