//! Thresholds on what a run evaluator measured.

use alloc::{format, string::String};

use super::{Evidence, Measured, Policy, Verdict};
use crate::{Decision, Error, Invalid, threshold::QualityGate};

/// Applies a [`QualityGate`] to the metrics of one run evaluator.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Thresholds {
    name: String,
    required: bool,
    evaluation: String,
    gate: QualityGate,
}

impl Thresholds {
    /// A required policy on the run evaluator of this name, and named after it.
    pub fn on(evaluation: impl Into<String>, gate: QualityGate) -> Self {
        let evaluation = evaluation.into();
        Self { name: evaluation.clone(), required: true, evaluation, gate }
    }

    /// Names the policy.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Reports the decision without letting it count toward that of the run.
    pub fn optional(self) -> Self {
        Self { required: false, ..self }
    }
}

impl<C, O> Policy<C, O> for Thresholds {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_required(&self) -> bool {
        self.required
    }

    fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_name("run evaluator name", &self.evaluation)?;
        Invalid::check_name("policy name", &self.name)?;
        self.gate.validate()
    }

    fn decide(&self, run: &Measured<'_, C, O>) -> Result<Verdict, Error> {
        let name = &self.evaluation;
        let found = run.evaluations.iter().find(|evaluation| evaluation.name == *name);
        let unavailable = |why| (self.gate.unknown.decision(), Err(why));
        let (decision, report) = match found.map(|evaluation| &evaluation.metrics) {
            _ if run.is_partial() => {
                (Decision::Inconclusive, Err("the run stopped before its last trial".into()))
            }
            None => unavailable(format!("there is no run evaluator named {name}")),
            Some(Err(failure)) => unavailable(format!("run evaluator {name} failed: {failure}")),
            Some(Ok(metrics)) => {
                let report = self.gate.evaluate(metrics)?;
                (report.decision, Ok(report))
            }
        };
        let evidence = Evidence::Thresholds { evaluation: name.clone(), report };
        Ok(Verdict { decision, evidence: Some(evidence) })
    }
}
