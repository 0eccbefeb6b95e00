//! What a run leaves behind: an [`Outcome`], which holds an [`Item`] for each trial of each
//! [`Case`], which holds its [`Attempt`]s and [`Metric`]s.

mod attempt;
mod case;
pub(crate) mod conditions;
pub(crate) mod fact;
mod failure;
mod item;
mod metric;
pub(crate) mod metrics;
mod outcome;
mod publication;
pub(crate) mod publication_builder;
pub(crate) mod recorded;
pub(crate) mod recorder;
mod timestamp;
mod usage;
pub(crate) mod variants;

pub use attempt::{Attempt, AttemptKind};
pub use case::{Case, SourceInfo};
pub use conditions::Conditions;
pub(crate) use fact::{BuildItem, Fact};
pub use failure::{Failure, FailureCode, Stage};
pub use item::Item;
pub use metric::{Diagnostic, Interpretation, Metric, MetricValue, Rating, Severity};
pub use metrics::Metrics;
pub use outcome::{Notice, Outcome, RunEvaluation, RunResult};
pub use publication::{Correlation, Delivery, Publication, Published};
pub(crate) use publication_builder::PublicationBuilder;
pub(crate) use recorded::RecordedItem;
pub use timestamp::Timestamp;
pub use usage::Usage;
