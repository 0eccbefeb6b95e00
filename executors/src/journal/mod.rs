//! The journal: one append-only file from which a run can be replayed, resumed, scored again, or
//! merged with other shards.
//!
//! ```
//! use trialrun::journal::{Journal, Recording};
//! use trialrun::{Cases, Experiment, Options};
//!
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("journal.jsonl");
//! let experiment = || Experiment::new("double", Cases::numbered("numbers", [1, 2, 3]));
//!
//! // Run this again after a crash, and it carries on where it stopped.
//! experiment()
//!     .task(async |trial| Ok(trial.case() * 2))
//!     .journal(Journal::create_or_resume(&path))
//!     .run_blocking(Options::new("example", 2))?;
//!
//! // The same outcome, with no user code called.
//! assert_eq!(Recording::open(&path)?.replay()?.items().len(), 3);
//!
//! // A new check over the recorded outputs.
//! let checked = experiment().check("small", |_, output: &i32| *output < 5);
//! let scored = checked.rescore(Recording::open(&path)?, Options::new("again", 2));
//! let outcome = trialrun::runtime::block_on(scored)?;
//! assert_eq!(outcome.items()[2].metrics()[0].as_bool(), Some(false));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod adopt;
mod changes;
mod codec;
mod error;
mod format;
mod lines;
mod pen;
mod prepare;
mod reading;
mod recording;
mod replay;
mod scribe;
mod standings;
mod store;

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::Value;

pub(crate) use self::{
    adopt::Adoption,
    codec::Codec,
    format::{Call, Concluded},
    prepare::{Intent, Prepared, prepare},
    scribe::Scribe,
};
pub use self::{error::JournalError, recording::Recording, store::Buffer};

/// Where a run keeps its journal. Give one to [`Experiment::journal`](crate::Experiment::journal).
///
/// Nothing is opened until the run has been validated. While it runs, no other can write there.
#[derive(Clone, Debug)]
#[must_use]
pub struct Journal {
    place: Place,
    retry_errors: bool,
    evaluate_again: bool,
    settings: BTreeMap<String, Value>,
    evaluator_prefix: Option<String>,
}

#[derive(Clone, Debug)]
enum Place {
    Create(PathBuf),
    Resume(PathBuf),
    CreateOrResume(PathBuf),
    Memory(Buffer),
}

impl Journal {
    fn at(place: Place) -> Self {
        let (settings, evaluator_prefix) = (BTreeMap::new(), None);
        Self { place, retry_errors: false, evaluate_again: false, settings, evaluator_prefix }
    }

    /// A new file. One that exists is refused.
    pub fn create(path: impl Into<PathBuf>) -> Self {
        Self::at(Place::Create(path.into()))
    }

    /// Carries on the run in this file: keeps every finished attempt, and runs the rest.
    ///
    /// Cases are matched by ID. One that has changed is refused by name, and so is a setting that
    /// could change a result. Concurrency, the limiter and the other bounds are free to change. Run
    /// evaluators, policies and sinks run again, even if nothing else is left.
    pub fn resume(path: impl Into<PathBuf>) -> Self {
        Self::at(Place::Resume(path.into()))
    }

    /// Resumes the file if it exists, and creates it if not.
    pub fn create_or_resume(path: impl Into<PathBuf>) -> Self {
        Self::at(Place::CreateOrResume(path.into()))
    }

    /// Like [`create_or_resume`](Self::create_or_resume), in memory.
    pub fn in_memory(buffer: &Buffer) -> Self {
        Self::at(Place::Memory(buffer.clone()))
    }

    /// On resuming, gives each trial that ended in an error a new round of attempts or, if it has
    /// an output, another evaluation. Its history stays. A metric with an
    /// [error](crate::Severity::Error) among its diagnostics counts as such an error.
    pub fn retry_errors(self) -> Self {
        Self { retry_errors: true, ..self }
    }

    /// On resuming, drops the metrics of every recorded output and evaluates it again. The
    /// [evaluators' settings](Self::evaluator_settings) may then change.
    pub fn evaluate_again(self) -> Self {
        Self { evaluate_again: true, ..self }
    }

    /// Records something else that results depend on, such as the model or the prompt. A resume in
    /// which it differs is refused, and so is a merge of shards that disagree on it.
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Says that only evaluators depend on the [settings](Self::setting) whose names start with
    /// `prefix`. A resume may change those, as long as no output has been evaluated, or if it
    /// [evaluates them all again](Self::evaluate_again).
    pub fn evaluator_settings(self, prefix: impl Into<String>) -> Self {
        Self { evaluator_prefix: Some(prefix.into()), ..self }
    }
}
