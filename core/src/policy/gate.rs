//! Gates on what the items scored.

use alloc::{boxed::Box, string::String};

use super::{Counts, Evidence, GateEvidence, Kind, Measured, Policy, Rule, Unknown, Verdict};
use crate::{
    Decision, Error, Invalid, ItemStatus,
    record::{Item, Severity},
    stats::Requirement,
};

/// The start of a [`Gate`] on how often a boolean metric is true.
#[derive(Clone, Debug)]
#[must_use]
pub struct SuccessRate(String);

impl SuccessRate {
    /// The rate at which this metric is true. A trial that fails or times out counts as false.
    pub fn of(metric: impl Into<String>) -> Self {
        Self(metric.into())
    }

    /// Requires this rate, from 0 to 1.
    pub fn at_least(self, rate: f64) -> Gate {
        let rule = Rule {
            metric: self.0.clone(),
            requirement: Requirement::at_least(rate),
            unknown: Unknown::default(),
        };
        Gate { name: self.0, required: true, rule }
    }
}

/// A policy on the items' scores. It is named after its metric, and required.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Gate {
    name: String,
    required: bool,
    rule: Rule,
}

impl Gate {
    /// Names the policy.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Reports the decision without letting it count toward that of the run.
    pub fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    /// Sets the one-sided confidence level. The default is 0.95.
    pub fn confidence(mut self, confidence: f64) -> Self {
        self.rule.requirement.confidence = confidence;
        self
    }

    /// Makes fewer samples than this inconclusive. The default is 1.
    pub fn min_samples(mut self, samples: u32) -> Self {
        self.rule.requirement.min_samples = samples;
        self
    }

    /// Says what a trial that could not be scored means. By default the gate is inconclusive.
    pub fn unknown(mut self, unknown: Unknown) -> Self {
        self.rule.unknown = unknown;
        self
    }

    fn sample<C, O>(&self, item: &Item<C, O>) -> Option<bool> {
        match item.status() {
            ItemStatus::ExecutionFailed | ItemStatus::TimedOut | ItemStatus::Canceled => {
                Some(false)
            }
            ItemStatus::EvaluationFailed | ItemStatus::PrerequisiteFailed => None,
            ItemStatus::Succeeded => {
                let metric = item.metric(&self.rule.metric)?;
                let marked_failed = metric.interpretation().is_some_and(|it| it.failed);
                let erred = metric.diagnostics().iter().any(|it| it.severity == Severity::Error);
                metric.as_bool().filter(|&value| !(erred || value && marked_failed))
            }
        }
    }
}

impl<C, O> Policy<C, O> for Gate {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> Kind {
        Kind::Statistical
    }

    fn is_required(&self) -> bool {
        self.required
    }

    fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_name("metric name", &self.rule.metric)?;
        Invalid::check_name("policy name", &self.name)?;
        self.rule.requirement.validate()
    }

    fn decide(&self, run: &Measured<'_, C, O>) -> Result<Verdict, Error> {
        let Rule { requirement, unknown, .. } = self.rule;
        let mut counts = Counts::default();
        for item in run.items {
            counts.statuses[item.status() as usize] += 1;
            counts.attempts += u64::from(item.attempt_count());
            let sample = self.sample(item);
            counts.unknown += u32::from(sample.is_none());
            if sample.is_some() || unknown == Unknown::CountAsFailure {
                counts.tally.add(sample == Some(true));
            }
        }
        let decision = match counts.tally.samples() as usize == run.items.len() {
            true => requirement.wilson(counts.tally),
            false => Decision::Inconclusive,
        };
        let evidence = GateEvidence {
            rule: self.rule.clone(),
            counts,
            estimate: counts.tally.rate(),
            interval: counts.tally.wilson(requirement.confidence),
        };
        Ok(Verdict { decision, evidence: Some(Evidence::Gate(Box::new(evidence))) })
    }
}
