//! What goes on an item's record, given the report of a step and the machine's ruling on it.

use std::time::Duration;

use trialrun_core::{
    machine::{Config, Next, Ruling, Step},
    record::Fact,
};

use super::{
    catch::{catch, discard},
    job::{Report, Scoped},
};
use crate::{Attempt, Error, ErrorKind, Failure, FailureCode, Item, Usage, journal::Scribe};

/// A step that has ended, with the machine's ruling on it.
pub(super) struct Ruled<O> {
    pub step: Step,
    pub report: Report<O>,
    pub ruling: Ruling,
    pub usage: Option<Box<Usage>>,
}

/// Turns reports into facts.
pub(super) struct Minutes<O> {
    config: Config,
    /// With a journal, facts wait here until they have been written.
    pub unwritten: Option<Vec<Fact<O>>>,
    /// The error that stopped the run.
    pub fatal: Option<String>,
    /// The aborts and disposals that failed after a stop.
    pub cleanup: Vec<Failure>,
    /// Items that fail alike in a row share one failure.
    last_failure: Option<Failure>,
}

impl<O> Minutes<O> {
    pub(super) fn new(config: Config, has_journal: bool) -> Self {
        let unwritten = has_journal.then(Vec::new);
        Self { config, unwritten, fatal: None, cleanup: Vec::new(), last_failure: None }
    }

    #[inline(always)]
    fn note<C>(&mut self, item: &mut Item<C, O>, fact: Fact<O>) {
        match &mut self.unwritten {
            Some(unwritten) => unwritten.push(fact),
            None => item.record(fact),
        }
    }

    /// `timed` has the times of the attempt, and nothing else yet.
    #[inline(always)]
    pub(super) fn attempt<C>(&mut self, item: &mut Item<C, O>, timed: Attempt, ruled: Ruled<O>) {
        let attempt = Attempt { usage: ruled.usage, ..timed };
        match (ruled.report, ruled.ruling) {
            (Report::Output(output), Ruling::Accepted) => {
                self.note(item, Fact::Attempted(attempt, Some(output)));
            }
            (report, ruling) => {
                let error = match (report, ruling) {
                    (Report::Erred(error), Ruling::Failed) => error,
                    (report, _) => error_of(report, ruling, self.config.timeout),
                };
                self.unsuccessful(item, attempt, error, ruling);
            }
        }
    }

    #[inline(always)]
    fn unsuccessful<C>(
        &mut self,
        item: &mut Item<C, O>,
        attempt: Attempt,
        error: Error,
        ruling: Ruling,
    ) {
        let (code, type_name) = match ruling {
            Ruling::TimedOut => (FailureCode::AttemptTimedOut, error.type_name()),
            Ruling::Canceled | Ruling::Interrupted => {
                (FailureCode::TaskCanceled, error.type_name())
            }
            Ruling::Throttled(_) => (FailureCode::ExecutionFailed, Failure::THROTTLED),
            Ruling::Fatal => (FailureCode::ExecutionFailed, Failure::FATAL),
            _ => (FailureCode::ExecutionFailed, error.type_name()),
        };
        let parts = (code, type_name, error.message());
        self.last_failure.take_if(|last| (last.code(), last.type_name(), last.message()) != parts);
        let new = || Failure::new(code, type_name, error.message());
        let failure = Some(self.last_failure.get_or_insert_with(new).clone());
        self.note(item, Fact::Attempted(Attempt { failure, ..attempt }, None));
        match (ruling, error.kind()) {
            (Ruling::Throttled(wait), _) => self.note(item, Fact::Retrying(wait)),
            (Ruling::Fatal, _) => self.fatal = Some(error.message().into()),
            // This keeps a resumed run from retrying it.
            (Ruling::Failed, ErrorKind::Permanent) => {
                self.note(item, Fact::Failed(error.into_failure(code)));
            }
            _ => {}
        }
    }

