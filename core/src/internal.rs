//! What the driver and the journal of the `trialrun` crate need. It is not part of the public API,
//! and may change in any release.

#[cfg(feature = "serde")]
pub use crate::artifact::BriefMetric;
pub use crate::{
    plan::{order::LaunchOrder, pending::PendingItems},
    policy::early::{EarlyStop, Launch},
    record::{
        fact::{BuildItem, Fact},
        publication_builder::PublicationBuilder,
        recorded::RecordedItem,
        recorder::{EndedStep, Recorder, StepResult},
    },
};
