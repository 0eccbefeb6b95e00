//! What a decision rests on.

use alloc::{boxed::Box, string::String, vec::Vec};

use super::{Kind, Rule};
use crate::{
    Decision, ItemStatus,
    compare::{Comparison, Ranking},
    record::Failure,
    stats::{Interval, Strata, Tally},
    threshold::Report,
};

/// The record of one policy's decision.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PolicyResult {
    /// The name of the policy.
    pub name: String,
    /// Whether the decision allows for chance.
    pub kind: Kind,
    /// Whether the decision counts toward that of the run.
    pub required: bool,
    /// The decision.
    pub decision: Decision,
    /// What it rests on.
    pub evidence: Option<Evidence>,
    /// Why the policy could not decide.
    pub failure: Option<Failure>,
}

/// What a decision rests on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Evidence {
    /// The evidence of [`Thresholds`](super::Thresholds).
    Thresholds {
        /// The name of the run evaluator.
        evaluation: String,
        /// How its metrics fared, or why there are none to look at.
        report: Result<Report, String>,
    },
    /// The evidence of a [`Gate`](super::Gate).
    Gate(Box<GateEvidence>),
    /// How a run or a variant differs from the base that it is gated against.
    Comparison(Box<Comparison>),
    /// How the variants of a run stand.
    Ranking(Box<Ranking>),
}

/// What a gate saw. To draw it, set `estimate` and `interval` against `rule.bound`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct GateEvidence {
    /// Its settings.
    pub rule: Rule,
    /// The trials that it looked at. After an early decision, those up to the decision.
    pub counts: Counts,
    /// The size of its sample: trials, cases, or the trials of the case that has fewest.
    pub samples: u32,
    /// The rate or mean that was seen; for a gate on each case, the weakest case's.
    pub estimate: Option<f64>,
    /// Where the true value plausibly lies. An observed gate has none, nor has a fixed-size gate
    /// that was cut short.
    pub interval: Option<Interval>,
    /// Whether the run stopped before the gate had the trials that it needs.
    pub partial: bool,
    /// What only some gates have.
    pub detail: Option<Detail>,
    /// What a stratified interval rests on, with any unknown trials at the worst value.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub strata: Option<Strata>,
    /// How many required decisions share the allowed chance of a wrong fail, if several do.
    #[cfg_attr(
        feature = "serde",
        serde(default, rename = "sharedBy", skip_serializing_if = "Option::is_none")
    )]
    pub shared_by: Option<u32>,
}

/// What a gate lacks in order to decide by its estimate or interval.
#[derive(Clone, Copy)]
pub(crate) enum Missing {
    /// The run stopped before all the trials that the gate needs.
    Trials,
    /// Some trials could not be scored, and the gate cannot allow for them.
    Scores,
    /// There are fewer than `min_samples`.
    Samples,
}

impl GateEvidence {
    pub(crate) fn missing(&self) -> Option<Missing> {
        match self.left_out() {
            _ if self.partial => Some(Missing::Trials),
            1.. if !self.rule.allows_for_unknown() => Some(Missing::Scores),
            _ => (self.samples < self.rule.min_samples).then_some(Missing::Samples),
        }
    }

    /// The trials that could not be scored, and did not count as failures.
    pub(crate) fn left_out(&self) -> u32 {
        self.counts.trials().saturating_sub(self.counts.tally.samples())
    }
}

/// The trials that a gate looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Counts {
    /// The trials of each status, in the order of [`ItemStatus::ALL`].
    pub statuses: [u32; ItemStatus::ALL.len()],
    /// Their attempts.
    pub attempts: u64,
    /// The trials that were scored, as in [`Score`](crate::measure::Score).
    pub tally: Tally,
    /// The trials that could not be scored, whether or not they then counted as failures.
    pub unknown: u32,
}

impl Counts {
    /// All trials.
    pub fn trials(&self) -> u32 {
        self.statuses.iter().fold(0, |sum, &count| sum.saturating_add(count))
    }
}

/// The evidence that only some gates have.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub enum Detail {
    /// For a gate with an interval across cases or on a mean.
    Spread {
        /// The sample variance.
        variance: f64,
    },
    /// For a gate on each case.
    EachCase {
        /// How many cases there are.
        cases: u32,
        /// How many of them passed.
        passed: u32,
        /// How many of them failed.
        failed: u32,
        /// Up to ten of them: the failed, the undecided, then the rest, each from the worst.
        weakest: Vec<CaseEvidence>,
    },
    /// For a gate that stops early.
    Sequential {
        /// The trials in the plan.
        budget: u32,
        /// Whether the evidence became decisive. If so, the interval holds at any stopping point.
        early: bool,
        /// The value of a step's `pass` or `fail` at which the gate decides.
        decisive: f64,
        /// How the evidence grew, at up to 64 evenly spaced points that end at the last trial looked at.
        steps: Vec<Step>,
    },
}

/// How one case fared in a gate on each case.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct CaseEvidence {
    /// The ID of the case.
    pub id: String,
    /// Its own decision.
    pub decision: Decision,
    /// Its samples.
    pub tally: Tally,
    /// Its trials that could not be scored, and are not among those.
    #[cfg_attr(
        feature = "serde",
        serde(default, rename = "leftOut", skip_serializing_if = "is_zero")
    )]
    pub left_out: u32,
    /// Its rate or mean.
    pub estimate: Option<f64>,
    /// Where its true rate plausibly lies. The upper bound allows for the number of cases.
    pub interval: Option<Interval>,
}

#[cfg(feature = "serde")]
fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// The evidence of a gate that stops early, part of the way through.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Step {
    /// The trials so far, in launch order.
    pub trials: u32,
    /// Their samples.
    pub tally: Tally,
    /// The natural logarithm of the evidence for passing.
    pub pass: f64,
    /// The same for failing, scaled so that it is decisive at the same value.
    pub fail: f64,
}

/// The record of a run that stopped once its decision was known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub struct Stopped {
    /// The trials in the plan.
    pub planned: u32,
    /// The trials that ran. This depends on the schedule.
    pub ran: u32,
    /// How many trials, in launch order, the decision took. This does not depend on the schedule.
    /// `None` if a stopped run was scored again by policies that would not have stopped it.
    pub decided_at: Option<u32>,
}
