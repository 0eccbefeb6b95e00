//! What each verb does.

mod compare;
mod init;
mod report;
mod run;
mod show;

use anyhow::Result;
use clap::CommandFactory;
use trialrun_project::{Resume, RunFolder};

use crate::{
    args::{Cli, Verb},
    exit::Exit,
    signals,
    terminal::say,
};

pub(crate) fn perform(verb: Verb) -> Result<Exit> {
    signals::outlive_file_size_limit()?;
    match verb {
        Verb::Run(args) => run::run(args),
        Verb::Init { dir } => init::init(&dir),
        Verb::Resume { dir, retry_errors, recheck, concurrency } => {
            let (folder, mut how) = (RunFolder::open(dir)?, Resume::default());
            (how.retry_errors, how.recheck, how.concurrency) = (retry_errors, recheck, concurrency);
            run::watch(&folder, async |runner| runner.resume(&folder, how).await)
        }
        Verb::Score { dir, config, out, verdict } => {
            let (run, out, config) =
                (RunFolder::open(dir)?, RunFolder::new(out), config.as_deref());
            run::watch(&out, async |runner| runner.score(&run, config, verdict.into(), &out).await)
        }
        Verb::Replay { dir } => run::replay(&RunFolder::open(dir)?),
        Verb::Merge { dirs, out } => {
            let shards: Vec<_> = dirs.into_iter().map(RunFolder::open).collect::<Result<_, _>>()?;
            let out = RunFolder::new(out);
            run::watch(&out, async |runner| runner.merge(&shards, &out).await)
        }
        Verb::Compare(args) => compare::compare(&args),
        Verb::Show { dir, case } => show::show(&RunFolder::new(dir), case.as_deref()),
        Verb::Report(args) => report::report(args),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "trialrun", &mut script);
            say(String::from_utf8_lossy(&script)).map(|()| Exit::Passed)
        }
    }
}
