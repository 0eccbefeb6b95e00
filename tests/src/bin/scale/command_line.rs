//! Each verb of the command line, on a Python worker that echoes, with one trial of each case.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
    time::Duration,
};

use anyhow::Result;
use trialrun_tests::programs::{beside_us, output_of, python, write_echo_experiment};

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
    ("CLI: resume last tenth", resume),
    ("CLI: merge 2", merge),
    ("CLI: dry run, JSON Lines", |n, folder| dry_run(n, folder, "jsonl")),
    ("CLI: dry run, JSON", |n, folder| dry_run(n, folder, "json")),
    ("CLI: dry run, CSV", |n, folder| dry_run(n, folder, "csv")),
    ("CLI: dry run, TSV", |n, folder| dry_run(n, folder, "tsv")),
];

fn trialrun(folder: &Path, arguments: &str) -> Result<Duration> {
    let mut command = Command::new(beside_us("../release/trialrun")?);
    Ok(time(|| output_of(command.current_dir(folder).args(arguments.split(' '))))?.1)
}

fn resume(_: u32, folder: &Path) -> Result<Duration> {
    fs::remove_dir_all(folder.join("scored"))?;
    fs::remove_file(folder.join("run/outcome.json"))?;
    let journal = File::options().write(true).open(folder.join("run/journal.jsonl"))?;
    journal.set_len(journal.metadata()?.len() / 10 * 9)?;
    trialrun(folder, "resume run")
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
