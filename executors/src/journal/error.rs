//! What can be wrong with a journal.

use std::{io, path::PathBuf};

use serde_json::Value;

use crate::{Shard, summary::printable};

/// Why a journal cannot be written, read or used. Each `journal` is a path, for people to read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum JournalError {
    /// Opening, reading or writing failed. All that was written before still resumes.
    #[error("cannot {verb} the journal {journal}: {error}")]
    Io { journal: String, verb: &'static str, error: io::Error },
    /// A file that results depend on cannot be read.
    #[error("cannot read {}: {error}", path.display())]
    File { path: PathBuf, error: io::Error },
    /// Another run is writing it.
    #[error("the journal {journal} is in use by another run")]
    InUse { journal: String },
    /// It is some other kind of file.
    #[error("{journal} is not a trialrun journal")]
    NotAJournal { journal: String },
    /// A later release wrote it.
    #[error("the journal {journal} has format version {version}, which needs a newer trialrun")]
    Version { journal: String, version: u64 },
    /// A line is not as it was written. A last line that was cut short is no damage.
    #[error("the journal {journal} is damaged at line {line}: {problem}")]
    Damaged { journal: String, line: u64, problem: String },
    /// It ends before its run began. Resuming it starts that run afresh.
    #[error("the journal {journal} was cut off before its run began")]
    NotBegun { journal: String },
    /// Its run has not reached the end.
    #[error("the run in {journal} is not finished; resume it first")]
    Unfinished { journal: String },
    /// It was written for other cases or settings.
    #[error("{journal} was written for another set-up: {}", list(differences))]
    Changed { journal: String, differences: Vec<Difference> },
    /// Given the same inputs, the machine gives another answer.
    #[error("the replay of {journal} diverges at line {line}: {difference}")]
    Diverged { journal: String, line: u64, difference: String },
    /// It cannot be merged with the other shards.
    #[error("{journal} cannot be merged: {problem}")]
    NotAShard { journal: String, problem: String },
    /// These shards are missing from a merge. Without any shard at all, the list is empty.
    #[error("shards are missing: {}", if .0.is_empty() { "none was given".into() } else { list(.0) })]
    MissingShards(Vec<Shard>),
    /// The trial that is to be run again is not part of the recorded run, or of the experiment.
    #[error("{within} has no {what}")]
    NoSuchTrial { within: String, what: String },
    /// A case or an output does not convert between its type and JSON.
    #[error("{what} does not fit the journal: {error}")]
    Payload { what: String, error: serde_json::Error },
}

impl JournalError {
    pub(super) fn bad_case(id: &str, error: serde_json::Error) -> Self {
        Self::Payload { what: format!("case {id:?}"), error }
    }

    pub(super) fn bad_output(case: &str, trial: u32, error: serde_json::Error) -> Self {
        Self::Payload { what: format!("trial {trial} of case {case:?}"), error }
    }
}

/// One way in which a run differs from the journal that it is to continue.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum Difference {
    /// A value that was given to [`Journal::setting`](crate::journal::Journal::setting).
    #[error("{name} was {} and is now {}", show(was), show(is))]
    Setting { name: String, was: Value, is: Value },
    /// Something that the runner records itself, such as the seed or a timeout.
    #[error("{what} was {} and is now {}", show(was), show(is))]
    Option { what: &'static str, was: Value, is: Value },
    /// A file that was given to [`Journal::file`](crate::journal::Journal::file).
    #[error("{name} has changed")]
    File { name: String },
    /// A case.
    #[error("case {id:?} {change}")]
    Case { id: String, change: &'static str },
    /// The journal was made from other recordings than those that are to be merged or scored.
    #[error("it holds other results, so this needs a new journal")]
    OtherResults,
}

fn show(value: &Value) -> String {
    if value.is_null() { "unset".into() } else { printable(&value.to_string(), 120).to_string() }
}

/// How many entries of a list a message names.
pub(super) const MOST_NAMED: usize = 10;

fn list(entries: &[impl ToString]) -> String {
    let named: Vec<_> = entries.iter().take(MOST_NAMED).map(ToString::to_string).collect();
    named.join("; ") + if entries.len() > MOST_NAMED { "; and more" } else { "" }
}
