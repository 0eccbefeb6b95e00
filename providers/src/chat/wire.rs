//! The JSON of `POST /chat/completions`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trialrun::{Json, Usage};

use super::{
    message::{Message, Request, Role, Schema, ToolCall},
    reply::Reply,
};

/// What a million tokens cost, in any currency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// Tokens sent.
    pub input: f64,
    /// Tokens received, reasoning included.
    pub output: f64,
    /// Tokens sent that the server had cached. The default is `input`.
    pub cached_input: Option<f64>,
}

/// `{"type": kind, kind: value}`, the form of a tool and of a response format.
fn tagged(kind: &str, value: &impl Serialize) -> serde_json::Result<Json> {
    let value = serde_json::to_string(value)?;
    serde_json::from_str(&format!(r#"{{"type":"{kind}","{kind}":{value}}}"#))
}

/// The name of a field that we add to a request, and that the user did not ask for.
pub(super) type Added = &'static str;
pub(super) type AddedFields = BTreeSet<Added>;

pub(super) fn added_fields(request: &Request) -> AddedFields {
    let ours = ["seed"].into_iter().chain(request.is_schema_optional.then_some("response_format"));
    ours.filter(|&name| !request.params.contains_key(name)).collect()
}

/// The body of a request, with only those of its added fields that are in `added`. Schemas stay as
/// text, so that their properties keep their order.
pub(super) fn body(
    model: &str,
    seed: u64,
    request: &Request,
    added: &AddedFields,
) -> serde_json::Result<String> {
    let messages: Vec<_> = request.messages.iter().map(message).collect();
    let mut fields = BTreeMap::from([
        ("model", Json::new(model)?),
        ("messages", Json::new(&messages)?),
        // 31 bits are what every server takes.
        ("seed", Json::new(&(seed % (1 << 31)))?),
    ]);
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| tagged("function", tool));
        fields.insert("tools", Json::new(&tools.collect::<Result<Vec<_>, _>>()?)?);
    }
    if let Some(Schema { name, schema }) = &request.schema {
        let (name, strict) = (Json::new(name)?, Json::new(&true)?);
        let schema = BTreeMap::from([("name", &name), ("strict", &strict), ("schema", schema)]);
        fields.insert("response_format", tagged("json_schema", &schema)?);
    }
    for name in added_fields(request).difference(added) {
        fields.remove(name);
    }
    for (name, value) in &request.params {
        match value {
            Value::Null => fields.remove(name.as_str()),
            value => fields.insert(name, Json::new(value)?),
        };
    }
    serde_json::to_string(&fields)
}

fn message(message: &Message) -> Value {
    let content = message.content.as_ref().or(message.refusal.as_ref());
    let mut json = json!({ "role": message.role, "content": content });
    if let Some(id) = &message.tool_call_id {
        json["tool_call_id"] = json!(id);
    }
    if !message.tool_calls.is_empty() {
        let calls = message.tool_calls.iter().map(|ToolCall { id, name, arguments }| {
            json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })
        });
        json["tool_calls"] = calls.collect();
    }
    json
}

/// The JSON in the body of a response. Half of a surrogate pair, which a server writes when it cuts
/// a character in two, becomes U+FFFD.
pub(super) fn parse(body: &str) -> serde_json::Result<Value> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(?<lone>\\ud[89a-f]..)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mend =
        |found: &Captures<'_>| found.name("lone").map_or(&found[0], |_| r"\ufffd").to_owned();
    serde_json::from_str(body).or_else(|_| serde_json::from_str(&ESCAPES.replace_all(body, mend)))
}

/// What describes the error in `body`, or null. It may be beside the choices or in the first.
pub(super) fn error(body: &Value) -> &Value {
    let places = [&body["error"], &body[0]["error"], &body["choices"][0]["error"]];
    places.into_iter().find(|error| !error.is_null()).unwrap_or(&Value::Null)
}

/// The first choice of `completion`, or else why it has none that the model made in full. Servers
/// differ in what they leave out or set to null, so nearly all of it is optional.
pub(super) fn reply(completion: &Value, price: Price) -> Result<Reply, &'static str> {
    let choice = &completion["choices"][0];
    let (message, finish_reason) = (&choice["message"], &choice["finish_reason"]);
    // Such as `error`, vLLM's `abort` and DeepSeek's `insufficient_system_resource`.
    let is_given_up =
        |reason: &str| ["error", "abort", "insufficient"].iter().any(|it| reason.contains(it));
    if !error(completion).is_null() || finish_reason.as_str().is_some_and(is_given_up) {
        return Err("the reply holds an error");
    } else if !message.is_object() && !finish_reason.is_string() {
        return Err("the reply has no choices");
    }
    let filled = |text: &String| !text.trim().is_empty();
    let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| ToolCall {
        id: text(&call["id"]).unwrap_or_default(),
        name: text(&call["function"]["name"]).unwrap_or_default(),
        arguments: match &call["function"]["arguments"] {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            parsed => parsed.to_string(),
        },
    });
    let reasoning = [
        text(&message["reasoning"]),
        text(&message["reasoning_content"]),
        parts(&message["content"], "thinking"),
    ];
    let mut reply = Reply {
        message: Message {
            role: Role::Assistant,
            content: text(&message["content"]),
            tool_calls: calls.collect(),
            tool_call_id: None,
            refusal: text(&message["refusal"]).filter(filled),
            reasoning: reasoning.into_iter().flatten().find(filled),
        },
        id: text(&completion["id"]),
        model: text(&completion["model"]),
        finish_reason: text(finish_reason).filter(filled),
        usage: usage(completion, price),
        replayed: false,
    };
    if reply.is_filtered() && reply.message.content.is_none() {
        reply.message.refusal = reply.message.refusal.or(reply.finish_reason.clone());
    }
    Ok(reply)
}

/// A string, or the text parts of a list.
fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| parts(value, "text"))
}

/// The text of the parts of one `kind` in `list`, each of which is `{"type": kind, kind: text}`.
fn parts(list: &Value, kind: &str) -> Option<String> {
    let parts = list.as_array()?.iter().filter(|part| part["type"] == kind);
    parts.filter_map(|part| text(&part[kind])).reduce(|all, next| all + &next)
}

pub(super) fn usage(completion: &Value, price: Price) -> Option<Usage> {
    let counts = completion.get("usage").filter(|counts| counts.is_object())?;
    let count = |place| counts.pointer(place).and_then(Value::as_f64).unwrap_or(0.0) as u64;
    let input = count("/prompt_tokens");
    // Gemini counts its reasoning only in the total.
    let output = count("/completion_tokens").max(count("/total_tokens").saturating_sub(input));
    let cached = count("/prompt_tokens_details/cached_tokens").min(input);
    let millionths = (input - cached) as f64 * price.input
        + cached as f64 * price.cached_input.unwrap_or(price.input)
        + output as f64 * price.output;
    Some(Usage::tokens(input, output).cost(millionths / 1e6))
}
