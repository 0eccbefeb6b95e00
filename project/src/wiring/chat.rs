//! The `url` target: a chat model.

use std::time::Duration;

use serde_json::{Value, json};
use trialrun::{Error, Json, Trial};
use trialrun_providers::{
    chat::{Chat, Message, OpenAi, Request, Role},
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
        if config.model.is_none() || config.prompt.is_none() && config.messages.is_none() {
            return Err(key.child("url").error("a `url` target also needs `model` and `prompt`, or `messages` in place of the prompt"));
        }
        let params = model::params(config.params.as_ref(), &key)?;
        let timeout = settings.timeout()?;
        Ok(Self { client: model::client(model, timeout, &key, settings)?, params, timeout })
    }

    /// `messages`, for people to read.
    pub(super) fn preview(messages: &[Message]) -> String {
        let line = |message: &Message| {
            let is_prompt = message.role == Role::User && messages.len() <= 2;
            let role = if is_prompt { "prompt".into() } else { format!("{:?}", message.role) };
            let calls = message.tool_calls.iter();
            let calls = String::from_iter(
                calls.map(|it| format!(", calls {} with {:?}", it.name, it.arguments)),
            );
            format!(
                "  {}: {:?}{calls}",
                role.to_lowercase(),
                message.content.as_deref().unwrap_or_default()
            )
        };
        Vec::from_iter(messages.iter().map(line)).join("\n")
    }

    /// The text of the reply or, if the model calls tools, an object with the text and the calls.
    pub(super) async fn ask(
        &self,
        trial: &Trial<Json>,
        messages: Vec<Message>,
    ) -> Result<Json, Error> {
        let mut request = Request::new(messages).time_limit(self.timeout);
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
