//! Metrics as scores, and the three ways in which servers take them.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::{Value, json};
use trialrun::{Metric, MetricValue, Runtime, Severity, Timestamp};

use super::{
    api::{Api, Failed, Repeat, parse},
    clip, id_of, utc,
};

/// The most scores, and about the most bytes, of one request. The server's limit is 1,000,000.
pub(super) const BATCH: (usize, usize) = (500, 800_000);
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
    let fields = [
        ("name", json!(name)),
        ("dataType", json!(kind)),
        ("value", value),
        ("comment", json!(metric.reason().map(|reason| clip(reason.into(), TEXT_LIMIT)))),
        ("environment", json!(environment)),
        ("timestamp", json!(utc(at))),
    ];
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .for_each(|(key, value)| score[key] = value);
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
struct Mixed {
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
            let (path, body) = match way {
                0 => ("scores", format!("[{}]", scores.join(","))),
                _ => (
                    "ingestion",
                    json!({ "batch": Value::from_iter(scores.iter().map(event)) }).to_string(),
                ),
            };
            match api.post(clock, Repeat::Freely, path, &body).await {
                Err(Failed { status: Some(400 | 404 | 405 | 410), .. }) => {
                    self.ways_refused.fetch_max(way + 1, Relaxed);
                }
                Ok(response) if response.status == 207 => {
                    let Mixed { errors, rejected } = parse(&response)?;
                    return match rejected.unwrap_or(errors.len()) {
                        0 => Ok(()),
                        count => Err(Failed::odd(format!(
                            "{count} were rejected: {}",
                            response.complaint()
                        ))),
                    };
                }
                result => return result.map(drop),
            }
        }
        let mut result = Ok(());
        for score in scores {
            match api.post(clock, Repeat::Freely, "scores", score).await {
                Err(failed) if !failed.is_particular() => return Err(failed),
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
