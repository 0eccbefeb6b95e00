//! Scopes: a provider's life cycle around each trial, such as a trace or a sandbox.

use std::future::ready;

use futures::{FutureExt, TryFutureExt};
use trialrun_core::machine::Step;

use crate::{
    Case, Correlation, Error, Features, Item, Published, RunContext, Trial, runtime::BoxFuture,
};

/// Makes a [`Scope`] for each trial.
pub trait ScopeProvider<C, O>: Send + Sync {
    /// What lives as long as one trial, across its retries.
    type Scope: Scope<C, O> + 'static;

    /// Names the scope in results. Unique within an experiment.
    fn name(&self) -> &str;

    /// Whether a failure of this scope fails the run's publication. It never changes the verdict.
    fn is_required(&self) -> bool {
        false
    }

    /// Whether the task must not run when entry or activation fails. The item is then an unknown
    /// sample or, if the error is [fatal](Error::fatal), the run stops.
    fn is_prerequisite(&self) -> bool {
        false
    }

    /// Looks at all the cases before any trial starts. An error stops the run with that cause.
    fn check_cases(&self, run: &RunContext, cases: &[Case<C>]) -> Result<(), Error> {
        let _ = (run, cases);
        Ok(())
    }

    /// Enters the scope: once for a trial, under its first lease, and outside its timeout.
    fn enter(&self, trial: Trial<C>) -> impl Future<Output = Result<Self::Scope, Error>> + Send;
}

/// A provider's state for one trial.
///
/// It is activated around each attempt and around the evaluation. Then it is completed or, if the
/// run is stopped first, aborted, and last of all disposed. Entry, activation and completion go in
/// registration order, and the rest in reverse. An error or a panic in any step fails this scope's
/// publication and nothing else.
pub trait Scope<C, O>: Send {
    /// What the task and the evaluators can get through [`Trial::feature`]. Called once, on entry.
    fn features(&self) -> Features {
        Features::new()
    }

    /// An attempt or the evaluation is about to start. After an error it is never called again.
    fn activate(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Wraps each poll of the task or the evaluators while active, and must call `poll` once.
    ///
    /// Ambient context belongs here, as in `self.span.in_scope(poll)`, because items share threads.
    fn in_context(&mut self, poll: &mut dyn FnMut()) {
        poll();
    }

    /// The attempt or the evaluation is over.
    fn deactivate(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Publishes `item`, however it ended, and says where it can be found.
    ///
    /// Once this has begun, the scope is not aborted. If the run is stopped meanwhile and then
    /// resumed, the item is completed again, and has the correlations that were given the first time.
    fn complete(
        &mut self,
        item: &Item<C, O>,
    ) -> impl Future<Output = Result<(Published, Vec<Correlation>), Error>> + Send {
        let _ = item;
        ready(Ok((Published::NotAttempted, Vec::new())))
    }

    /// The run was stopped, and the item will not be completed.
    fn abort(&mut self) -> impl Future<Output = Result<(), Error>> + Send {
        ready(Ok(()))
    }

    /// Frees what the scope holds, within the cleanup timeout.
    fn dispose(&mut self) -> impl Future<Output = Result<(), Error>> + Send {
        ready(Ok(()))
    }
}

type CompletionReport = (Published, Vec<Correlation>);
type ScopeFuture<'a, T> = BoxFuture<'a, Result<T, Error>>;
pub(crate) type BoxScope<C, O> = Box<dyn AnyScope<C, O>>;

/// [`ScopeProvider`] as a trait object.
pub(crate) trait AnyProvider<C, O>: Send + Sync {
    fn check(&self, run: &RunContext, cases: &[Case<C>]) -> Result<(), Error>;
    fn start<'s>(&'s self, trial: Trial<C>) -> ScopeFuture<'s, BoxScope<C, O>>
    where
        C: 's,
        O: 's;
}

impl<C, O, P: ScopeProvider<C, O>> AnyProvider<C, O> for P {
    fn check(&self, run: &RunContext, cases: &[Case<C>]) -> Result<(), Error> {
        self.check_cases(run, cases)
    }

    fn start<'s>(&'s self, trial: Trial<C>) -> ScopeFuture<'s, BoxScope<C, O>>
    where
        C: 's,
        O: 's,
    {
        self.enter(trial).map(|scope| Ok(Box::new(scope?) as BoxScope<C, O>)).boxed()
    }
}

/// [`Scope`] as a trait object.
pub(crate) trait AnyScope<C, O>: Send {
    fn offer(&self) -> Features;
    fn set_active(&mut self, active: bool) -> Result<(), Error>;
    fn wrap(&mut self, poll: &mut dyn FnMut());
    /// Completes, aborts or disposes of it, as `step` says. Only a completion gives a report.
    fn end<'s>(
        &'s mut self,
        step: Step,
        item: &'s Item<C, O>,
    ) -> ScopeFuture<'s, Option<CompletionReport>>;
}

impl<C, O, S: Scope<C, O>> AnyScope<C, O> for S {
    fn offer(&self) -> Features {
        self.features()
    }

    fn set_active(&mut self, active: bool) -> Result<(), Error> {
        if active { self.activate() } else { self.deactivate() }
    }

    fn wrap(&mut self, poll: &mut dyn FnMut()) {
        self.in_context(poll);
    }

    fn end<'s>(
        &'s mut self,
        step: Step,
        item: &'s Item<C, O>,
    ) -> ScopeFuture<'s, Option<CompletionReport>> {
        match step {
            Step::Complete(_) => self.complete(item).map_ok(Some).boxed(),
            Step::Abort(_) => self.abort().map_ok(|()| None).boxed(),
            _ => self.dispose().map_ok(|()| None).boxed(),
        }
    }
}
