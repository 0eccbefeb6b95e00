//! The `trialrun` command: a thin layer over [`trialrun_project`].
//!
//! | Module | Job |
//! |---|---|
//! | [`args`], [`verbs`] | the verbs and their flags, and what each does |
//! | [`signals`], [`progress`] | stopping a run, and showing how far it is |
//! | [`summary`], [`out_file`], [`terminal`], [`exit`] | what comes out |

#[cfg(target_env = "gnu")]
mod address_space;
mod args;
mod exit;
mod out_file;
mod progress;
mod signals;
mod summary;
mod terminal;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

use self::{args::Verb, exit::Exit};

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    address_space::share_one_heap_if_limited();
    let exit = verbs::perform(Verb::parse()).unwrap_or_else(|error| {
        terminal::error(format!("{error:#}"));
        Exit::CouldNotRun
    });
    exit.code().into()
}
