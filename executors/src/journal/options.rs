//! Where a run keeps its journal, and how it resumes one.

use std::path::PathBuf;

use serde_json::Value;

use super::{
    files::hash_of,
    settings::UserSettings,
    storage::{Buffer, Location},
};

/// Where a run keeps its journal. Give one to [`Experiment::journal`](crate::Experiment::journal).
///
/// Nothing is opened until the run has been validated. While it runs, no other can write there.
#[derive(Clone, Debug)]
#[must_use]
pub struct Journal {
    pub(super) location: Location,
    pub(super) retry_errors: bool,
    pub(super) evaluate_again: bool,
    pub(super) discard_annotated: Vec<String>,
    pub(super) settings: UserSettings,
    pub(super) evaluator_prefix: Option<String>,
    pub(super) files: Vec<(String, PathBuf)>,
    /// The hashes of what was given as contents, by name.
    pub(super) contents: Vec<(String, String)>,
    pub(super) accepts_changed_files: bool,
}

impl Journal {
    fn at(location: Location) -> Self {
        Self {
            location,
            retry_errors: false,
            evaluate_again: false,
            discard_annotated: Vec::new(),
            settings: UserSettings::new(),
            evaluator_prefix: None,
            files: Vec::new(),
            contents: Vec::new(),
            accepts_changed_files: false,
        }
    }

    /// A new file. One that exists is refused.
    pub fn create(path: impl Into<PathBuf>) -> Self {
        Self::at(Location::Create(path.into()))
    }

    /// Carries on the run in this file: keeps every finished attempt, and runs the rest.
    ///
    /// Cases are matched by ID. One that has changed is refused by name, and so is a setting that
    /// could change a result. Concurrency, the limiter and the other bounds are free to change. Run
    /// evaluators, policies and sinks run again, even if nothing else is left.
    pub fn resume(path: impl Into<PathBuf>) -> Self {
        Self::at(Location::Resume(path.into()))
    }

    /// Resumes the file if it exists, and creates it if not.
    pub fn create_or_resume(path: impl Into<PathBuf>) -> Self {
        Self::at(Location::CreateOrResume(path.into()))
    }

    /// Like [`create_or_resume`](Self::create_or_resume), in memory.
    pub fn in_memory(buffer: &Buffer) -> Self {
        Self::at(Location::Memory(buffer.clone()))
    }

    /// On resuming, gives each trial that ended in an error a new round of attempts or, if it has
    /// an output, another evaluation. Its history stays. A metric with an
    /// [error](crate::Severity::Error) among its diagnostics counts as such an error. The verdict
    /// then says that errors were retried.
    pub fn retry_errors(self) -> Self {
        Self { retry_errors: true, ..self }
    }

    /// On resuming, drops the metrics of every recorded output and evaluates it again. The
    /// [evaluators' settings](Self::evaluator_settings) may then change.
    pub fn evaluate_again(self) -> Self {
        Self { evaluate_again: true, ..self }
    }

    /// On resuming, attempts a trial again if its output has not been evaluated and has an
    /// [annotation](crate::Trial::annotate) called `name`. It is for outputs that evaluators cannot
    /// work on as they were recorded. The earlier attempt stays, as an interrupted one. Each
    /// call adds a name.
    pub fn discard_unevaluated_with(mut self, name: impl Into<String>) -> Self {
        self.discard_annotated.push(name.into());
        self
    }

    /// Records something else that results depend on, such as the model or the prompt. A resume in
    /// which it differs is refused, and so is a merge of shards that disagree on it.
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Records a hash of a file that results depend on, such as the script under test. A resume
    /// after it has changed is refused, and so is a merge of shards that saw different contents. A
    /// file that changes during the run is taken to be written by it, and is not compared.
    pub fn file(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.files.push((name.into(), path.into()));
        self
    }

    /// Like [`file`](Self::file), for contents that are in no one file, such as the list of a
    /// repository's files with their hashes.
    pub fn contents(mut self, name: impl Into<String>, contents: &[u8]) -> Self {
        self.contents.push((name.into(), hash_of(contents).expect("memory can be read")));
        self
    }

    /// Resumes even though a [file](Self::file) has changed. The verdict then says so.
    pub fn accept_changed_files(self) -> Self {
        Self { accepts_changed_files: true, ..self }
    }

    /// Says that only evaluators depend on the [settings](Self::setting) and files whose names start
    /// with `prefix`. A resume may change those, as long as no output has been evaluated, or if it
    /// [evaluates them all again](Self::evaluate_again).
    pub fn evaluator_settings(self, prefix: impl Into<String>) -> Self {
        Self { evaluator_prefix: Some(prefix.into()), ..self }
    }

    pub(super) fn is_of_evaluators(&self, name: &str) -> bool {
        self.evaluator_prefix.as_ref().is_some_and(|prefix| name.starts_with(prefix))
    }
}
