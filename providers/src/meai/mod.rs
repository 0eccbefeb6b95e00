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
mod scope;
mod store;

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use trialrun::minutes;

pub use self::{
    cache::Recorded,
    evaluator::Contained,
    scope::{Conversation, Scenario, Scenarios},
    store::StoredTrial,
};

/// A folder of results and cached replies, in the layout that `dotnet aieval` reads.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reporting {
    root: PathBuf,
    reuse: Reuse,
    lifetime: Duration,
}

/// When a reply is replayed from the cache. It is only ever for the same request to the same model
/// in the same trial of the same case, so trials stay independent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reuse {
    /// Never: there is no cache.
    #[default]
    Never,
    /// In later attempts of the same run, and when it is resumed.
    WithinRun,
    /// In later attempts and in other runs.
    AcrossRuns,
}

impl Reporting {
    /// The store in the folder `root`, which is made when it is first written. Nothing is cached.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), reuse: Reuse::Never, lifetime: minutes(14 * 24 * 60) }
    }

    /// Caches the replies of models that go through [`chat`](Self::chat).
    pub fn reuse(self, reuse: Reuse) -> Self {
        Self { reuse, ..self }
    }

    /// How long a cached reply lives. The default is 14 days.
    pub fn lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }
}

/// `time` as .NET reads it: in UTC, with a `Z`.
fn utc(time: SystemTime) -> jiff::Timestamp {
    after(
        jiff::Timestamp::UNIX_EPOCH,
        time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default(),
    )
}

fn after(start: jiff::Timestamp, wait: Duration) -> jiff::Timestamp {
    start.checked_add(wait).unwrap_or(jiff::Timestamp::MAX)
}
