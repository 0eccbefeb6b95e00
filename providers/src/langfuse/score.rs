//! Metrics as scores, and the three ways in which servers take them.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use serde_json::{Value, json};
use trialrun::{Metric, MetricValue, Runtime, Severity, Timestamp};

use super::api::{Api, BatchLimit, Failed, Repeat, clip, id_of, now, parse, utc};

/// The server's limit is 1,000,000 bytes.
pub(super) const BATCH: BatchLimit = BatchLimit { count: 500, bytes: 800_000 };
const TEXT_LIMIT: usize = 10_000;

/// The JSON of a score about `target`, unless the metric has no value that can be trusted.
///
/// Its ID, which is made from `key`, and its time depend on the record alone, so a score that is
/// sent twice is stored once.
pub(super) fn score(
    metric: &Metric,
    target: &Value,
    key: Value,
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
    let mut score = target.clone();
    score["id"] = json!(id_of(key, 32));
    score["name"] = json!(metric.name());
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
pub(super) async fn send(
    api: &Api,
    clock: &dyn Runtime,
    ways_refused: &AtomicU8,
    scores: &[String],
) -> Result<(), Failed> {
    for way in ways_refused.load(Relaxed)..2 {
        let events = scores.iter().map(|score| event(score, now(clock)));
        let (path, body) = match way {
            0 => ("scores", format!("[{}]", scores.join(","))),
            _ => ("ingestion", json!({ "batch": events.collect::<Value>() }).to_string()),
        };
        match api.post(clock, Repeat::Freely, path, &body).await {
            Err(Failed { status: Some(400 | 404 | 405 | 410), .. }) => {
                ways_refused.fetch_max(way + 1, Relaxed);
            }
            Ok(response) if response.status == 207 => {
                // A request gets this status even when all of it failed.
                let reply: Value = parse(&response)?;
                let listed = reply["errors"].as_array().map_or(scores.len(), Vec::len);
                let count = reply["rejected"].as_u64().unwrap_or(listed as u64);
                let failed =
                    Failed::other(format!("{count} were rejected: {}", response.complaint()));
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

/// A score in its envelope. Of the events for one score, the server keeps the one that was `sent`
/// last, and it skips an event whose ID it has seen.
fn event(score: &str, sent: Timestamp) -> Value {
    let body: Value = serde_json::from_str(score).expect("a score is JSON");
    let id = id_of(json!([score, utc(sent)]), 32);
    json!({ "id": id, "type": "score-create", "timestamp": utc(sent), "body": body })
}
