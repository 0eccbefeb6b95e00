//! What a run leaves behind: an [`Outcome`], which holds an [`Item`] for each trial of each
//! [`Case`], which holds its [`Attempt`]s and [`Metric`]s.

mod attempt;
mod case;
mod failure;
mod item;
mod metric;
mod outcome;
mod publication;
mod timestamp;
mod usage;

pub use attempt::Attempt;
pub use case::{Case, SourceInfo};
pub use failure::{Failure, FailureCode, Stage};
pub use item::{Fact, Item};
pub use metric::{Diagnostic, Interpretation, Metric, MetricValue, Metrics, Rating, Severity};
pub use outcome::{Notice, Outcome, RunEvaluation, RunResult};
pub use publication::{Correlation, Delivery, Publication};
pub use timestamp::Timestamp;
pub use usage::Usage;
