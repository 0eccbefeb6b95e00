//! Messages and replies in MEAI's JSON, which leaves nulls out.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use trialrun::Usage;

use crate::chat::{Message, Reply, Role, ToolCall};

/// Where a call's arguments are kept as the model wrote them. MEAI's own field takes only an object.
const RAW_ARGUMENTS: &str = "rawArguments";
/// .NET refuses JSON that is nested over 64 deep, and a report adds levels around the arguments.
const DEEPEST_ARGUMENTS: usize = 48;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Response {
    messages: Vec<ChatMessage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finish_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Tokens>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tokens {
    input_token_count: Option<u64>,
    output_token_count: Option<u64>,
    total_token_count: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ChatMessage {
    role: String,
    #[serde(default)]
    contents: Vec<Content>,
}

#[derive(Serialize, Deserialize)]
struct Content {
    /// .NET reads this only as the first key.
    #[serde(rename = "$type")]
    kind: String,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

impl Content {
    fn new<const N: usize>(kind: &str, fields: [(&str, Value); N]) -> Self {
        let fields = fields.into_iter().filter(|(_, value)| !value.is_null());
        Self { kind: kind.into(), fields: fields.map(|(key, value)| (key.into(), value)).collect() }
    }

    fn call(ToolCall { id, name, arguments }: &ToolCall) -> Self {
        let object = serde_json::from_str(arguments).ok();
        let object = object.filter(|it: &Value| it.is_object() && depth(it) <= DEEPEST_ARGUMENTS);
        let fields = [
            ("name", json!(name)),
            ("arguments", json!(object)),
            ("informationalOnly", json!(false)),
            ("callId", json!(id)),
            ("additionalProperties", json!({ RAW_ARGUMENTS: arguments })),
        ];
        Self::new("functionCall", fields)
    }

    fn text(&self, key: &str) -> &str {
        self.fields.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    fn arguments(&self) -> String {
        let raw =
            self.fields.get("additionalProperties").and_then(|more| more[RAW_ARGUMENTS].as_str());
        let parsed = || self.fields.get("arguments").map(Value::to_string);
        raw.map(str::to_owned).or_else(parsed).unwrap_or_default()
    }
}

fn depth(json: &Value) -> usize {
    match json {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

impl From<&Message> for ChatMessage {
    fn from(message: &Message) -> Self {
        let reasoning =
            message.reasoning.iter().map(|text| Content::new("reasoning", [("text", json!(text))]));
        let said = message.content.iter().map(|text| match &message.tool_call_id {
            Some(id) => {
                Content::new("functionResult", [("result", json!(text)), ("callId", json!(id))])
            }
            None => Content::new("text", [("text", json!(text))]),
        });
        let refusal = message.refusal.iter().map(|text| {
            Content::new("error", [("message", json!(text)), ("errorCode", json!("Refusal"))])
        });
        let calls = message.tool_calls.iter().map(Content::call);
        let role = format!("{:?}", message.role).to_lowercase();
        Self { role, contents: reasoning.chain(said).chain(calls).chain(refusal).collect() }
    }
}

impl From<Usage> for Tokens {
    fn from(Usage { input_tokens, output_tokens, .. }: Usage) -> Self {
        // .NET's counts are signed.
        let count = |count: u64| Some(count.min(i64::MAX as u64));
        Self {
            input_token_count: count(input_tokens),
            output_token_count: count(output_tokens),
            total_token_count: count(input_tokens.saturating_add(output_tokens)),
        }
    }
}

impl From<Option<&Reply>> for Response {
    fn from(reply: Option<&Reply>) -> Self {
        Self {
            messages: reply.iter().map(|reply| (&reply.message).into()).collect(),
            response_id: reply.and_then(|reply| reply.id.clone()),
            model_id: reply.and_then(|reply| reply.model.clone()),
            finish_reason: reply
                .and_then(|reply| reply.finish_reason.clone())
                .filter(|it| !it.trim().is_empty()),
            usage: reply.and_then(|reply| reply.usage).map(Tokens::from),
        }
    }
}

/// Kinds of content that a [`Message`] cannot hold are left out.
impl From<Response> for Reply {
    fn from(response: Response) -> Self {
        let mut message = Message { role: Role::Assistant, ..Message::default() };
        for content in response.messages.iter().flat_map(|message| &message.contents) {
            let (text, key) = match content.kind.as_str() {
                "text" => (&mut message.content, "text"),
                "reasoning" => (&mut message.reasoning, "text"),
                "error" => (&mut message.refusal, "message"),
                "functionCall" => {
                    let (id, name) = (content.text("callId").into(), content.text("name").into());
                    message.tool_calls.push(ToolCall { id, name, arguments: content.arguments() });
                    continue;
                }
                _ => continue,
            };
            text.get_or_insert_default().push_str(content.text(key));
        }
        let usage = response.usage.map(|tokens| {
            Usage::tokens(
                tokens.input_token_count.unwrap_or(0),
                tokens.output_token_count.unwrap_or(0),
            )
        });
        let Response { response_id: id, model_id: model, finish_reason, .. } = response;
        Self { message, id, model, finish_reason, usage, replayed: false }
    }
}
