//! What a model answers.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use trialrun::{Error, ErrorKind, Usage};

use super::message::Message;
use crate::reasoning;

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
        self.is_out_of_tokens() || self.is_filtered()
    }

    /// The structured answer. It may follow reasoning, and may have a Markdown code fence around the
    /// whole of it.
    ///
    /// # Errors
    ///
    /// If the model declined, was cut off, or wrote anything but one `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let text = self.whole_answer()?;
        let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let json = fenced.map_or(text, |inner| match inner.split_at_checked(4) {
            Some((language, json)) if language.eq_ignore_ascii_case("json") => json,
            _ => inner,
        });
        Ok(serde_json::from_str(json).map_err(|error| format!("unexpected reply: {error}"))?)
    }

    /// The text after any reasoning, unless the model declined or was cut off.
    pub(super) fn whole_answer(&self) -> Result<&str, Error> {
        if let Some(refusal) = &self.message.refusal {
            return Err(format!("the model declined: {refusal}").into());
        }
        if self.is_cut_off() {
            return Err(format!("the reply was cut off ({})", self.ending()).into());
        }
        Ok(reasoning::split(self.text()).1.trim())
    }

    /// Moves reasoning that is marked in the text to the message's `reasoning`.
    pub(super) fn separate_reasoning(&mut self) {
        let Message { content: Some(content), reasoning: kept, .. } = &mut self.message else {
            return;
        };
        let (Some(marked), answer) = reasoning::split(content) else { return };
        if !marked.is_empty() {
            *kept = Some(kept.take().map_or(marked.into(), |first| format!("{first}\n\n{marked}")));
        }
        *content = answer.into();
    }

    /// What it cost this time.
    pub(super) fn spent(&self) -> Usage {
        let replay = Usage { replayed: 1, ..Usage::default() };
        if self.replayed { replay } else { self.usage.unwrap_or_default() }
    }

    /// Refuses a reply with no content. An empty text that the model ended by itself is an answer.
    pub(crate) fn require_content(&self) -> Result<(), Error> {
        let (_, answer) = reasoning::split(self.text());
        let is_blank = answer.is_empty() && self.message.tool_calls.is_empty();
        if is_blank && (self.is_cut_off() || self.message.content.is_none()) {
            let message = format!("the reply has no content ({})", self.ending());
            return Err(Error::named(ErrorKind::Permanent, "chat::EmptyReply", message));
        }
        Ok(())
    }

    /// Servers add to the usual reasons, as in `model_length` and `content_filter: SAFETY`.
    fn is_out_of_tokens(&self) -> bool {
        self.finish_reason.as_ref().is_some_and(|reason| reason.ends_with("length"))
    }

    pub(super) fn is_filtered(&self) -> bool {
        self.finish_reason.as_ref().is_some_and(|reason| reason.starts_with("content_filter"))
    }

    fn ending(&self) -> String {
        let advice = if self.is_out_of_tokens() { "; raise the token limit" } else { "" };
        format!("finish reason: {}{advice}", self.finish_reason.as_deref().unwrap_or("none"))
    }
}
