//! The `url` target: a chat model.

use std::time::Duration;

use serde_json::{Value, json};
use trialrun::{Error, Json, Trial};
use trialrun_providers::{
    chat::{Chat, Message, OpenAi, Request},
    meai::Recorded,
};

use super::model;
use crate::{
    Result, Settings,
    config::{ModelConfig, Params},
};

pub(super) struct ChatTarget {
    client: Recorded<OpenAi>,
    params: Params,
    timeout: Duration,
}

impl ChatTarget {
    pub(super) fn new(model: ModelConfig<'_>, settings: &Settings) -> Result<Self> {
        let (config, key) = (&settings.config.target, settings.key("target"));
        if config.model.is_none() || config.prompt.is_none() {
            return Err(key.child("url").error("a `url` target also needs `model` and `prompt`"));
        }
        let params = model::params(config.params.as_ref(), &key)?;
        let timeout = settings.timeout()?;
        Ok(Self { client: model::client(model, timeout, &key, settings)?, params, timeout })
    }

    /// `texts`, an optional system message and the prompt, for people to read.
    pub(super) fn preview(texts: &[String]) -> String {
        let labels = ["  system:", "  prompt:"].into_iter().skip(2 - texts.len());
        let lines = labels.zip(texts).map(|(label, text)| format!("{label} {text:?}"));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// The text of the reply or, if the model calls tools, an object with the text and the calls.
    pub(super) async fn ask(&self, trial: &Trial<Json>, texts: &[String]) -> Result<Json, Error> {
        let mut request = Request::new(messages(texts)).time_limit(self.timeout);
        request.params = self.params.clone();
        let reply = self.client.ask(trial, request).await?;
        if reply.is_cut_off() {
            trial.annotate("cut off", "the reply reached its token limit, or a content filter");
            trial.run().notice(
                "replies that were cut off by a token limit or a filter are checked as they are",
            );
        }
        if reply.message.tool_calls.is_empty() {
            return Ok(Json::new(reply.text())?);
        }
        let calls = reply.message.tool_calls.iter().map(|call| {
            let arguments =
                serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!(call.arguments));
            json!({ "name": call.name, "arguments": arguments })
        });
        Ok(Json::new(&json!({ "content": reply.text(), "tool_calls": Value::from_iter(calls) }))?)
    }
}

/// `texts` are an optional system message and the prompt.
pub(super) fn messages(texts: &[String]) -> Vec<Message> {
    let (system, prompt) = texts.split_at(texts.len() - 1);
    system.iter().map(Message::system).chain(prompt.iter().map(Message::user)).collect()
}
