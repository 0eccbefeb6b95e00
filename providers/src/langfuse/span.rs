//! A trial as OTLP JSON.

use serde::Serialize;
use serde_json::{Value, json};
use trialrun::{Attempt, Failure, Item, Json, RunContext, Timestamp};

use super::{
    api::{Api, Failed, Repeat, parse},
    clip,
    destination::{Destination, Names, Site},
    id_of,
};

/// The most traces, and about the most bytes, of one request.
pub(super) const BATCH: (usize, usize) = (250, 2 << 20);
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
    match rejected.as_u64().or_else(|| rejected.as_str()?.parse().ok()) {
        None | Some(0) => Ok(()),
        Some(count) => {
            Err(Failed::odd(format!("{count} spans were rejected: {}", response.complaint())))
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Span<'a> {
    trace_id: &'a str,
    span_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_span_id: Option<&'a str>,
    name: String,
    kind: u8,
    start_time_unix_nano: String,
    end_time_unix_nano: String,
    status: Value,
    attributes: Vec<Attribute>,
}

#[derive(Clone, Serialize)]
struct Attribute {
    key: String,
    value: AnyValue,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
enum AnyValue {
    StringValue(String),
    ArrayValue { values: Vec<AnyValue> },
}

fn attribute(key: &str, text: impl ToString) -> Attribute {
    let value = AnyValue::StringValue(clip(text.to_string(), TEXT_LIMIT));
    Attribute { key: format!("langfuse.{key}"), value }
}

/// A value as a person would read it. One that has no JSON form must not cost the whole trace.
fn plain(json: serde_json::Result<Json>) -> String {
    let text = json.map_err(Into::into).and_then(|json| json.plain());
    text.unwrap_or_else(|error| format!("(cannot be shown: {error})"))
}

pub(super) fn end_of(attempt: &Attempt) -> Timestamp {
    attempt.started_at + attempt.duration
}

impl<'a> Span<'a> {
    fn new(
        names: &'a Names,
        name: String,
        (start, end): (Timestamp, Timestamp),
        shared: &[Attribute],
    ) -> Self {
        Self {
            trace_id: &names.trace,
            span_id: names.root_span.clone(),
            parent_span_id: None,
            name,
            kind: 1,
            start_time_unix_nano: start.0.to_string(),
            end_time_unix_nano: end.0.to_string(),
            status: json!({ "code": 1 }),
            attributes: shared.to_vec(),
        }
    }

    fn finish(mut self, failure: Option<&Failure>) -> String {
        if let Some(failure) = failure {
            self.status = json!({ "code": 2 });
            self.attributes.push(attribute("observation.level", "ERROR"));
            self.attributes.push(attribute("observation.status_message", failure));
        }
        serde_json::to_string(&self).expect("a span is made of text")
    }
}

impl<C> Destination<C> {
    /// The root span of `item` and, where they add to it, one for each attempt, joined by commas.
    pub(super) fn spans<O: Serialize>(
        &self,
        run: &RunContext,
        site: &Site,
        names: &Names,
        item: &Item<C, O>,
    ) -> String {
        let shared = self.shared_attributes(run, site, names, item);
        let now = || {
            let since = run.runtime().wall_clock().duration_since(std::time::UNIX_EPOCH);
            Timestamp(0) + since.unwrap_or_default()
        };
        let start = item.attempts().next().map_or_else(now, |first| first.started_at);
        let end = item.attempts().next_back().map_or(start, |last| end_of(&last));

        let mut root = Span::new(names, run.experiment().into(), (start, end), &shared);
        let shown = (self.settings.show)(&item.case().value);
        let expected = shown.as_ref().ok().and_then(|shown| shown.expected.clone());
        let texts = [
            ("observation.input", Some(shown.map(|shown| shown.input))),
            ("observation.output", item.output().map(Json::new)),
            ("experiment.item.expected_output", expected.map(Ok)),
        ];
        root.attributes
            .extend(texts.into_iter().filter_map(|(key, json)| Some(attribute(key, plain(json?)))));
        root.attributes.push(attribute("observation.metadata.status", item.status()));

        let mut spans = vec![root.finish(item.failure())];
        let attempts = (1..).zip(item.attempts());
        for (number, attempt) in
            attempts.filter(|(_, it)| item.attempt_count() > 1 || it.usage.is_some())
        {
            let times = (attempt.started_at, end_of(&attempt));
            let mut span = Span::new(names, format!("attempt {number}"), times, &shared);
            span.span_id = id_of(json!([names.trace, number]), 16);
            span.parent_span_id = Some(&names.root_span);
            if let Some(usage) = &attempt.usage {
                let tokens = json!({ "input": usage.input_tokens, "output": usage.output_tokens });
                span.attributes.extend([
                    attribute("observation.type", "generation"),
                    attribute("observation.usage_details", tokens),
                    attribute("observation.cost_details", json!({ "total": usage.cost })),
                ]);
            }
            spans.push(span.finish(attempt.failure.as_ref()));
        }
        spans.join(",")
    }

    fn shared_attributes<O>(
        &self,
        run: &RunContext,
        site: &Site,
        names: &Names,
        item: &Item<C, O>,
    ) -> Vec<Attribute> {
        let (settings, case) = (&self.settings, item.case());
        let tags = settings.tags.iter().chain(&case.tags).cloned().map(AnyValue::StringValue);
        let mut attributes = vec![
            attribute("environment", &settings.environment),
            attribute("trace.name", run.experiment()),
            attribute("trace.metadata.trial", item.trial()),
            Attribute {
                key: "langfuse.trace.tags".into(),
                value: AnyValue::ArrayValue { values: tags.collect() },
            },
            attribute("experiment.id", &names.experiment_id),
            attribute("experiment.name", &names.experiment),
            attribute("experiment.item.id", &case.id),
            attribute("experiment.item.root_observation_id", &names.root_span),
        ];
        attributes.extend(site.dataset.iter().map(|it| attribute("experiment.dataset.id", &it.id)));
        attributes
            .extend(self.version().map(|version| attribute("experiment.item.version", version)));
        attributes
    }

    pub(super) fn version(&self) -> Option<&str> {
        self.settings.hosted.as_ref()?.version.as_deref()
    }
}
