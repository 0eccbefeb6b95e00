//! Which values are secret.

use std::env;

use anyhow::{Result, bail};
use trialrun_providers::secrets::{Secrets, is_placeholder};

use super::{Setup, chat, publish};
use crate::{
    config::{Config, names_a_credential},
    terminal::warn,
};

/// The values of the listed variables and of the known keys, and the keys in URLs.
pub(super) fn secrets(config: &Config) -> Secrets {
    let listed = config.secrets.iter().map(String::as_str).chain(publish::KEY_NAMES);
    let of_models = chat::key_names(config).flat_map(|name| values(config, name));
    let langfuse = config.langfuse.iter().filter_map(|langfuse| langfuse.url.as_deref());
    let in_urls = chat::models(config).map(|(url, _)| url).chain(langfuse).flat_map(keys_in);
    let keys = of_models.chain(in_urls).filter(|key| !is_placeholder(key.trim()));
    Secrets::new(listed.flat_map(|name| values(config, name)).chain(keys))
}

/// The target gets a variable's value from `target.env`, and a scorer gets ours.
fn values(config: &Config, name: &str) -> impl Iterator<Item = String> + use<> {
    let given = config.target.env.get(name).map(|value| value.0.clone());
    given.into_iter().chain(env::var(name).ok())
}

fn keys_in(url: &str) -> impl Iterator<Item = String> {
    let pairs = url.split(['?', '&', '#']).skip(1).filter_map(|pair| pair.split_once('='));
    pairs.filter(|(name, _)| names_a_credential(name)).map(|(_, value)| value.into())
}

impl Setup {
    /// Warns of each name in `secrets` that would redact nothing.
    pub(crate) fn verify_secrets(&self) -> Result<()> {
        for name in &self.config.secrets {
            // It may be the secret itself, so it is not shown.
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                bail!("secrets: give the names of environment variables, not their values");
            }
            let values: Vec<_> = values(&self.config, name).collect();
            if values.is_empty() {
                warn(format!(
                    "secrets lists {name}, which is not set, so nothing is redacted for it"
                ));
            } else if values.iter().any(|value| self.secrets.text(value) == **value) {
                warn(format!("secrets lists {name}, whose value is too short to be redacted"));
            }
        }
        Ok(())
    }
}
