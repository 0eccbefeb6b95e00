//! Commands, workers and scorers, with real processes.

#![cfg(unix)]

mod attempt_dirs;
mod command;
mod in_flight;
mod redaction;
mod scorer;
mod workers;

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    process::Command,
};

use trialrun::{Cases, Item, Json, Options, Outcome, RunError};
use trialrun_providers::process::Program;

type Run = Result<Outcome<Json, Json>, RunError>;

fn sh(script: &str) -> Program {
    Program::new("sh").args(["-c", script])
}

fn cases(values: &[&str]) -> Cases<Json> {
    Cases::numbered("cases", values.iter().map(|json| serde_json::from_str(json).unwrap()))
}

fn serial() -> Options {
    Options::new("test", 1)
}

/// The output of each item, or its failure after `!`.
fn results(run: Run) -> Vec<String> {
    let result = |item: &Item<Json, Json>| match item.failure() {
        Some(failure) => format!("!{}", failure.message()),
        None => item.output().unwrap().plain().unwrap(),
    };
    run.unwrap().items().iter().map(result).collect()
}

fn fatal_cause(run: Run) -> String {
    match run {
        Err(RunError::Fatal { cause, .. }) => cause,
        other => panic!("the run was not stopped: {other:?}"),
    }
}

/// A named pipe, `life`, that a script holds open with `exec 3>life`. Its end of file proves that
/// the script and all of its children are dead, with no need to poll.
struct Lifeline {
    folder: tempfile::TempDir,
    opened: std::thread::JoinHandle<fs::File>,
}

impl Lifeline {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path: PathBuf = folder.path().join("life");
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        Self { folder, opened: std::thread::spawn(|| fs::File::open(path).unwrap()) }
    }

    fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn is_held(&self) -> bool {
        self.opened.is_finished()
    }

    /// What was written to it, once nobody holds it.
    fn last_words(self) -> String {
        let mut words = String::new();
        self.opened.join().unwrap().read_to_string(&mut words).unwrap();
        words
    }
}
