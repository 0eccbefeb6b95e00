//! The client of a chat model and its cache, for the `url` target and for judges.

use std::{fs, path::PathBuf, time::Duration};

use serde_json::Value;
use trialrun_providers::{
    chat::{OpenAi, SetupError},
    meai::{Recorded, Reporting, Reuse},
};

use crate::{
    Error, Result, Settings,
    config::{CacheConfig, ConfigKey, HeaderConfig, ModelConfig, OPENAI_KEY, Params},
    credentials,
};

const DEFAULT_CACHE: &str = ".trialrun/.replies";

/// The client for the model in the table at `key`, whose caller gives each call `timeout`.
pub(super) fn client(
    model: ModelConfig<'_>,
    timeout: Duration,
    key: &ConfigKey,
    settings: &Settings,
) -> Result<Recorded<OpenAi>> {
    let price = model.price.unwrap_or_default();
    let rates = [price.input, price.output, price.cached_input.unwrap_or_default()];
    if !rates.iter().all(|rate| rate.is_finite() && *rate >= 0.0) {
        return Err(key.child("price").error("a price is a number from 0, for a million tokens"));
    }
    // A located error quotes its line, so a line that may hold a password or a key gets a plain one.
    let client = match OpenAi::new(model.url, model.name) {
        Err(error) if model.url.contains('@') => Err(Error::Invalid(format!("{key}.url: {error}"))),
        client => key.child("url").locate(client),
    };
    // The caller's own timeout must expire first, so that the attempt is recorded as timed out.
    let mut client = client?.price(price).timeout(timeout.saturating_mul(2));
    if settings.max_cost().is_some() && rates != [0.0; 3] {
        client = client.require_usage();
    }
    let usual_name = model.url.starts_with("https://api.openai.com/").then_some(OPENAI_KEY);
    // A header of its own, such as Azure's `api-key`, may take the place of the usual key.
    let usual_name =
        usual_name.filter(|it| model.headers.is_none() || settings.variable(it).is_some());
    if let Some(name) = model.api_key_env.or(usual_name) {
        let key = key.child("api_key_env");
        client = key.locate(client.key(&variable(name, &key, settings)?))?;
    }
    for (name, header) in model.headers.into_iter().flatten() {
        let key = key.child("headers").child(name);
        let value = match header {
            HeaderConfig::Variable { env } => variable(env, &key, settings)?,
            HeaderConfig::Text(text) => text.0.clone(),
        };
        client =
            client.header(name, &value).map_err(|it| Error::Invalid(format!("{key}: {it}")))?;
    }
    let cache = model.cache.or(settings.config.target.cache.as_ref()).cloned().unwrap_or_default();
    let store = Reporting::new(cache_folder(&cache, settings)).reuse(cache.reuse);
    Ok(store.chat(settings.redactor.model(client)))
}

/// The value of the variable that the config names at `key`.
fn variable(name: &str, key: &ConfigKey, settings: &Settings) -> Result<String> {
    settings.variable(name).ok_or_else(|| match credentials::may_be_a_key(name) {
        true => Error::Invalid(format!(
            "{key}: give the name of an environment variable that is set, not the key"
        )),
        false => key.error(SetupError::Unset(name.into())),
    })
}

/// Makes the folder of each cache, so that one which cannot be written is found before any call.
pub(crate) fn create_caches(settings: &Settings) -> Result<()> {
    let caches = settings.config.models().filter_map(|model| model.cache);
    for cache in caches.filter(|cache| cache.reuse != Reuse::Never) {
        let root = cache_folder(cache, settings);
        let mut made = fs::create_dir_all(root.join("cache"));
        if root.ends_with(DEFAULT_CACHE) {
            made = made.and_then(|()| fs::write(root.join(".gitignore"), "*\n"));
        }
        made.map_err(Error::cannot(format!("make the cache in {}", root.display())))?;
    }
    Ok(())
}

fn cache_folder(cache: &CacheConfig, settings: &Settings) -> PathBuf {
    let store = settings.config.meai.as_ref().map(|meai| meai.path.clone());
    settings.project.working_dir.join(cache.path.clone().or(store).unwrap_or(DEFAULT_CACHE.into()))
}

/// The further fields of each request. TOML has no null, so `seed = false` leaves the seed out.
pub(super) fn params(given: Option<&Params>, key: &ConfigKey) -> Result<Params> {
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
        Err(key.child("params").child(name).error(cause))
    };
    given.into_iter().flatten().map(param).collect()
}
