//! The JSON of `POST /chat/completions`.

use std::collections::BTreeMap;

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

/// The body of a request. Schemas stay as text, so that their properties keep their order.
pub(super) fn body(model: &str, seed: u64, request: &Request) -> serde_json::Result<String> {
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

/// The first choice of `completion`, if there is one. Servers differ in what they leave out or set
/// to null, so nearly all of it is optional.
pub(super) fn reply(completion: &Value, price: Price) -> Option<Reply> {
    let choice = &completion["choices"][0];
    let message = choice.get("message")?;
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let filled = |value: &Value| text(value).filter(|text| !text.trim().is_empty());
    let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| ToolCall {
        id: text(&call["id"]).unwrap_or_default(),
        name: text(&call["function"]["name"]).unwrap_or_default(),
        arguments: text(&call["function"]["arguments"]).unwrap_or_default(),
    });
    Some(Reply {
        message: Message {
            role: Role::Assistant,
            content: text(&message["content"]),
            tool_calls: calls.collect(),
            tool_call_id: None,
            refusal: filled(&message["refusal"]),
            reasoning: filled(&message["reasoning"]).or(filled(&message["reasoning_content"])),
        },
        id: text(&completion["id"]),
        model: text(&completion["model"]),
        finish_reason: filled(&choice["finish_reason"]),
        usage: completion["usage"].is_object().then(|| usage(&completion["usage"], price)),
        replayed: false,
    })
}

fn usage(counts: &Value, price: Price) -> Usage {
    let count = |place| counts.pointer(place).and_then(Value::as_u64).unwrap_or(0);
    let (input, output) = (count("/prompt_tokens"), count("/completion_tokens"));
    let cached = count("/prompt_tokens_details/cached_tokens").min(input);
    let millionths = (input - cached) as f64 * price.input
        + cached as f64 * price.cached_input.unwrap_or(price.input)
        + output as f64 * price.output;
    Usage::tokens(input, output).cost(millionths / 1e6)
}
