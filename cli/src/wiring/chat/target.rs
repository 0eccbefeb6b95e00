//! The `url` target.

use anyhow::Result;
use serde_json::{Value, json};
use trialrun::{Error, Json, Trial};
use trialrun_providers::{
    chat::{Chat, Message, OpenAi, Request},
    meai::Recorded,
    template::Template,
};

use super::{Access, params};
use crate::{config::Params, wiring::Setup};

impl Setup {
    pub(crate) fn prompting(&self, url: &str) -> Result<Prompting> {
        let (config, place) = (&self.config.target, self.at("target"));
        let (Some(model), Some(prompt)) = (&config.model, &config.prompt) else {
            return Err(place.key("url").error("a `url` target also needs `model` and `prompt`"));
        };
        let template = |key, text| place.key(key).blame(Template::new(text));
        let system = config.system.iter().map(|text| template("system", text));
        let templates = system.chain([template("prompt", prompt)]).collect::<Result<_>>()?;
        let access = Access {
            url,
            model,
            api_key_env: config.api_key_env.as_deref(),
            price: config.price,
            cache: config.cache.as_ref(),
            timeout: self.timeout()?,
        };
        let params = params(config.params.as_ref(), &place)?;
        Ok(Prompting { model: self.model(access, &place)?, templates, params })
    }

    /// Refuses a key of one kind of target in another.
    pub(crate) fn refuse_strays(&self) -> Result<()> {
        let it = &self.config.target;
        let of_chat = [
            ("model", it.model.is_some()),
            ("prompt", it.prompt.is_some()),
            ("system", it.system.is_some()),
            ("api_key_env", it.api_key_env.is_some()),
            ("params", it.params.is_some()),
            ("price", it.price.is_some()),
            ("cache", it.cache.is_some()),
        ];
        let of_process =
            [("env", !it.env.is_empty()), ("start_timeout", it.start_timeout.is_some())];
        let (strays, owner) = match it.url {
            Some(_) => (&of_process[..], "a process"),
            None => (&of_chat[..], "a `url`"),
        };
        match strays.iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => {
                Err(self.at("target").key(key).error(format!("`{key}` is only for {owner} target")))
            }
            None => Ok(()),
        }
    }
}

/// A model as the target.
pub(crate) struct Prompting {
    model: Recorded<OpenAi>,
    /// That of the system message, if there is one, and then that of the prompt.
    pub templates: Vec<Template>,
    params: Params,
}

impl Prompting {
    fn request(&self, texts: &[String]) -> Request {
        let (system, prompt) = texts.split_at(texts.len() - 1);
        let messages = system.iter().map(Message::system).chain(prompt.iter().map(Message::user));
        let mut request = Request::new(messages);
        request.params = self.params.clone();
        request
    }

    /// The messages that the rendered templates make, for people to read.
    pub(crate) fn preview(&self, texts: &[String]) -> String {
        let labels = ["  system:", "  prompt:"].into_iter().skip(2 - texts.len());
        let lines = labels.zip(texts).map(|(label, text)| format!("{label} {text:?}"));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// The text of the reply or, if the model calls tools, an object with the calls too.
    pub(crate) async fn ask(&self, trial: &Trial<Json>, texts: &[String]) -> Result<Json, Error> {
        let reply = self.model.ask(trial, self.request(texts)).await?;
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
