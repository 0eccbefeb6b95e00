//! What the driver and the journal of the `trialrun` crate need. It is not part of the public API,
//! and may change in any release.

#[cfg(feature = "serde")]
pub use crate::artifact::BriefMetric;
pub use crate::{
    cost::CostCap,
    plan::{order::LaunchOrder, pending::PendingItems},
    policy::history::History,
    record::{
        conditions::{FileHashes, changed_files},
        fact::{BuildItem, Fact},
        metrics::MetricsBuilder,
        publication_builder::PublicationBuilder,
        recorded::RecordedItem,
        recorder::{EndedStep, RecordFact, Recorder, Reports, StepResult},
        variants::{split_by_variant, variant_run_id},
    },
    verdict::{CaseStops, Comparing, Criteria, EarlyStop, Review},
};
