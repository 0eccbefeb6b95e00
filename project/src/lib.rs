//! Runs an experiment from a TOML config, as the `trialrun` command does, but prints nothing.
//!
//! ```
//! use trialrun_project::{Project, RunFolder, Runner};
//!
//! # let scratch = tempfile::tempdir()?;
//! let project = Project::load("../examples/sums/trialrun.toml")?;
//! let folder = RunFolder::new(scratch.path().join("nightly"));
//! let outcome = trialrun::runtime::block_on(Runner::new().run(&project, &folder))?;
//! assert_eq!(outcome.items().len(), 400);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `project`, `config`, `configs`, `environment`, `settings` | what to run: a [`Project`] is a config and its [`Overrides`] |
//! | `runner` | the [`Runner`], which prepares a run, a resume, a score or a merge |
//! | `wiring` | builds the cases, target, checks, gates and publishers from the settings |
//! | `job`, `broken_setup`, `scripts`, `save` | runs what was prepared, stops a target or a check that is set up wrongly or is edited, and saves the outcome |
//! | `rerun` | runs one recorded trial again |
//! | `folder`, `listing`, `replay` | the [`RunFolder`] that holds one run, its [`Entry`] in the list of runs, and its [`Replay`] |
//! | `program_files`, `git`, `conditions` | the files of the programs, the state of the code, and what a resume is held to |
//! | `credentials`, `redaction`, `real_text` | which values are secret, where they are taken out, and who still gets them |
//! | `observer`, `error`, [`text`] | what the caller is told: each [`Update`], or an [`Error`] |

#[cfg(not(unix))]
compile_error!("trialrun-project and the trialrun command need a Unix system; on Windows, use WSL");

mod broken_setup;
mod conditions;
mod config;
mod configs;
mod credentials;
mod environment;
mod error;
mod folder;
mod git;
mod job;
mod listing;
mod observer;
mod program_files;
mod project;
mod real_text;
mod redaction;
mod replay;
mod rerun;
mod runner;
mod save;
mod scripts;
mod settings;
pub mod text;
mod wiring;

pub use self::{
    config::TimeSpan,
    error::Error,
    folder::RunFolder,
    listing::Entry,
    observer::Update,
    project::{DEFAULT_CONFIG, GateOverrides, Overrides, Project},
    replay::Replay,
    rerun::Rerun,
    runner::{DryRun, Resume, Runner},
};
use self::{error::Result, observer::Observer, redaction::Redactor, settings::Settings};
