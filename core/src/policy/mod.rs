//! Policies turn what a run measured into a decision.
//!
//! A [`Gate`] judges what the items scored, and [`Thresholds`] what a run evaluator measured. For
//! anything else, implement [`Policy`].

pub(crate) mod early;
mod evidence;
mod gate;
mod judge;
mod order;
mod planning;
mod rule;
mod thresholds;

use alloc::string::String;

pub use early::Stopped;
pub(crate) use evidence::Obstacle;
pub use evidence::{CaseEvidence, Counts, Detail, Evidence, GateEvidence, Step};
pub use gate::{Gate, Mean, SuccessRate};
pub(crate) use planning::least;
pub use rule::{Method, Over, Rule};
pub use thresholds::Thresholds;

pub use crate::Unknown;
use crate::{
    Decision, ErrorKind, Invalid,
    plan::Plan,
    record::{Failure, FailureCode, Item, RunEvaluation},
};

/// A rule that decides whether a run is good enough.
pub trait Policy<C, O>: Send + Sync {
    /// Names the policy in results. Unique within an experiment.
    fn name(&self) -> &str;

    /// Whether the decision allows for chance.
    fn kind(&self) -> Kind {
        Kind::Deterministic
    }

    /// Whether the decision counts toward that of the run.
    fn is_required(&self) -> bool {
        true
    }

    /// The gate that [stops early](Gate::stop_early), if this policy is one or decides by one. Such
    /// a policy needs the trials in its own order, so its run cannot be sharded.
    fn sequential(&self) -> Option<&Gate> {
        None
    }

    /// Refuses bad settings, before any item starts.
    fn validate(&self) -> Result<(), Invalid> {
        Ok(())
    }

    /// Why the policy cannot pass `plan` even if every trial succeeds.
    fn cannot_pass(&self, _plan: &Plan<C>) -> Option<String> {
        None
    }

    /// Decides. An error or a panic makes the policy inconclusive, with that failure.
    fn decide(&self, run: &Measured<'_, C, O>) -> Result<Verdict, crate::Error>;
}

/// What a policy decides on.
#[derive(Debug)]
pub struct Measured<'a, C, O> {
    /// What was planned.
    pub plan: &'a Plan<C>,
    /// The seed of the run.
    pub seed: u64,
    /// The items in sequence order, failures included.
    pub items: &'a [Item<C, O>],
    /// What the run evaluators measured.
    pub evaluations: &'a [RunEvaluation],
    /// From [`Stopped::find`]. If it is set, `items` lacks the trials that were never launched, and
    /// holds a few that were launched before the decision was known.
    pub stopped: Option<Stopped>,
}

impl<C, O> Measured<'_, C, O> {
    /// Whether the results chose the size of the sample, which voids a fixed-size test.
    pub fn is_partial(&self) -> bool {
        self.stopped.is_some() || self.items.len() < self.plan.len() as usize
    }
}

/// Whether a policy's decision allows for chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Kind {
    /// It is about this run alone.
    Deterministic,
    /// It is a claim at a stated confidence.
    Statistical,
}

/// A policy's answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The decision.
    pub decision: Decision,
    /// What it rests on.
    pub evidence: Option<Evidence>,
}

impl Verdict {
    fn check(self, kind: Kind) -> Result<Self, crate::Error> {
        let problem = if self.decision == Decision::NotEvaluated {
            "a policy must answer passed, failed or inconclusive"
        } else if self.evidence.as_ref().is_some_and(|evidence| evidence.kind() != kind) {
            "the evidence is not of the kind that the policy declares"
        } else {
            return Ok(self);
        };
        Err(crate::Error::named(ErrorKind::Ordinary, "trialrun::MalformedVerdict", problem))
    }
}

impl From<Decision> for Verdict {
    fn from(decision: Decision) -> Self {
        Self { decision, evidence: None }
    }
}

/// The record of one policy's decision.
#[derive(Clone, Debug, PartialEq)]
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

impl PolicyResult {
    /// Records what `policy` answered. [`Decision::NotEvaluated`], or evidence of another kind than
    /// the policy's, counts as an error.
    pub fn new<C, O>(policy: &dyn Policy<C, O>, answer: Result<Verdict, crate::Error>) -> Self {
        let (name, kind, required) = (policy.name().into(), policy.kind(), policy.is_required());
        let (Verdict { decision, evidence }, failure) = match answer.and_then(|it| it.check(kind)) {
            Ok(verdict) => (verdict, None),
            Err(error) => {
                (Decision::Inconclusive.into(), Some(error.into_failure(FailureCode::PolicyFailed)))
            }
        };
        Self { name, kind, required, decision, evidence, failure }
    }
}
