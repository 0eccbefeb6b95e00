//! What each verb does.

mod compare;
mod init;
mod list;
mod report;
mod run;
mod show;

use std::sync::Arc;

use anyhow::{Context, Result};
use clap::CommandFactory;
use signal_hook::{consts::SIGXFSZ, flag};
use trialrun_project::RunFolder;

use crate::{args::Verb, exit::Exit, terminal::say};

pub(crate) fn perform(verb: Verb) -> Result<Exit> {
    // A write past `ulimit -f` then fails, as on a full disk. It would otherwise end this process.
    flag::register(SIGXFSZ, Arc::default()).context("cannot handle signals")?;
    match verb {
        Verb::Run(args) => run::run(*args),
        Verb::Init { dir } => init::init(&dir),
        Verb::Resume { dir, how, accept_changed_files } => {
            let folder = RunFolder::open(dir)?;
            run::watch(&folder, async |runner| {
                runner.accept_changed_files(accept_changed_files).resume(&folder, how).await
            })
        }
        Verb::Score { dir, config, out, gates } => {
            let (run, out, config) =
                (RunFolder::open(dir)?, RunFolder::new(out), config.as_deref());
            run::watch(&out, async |runner| runner.score(&run, config, gates, &out).await)
        }
        Verb::Replay { dir } => run::replay(&RunFolder::open(dir)?),
        Verb::Merge { dirs, out, accept_changed_files } => {
            let shards: Vec<_> = dirs.into_iter().map(RunFolder::open).collect::<Result<_, _>>()?;
            let out = RunFolder::new(out);
            run::watch(&out, async |runner| {
                runner.accept_changed_files(accept_changed_files).merge(&shards, &out).await
            })
        }
        Verb::Compare(args) => compare::compare(&args),
        Verb::List { dir, json } => list::list(dir.as_deref(), json),
        Verb::Show { dir, case } => show::show(&RunFolder::new(dir), case.as_deref()),
        Verb::Report(args) => report::report(args),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Verb::command(), "trialrun", &mut script);
            say(String::from_utf8_lossy(&script)).map(|()| Exit::Passed)
        }
    }
}