    /// Any step but the attempt. `stopped` says whether the run has been.
    pub(super) fn other<C>(
        &mut self,
        item: &mut Item<C, O>,
        scopes: &mut [Scoped<C, O>],
        ruled: Ruled<O>,
        stopped: bool,
    ) {
        let Ruled { step, report, ruling, usage } = ruled;
        if let Some(usage) = usage {
            self.note(item, Fact::Spent(*usage));
        }
        if ruling == Ruling::Accepted {
            if let Report::Metrics(metrics) = report {
                self.note(item, Fact::Evaluated(metrics));
            }
            return;
        }
        let timeout = match step {
            Step::Evaluate => self.config.evaluation_timeout,
            _ => Some(self.config.cleanup_timeout),
        };
        let error = error_of(report, ruling, timeout);
        let of_scope = scope_verb(step)
            .map(|(scope, verb)| scopes[usize::from(scope)].publishing.erred(verb, &error));
        let failure = match (ruling, step, of_scope) {
            (Ruling::Fatal, _, of_scope) => {
                self.fatal =
                    Some(of_scope.as_ref().map_or(error.message(), Failure::message).into());
                return;
            }
            (_, Step::Abort(_) | Step::Dispose(_), of_scope) if stopped => {
                return self.cleanup.extend(of_scope);
            }
            (Ruling::Interrupted | Ruling::Throttled(_), ..) => return,
            (Ruling::Blocked, _, Some(of_scope)) => {
                let code = FailureCode::ItemScopePrerequisiteFailed;
                Failure::new(code, error.type_name(), of_scope.message())
            }
            (_, Step::Evaluate, _) => error.into_failure(FailureCode::EvaluationFailed),
            (_, Step::AskRetry, _) => error.into_failure(FailureCode::RetryPolicyFailed),
            _ => return,
        };
        self.note(item, Fact::Failed(failure));
    }

    /// What follows from where the item goes.
    #[inline]
    pub(super) fn next<C>(
        &mut self,
        item: &mut Item<C, O>,
        scopes: &mut Vec<Scoped<C, O>>,
        next: Next,
    ) {
        match next {
            Next::Parked(delay) => self.note(item, Fact::Retrying(delay)),
            Next::Finished(_) | Next::Dropped if !scopes.is_empty() => {
                let publications = scopes.drain(..).map(|it| it.publishing.finish());
                let publications: Vec<_> = publications.collect();
                // A scope that completed despite a stop must find what it did when it is resumed.
                let has_news = publications.iter().any(|it| !it.correlations.is_empty());
                if has_news || next != Next::Dropped {
                    self.note(item, Fact::Published(publications));
                }
            }
            _ => {}
        }
    }
}

/// `report`, unless it has an output that the journal refuses, which stops the run: that is
/// the fault of the output's type, and says nothing about quality.
#[inline(always)]
pub(super) fn staged<O>(report: Report<O>, scribe: Option<&mut Scribe<O>>) -> Report<O> {
    let (Report::Output(output), Some(scribe)) = (&report, scribe) else { return report };
    let Err(error) = catch(|| scribe.stage(output)) else { return report };
    let _ = discard(report);
    let message = format!("an output does not fit the journal: {}", error.message());
    Report::Erred(Error::fatal(message))
}

/// What a scope does in `step`, and which scope.
fn scope_verb(step: Step) -> Option<(u8, &'static str)> {
    match step {
        Step::Enter(scope) => Some((scope, "enter")),
        Step::Activate(scope) => Some((scope, "activate")),
        Step::Deactivate(scope) => Some((scope, "deactivate")),
        Step::Complete(scope) => Some((scope, "complete")),
        Step::Abort(scope) => Some((scope, "abort")),
        Step::Dispose(scope) => Some((scope, "dispose")),
        _ => None,
    }
}

/// The error behind a step that was not accepted, or one in its stead.
fn error_of<O>(report: Report<O>, ruling: Ruling, timeout: Option<Duration>) -> Error {
    let composed = |name, message| Error::named(ErrorKind::Ordinary, name, message);
    let report = match report {
        // The output is not wanted, and its destructor is user code.
        Report::Output(output) => {
            let _ = discard(output);
            Report::Done
        }
        report => report,
    };
    match (report, ruling, timeout) {
        (_, Ruling::Interrupted, _) => composed(Failure::INTERRUPTED, "the run was stopped".into()),
        // A task that obeys its signal has nothing to add to the timeout.
        (Report::Erred(error) | Report::Clashed(error), ..)
            if (ruling, error.kind()) != (Ruling::TimedOut, ErrorKind::Canceled) =>
        {
            error
        }
        (Report::Retry(delay), ..) => {
            composed("trialrun::Invalid", format!("a retry delay of {delay:?} is above 49 days"))
        }
        (.., Some(timeout)) => {
            composed("trialrun::TimedOut", format!("timed out after {timeout:?}"))
        }
        (.., None) => composed("trialrun::TimedOut", "timed out".into()),
    }
}
