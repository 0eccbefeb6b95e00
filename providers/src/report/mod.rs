//! Reports of a run: a web page, JUnit XML, Markdown, CSV and JSON Lines, and reports that compare
//! two runs.
//!
//! Each [`Format`] writes any outcome to a writer, and [`ReportFile`] does the same as a sink.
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
//! a time, and cut in every format but JSON Lines, so memory does not follow their total size.

mod changes;
mod csv;
mod facts;
mod format;
mod html;
mod jsonl;
mod junit;
mod markdown;
mod numbers;
mod overview;
mod ranked_table;
mod suite;
mod text;
mod variants;
mod verdict;

pub use format::{Format, ReportFile, linked_page};
pub use html::comparison;
pub use jsonl::json_line;
pub use markdown::comparison_markdown;
