//! Why there is no outcome.

use std::{fmt::Display, io, path::PathBuf};

use trialrun::journal::JournalError;

use crate::text::shell_word;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no outcome. A trial that fails is not an error: it is recorded in the outcome.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The config, a case or an argument was refused before any trial started.
    #[error("{0}")]
    Invalid(String),
    /// Another run is writing to this folder.
    #[error("{} is in use by another run", shell_word(.0))]
    FolderInUse(PathBuf),
    /// This folder already holds a run, which is never overwritten.
    #[error(
        "{dir} already holds a run; choose another --out or --run-id, or continue that run with: \
         trialrun resume {dir}",
        dir = shell_word(.0)
    )]
    FolderTaken(PathBuf),
    /// The run in this folder can be finished with other checks, by a resume with `recheck`.
    #[error(
        "{0}\nTo finish it with changed checks, which keeps every output and checks each again:\n  \
         trialrun resume {dir} --recheck",
        dir = shell_word(.1)
    )]
    NeedsRecheck(JournalError, PathBuf),
    /// Some trials ran, or would run, with other contents in a file that the target names. See
    /// [`Runner::accept_changed_files`](crate::Runner::accept_changed_files).
    #[error(
        "{0}\nIts trials would not all test the same thing. Start a new run or, if the change cannot \
         affect a result, give --accept-changed-files."
    )]
    ChangedFiles(JournalError),
    /// The caller canceled the run. A resume keeps the trials that had finished.
    #[error("the run was canceled")]
    Canceled,
    /// The run stopped, as on a bad key or a full disk. It can be resumed once that is fixed.
    #[error("{0}")]
    Stopped(String),
    /// The run has spent its `max_cost`. It can be resumed with a higher one.
    #[error("{0}")]
    CapSpent(String),
    /// A journal cannot be read, or was written for another set-up.
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// A file cannot be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::Invalid(cause.to_string())
    }

    /// For `map_err`: `cannot {action}: {cause}`.
    pub(crate) fn cannot(action: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| io::Error::new(cause.kind(), format!("cannot {action}: {cause}")).into()
    }
}
