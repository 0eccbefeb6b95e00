//! `trialrun report`, `compare --html`, and the page that every run leaves in its folder.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use trialrun::{Json, Outcome, artifact, compare::Compare};
use trialrun_providers::report;

use crate::{exit::Exit, run_dir::RunDir, terminal};

/// The page in a run's folder.
pub(crate) const FILE: &str = "report.html";

type Run = Outcome<Json, Json>;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder, or outcome.json, of the run
    dir: PathBuf,
    /// The kind of report [default: by the extension of --out, or markdown without one]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The file to write [default: stdout]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// One page that needs no network
    #[value(alias = "htm")]
    Html,
    /// XML for a CI system
    #[value(alias = "xml")]
    Junit,
    /// A summary for a pull request
    #[value(alias = "md")]
    Markdown,
    /// A row for each trial
    Csv,
    /// The artifact
    Json,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        Self::from_str(path.extension()?.to_str()?, true).ok()
    }

    fn write(self, run: &Run, out: impl Write) -> io::Result<()> {
        match self {
            Self::Html => report::Format::Html.write(run, out),
            Self::Junit => report::Format::Junit.write(run, out),
            Self::Markdown => report::Format::Markdown.write(run, out),
            Self::Csv => report::Format::Csv.write(run, out),
            Self::Json => artifact::write(run, out),
        }
    }
}

/// Succeeds whatever the verdict was, so that a CI job can go on to publish the report.
pub(crate) fn report(Args { dir, format, out }: Args) -> Result<Exit> {
    let format = match (format, &out) {
        (Some(format), _) => format,
        (None, None) => Format::Markdown,
        (None, Some(path)) => Format::of(path).with_context(|| {
            format!("the name {} does not tell the kind of report; add --format", path.display())
        })?,
    };
    let run = RunDir::outcome(&dir)?;
    match out {
        Some(path) => save(&path, &[&dir], |file| format.write(&run, file))?,
        // JSON leaves some characters as they are that could steer a terminal.
        None if format == Format::Json && io::stdout().is_terminal() => {
            terminal::say(serde_json::to_string_pretty(&run)?)?;
        }
        None => match format.write(&run, io::stdout().lock()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                bail!("cannot write the report: {error}")
            }
            _ => {}
        },
    }
    Ok(Exit::Passed)
}

/// The page of `compare`, for runs that were read from `sources`.
pub(crate) fn comparison(
    path: &Path,
    compare: &Compare,
    [base, new]: [&Run; 2],
    sources: [&Path; 2],
) -> Result<()> {
    save(path, &sources, |file| report::comparison(compare, base, new, file))?;
    terminal::say(format!("{:11}{}", "Report", path.display()))
}

/// Leaves the page in the folder of a finished run, whose verdict stands even if that fails.
pub(crate) fn leave(run: &Run, dir: &RunDir) {
    let path = dir.0.join(FILE);
    if let Err(error) = artifact::replace_file(&path, |file| Format::Html.write(run, file)) {
        terminal::warn(error);
        // That of an earlier part of the run would now mislead.
        let _ = fs::remove_file(path);
    }
}

/// Writes a file that the user named, unless it is part of the record of one of `runs`.
fn save(path: &Path, runs: &[&Path], fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let name = path.display();
    if let Ok(target) = path.canonicalize() {
        let folder = RunDir(target.parent().unwrap_or(&target).into());
        let is_read =
            |path: &Path| runs.iter().flat_map(|run| run.canonicalize()).any(|run| run == path);
        let records = [folder.journal(), folder.artifact(), folder.recipe_file()];
        let is_run = folder.journal().exists() || is_read(&folder.0);
        let is_record = is_read(&target) || (is_run && records.contains(&target));
        ensure!(!is_record, "{name} is the record of a run; choose another file");
    }
    let unwritable = || format!("cannot write {name}");
    path.parent().map(fs::create_dir_all).transpose().with_context(unwritable)?;
    // A rename would put a file in the place of a link, a pipe or a device such as /dev/stdout.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return File::create(path).and_then(|mut file| fill(&mut file)).with_context(unwritable);
    }
    Ok(artifact::replace_file(path, fill)?)
}
