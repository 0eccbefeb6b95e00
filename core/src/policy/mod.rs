//! Policies turn what a run measured into a decision.
//!
//! A [`Gate`] judges what the items scored, and [`Thresholds`] what a run evaluator measured. For
//! anything else, implement [`Policy`].

mod claim;
mod decide;
mod each_case;
mod evidence;
mod gate;
pub(crate) mod history;
mod judge;
mod measured;
mod order;
mod planning;
mod rule;
mod sequential;
mod thresholds;

pub use decide::{Policy, Verdict};
pub(crate) use each_case::CaseTest;
pub(crate) use evidence::Missing;
pub use evidence::{
    CaseEvidence, Counts, Detail, Evidence, GateEvidence, PolicyResult, Step, Stopped,
};
pub use gate::{Gate, Mean, SuccessRate};
pub(crate) use history::History;
pub(crate) use measured::GateSetting;
pub use measured::Measured;
pub(crate) use planning::smallest_size;
pub use rule::{Kind, Method, Over, Rule};
pub(crate) use sequential::{EvidenceAhead, SequentialTest};
pub use thresholds::Thresholds;

pub use crate::Unknown;
