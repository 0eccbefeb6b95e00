//! Chat models: the `url` target and the `judge` check.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use trialrun::{
    AttemptStatus, Error, Evaluator, Item, Json, Metric, Retry, Trial, minutes, seconds,
};
use trialrun_providers::{
    chat::{Chat, Judge, Message, OpenAi, Price, Request},
    meai::{Recorded, Reporting, Reuse},
    template::{Row, Run, Template},
};

use super::Setup;
use crate::{
    config::{CacheConfig, Config, JudgeConfig, Params, Place},
    secrets::Redacted,
};

pub(super) const CONCURRENCY: u32 = 8;
/// Where the cache is, unless the config says.
const CACHE: &str = ".trialrun/.replies";

/// Only a server's passing errors are repeated: the client marks all others as permanent.
pub(super) fn default_retry() -> Retry {
    Retry::attempts(3).on([AttemptStatus::Failed]).after(seconds(1)).backoff(2.0).jitter()
}

/// What a target and a judge both say of their model.
struct Access<'a> {
    url: &'a str,
    model: &'a str,
    api_key_env: Option<&'a str>,
    price: Option<Price>,
    cache: Option<&'a CacheConfig>,
    timeout: Duration,
}

/// OpenAI's usual variable is read for OpenAI's own host, and for no other.
fn key_name<'a>(url: &str, api_key_env: Option<&'a str>) -> Option<&'a str> {
    api_key_env.or(url.starts_with("https://api.openai.com/").then_some("OPENAI_API_KEY"))
}

/// The variables that hold the keys of the config's models.
pub(super) fn key_names(config: &Config) -> impl Iterator<Item = &str> {
    let judges = config.check.values().filter_map(|check| check.judge.as_ref());
    let target = config.target.url.iter().map(|url| (url, &config.target.api_key_env));
    let models = judges.map(|judge| (&judge.url, &judge.api_key_env)).chain(target);
    models.filter_map(|(url, name)| key_name(url, name.as_deref()))
}

