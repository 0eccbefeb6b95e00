//! The result store, response cache and JSON report of Microsoft.Extensions.AI.Evaluation.Reporting.
//!
//! ```no_run
//! use trialrun::{Cases, Experiment, Options};
//! use trialrun_providers::{
//!     chat::{Chat, OpenAi},
//!     meai::{Reporting, Reuse},
//! };
//!
//! let reporting = Reporting::new("store").reuse(Reuse::AcrossRuns);
//! let model = reporting.chat(OpenAi::new("http://localhost:8080/v1", "small")?);
//! Experiment::new("sums", Cases::numbered("sums", ["2+2?"]))
//!     .task(async |trial| Ok(model.ask(&trial, *trial.case()).await?.text().to_owned()))
//!     .check("correct", |_, answer| answer.contains('4'))
//!     .scope(reporting.scope())
//!     .run_blocking(Options::new("nightly", 8))?;
//! reporting.write_report("report.json")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod evaluator;
mod messages;
mod metrics;
mod names;
mod reporting;
mod scope;
mod store;

pub use self::{
    cache::Recorded,
    evaluator::Contained,
    reporting::{Reporting, Reuse},
    scope::{Conversation, Scenarios},
    store::StoredTrial,
};
