//! `trialrun report`.

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
};

use anyhow::{Context, Result};
use clap::ValueEnum;
use trialrun::{Json, Outcome, artifact};
use trialrun_project::RunFolder;
use trialrun_providers::report;

use crate::{
    args::{Format, Report},
    exit::Exit,
    out_file::{print, save},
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
            Self::Jsonl => report::Format::Jsonl.write(run, out),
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
    // An artifact stands for a whole run, which `compare` would trust.
    let read =
        if format == Format::Json { RunFolder::read_outcome } else { RunFolder::read_so_far };
    let run = read(&dir)?;
    match out {
        Some(path) if format == Format::Html && is_in_folder(&path, &dir) => {
            let link = RunFolder::link_to_variant;
            save(&path, &[&dir], |file| report::linked_page(&run, link, file))?;
        }
        Some(path) => save(&path, &[&dir], |file| format.write(&run, file))?,
        // JSON does not escape every control character that a terminal obeys.
        None if format == Format::Json && io::stdout().is_terminal() => {
            terminal::say(serde_json::to_string_pretty(&run)?)?;
        }
        None => print(|out| format.write(&run, out))?,
    }
    Ok(Exit::Passed)
}

/// Whether `file` is directly in `folder`.
fn is_in_folder(file: &Path, folder: &Path) -> bool {
    let parent = file.with_file_name(".").canonicalize();
    parent.is_ok_and(|parent| folder.canonicalize().is_ok_and(|folder| folder == parent))
}
