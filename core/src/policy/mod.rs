//! Policies turn what a run measured into a decision.

use alloc::string::String;

use crate::{
    Decision, Invalid,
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
}

impl From<Decision> for Verdict {
    fn from(decision: Decision) -> Self {
        Self { decision }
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
    /// Why the policy could not decide.
    pub failure: Option<Failure>,
}

impl PolicyResult {
    /// Records what `policy` answered.
    pub fn new<C, O>(policy: &dyn Policy<C, O>, answer: Result<Verdict, crate::Error>) -> Self {
        let (decision, failure) = match answer {
            Ok(verdict) => (verdict.decision, None),
            Err(error) => {
                (Decision::Inconclusive, Some(error.into_failure(FailureCode::PolicyFailed)))
            }
        };
        let (name, kind, required) = (policy.name().into(), policy.kind(), policy.is_required());
        Self { name, kind, required, decision, failure }
    }
}
