//! The `trialrun` command: a thin layer over the library.
//!
//! | Module | Job |
//! |---|---|
//! | [`args`], [`config`] | what the user may say |
//! | [`wiring`] | from that to an experiment: cases, target, checks, gates |
//! | [`verbs`] | what each verb does |
//! | [`recipe`], [`run_dir`], [`worker_log`] | what is kept of a run, beside its journal |
//! | [`session`], [`signals`], [`progress`] | seeing a run through |
//! | [`summary`], [`out_file`], [`terminal`], [`secrets`], [`exit`] | what comes out |

#[cfg(not(unix))]
compile_error!("the trialrun command needs a Unix system; on Windows, use WSL");

mod args;
mod config;
mod exit;
mod out_file;
mod progress;
mod recipe;
mod run_dir;
mod session;
mod signals;
mod summary;
mod terminal;
mod verbs;
mod wiring;
mod worker_log;

use std::process::ExitCode;

use clap::Parser;
use trialrun_providers::secrets;

use self::{args::Cli, exit::Exit};

fn main() -> ExitCode {
    let exit = verbs::perform(Cli::parse().verb).unwrap_or_else(|error| {
        terminal::error(format!("{error:#}"));
        Exit::CouldNotRun
    });
    exit.into()
}
