//! What is sent to a model.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialrun::Json;

/// A conversation to continue, and how.
///
/// ```
/// use trialrun_providers::chat::{Message, Request};
///
/// let request = Request::new([Message::system("Be brief."), Message::user("2+2?")])
///     .param("temperature", 0.7)
///     .param("max_tokens", 64);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Request {
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// The functions that the model may call.
    pub tools: Vec<Tool>,
    /// The shape that the reply must have.
    pub schema: Option<Schema>,
    /// Further fields of the request, by the server's names for them.
    pub params: BTreeMap<String, Value>,
    /// Whether the schema is a judge's own, which may be left out for a server that refuses it.
    #[serde(skip)]
    pub(super) is_schema_optional: bool,
    /// Set by the client once the call has failed, so that a judge's timeout spares the probe.
    #[serde(skip)]
    pub(super) has_failed: Option<Arc<OnceLock<()>>>,
    #[serde(skip)]
    pub(super) time_limit: Option<Duration>,
}

impl Request {
    /// A request with the server's default settings.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Self { messages: messages.into_iter().collect(), ..Self::default() }
    }

    /// Offers a function, whose arguments follow the JSON Schema `parameters`.
    pub fn tool(mut self, name: &str, description: &str, parameters: Json) -> Self {
        self.tools.push(Tool { name: name.into(), description: description.into(), parameters });
        self
    }

    /// Asks for JSON that follows `schema` strictly: each object must require all its properties
    /// and allow no others. Read it with [`Reply::parse`](super::Reply::parse).
    pub fn schema(self, name: &str, schema: Json) -> Self {
        Self { schema: Some(Schema { name: name.into(), schema }), ..self }
    }

    /// Sets a field such as `temperature` or `tool_choice`. It replaces what the client would
    /// send, and null leaves the field out.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    /// Says that this is the one call of an attempt whose [timeout](trialrun::Options::timeout) is
    /// `limit`. If the server hangs or queues, [`OpenAi`](super::OpenAi) then pauses the run before
    /// the attempt can time out.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { time_limit: Some(limit), ..self }
    }

    /// A request that should work: the same settings, with a short prompt in place of the messages.
    pub(super) fn probe(&self) -> Self {
        // Some servers refuse a role for instructions, and some a JSON format if no message says JSON.
        let role = self.messages.first().map(|first| first.role);
        let instructions = role.filter(|role| matches!(role, Role::System | Role::Developer));
        let instructions = instructions.map(|role| Message { role, ..Message::user("Be brief.") });
        let prompt = Message::user("Reply with a short JSON object.");
        let messages = instructions.into_iter().chain([prompt]).collect();
        Self { messages, has_failed: None, ..self.clone() }
    }
}

/// One message from the user.
impl<T: Into<String>> From<T> for Request {
    fn from(text: T) -> Self {
        Self::new([Message::user(text)])
    }
}

/// A function that a model may call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tool {
    /// Up to 64 letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, for the model to read.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Json,
}

/// The shape of a structured reply.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Schema {
    /// Up to 64 letters, digits, `_` and `-`.
    pub name: String,
    /// The JSON Schema. Models write properties in its order.
    pub schema: Json,
}

/// One turn of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// The text.
    pub content: Option<String>,
    /// The functions that the model calls.
    pub tool_calls: Vec<ToolCall>,
    /// The call that a [`Role::Tool`] message answers.
    pub tool_call_id: Option<String>,
    /// Why the model declined.
    pub refusal: Option<String>,
    /// What the model thought first, where the server shows it. It is not sent back.
    pub reasoning: Option<String>,
}

impl Message {
    /// Instructions for the model.
    pub fn system(text: impl Into<String>) -> Self {
        Self { role: Role::System, ..Self::user(text) }
    }

    /// What the user says.
    pub fn user(text: impl Into<String>) -> Self {
        Self { content: Some(text.into()), ..Self::default() }
    }

    /// What the model says.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self { role: Role::Assistant, ..Self::user(text) }
    }

    /// The result of `call`.
    pub fn tool(call: &ToolCall, result: impl Into<String>) -> Self {
        Self { role: Role::Tool, tool_call_id: Some(call.id.clone()), ..Self::user(result) }
    }
}

/// Who speaks in a [`Message`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Role {
    System,
    Developer,
    #[default]
    User,
    Assistant,
    Tool,
}

/// A model's call of a [`Tool`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Ties the result to the call.
    pub id: String,
    /// The name of the tool.
    pub name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub arguments: String,
}
