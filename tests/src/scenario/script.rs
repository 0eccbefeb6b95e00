//! The scenario format of the conformance corpus.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use trialrun::{
    AttemptStatus, Correlation, Decision, Diagnostic, Interpretation, Metric, MetricValue,
    policy::{Kind, Unknown},
};

/// A script for one run.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scenario {
    pub(super) name: String,
    pub(super) run_id: String,
    pub(super) source: Source,
    pub(super) max_concurrency: u32,
    pub(super) attempt_timeout_ms: Option<u64>,
    pub(super) cleanup_timeout_ms: Option<u64>,
    pub(super) limiter: Option<u32>,
    pub(super) retry: Option<Retry>,
    #[serde(default)]
    pub(super) item_evaluator: bool,
    #[serde(default)]
    pub(super) scopes: Vec<Scope>,
    #[serde(default)]
    pub(super) cases: Vec<Case>,
    #[serde(default)]
    pub(super) run_evaluators: Vec<RunEvaluator>,
    #[serde(default)]
    pub(super) policies: Vec<Policy>,
    #[serde(default)]
    pub(super) sinks: Vec<Sink>,
    pub(super) cancel_at: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Source {
    #[serde(flatten)]
    pub info: trialrun::SourceInfo,
    pub fail: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Case {
    pub id: String,
    pub value: Value,
    #[serde(default)]
    pub tags: Vec<String>,
    pub trial_count: u64,
    pub trials: Vec<Trial>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Trial {
    pub attempts: Vec<Attempt>,
    #[serde(default)]
    pub evaluate: Evaluation,
    #[serde(default)]
    pub scopes: BTreeMap<String, ScopeScript>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Attempt {
    #[serde(default)]
    pub wait: bool,
    #[serde(flatten)]
    pub ending: Ending,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "do", rename_all = "camelCase")]
pub(super) enum Ending {
    Succeed { output: Value },
    Fail { message: String },
    Cancel,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Evaluation {
    metrics: Vec<MetricScript>,
    fail: Option<String>,
}

impl Evaluation {
    pub(super) fn result(&self, completion_rate: f64) -> Result<Vec<Metric>, trialrun::Error> {
        match &self.fail {
            Some(message) => Err(message.into()),
            None => Ok(self.metrics.iter().map(|metric| metric.build(completion_rate)).collect()),
        }
    }
}

#[derive(Debug, Deserialize)]
struct MetricScript {
    name: String,
    kind: String,
    #[serde(default)]
    value: Value,
    reason: Option<String>,
    interpretation: Option<Interpretation>,
    #[serde(default)]
    diagnostics: Vec<Diagnostic>,
    #[serde(default)]
    metadata: BTreeMap<String, String>,
}

impl MetricScript {
    fn build(&self, completion_rate: f64) -> Metric {
        let value = match &*self.kind {
            "numeric" => MetricValue::Numeric(match self.value.as_str() {
                Some("nan") => Some(f64::NAN),
                Some("positiveInfinity") => Some(f64::INFINITY),
                Some("negativeInfinity") => Some(f64::NEG_INFINITY),
                Some("completionRate") => Some(completion_rate),
                _ => self.value.as_f64(),
            }),
            "boolean" => MetricValue::Boolean(self.value.as_bool()),
            "string" => MetricValue::Text(self.value.as_str().map(Into::into)),
            _ => MetricValue::None,
        };
        let metric = Metric::new(&*self.name, value);
        let metric = self.reason.as_deref().into_iter().fold(metric, Metric::because);
        let metric = self.interpretation.iter().cloned().fold(metric, Metric::with_interpretation);
        let metric =
            self.metadata.iter().fold(metric, |m, (key, value)| m.with_metadata(key, value));
        self.diagnostics.iter().fold(metric, |m, d| m.with_diagnostic(d.severity, &d.message))
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Retry {
    pub max_attempts: u32,
    #[serde(default)]
    pub on: Vec<AttemptStatus>,
    pub delay_ms: Option<u64>,
    pub delays_ms: Option<Vec<u64>>,
    pub decisions: Option<Vec<RetryDecision>>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "do", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum RetryDecision {
    Retry { delay_ms: u64 },
    Stop,
    Fail { message: String },
    Invalid,
}

#[derive(Debug, Deserialize)]
pub(super) struct Scope {
    pub name: String,
    #[serde(default)]
    pub required: bool,
    pub mode: String,
    #[serde(default)]
    pub features: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ScopeScript {
    pub fail: Vec<String>,
    pub hang: Vec<String>,
    #[serde(flatten)]
    pub report: Report,
    pub correlations: Vec<Correlation>,
}

/// What a scope or a sink says of its own work.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Report {
    status: String,
    message: String,
}

impl Report {
    pub(super) fn result(&self) -> trialrun::Published {
        match &*self.status {
            "notAttempted" => trialrun::Published::NotAttempted,
            "failed" => trialrun::Published::Failed((&self.message).into()),
            _ => trialrun::Published::Succeeded,
        }
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct RunEvaluator {
    pub name: String,
    #[serde(flatten)]
    pub evaluation: Evaluation,
}

#[derive(Debug, Deserialize)]
pub(super) struct Policy {
    pub name: String,
    #[serde(default)]
    pub required: bool,
    #[serde(flatten)]
    pub rule: Rule,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Rule {
    Threshold {
        run_evaluator: String,
        missing: Unknown,
        #[serde(default)]
        thresholds: Vec<Threshold>,
    },
    Binary {
        metric: String,
        rate: f64,
        min_samples: u32,
        confidence: f64,
        unknown: Unknown,
    },
    Scripted {
        kind: Kind,
        decision: Option<Decision>,
        #[serde(default)]
        fail: String,
    },
}

#[derive(Debug, Deserialize)]
pub(super) struct Threshold {
    pub metric: String,
    #[serde(default)]
    pub required: bool,
    pub min: Option<f64>,
    pub max: Option<f64>,
    #[serde(default)]
    pub equals: bool,
}

#[derive(Debug, Deserialize)]
pub(super) struct Sink {
    pub name: String,
    #[serde(default)]
    pub required: bool,
    #[serde(flatten)]
    pub report: Report,
    pub fail: Option<String>,
}
