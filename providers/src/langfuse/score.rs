//! Metrics as scores, and the three ways in which servers take them.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::{Value, json};
use trialrun::{Metric, MetricValue, Runtime, Severity, Timestamp};

use super::{
    api::{Api, BatchLimit, Failed, Repeat, parse},
    text::{clip, id_of, utc},
};

/// The server's limit is 1,000,000 bytes.
pub(super) const BATCH: BatchLimit = BatchLimit { count: 500, bytes: 800_000 };
const TEXT_LIMIT: usize = 10_000;

/// What a score is about.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Trial { trace: &'a str, root_span: &'a str },
    Run { experiment_id: &'a str, evaluator: Option<&'a str> },
}

/// The JSON of a score, unless the metric has no value that can be trusted.
///
/// Its ID and time depend on the record alone, so a score that is sent twice is stored once.
pub(super) fn score(
    metric: &Metric,
    target: Target<'_>,
    at: Timestamp,
    environment: &str,
) -> Option<String> {
    let (kind, value) = match metric.value() {
        _ if metric.diagnostics().iter().any(|it| it.severity == Severity::Error) => return None,
        MetricValue::Numeric(_) => ("NUMERIC", json!(metric.as_number()?)),
        MetricValue::Boolean(Some(truth)) => ("BOOLEAN", json!(u8::from(*truth))),
        MetricValue::Text(Some(label)) if !label.is_empty() => {
            ("CATEGORICAL", json!(clip(label.to_string(), TEXT_LIMIT)))
        }
        _ => return None,
    };
    let name = metric.name();
    let mut score = match target {
        Target::Trial { trace, root_span } => {
            json!({ "id": id_of(json!([trace, name]), 32), "traceId": trace, "observationId": root_span })
        }
        Target::Run { experiment_id, evaluator } => {
            json!({ "id": id_of(json!([experiment_id, evaluator, name]), 32), "datasetRunId": experiment_id })
        }
    };
    score["name"] = json!(name);
    score["dataType"] = json!(kind);
    score["value"] = value;
    score["environment"] = json!(environment);
    score["timestamp"] = json!(utc(at));
    if let Some(reason) = metric.reason() {
        score["comment"] = json!(clip(reason.into(), TEXT_LIMIT));
    }
    Some(score.to_string())
}

/// No one way to send many scores works on every server, so each is tried until one does: an array
/// (4.59 and later), an ingestion batch (3 and early 4), and last of all one score a request.
#[derive(Default)]
pub(super) struct Sender {
    ways_refused: AtomicU8,
}

/// The body of a 207, which is also what a request gets when all of it failed.
#[derive(Deserialize)]
struct MultiStatus {
    errors: Vec<Value>,
    rejected: Option<usize>,
}

impl Sender {
    pub(super) async fn send(
        &self,
        api: &Api,
        clock: &dyn Runtime,
        scores: &[String],
    ) -> Result<(), Failed> {
        for way in self.ways_refused.load(Relaxed)..2 {
            let events = scores.iter().map(event);
            let (path, body) = match way {
                0 => ("scores", format!("[{}]", scores.join(","))),
                _ => ("ingestion", json!({ "batch": events.collect::<Value>() }).to_string()),
            };
            match api.post(clock, Repeat::Freely, path, &body).await {
                Err(Failed { status: Some(400 | 404 | 405 | 410), .. }) => {
                    self.ways_refused.fetch_max(way + 1, Relaxed);
                }
                Ok(response) if response.status == 207 => {
                    let MultiStatus { errors, rejected } = parse(&response)?;
                    let (count, said) = (rejected.unwrap_or(errors.len()), response.complaint());
                    let failed = Failed::other(format!("{count} were rejected: {said}"));
                    return if count == 0 { Ok(()) } else { Err(failed) };
                }
                result => return result.map(drop),
            }
        }
        let mut result = Ok(());
        for score in scores {
            match api.post(clock, Repeat::Freely, "scores", score).await {
                Err(failed) if !failed.is_about_one_request() => return Err(failed),
                sent => result = result.and(sent.map(drop)),
            }
        }
        result
    }
}

fn event(score: &String) -> Value {
    let body: Value = serde_json::from_str(score).expect("a score is JSON");
    json!({ "id": id_of(json!(score), 32), "type": "score-create", "timestamp": body["timestamp"], "body": body })
}