impl Setup {
    pub(super) fn prompting(&self, url: &str) -> Result<Prompting> {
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
    pub(super) fn refuse_strays(&self) -> Result<()> {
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

    pub(super) fn grading(
        &self,
        name: &str,
        config: &JudgeConfig,
        place: &Place<'_>,
    ) -> Result<Grading> {
        let rubric = place.key("rubric").blame(Template::new(&config.rubric))?;
        if config.rubric.trim().is_empty() {
            return Err(place.key("rubric").error("the rubric is blank"));
        }
        if rubric.reads_output() {
            let cause = "the judge gets the output apart from the rubric, so that it cannot pose as part of it";
            return Err(place.key("rubric").error(format!("leave run.output out: {cause}")));
        }
        let timeout = config.timeout.map_or(minutes(2), |span| span.0);
        if timeout.is_zero() {
            return Err(place.key("timeout").error("timeout must be above 0"));
        }
        let access = Access {
            url: &config.url,
            model: &config.model,
            api_key_env: config.api_key_env.as_deref(),
            price: config.price,
            cache: config.cache.as_ref().or(self.config.target.cache.as_ref()),
            timeout,
        };
        let mut judge = Judge::new(name, "", self.model(access, place)?).timeout(timeout);
        judge = config.attempts.into_iter().fold(judge, |judge, most| judge.attempts(most.get()));
        for (name, value) in params(config.params.as_ref(), place)? {
            judge = judge.param(&name, value);
        }
        Ok(Grading { judge, rubric })
    }

    fn model(&self, access: Access<'_>, place: &Place<'_>) -> Result<Recorded<Redacted<OpenAi>>> {
        let price = access.price.unwrap_or_default();
        let rates = [price.input, price.output, price.cached_input.unwrap_or_default()];
        if !rates.iter().all(|rate| rate.is_finite() && *rate >= 0.0) {
            return Err(place
                .key("price")
                .error("a price is a number from 0, for a million tokens"));
        }
        // An error at a place shows its line, which must not be one that holds a secret by mistake.
        let model = match OpenAi::new(access.url, access.model) {
            Err(error) if access.url.contains('@') => bail!("{place}.url: {error}"),
            model => place.key("url").blame(model)?,
        };
        // The caller's own timeout comes first, so that it is recorded as one.
        let mut model = model.price(price).timeout(access.timeout.saturating_mul(2));
        if let Some(name) = key_name(access.url, access.api_key_env) {
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                bail!("{place}.api_key_env: give the name of an environment variable, not the key");
            }
            model = place.key("api_key_env").blame(model.key_from(name))?;
        }
        let CacheConfig { reuse, path } = access.cache.cloned().unwrap_or_default();
        Ok(Reporting::new(self.cache_root(path))
            .reuse(reuse)
            .chat(Redacted(model, self.secrets.clone())))
    }

    fn cache_root(&self, path: Option<PathBuf>) -> PathBuf {
        let store = || self.config.meai.as_ref().map(|meai| meai.path.clone());
        self.recipe.folder.join(path.or_else(store).unwrap_or(CACHE.into()))
    }

    /// Makes the folder of each cache, so that one which cannot be written is found before any call.
    pub(crate) fn prepare_caches(&self) -> Result<()> {
        let judges = self.config.check.values().filter_map(|check| check.judge.as_ref());
        let caches = judges.map(|judge| &judge.cache).chain([&self.config.target.cache]).flatten();
        for cache in caches.filter(|cache| cache.reuse != Reuse::Never) {
            let folder = self.cache_root(cache.path.clone()).join("cache");
            let made = fs::create_dir_all(&folder).and_then(|()| {
                match folder.ends_with(format!("{CACHE}/cache")) {
                    true => fs::write(folder.with_file_name(".gitignore"), "*\n"),
                    false => Ok(()),
                }
            });
            made.with_context(|| format!("cannot make the cache {}", folder.display()))?;
        }
        Ok(())
    }
}

/// TOML has no null, so `seed = false` is how the seed is left out.
fn params(given: Option<&Params>, place: &Place<'_>) -> Result<Params> {
    let param = |(name, value): (&String, &Value)| {
        let cause = match (name.as_str(), value) {
            ("seed", Value::Bool(false)) => return Ok((name.clone(), Value::Null)),
            ("seed", _) => {
                "one seed for all would make the trials alike; each gets its own, from --seed"
            }
            ("stream", Value::Bool(true)) => "streamed replies are not supported",
            ("model" | "messages", _) => "the model and the messages are not set in params",
            _ => return Ok((name.clone(), value.clone())),
        };
        Err(place.key("params").key(name).error(cause))
    };
    given.into_iter().flatten().map(param).collect()
}

/// A model as the target.
pub(super) struct Prompting {
    model: Recorded<Redacted<OpenAi>>,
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
    pub(super) fn preview(&self, texts: &[String]) -> String {
        let labels = ["  system:", "  prompt:"].into_iter().skip(2 - texts.len());
        let lines = labels.zip(texts).map(|(label, text)| format!("{label} {text:?}"));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// The text of the reply or, if the model calls tools, an object with the calls too.
    pub(super) async fn ask(&self, trial: &Trial<Json>, texts: &[String]) -> Result<Json, Error> {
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

/// A judge whose rubric is a template.
pub(super) struct Grading {
    judge: Judge<Recorded<Redacted<OpenAi>>>,
    pub rubric: Template,
}

impl Evaluator<Json, Json> for Grading {
    async fn evaluate(
        &self,
        trial: Trial<Json>,
        output: &Json,
        _: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        let rubric = self.rubric.render(&Row::parse(trial.case())?, Run::of(&trial))?;
        Ok(vec![self.judge.grade(&trial, &rubric, trial.case(), output).await?])
    }
}
