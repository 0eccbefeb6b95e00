//! The formats of a report, and the sink that writes one to a file.

use std::{
    ffi::OsString,
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;
use trialrun::{
    Error, Outcome, Publication, Published, RunContext, RunResult, Sink, artifact,
    summary::file_name, view::View,
};

use super::{csv, html, jsonl, junit, markdown, variants};

const BUFFER: usize = 128 * 1024;

/// A kind of report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// One page that needs no other file and no network.
    Html,
    /// JUnit XML, with a test for each gate and each case.
    Junit,
    /// A summary for a pull request or a CI job.
    Markdown,
    /// A row for each trial.
    Csv,
    /// The same rows as lines of JSON, with exact text and whole outputs.
    Jsonl,
}

impl Format {
    /// Writes the report of `outcome` to `out`, which need not be buffered. A run with variants
    /// gets one report of them all.
    pub fn write<C: Serialize, O: Serialize>(
        self,
        outcome: &Outcome<C, O>,
        out: impl Write,
    ) -> io::Result<()> {
        self.write_linked(outcome, None, out)
    }

    fn write_linked<C: Serialize, O: Serialize>(
        self,
        outcome: &Outcome<C, O>,
        link: Option<html::Link<'_>>,
        out: impl Write,
    ) -> io::Result<()> {
        if outcome.variants.is_empty() {
            return self.write_run(&outcome.result, &outcome.sinks, out);
        }
        let mut out = BufWriter::with_capacity(BUFFER, out);
        match self {
            Self::Html => html::variants(outcome, link, &mut out),
            Self::Junit => junit::variants(&outcome.result, &variants::views(outcome), &mut out),
            Self::Markdown => markdown::variants(outcome, &mut out),
            Self::Csv => csv::write(&variants::views(outcome), &mut out),
            Self::Jsonl => jsonl::write(&variants::views(outcome), &mut out),
        }?;
        out.flush()
    }

    fn write_run<C: Serialize, O: Serialize>(
        self,
        run: &RunResult<C, O>,
        sinks: &[Publication],
        out: impl Write,
    ) -> io::Result<()> {
        let (view, mut out) = (View::of(run), BufWriter::with_capacity(BUFFER, out));
        match self {
            Self::Html => html::run(&view, sinks, &mut out),
            Self::Junit => junit::run(&view, &mut out),
            Self::Markdown => markdown::run(&view, sinks, &mut out),
            Self::Csv => csv::write(&[view], &mut out),
            Self::Jsonl => jsonl::write(&[view], &mut out),
        }?;
        out.flush()
    }
}

/// Writes what [`Format::Html`] does, with a link from each variant to its own page. `link` is given
/// the name of a variant, and gives the path of that page relative to this one.
pub fn linked_page<C: Serialize, O: Serialize>(
    outcome: &Outcome<C, O>,
    link: impl Fn(&str) -> PathBuf,
    out: impl Write,
) -> io::Result<()> {
    Format::Html.write_linked(outcome, Some(&link), out)
}

/// A sink that writes a report to a file, by atomic rename, and makes its folder if need be.
///
/// It writes on the thread of the run, once every trial is over. A sink cannot see what other
/// sinks did, so its report lists only what the scopes published.
///
/// In a run with variants it writes a file for each: `report.html` becomes `report-terse.html`. For
/// one report that ranks them, call [`Format::write`] on the outcome.
#[derive(Clone, Debug)]
#[must_use]
pub struct ReportFile {
    format: Format,
    path: PathBuf,
    name: String,
    required: bool,
}

impl ReportFile {
    /// An optional sink that is named after `path`.
    pub fn new(format: Format, path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { format, name: path.display().to_string(), path, required: false }
    }

    /// Makes a failure to write the report fail the run's publication.
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }
}

impl<C: Serialize + Send + Sync, O: Serialize + Sync> Sink<C, O> for ReportFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_required(&self) -> bool {
        self.required
    }

    async fn publish(&self, _: &RunContext, run: &RunResult<C, O>) -> Result<Published, Error> {
        let of_variant = run.variant.as_deref().map(|name| path_of_variant(&self.path, name));
        let path = of_variant.as_ref().unwrap_or(&self.path);
        path.parent().map(fs::create_dir_all).transpose()?;
        artifact::replace_file(path, |file| self.format.write_run(run, &[], file))?;
        Ok(Published::Succeeded)
    }
}

/// A run refuses variants whose names give the same file name, so no two get the same path.
fn path_of_variant(path: &Path, variant: &str) -> PathBuf {
    let mut name = OsString::from(path.file_stem().unwrap_or_default());
    name.push(format!("-{}", file_name(variant)));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}
