//! Putting a ruling into words: the failure that goes on the record.

use std::time::Duration;

use trialrun_core::machine::{Ruling, Step};

use super::job::Report;
use crate::{Error, ErrorKind, Failure, FailureCode};

/// What a scope does in `step`, and which scope.
pub(super) fn scope_verb(step: Step) -> Option<(u8, &'static str)> {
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
pub(super) fn error_of<O>(report: Report<O>, ruling: Ruling, timeout: Option<Duration>) -> Error {
    let composed = |name, message| Error::named(ErrorKind::Ordinary, name, message);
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

/// Makes failures, sharing one between items that fail alike in a row.
#[derive(Default)]
pub(super) struct Failures {
    last: Option<Failure>,
}

impl Failures {
    pub(super) fn of_attempt(&mut self, ruling: Ruling, error: &Error) -> Failure {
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
        match &self.last {
            Some(last) if (last.code(), last.type_name(), last.message()) == parts => last.clone(),
            _ => self.last.insert(Failure::new(code, type_name, error.message())).clone(),
        }
    }
}
