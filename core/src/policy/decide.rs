//! The trait that every policy implements, and the checks on its answer.

use alloc::{boxed::Box, string::String};

use super::{Evidence, Gate, Kind, Measured, PolicyResult, judge, planning};
use crate::{Decision, Error, ErrorKind, Invalid, plan::Plan, record::FailureCode};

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

    /// The gate that this policy is or decides by, if any. A forecast covers only such policies.
    fn gate(&self) -> Option<&Gate> {
        self.sequential()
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
    fn decide(&self, run: &Measured<'_, C, O>) -> Result<Verdict, Error>;
}

impl<C, O> Policy<C, O> for Gate {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> Kind {
        self.rule.kind()
    }

    fn is_required(&self) -> bool {
        self.required
    }

    fn sequential(&self) -> Option<&Gate> {
        self.rule.stop_early.then_some(self)
    }

    fn gate(&self) -> Option<&Gate> {
        Some(self)
    }

    fn validate(&self) -> Result<(), Invalid> {
        Gate::validate(self)
    }

    fn cannot_pass(&self, plan: &Plan<C>) -> Option<String> {
        planning::cannot_pass(&self.rule, plan)
    }

    fn decide(&self, run: &Measured<'_, C, O>) -> Result<Verdict, Error> {
        self.validate()?;
        let decisions = if self.required { run.setting.decisions } else { 1 };
        let (decision, evidence) = judge::judge(&self.rule, run, decisions);
        Ok(Verdict { decision, evidence: Some(Evidence::Gate(Box::new(evidence))) })
    }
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
    fn check(self, declared: Kind) -> Result<Self, Error> {
        let kind = match &self.evidence {
            None => declared,
            Some(Evidence::Thresholds { .. }) => Kind::Deterministic,
            Some(Evidence::Gate(gate)) => gate.rule.kind(),
            Some(Evidence::Comparison(_) | Evidence::Ranking(_)) => Kind::Statistical,
        };
        let problem = match self.decision {
            Decision::NotEvaluated => "a policy must answer passed, failed or inconclusive",
            _ if kind != declared => "the evidence is not of the kind that the policy declares",
            _ => return Ok(self),
        };
        Err(Error::named(ErrorKind::Ordinary, "trialrun::MalformedVerdict", problem))
    }
}

impl From<Decision> for Verdict {
    fn from(decision: Decision) -> Self {
        Self { decision, evidence: None }
    }
}

impl PolicyResult {
    /// Records what `policy` answered. [`Decision::NotEvaluated`], or evidence of another kind than
    /// the policy's, counts as an error.
    pub fn new<C, O>(policy: &dyn Policy<C, O>, answer: Result<Verdict, Error>) -> Self {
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
