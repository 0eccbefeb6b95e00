//! Keeping the values of keys out of what is stored and printed.

use std::{borrow::Cow, cmp::Reverse, env, io, sync::Arc};

use serde_json::{Value, value::RawValue};
use trialrun::{Error, Json, Trial};
use trialrun_providers::chat::{Chat, Message, Model, Reply, Request, ToolCall};

const REDACTED: &str = "[redacted]";
/// A shorter value is a placeholder, and taking it out would spoil ordinary text.
const SHORTEST: usize = 8;

/// The values of some environment variables, as they are and as JSON spells them.
#[derive(Clone)]
pub(crate) struct Secrets(Arc<[String]>);

impl Secrets {
    pub(crate) fn from_env<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let values = names.into_iter().filter_map(|name| env::var(name).ok());
        let mut spellings = Vec::new();
        for value in values.filter(|value| value.trim().len() >= SHORTEST) {
            let quoted = Value::from(value.trim()).to_string();
            spellings.extend([quoted[1..quoted.len() - 1].into(), value.trim().to_owned()]);
        }
        // One secret may be part of another.
        spellings.sort_by_key(|spelling| Reverse(spelling.len()));
        spellings.dedup();
        Self(spellings.into())
    }

    pub(crate) fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.0.iter().fold(text.into(), |text, secret| {
            if text.contains(secret) { text.replace(secret, REDACTED).into() } else { text }
        })
    }

    /// What a model writes may be JSON, in which any character of a secret may be an escape.
    fn scrub(&self, text: &mut String) {
        *text = self.text(text).into_owned();
        let Ok(json) = serde_json::from_str::<Value>(text) else { return };
        if let Cow::Owned(clean) = self.text(&json.to_string()) {
            *text = clean;
        }
    }

    pub(crate) fn error(&self, error: Error) -> Error {
        Error::named(error.kind(), error.type_name(), self.text(error.message()))
    }

    /// A value that is no longer JSON without its secret becomes a string.
    pub(crate) fn json(&self, json: Json) -> io::Result<Json> {
        let Cow::Owned(clean) = self.text(&json.text()?) else { return Ok(json) };
        Ok(RawValue::from_string(clean.clone()).map(Json::from).or_else(|_| Json::new(&clean))?)
    }
}

/// A model whose replies hold no secret, and so can be cached.
pub(crate) struct Redacted<M>(pub M, pub Secrets);

impl<M: Chat> Chat for Redacted<M> {
    fn model(&self) -> Model {
        self.0.model()
    }

    async fn reply<C: Send + Sync>(
        &self,
        trial: &Trial<C>,
        request: &Request,
    ) -> Result<Reply, Error> {
        let Self(chat, secrets) = self;
        let mut reply = chat.reply(trial, request).await.map_err(|error| secrets.error(error))?;
        let Reply { message, id, model, finish_reason, .. } = &mut reply;
        let Message { content, refusal, reasoning, tool_calls, .. } = message;
        let texts = [content, refusal, reasoning, id, model, finish_reason].into_iter().flatten();
        let calls = tool_calls
            .iter_mut()
            .flat_map(|ToolCall { id, name, arguments }| [id, name, arguments]);
        texts.chain(calls).for_each(|text| secrets.scrub(text));
        Ok(reply)
    }
}
