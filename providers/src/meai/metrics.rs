//! Metrics in MEAI's JSON.
//!
//! Microsoft's viewer shows a trial as failed only if a metric has a failed interpretation or an
//! error diagnostic, so whatever did not pass is given one of those.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trialrun::{Diagnostic, Interpretation, Item, Metric, MetricValue, Rating, Severity};

/// The name of the metric that holds the status of a trial that did not succeed.
const STATUS: &str = "trial";

#[derive(Serialize, Deserialize)]
pub(super) struct Evaluation {
    pub metrics: BTreeMap<String, StoredMetric>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredMetric {
    /// .NET reads this only as the first key.
    #[serde(rename = "$type", default)]
    kind: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    value: Value,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interpretation: Option<StoredInterpretation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diagnostics: Option<Vec<Diagnostic>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<BTreeMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
struct StoredInterpretation {
    rating: Rating,
    failed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Evaluation {
    pub(super) fn of<C, O>(item: &Item<C, O>) -> Self {
        let status = item.failure().map(|failure| {
            Metric::new(STATUS, item.status().to_string())
                .with_diagnostic(Severity::Error, failure.message())
        });
        let metrics = item.metrics().iter().chain(&status);
        Self { metrics: metrics.map(|metric| (metric.name().into(), metric.into())).collect() }
    }
}

impl From<&Metric> for StoredMetric {
    fn from(metric: &Metric) -> Self {
        let mut diagnostics = metric.diagnostics().to_vec();
        diagnostics.retain(|diagnostic| diagnostic.severity != Severity::Unknown);
        let (kind, value) = match metric.value() {
            MetricValue::Numeric(Some(number)) if !number.is_finite() => {
                let message = format!("the value is {number}");
                diagnostics.push(Diagnostic { severity: Severity::Error, message });
                ("numeric", Value::Null)
            }
            MetricValue::Numeric(number) => ("numeric", json!(number)),
            MetricValue::Boolean(truth) => ("boolean", json!(truth)),
            MetricValue::Text(text) => ("string", json!(text)),
            MetricValue::None | MetricValue::Unknown => ("none", Value::Null),
        };
        let failed_as = |rating| Some(StoredInterpretation { rating, failed: true, reason: None });
        let interpretation = match (metric.interpretation().cloned(), metric.value()) {
            (Some(Interpretation { rating, failed, reason }), _) => {
                Some(StoredInterpretation { rating, failed, reason })
            }
            (None, MetricValue::Boolean(Some(false))) => failed_as(Rating::Unacceptable),
            (None, MetricValue::Boolean(None)) => failed_as(Rating::Inconclusive),
            (None, _) => None,
        };
        Self {
            kind: kind.into(),
            value,
            name: metric.name().into(),
            reason: metric.reason().map(str::to_owned),
            interpretation,
            diagnostics: Some(diagnostics).filter(|all| !all.is_empty()),
            metadata: Some(metric.metadata().clone()).filter(|all| !all.is_empty()),
        }
    }
}

impl From<StoredMetric> for Metric {
    fn from(stored: StoredMetric) -> Self {
        let value = match stored.kind.as_str() {
            "numeric" => MetricValue::Numeric(stored.value.as_f64()),
            "boolean" => MetricValue::Boolean(stored.value.as_bool()),
            "string" => MetricValue::Text(stored.value.as_str().map(Into::into)),
            "none" | "" => MetricValue::None,
            _ => MetricValue::Unknown,
        };
        let mut metric = Self::new(stored.name, value);
        if let Some(reason) = stored.reason {
            metric = metric.because(reason);
        }
        if let Some(StoredInterpretation { rating, failed, reason }) = stored.interpretation {
            metric = metric.with_interpretation(Interpretation { rating, failed, reason });
        }
        for Diagnostic { severity, message } in stored.diagnostics.into_iter().flatten() {
            metric = metric.with_diagnostic(severity, message);
        }
        for (key, value) in stored.metadata.into_iter().flatten() {
            metric = metric.with_metadata(key, value);
        }
        metric
    }
}
