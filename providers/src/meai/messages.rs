//! Messages and replies in MEAI's JSON, which leaves nulls out.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trialrun::{Json, Usage};

use crate::chat::{Message, Reply, Role, ToolCall};

/// Where a call's arguments are kept as the model wrote them. MEAI's own field takes only an object.
const RAW_ARGUMENTS: &str = "rawArguments";
/// .NET refuses JSON that is nested over 64 deep, and a report adds levels around the arguments.
const DEEPEST_ARGUMENTS: usize = 48;

#[derive(Default, Serialize, Deserialize)]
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
    /// .NET reads `$type` only as the first key. It is written first here, and it sorts first.
    contents: Vec<Value>,
}

fn function_call(ToolCall { id, name, arguments }: &ToolCall) -> Value {
    let mut call = json!({
        "$type": "functionCall",
        "name": name,
        "informationalOnly": false,
        "callId": id,
        "additionalProperties": { RAW_ARGUMENTS: arguments },
    });
    if let Ok(json) = serde_json::from_str::<Json>(arguments)
        && json.depth().is_ok_and(|depth| depth <= DEEPEST_ARGUMENTS)
        && let Ok(object @ Value::Object(_)) = json.parse()
    {
        call["arguments"] = object;
    }
    call
}

fn arguments(call: &Value) -> String {
    let raw = call["additionalProperties"][RAW_ARGUMENTS].as_str().map(str::to_owned);
    raw.or_else(|| call.get("arguments").map(Value::to_string)).unwrap_or_default()
}

impl From<&Message> for ChatMessage {
    fn from(message: &Message) -> Self {
        let Message { reasoning, content, refusal, .. } = message;
        let reasoning = reasoning.iter().map(|text| json!({ "$type": "reasoning", "text": text }));
        let content = content.iter().map(|text| match &message.tool_call_id {
            Some(id) => json!({ "$type": "functionResult", "result": text, "callId": id }),
            None => json!({ "$type": "text", "text": text }),
        });
        let refusal = refusal
            .iter()
            .map(|it| json!({ "$type": "error", "message": it, "errorCode": "Refusal" }));
        let calls = message.tool_calls.iter().map(function_call);
        let role = format!("{:?}", message.role).to_lowercase();
        Self { role, contents: reasoning.chain(content).chain(calls).chain(refusal).collect() }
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

impl From<&Reply> for Response {
    fn from(reply: &Reply) -> Self {
        Self {
            messages: vec![(&reply.message).into()],
            response_id: reply.id.clone(),
            model_id: reply.model.clone(),
            finish_reason: reply.finish_reason.clone().filter(|it| !it.trim().is_empty()),
            usage: reply.usage.map(Tokens::from),
        }
    }
}

/// Kinds of content that a [`Message`] cannot hold are left out.
impl From<Response> for Reply {
    fn from(response: Response) -> Self {
        let mut message = Message { role: Role::Assistant, ..Message::default() };
        for content in response.messages.iter().flat_map(|message| &message.contents) {
            let field = |key: &str| content[key].as_str().unwrap_or_default();
            let (text, key) = match field("$type") {
                "text" => (&mut message.content, "text"),
                "reasoning" => (&mut message.reasoning, "text"),
                "error" => (&mut message.refusal, "message"),
                "functionCall" => {
                    let (id, name) = (field("callId").into(), field("name").into());
                    message.tool_calls.push(ToolCall { id, name, arguments: arguments(content) });
                    continue;
                }
                _ => continue,
            };
            text.get_or_insert_default().push_str(field(key));
        }
        let usage = response.usage.map(|it| {
            Usage::tokens(it.input_token_count.unwrap_or(0), it.output_token_count.unwrap_or(0))
        });
        let Response { response_id: id, model_id: model, finish_reason, .. } = response;
        Self { message, id, model, finish_reason, usage, replayed: false }
    }
}
