//! Why a run has no outcome.

use crate::{Failure, Invalid, journal::JournalError};

/// Why a run has no outcome, and so no verdict.
///
/// Failures of tasks, evaluators, policies, scopes and sinks are not among these: they are recorded
/// in the outcome.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The set-up was refused before any item started.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The source could not load the cases.
    #[error("cannot load the cases: {0}")]
    Source(String),
    /// A journal could not be written, or does not fit the run.
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// The caller fired the run's [`Cancel`](crate::Cancel).
    #[error("the run was canceled")]
    Canceled {
        /// The aborts and disposals that failed.
        cleanup: Vec<Failure>,
    },
    /// The run has spent its [`max_cost`](crate::Options::max_cost).
    #[error("the run was stopped: {cause}")]
    CapSpent {
        /// What it has spent, in words.
        cause: String,
        /// The aborts and disposals that failed.
        cleanup: Vec<Failure>,
    },
    /// The set-up turned out to be broken, or throttling outlasted its budget.
    #[error("the run was stopped: {cause}")]
    Fatal {
        /// The error that stopped it.
        cause: String,
        /// The aborts and disposals that failed.
        cleanup: Vec<Failure>,
    },
}
