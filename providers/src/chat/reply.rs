//! What a model answers.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use trialrun::{Error, ErrorKind, Usage};

use super::message::Message;

/// What a model answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// The answer. Add it to the request to go on with the conversation.
    pub message: Message,
    /// The server's name for this reply.
    pub id: Option<String>,
    /// The model that answered, which may be more exact than the one asked for.
    pub model: Option<String>,
    /// Why it ended: `stop`, `length`, `tool_calls`, `content_filter` or the server's own word.
    pub finish_reason: Option<String>,
    /// What it took to make, if the server said.
    pub usage: Option<Usage>,
    /// Whether it came from a cache, and so cost nothing this time.
    pub replayed: bool,
}

impl Reply {
    /// A reply of plain text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { message: Message::assistant(text), ..Self::default() }
    }

    /// The text of the answer or of the refusal. It is empty if the model only calls tools.
    pub fn text(&self) -> &str {
        let content = self.message.content.as_deref().filter(|text| !text.is_empty());
        content.or(self.message.refusal.as_deref()).unwrap_or_default()
    }

    /// Whether the token limit or a content filter ended it.
    pub fn is_cut_off(&self) -> bool {
        matches!(self.finish_reason.as_deref(), Some("length" | "content_filter"))
    }

    /// The structured answer. It may follow one `<think>` block, and may have a Markdown code fence
    /// around the whole of it.
    ///
    /// # Errors
    ///
    /// If the model declined, was cut off, or wrote anything but one `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        if let Some(refusal) = &self.message.refusal {
            return Err(format!("the model declined: {refusal}").into());
        }
        if self.is_cut_off() {
            return Err(format!("the reply was cut off ({})", self.ending()).into());
        }
        let text = self.text().trim();
        let thought = text.strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
        let text = thought.map_or(text, |(_, answer)| answer.trim_start());
        let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let json = fenced.map_or(text, |inner| inner.trim_start_matches("json"));
        Ok(serde_json::from_str(json).map_err(|error| format!("unexpected reply: {error}"))?)
    }

    /// Refuses a reply with no content. An empty text that the model ended by itself is an answer.
    pub(crate) fn require_content(&self) -> Result<(), Error> {
        let is_blank = self.text().is_empty() && self.message.tool_calls.is_empty();
        if is_blank && (self.is_cut_off() || self.message.content.is_none()) {
            let message = format!("the reply has no content ({})", self.ending());
            return Err(Error::named(ErrorKind::Permanent, "chat::EmptyReply", message));
        }
        Ok(())
    }

    fn ending(&self) -> String {
        match self.finish_reason.as_deref() {
            Some("length") => "finish reason: length; raise the token limit".into(),
            reason => format!("finish reason: {}", reason.unwrap_or("none")),
        }
    }
}
