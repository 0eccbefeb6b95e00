//! What a decision rests on.

use alloc::{boxed::Box, string::String};

use super::{Kind, Unknown};
use crate::{
    ItemStatus,
    stats::{Interval, Requirement, Tally},
    threshold::Report,
};

/// What a decision rests on.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// That of [`Thresholds`](super::Thresholds).
    Thresholds {
        /// The name of the run evaluator.
        evaluation: String,
        /// How its metrics fared, or why there are none to look at.
        report: Result<Report, String>,
    },
    /// That of a [`Gate`](super::Gate).
    Gate(Box<GateEvidence>),
}

impl Evidence {
    /// The kind of policy that can give it.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Thresholds { .. } => Kind::Deterministic,
            Self::Gate(_) => Kind::Statistical,
        }
    }
}

/// The settings of a gate.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// The metric.
    pub metric: String,
    /// What it must show.
    pub requirement: Requirement,
    /// What a trial that could not be scored means.
    pub unknown: Unknown,
}

/// What a gate saw.
#[derive(Clone, Debug, PartialEq)]
pub struct GateEvidence {
    /// Its settings.
    pub rule: Rule,
    /// The trials that it looked at.
    pub counts: Counts,
    /// The rate that was seen.
    pub estimate: Option<f64>,
    /// Where the true value plausibly lies.
    pub interval: Option<Interval>,
}

/// The trials that a gate looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The trials of each status, in the order of [`ItemStatus::ALL`].
    pub statuses: [u32; ItemStatus::ALL.len()],
    /// Their attempts.
    pub attempts: u64,
    /// The samples.
    pub tally: Tally,
    /// Trials that could not be scored, whether or not they then counted as failures.
    pub unknown: u32,
}

impl Counts {
    /// All trials.
    pub fn trials(&self) -> u32 {
        self.statuses.iter().fold(0, |sum, &count| sum.saturating_add(count))
    }
}
