//! `trialrun report`.

use std::{
    io::{self, ErrorKind, IsTerminal, Write},
    path::Path,
};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use trialrun::{Json, Outcome, artifact};
use trialrun_project::RunFolder;
use trialrun_providers::report;

use crate::{
    args::{Format, Report},
    exit::Exit,
    out_file::save,
    terminal,
};

impl Format {
    fn of(path: &Path) -> Option<Self> {
        Self::from_str(path.extension()?.to_str()?, true).ok()
    }

    fn write(self, run: &Outcome<Json, Json>, out: impl Write) -> io::Result<()> {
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
pub(super) fn report(Report { dir, format, out }: Report) -> Result<Exit> {
    let format = match (format, &out) {
        (Some(format), _) => format,
        (None, None) => Format::Markdown,
        (None, Some(path)) => Format::of(path).with_context(|| {
            format!("the name {} does not tell the kind of report; add --format", path.display())
        })?,
    };
    let run = RunFolder::read_outcome(&dir)?;
    match out {
        Some(path) => save(&path, &[&dir], |file| format.write(&run, file))?,
        // JSON does not escape every control character that a terminal obeys.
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
