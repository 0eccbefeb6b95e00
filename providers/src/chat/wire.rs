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

#[derive(Serialize)]
struct StrictSchema<'a> {
    name: &'a str,
    strict: bool,
    schema: &'a Json,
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
        let schema = StrictSchema { name, strict: true, schema };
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

/// Servers differ in what they leave out or set to null, so nearly all of it is optional.
#[derive(Deserialize)]
pub(super) struct Completion {
    id: Option<String>,
    model: Option<String>,
    choices: Option<Vec<Choice>>,
    usage: Option<TokenCounts>,
    pub error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    message: ChoiceMessage,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct ChoiceMessage {
    content: Option<String>,
    refusal: Option<String>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<Call>>,
}

#[derive(Deserialize)]
struct Call {
    id: Option<String>,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: String,
}

#[derive(Deserialize)]
struct TokenCounts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
}

impl Completion {
    /// The first choice, if there is one.
    pub(super) fn into_reply(self, price: Price) -> Option<Reply> {
        let Choice { message, finish_reason } = self.choices?.into_iter().next()?;
        let calls =
            message.tool_calls.into_iter().flatten().map(|Call { id, function }| ToolCall {
                id: id.unwrap_or_default(),
                name: function.name,
                arguments: function.arguments,
            });
        let filled = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        Some(Reply {
            message: Message {
                role: Role::Assistant,
                content: message.content,
                tool_calls: calls.collect(),
                tool_call_id: None,
                refusal: filled(message.refusal),
                reasoning: filled(message.reasoning.or(message.reasoning_content)),
            },
            id: self.id,
            model: self.model,
            finish_reason: filled(finish_reason),
            usage: self.usage.map(|counts| counts.priced(price)),
            replayed: false,
        })
    }
}

impl TokenCounts {
    fn priced(self, price: Price) -> Usage {
        let (input, output) =
            (self.prompt_tokens.unwrap_or(0), self.completion_tokens.unwrap_or(0));
        let cached = self.prompt_tokens_details.and_then(|details| details.cached_tokens);
        let cached = cached.unwrap_or(0).min(input);
        let millionths = (input - cached) as f64 * price.input
            + cached as f64 * price.cached_input.unwrap_or(price.input)
            + output as f64 * price.output;
        Usage::tokens(input, output).cost(millionths / 1e6)
    }
}
