//! Reading a conversation that a case holds.

use serde::Deserialize;

use super::message::{Message, Role, ToolCall};

/// One message, as OpenAI's API writes it. Any other key would not be sent, and so is refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a message with a role and a content")]
struct Turn {
    role: Role,
    content: Option<Content>,
    tool_calls: Option<Vec<Call>>,
    tool_call_id: Option<String>,
    refusal: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a content must be text, or a list of parts that are text")]
enum Content {
    Text(String),
    Parts(Vec<TextPart>),
}

#[derive(Deserialize)]
struct TextPart {
    text: String,
}

#[derive(Deserialize)]
struct Call {
    id: String,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: String,
}

impl Message {
    /// Reads a JSON list of messages as OpenAI's API writes them, such as
    /// `[{"role": "user", "content": "Hi"}]`. Only text and tool calls are supported.
    pub fn list_from_json(json: &str) -> serde_json::Result<Vec<Self>> {
        Ok(serde_json::from_str::<Vec<Turn>>(json)?.into_iter().map(Self::from).collect())
    }
}

impl From<Turn> for Message {
    fn from(Turn { role, content, tool_calls, tool_call_id, refusal }: Turn) -> Self {
        let content = content.map(|content| match content {
            Content::Text(text) => text,
            Content::Parts(parts) => Vec::from_iter(parts.into_iter().map(|it| it.text)).join("\n"),
        });
        let call =
            |Call { id, function: Function { name, arguments } }| ToolCall { id, name, arguments };
        let tool_calls = tool_calls.into_iter().flatten().map(call).collect();
        Self { role, content, tool_calls, tool_call_id, refusal, reasoning: None }
    }
}
