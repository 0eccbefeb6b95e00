//! Each verb of the command line, on a Python worker that echoes, with one trial of each case.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
    time::Duration,
};

use anyhow::Result;
use trialrun_bench::{beside_this_program, output_of, python, write_echo_experiment};

use crate::{
    Feature,
    library::{time, write_rows},
};

pub(crate) const FEATURES: &[Feature] = &[
    ("CLI: run", |n, folder| {
        write_echo_experiment(folder, &python()?, n)
            .and_then(|()| trialrun(folder, "run --out run"))
    }),
    ("CLI: show", |_, folder| trialrun(folder, "show run")),
    ("CLI: replay", |_, folder| trialrun(folder, "replay run")),
    ("CLI: score", |_, folder| trialrun(folder, "score run --out scored")),
    ("CLI: compare", |_, folder| trialrun(folder, "compare run scored")),
    ("CLI: report html", |_, folder| trialrun(folder, "report run --format html --out report")),
    ("CLI: report junit", |_, folder| trialrun(folder, "report run --format junit --out report")),
    ("CLI: report markdown", |_, folder| {
        trialrun(folder, "report run --format markdown --out report")
    }),
    ("CLI: report csv", |_, folder| trialrun(folder, "report run --format csv --out report")),
    ("CLI: show, unfinished", |_, folder| {
        cut_last_tenth(folder)?;
        trialrun(folder, "show run")
    }),
    ("CLI: resume last tenth", |_, folder| trialrun(folder, "resume run")),
    ("CLI: merge 2", merge),
    ("CLI: one case", |n, folder| run_with(folder, 1, &format!("--trials {n}"), |config| config)),
    ("CLI: concurrency 1", |n, folder| run_with(folder, n, "-j 1", |config| config)),
    ("CLI: concurrency 10,000", |n, folder| run_with(folder, n, "-j 10000", |config| config)),
    ("CLI: rate limit", |n, folder| {
        run_with(folder, n, "-j 16", |config| config + "rate = '1000000/s'")
    }),
    ("CLI: all parked", |n, folder| {
        run_with(folder, n, "-j 16", |config| {
            config.replace("echo.py", "flaky.py") + "retry = { attempts = 2, delay = '100ms' }"
        })
    }),
    ("CLI: 10 variants", |n, folder| variants(10, n, folder)),
    ("CLI: 100 variants", |n, folder| variants(100, n, folder)),
    ("CLI: dry run, JSON Lines", |n, folder| dry_run(n, folder, "jsonl")),
    ("CLI: dry run, JSON", |n, folder| dry_run(n, folder, "json")),
    ("CLI: dry run, CSV", |n, folder| dry_run(n, folder, "csv")),
    ("CLI: dry run, TSV", |n, folder| dry_run(n, folder, "tsv")),
];

pub(crate) fn trialrun(folder: &Path, arguments: &str) -> Result<Duration> {
    let mut command = Command::new(beside_this_program("../release/trialrun")?);
    Ok(time(|| output_of(command.current_dir(folder).args(arguments.split(' '))))?.1)
}

/// Runs the experiment afresh, with this many cases and a changed config.
pub(crate) fn run_with(
    folder: &Path,
    cases: u32,
    flags: &str,
    change: impl FnOnce(String) -> String,
) -> Result<Duration> {
    let own = tempfile::tempdir_in(folder)?;
    write_echo_experiment(own.path(), &python()?, cases)?;
    let config = own.path().join("trialrun.toml");
    fs::write(&config, change(fs::read_to_string(&config)?))?;
    trialrun(own.path(), &format!("run {flags}"))
}

/// The variants share the trials, and each has a worker of its own.
fn variants(count: u32, trials: u32, folder: &Path) -> Result<Duration> {
    let variant = |name| format!("variant.v{name}.env.NAME = '{name}'\n");
    let variants = String::from_iter((0..count).map(variant));
    run_with(folder, trials.div_ceil(count), "-j 16", |config| config + &variants)
}

fn cut_last_tenth(folder: &Path) -> Result<()> {
    fs::remove_dir_all(folder.join("scored"))?;
    fs::remove_file(folder.join("run/outcome.json"))?;
    let journal = File::options().write(true).open(folder.join("run/journal.jsonl"))?;
    Ok(journal.set_len(journal.metadata()?.len() / 10 * 9)?)
}

fn merge(_: u32, folder: &Path) -> Result<Duration> {
    fs::remove_dir_all(folder.join("run"))?;
    trialrun(folder, "run --run-id parts --shard 1/2 --out first")?;
    trialrun(folder, "run --run-id parts --shard 2/2 --out second")?;
    trialrun(folder, "merge first second --out merged")
}

fn dry_run(rows: u32, folder: &Path, extension: &str) -> Result<Duration> {
    write_rows(rows, folder, extension)?;
    let config = fs::read_to_string(folder.join("trialrun.toml"))?;
    fs::write(
        folder.join("rows.toml"),
        config.replace("cases.jsonl", &format!("rows.{extension}")),
    )?;
    trialrun(folder, "run rows.toml --dry-run")
}
