//! A trial as OTLP JSON.

use std::ops::Range;

use serde::Serialize;
use serde_json::{Value, json};
use trialrun::{Attempt, Failure, Item, Json, RunContext, Timestamp};

use super::{
    api::{Api, BatchLimit, Failed, Repeat, clip, id_of, now, parse},
    destination::{Destination, Names},
};

pub(super) const BATCH: BatchLimit = BatchLimit { count: 250, bytes: 2 << 20 };
/// The most bytes of an input, an output or an error.
const TEXT_LIMIT: usize = 512 << 10;

/// Sends `traces`, each of which is what [`Destination::spans`] gave.
pub(super) async fn export(
    api: &Api,
    run: &RunContext,
    repeat: Repeat,
    traces: &[String],
) -> Result<(), Failed> {
    let resource = json!({ "attributes": [{ "key": "service.name", "value": { "stringValue": "trialrun" } }] });
    let scope = json!({ "name": "trialrun", "version": env!("CARGO_PKG_VERSION") });
    let spans = traces.join(",");
    let body = format!(
        r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"scope":{scope},"spans":[{spans}]}}]}}]}}"#
    );
    let response = api.post(run.runtime(), repeat, "otel/v1/traces", &body).await?;
    let reply: Value = parse(&response).unwrap_or_default();
    // OTLP writes a 64-bit count as a number or as a string.
    let rejected = &reply["partialSuccess"]["rejectedSpans"];
    let count = rejected.as_u64().or_else(|| rejected.as_str()?.parse().ok()).unwrap_or(0);
    let failed = || format!("{count} spans were rejected: {}", response.complaint());
    if count == 0 { Ok(()) } else { Err(Failed::other(failed())) }
}

fn attribute(key: &str, text: impl ToString) -> Value {
    let text = clip(text.to_string(), TEXT_LIMIT);
    json!({ "key": format!("langfuse.{key}"), "value": { "stringValue": text } })
}

/// A value as a person would read it. If it has no JSON form, the trace is still sent.
fn plain(json: serde_json::Result<Json>) -> String {
    let text = json.map_err(Into::into).and_then(|json| json.plain());
    text.unwrap_or_else(|error| format!("(cannot be shown: {error})"))
}

pub(super) fn end_of(attempt: &Attempt) -> Timestamp {
    attempt.started_at + attempt.duration
}

/// A span without its IDs. OTLP's kind 1 is "internal", and its status 1 is OK and 2 an error.
fn span(
    name: &str,
    time: Range<Timestamp>,
    failure: Option<&Failure>,
    mut attributes: Vec<Value>,
) -> Value {
    if let Some(failure) = failure {
        attributes.push(attribute("observation.level", "ERROR"));
        attributes.push(attribute("observation.status_message", failure));
    }
    json!({
        "name": name,
        "kind": 1,
        "startTimeUnixNano": time.start.0.to_string(),
        "endTimeUnixNano": time.end.0.to_string(),
        "status": { "code": if failure.is_some() { 2 } else { 1 } },
        "attributes": attributes,
    })
}

impl<C> Destination<C> {
    /// The root span of `item` and, where they add to it, one for each attempt, joined by commas.
    pub(super) fn spans<O: Serialize>(
        &self,
        run: &RunContext,
        names: &Names,
        item: &Item<C, O>,
    ) -> String {
        let shared = self.shared_attributes(run, names, item);
        let start =
            item.attempts().next().map_or_else(|| now(run.runtime()), |first| first.started_at);
        let end = item.attempts().next_back().map_or(start, |last| end_of(&last));

        let shown = (self.settings.show)(&item.case().value);
        let expected = shown.as_ref().ok().and_then(|shown| shown.expected.clone());
        let mut attributes = shared.clone();
        let mut show = |key, json| attributes.push(attribute(key, plain(json)));
        show("observation.input", shown.map(|shown| shown.input));
        if let Some(output) = item.output() {
            show("observation.output", Json::new(output));
        }
        if let Some(expected) = expected {
            show("experiment.item.expected_output", Ok(expected));
        }
        attributes.push(attribute("observation.metadata.status", item.status()));
        let mut root = span(run.experiment(), start..end, item.failure(), attributes);
        (root["traceId"], root["spanId"]) = (json!(names.trace), json!(names.root_span));

        let mut spans = vec![root.to_string()];
        for (number, attempt) in (1..).zip(item.attempts()) {
            let mut attributes = shared.clone();
            if let Some(usage) = &attempt.usage {
                let tokens = json!({ "input": usage.input_tokens, "output": usage.output_tokens });
                attributes.extend([
                    attribute("observation.type", "generation"),
                    attribute("observation.usage_details", tokens),
                    attribute("observation.cost_details", json!({ "total": usage.cost })),
                ]);
            } else if item.attempt_count() == 1 {
                continue;
            }
            let (name, time) = (format!("attempt {number}"), attempt.started_at..end_of(&attempt));
            let mut child = span(&name, time, attempt.failure.as_ref(), attributes);
            child["traceId"] = json!(names.trace);
            child["spanId"] = json!(id_of(json!([names.trace, number]), 16));
            child["parentSpanId"] = json!(names.root_span);
            spans.push(child.to_string());
        }
        spans.join(",")
    }

    fn shared_attributes<O>(
        &self,
        run: &RunContext,
        names: &Names,
        item: &Item<C, O>,
    ) -> Vec<Value> {
        let (settings, case) = (&self.settings, item.case());
        let tags = settings.tags.iter().chain(&case.tags).map(|tag| json!({ "stringValue": tag }));
        let tags = json!({ "arrayValue": { "values": tags.collect::<Value>() } });
        let mut attributes = vec![
            attribute("environment", &settings.environment),
            attribute("trace.name", run.experiment()),
            attribute("trace.metadata.trial", item.trial()),
            json!({ "key": "langfuse.trace.tags", "value": tags }),
            attribute("experiment.id", &names.experiment_id),
            attribute("experiment.name", &names.experiment),
            attribute("experiment.item.id", &case.id),
            attribute("experiment.item.root_observation_id", &names.root_span),
        ];
        let version = self.version();
        attributes.extend(names.dataset_id.iter().map(|id| attribute("experiment.dataset.id", id)));
        attributes.extend(version.map(|version| attribute("experiment.item.version", version)));
        attributes
    }

    pub(super) fn version(&self) -> Option<&str> {
        self.settings.dataset.as_ref()?.version.as_deref()
    }
}
