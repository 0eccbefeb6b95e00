//! Chat models: how the `url` target and the `judge` check reach theirs, and its cache.

mod judge;
mod target;

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use trialrun::{AttemptStatus, Retry, seconds};
use trialrun_providers::{
    chat::{OpenAi, Price},
    meai::{Recorded, Reporting, Reuse},
};

pub(super) use self::target::Prompting;
use super::Setup;
use crate::config::{CacheConfig, Config, Params, Place};

pub(super) const CONCURRENCY: u32 = 8;
const OPENAI_KEY: &str = "OPENAI_API_KEY";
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
    api_key_env.or(url.starts_with("https://api.openai.com/").then_some(OPENAI_KEY))
}

/// The `url` and the `api_key_env` of each model in the config.
pub(super) fn models(config: &Config) -> impl Iterator<Item = (&str, Option<&str>)> {
    let judges = config.check.values().filter_map(|check| check.judge.as_ref());
    let target = config.target.url.iter().map(|url| (url, &config.target.api_key_env));
    let models = judges.map(|judge| (&judge.url, &judge.api_key_env)).chain(target);
    models.map(|(url, name)| (url.as_str(), name.as_deref()))
}

/// The variables that hold keys of models. OpenAI's is always one, as a target inherits it.
pub(super) fn key_names(config: &Config) -> impl Iterator<Item = &str> {
    models(config).filter_map(|(_, name)| name).chain([OPENAI_KEY])
}

impl Setup {
    fn model(&self, access: Access<'_>, place: &Place<'_>) -> Result<Recorded<OpenAi>> {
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
            .chat(model.redact(self.secrets.clone())))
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
            let root = self.cache_root(cache.path.clone());
            let mut made = fs::create_dir_all(root.join("cache"));
            if root.ends_with(CACHE) {
                made = made.and_then(|()| fs::write(root.join(".gitignore"), "*\n"));
            }
            made.with_context(|| format!("cannot make the cache in {}", root.display()))?;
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
