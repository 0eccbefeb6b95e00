//! The exit status.

use trialrun::{Decision, Outcome, PublicationStatus};

#[derive(Clone, Copy)]
pub(crate) enum Exit {
    /// Passed, or nothing to decide.
    Passed,
    Failed,
    CouldNotRun,
    Inconclusive,
    /// Passed, but a required publication failed.
    Unpublished,
    Signal(u8),
}

impl Exit {
    pub(crate) fn of<C, O>(outcome: &Outcome<C, O>) -> Self {
        match (outcome.decision().into(), outcome.publication_status()) {
            (Self::Passed, PublicationStatus::Failed) => Self::Unpublished,
            (exit, _) => exit,
        }
    }

    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::CouldNotRun => 2,
            Self::Inconclusive => 3,
            Self::Unpublished => 4,
            Self::Signal(number) => 128 + number,
        }
    }
}

impl From<Decision> for Exit {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Passed | Decision::NotEvaluated => Self::Passed,
            Decision::Failed => Self::Failed,
            Decision::Inconclusive => Self::Inconclusive,
        }
    }
}
