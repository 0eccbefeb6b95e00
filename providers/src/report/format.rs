//! The formats of a report, and the sink that writes one to a file.

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use serde::Serialize;
use trialrun::{
    Error, Outcome, Publication, Published, RunContext, RunResult, Sink, artifact, view::View,
};

use super::{csv, html, junit, markdown};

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
}

impl Format {
    /// Writes the report of `outcome` to `out`, which need not be buffered.
    pub fn write<C: Serialize, O: Serialize>(
        self,
        outcome: &Outcome<C, O>,
        out: impl Write,
    ) -> io::Result<()> {
        self.write_run(&outcome.result, &outcome.sinks, out)
    }

    fn write_run<C: Serialize, O: Serialize>(
        self,
        run: &RunResult<C, O>,
        sinks: &[Publication],
        out: impl Write,
    ) -> io::Result<()> {
        let (view, mut out) = (View::of(run), BufWriter::with_capacity(128 * 1024, out));
        match self {
            Self::Html => html::run(&view, sinks, &mut out),
            Self::Junit => junit::write(&view, &mut out),
            Self::Markdown => markdown::write(&view, sinks, &mut out),
            Self::Csv => csv::write(&view, &mut out),
        }?;
        out.flush()
    }
}

/// A sink that writes a report to a file, by atomic rename, and makes its folder if need be.
///
/// It writes on the thread of the run, once every trial is over. A sink cannot see what other
/// sinks did, so its report lists only what the scopes published.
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
        self.path.parent().map(fs::create_dir_all).transpose()?;
        artifact::replace_file(&self.path, |file| self.format.write_run(run, &[], file))?;
        Ok(Published::Succeeded)
    }
}
