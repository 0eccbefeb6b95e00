//! Reports of a run: a web page, JUnit XML, Markdown and CSV, and a page that compares two runs.
//!
//! Each [`Format`] streams any outcome to a writer, and [`ReportFile`] does the same as a sink.
//!
//! ```
//! use trialrun::{Cases, Experiment, Options, SuccessRate};
//! use trialrun_providers::report::{Format, ReportFile};
//!
//! # let folder = tempfile::tempdir()?;
//! let outcome = Experiment::new("double", Cases::numbered("numbers", 1..=40))
//!     .task(async |trial| Ok(trial.case() * 2))
//!     .check("even", |_, double| double % 2 == 0)
//!     .policy(SuccessRate::of("even").at_least(0.9))
//!     .sink(ReportFile::new(Format::Html, folder.path().join("report.html")))
//!     .run_blocking(Options::new("example", 4))?;
//!
//! Format::Markdown.write(&outcome, std::io::stdout())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Cases, outputs and messages are untrusted, and stay text in every format. They are read one at
//! a time and cut, so memory does not follow their size.

mod csv;
mod facts;
mod figure;
mod focus;
mod html;
mod junit;
mod markdown;
mod overview;
mod sink;
mod text;

use std::io::{self, BufWriter, Write};

use serde::Serialize;
pub use sink::ReportFile;
use trialrun::{Outcome, Publication, RunResult, compare::Compare};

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
    /// Streams the report of `outcome` to `out`, which need not be buffered.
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
        mut out: impl Write,
    ) -> io::Result<()> {
        buffered(&mut out, |out| match self {
            Self::Html => html::run(run, sinks, out),
            Self::Junit => junit::write(run, out),
            Self::Markdown => markdown::write(run, sinks, out),
            Self::Csv => csv::write(run, out),
        })
    }
}

/// Streams a page that shows how `new` differs from `base`. Settings that `compare` refuses are an
/// error of the kind [`InvalidInput`](io::ErrorKind::InvalidInput).
pub fn comparison<C: Serialize + PartialEq, A: Serialize, B: Serialize>(
    compare: &Compare,
    base: &Outcome<C, A>,
    new: &Outcome<C, B>,
    mut out: impl Write,
) -> io::Result<()> {
    buffered(&mut out, |out| html::comparison(compare, base, new, out))
}

type Out<'a> = BufWriter<&'a mut dyn Write>;

fn buffered(
    out: &mut dyn Write,
    write: impl FnOnce(&mut Out<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(128 * 1024, out);
    write(&mut out)?;
    out.flush()
}
