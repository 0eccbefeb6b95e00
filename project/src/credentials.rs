//! Which values are secret.

use std::{env, path::Path};

use trialrun_providers::{langfuse::Langfuse, secrets::is_placeholder};

use crate::config::{Config, names_a_credential};

/// The secrets of a run with `config`, whose target starts in `working_dir`.
pub(crate) fn of(config: &Config, working_dir: &Path) -> Vec<String> {
    let inherited = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let given = config.target.env.iter().map(|(name, value)| (name.clone(), value.0.clone()));
    let mut found = Vec::new();
    for (name, value) in inherited.chain(given) {
        found.extend(in_text(&value));
        if names_a_credential(&name) || config.models().any(|it| it.api_key_env == Some(&name)) {
            found.push(value);
        }
    }
    let scorers = config.check.values().map(|check| &check.command);
    for argv in scorers.chain([&config.target.command, &config.target.worker]).flatten() {
        let named = in_words(&argv.0).into_iter().chain(argv.0.iter().flat_map(|it| in_text(it)));
        // A template or a shell variable only stands for a value.
        found.extend(named.filter(|value| !value.contains("{{") && !value.starts_with('$')));
    }
    let langfuse_url = config.langfuse.iter().filter_map(|langfuse| langfuse.url.as_deref());
    found.extend(config.models().map(|model| model.url).chain(langfuse_url).flat_map(in_text));
    // `PWD`, or `--key server.pem`, says where something is.
    found.retain(|value| !is_placeholder(value.trim()) && !working_dir.join(value).exists());

    let listed = config.secrets.iter().map(String::as_str);
    let listed = listed.chain([Langfuse::PUBLIC_KEY, Langfuse::SECRET_KEY]);
    found.extend(listed.flat_map(|name| values(config, name)));
    found
}

/// A variable can have two values: the target's, from `target.env`, and that of this process.
pub(crate) fn values(config: &Config, name: &str) -> Vec<String> {
    let given = config.target.env.get(name).map(|value| value.0.clone());
    given.into_iter().chain(env::var(name).ok()).collect()
}

/// The credentials in a URL, a shell line or a line of a config.
pub(crate) fn in_text(text: &str) -> Vec<String> {
    let words = text.split(|c: char| c.is_whitespace() || "\"',;".contains(c));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()).map(String::from));
    let in_urls = words.iter().flat_map(|word| in_url(word)).map(String::from);
    in_urls.chain(in_words(&words)).collect()
}

/// The values in `NAME=value`, `--name=value`, `--name value` and `Name: value` whose names are
/// those of credentials, and what follows `Bearer`.
fn in_words(words: &[String]) -> Vec<String> {
    let joined = words.iter().filter_map(|word| word.split_once('='));
    let joined = joined.filter(|(name, _)| !name.contains(['?', ' ']));
    let apart = words.windows(2).filter(|pair| !pair[1].starts_with('-')).filter_map(|pair| {
        let is_label = pair[0].starts_with('-') || pair[0].ends_with(':') || pair[0] == "Bearer";
        (is_label && !pair[0].contains('=')).then(|| (pair[0].trim_end_matches(':'), &*pair[1]))
    });
    let named = joined.chain(apart).filter(|(name, _)| names_a_credential(name));
    named.map(|(_, value)| value.into()).collect()
}

/// The password before the host, and each query value that is named like a key or looks like one.
fn in_url(url: &str) -> Vec<&str> {
    let Some((_, rest)) = url.split_once("://") else { return Vec::new() };
    let user = rest.split(['/', '?']).next().and_then(|authority| authority.rsplit_once('@'));
    let password = user.and_then(|(user, _)| user.split_once(':')).map(|(_, password)| password);
    let pairs = rest.split(['?', '&', '#']).skip(1).filter_map(|pair| pair.split_once('='));
    let keys = pairs.filter(|(name, value)| names_a_credential(name) || looks_random(value));
    keys.map(|(_, value)| value).chain(password).collect()
}

/// Dates, versions and names are made of short parts, or of words. Even a UUID has a longer part.
fn looks_random(value: &str) -> bool {
    let mut parts = value.split(|c: char| !c.is_ascii_alphanumeric());
    let is_word = |part: &str| part.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    value.len() >= 16 && parts.any(|part| part.len() >= 12 && !is_word(part))
}
