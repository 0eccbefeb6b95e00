//! What each verb does.

mod compare;
mod init;
mod replay;
mod report;
mod rework;
mod run;
mod show;

use anyhow::Result;
use clap::CommandFactory;

use crate::{
    args::{Cli, Verb},
    exit::Exit,
    run_dir::RunDir,
    signals,
    terminal::say,
};

pub(crate) fn perform(verb: Verb) -> Result<Exit> {
    signals::outlive_file_size_limit()?;
    match verb {
        Verb::Run(args) => run::run(args),
        Verb::Init { dir } => init::init(&dir),
        Verb::Resume { dir, retry_errors, recheck, concurrency } => {
            run::resume(&RunDir::existing(dir)?, retry_errors, recheck, concurrency)
        }
        Verb::Score { dir, config, out, verdict } => {
            rework::score(&RunDir::existing(dir)?, config, verdict, &RunDir(out))
        }
        Verb::Replay { dir } => replay::replay(&RunDir::existing(dir)?),
        Verb::Merge { dirs, out } => {
            let shards: Vec<_> = dirs.into_iter().map(RunDir::existing).collect::<Result<_>>()?;
            rework::merge(&shards, &RunDir(out))
        }
        Verb::Compare(args) => compare::compare(&args),
        Verb::Show { dir, case } => show::show(&RunDir(dir), case.as_deref()),
        Verb::Report(args) => report::report(args),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "trialrun", &mut script);
            say(String::from_utf8_lossy(&script)).map(|()| Exit::Passed)
        }
    }
}
