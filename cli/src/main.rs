//! The `trialrun` command: a thin layer over [`trialrun_project`].
//!
//! | Module | Job |
//! |---|---|
//! | [`args`], [`verbs`] | the verbs and their flags, and what each does |
//! | [`signals`], [`progress`] | stopping a run, and showing how far it is |
//! | [`summary`], [`json`], [`out_file`], [`terminal`], [`exit`] | what comes out |

#[cfg(target_env = "gnu")]
mod address_space;
mod args;
mod exit;
mod json;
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
    let verb = Verb::parse();
    let prints_json = verb.prints_json();
    let exit = verbs::perform(verb).unwrap_or_else(|error| {
        terminal::error(format!("{error:#}"));
        if prints_json {
            // If stdout cannot be written, the error above is all that can be said.
            let _ = json::print_error(&error);
        }
        Exit::CouldNotRun
    });
    exit.code().into()
}
