//! Which values are secret.

use std::{env, fs, path::Path};

use percent_encoding::percent_decode_str;
use trialrun_providers::{langfuse::Langfuse, secrets::is_placeholder};

use crate::config::{Config, names_a_credential};

/// The secrets of a run with `config`, whose target starts in `working_dir`.
pub(crate) fn of(config: &Config, working_dir: &Path) -> Vec<String> {
    let (mut found, mut listed) = (Vec::new(), Vec::new());
    for (name, value) in variables(config, working_dir) {
        found.extend(in_text(&value));
        if config.secrets.contains(&name)
            || [Langfuse::PUBLIC_KEY, Langfuse::SECRET_KEY].contains(&&*name)
        {
            listed.push(value);
        } else if is_credential(&name, &value)
            || config.models().any(|it| it.api_key_env == Some(&name))
        {
            found.push(value);
        }
    }
    let judges = config.check.values().filter_map(|check| check.judge.as_ref()?.params.as_ref());
    for (name, value) in judges.chain(&config.target.params).flatten() {
        found.extend(in_text(&format!("{name}={value}")));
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
    [found, listed].concat()
}

/// Each variable that the target may have: inherited, from `target.env`, or from the nearest `.env`
/// file, which many programs load by themselves. A name may come more than once.
pub(crate) fn variables(config: &Config, working_dir: &Path) -> Vec<(String, String)> {
    let inherited = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let given = config.target.env.iter().map(|(name, value)| (name.clone(), value.0.clone()));
    let file = working_dir.ancestors().map(|it| it.join(".env")).find(|it| it.is_file());
    let text = file.and_then(|it| fs::read_to_string(it).ok()).unwrap_or_default();
    inherited.chain(given).chain(dotenvy::from_read_iter(text.as_bytes()).flatten()).collect()
}

/// The last word of a name decides by itself. An earlier one, as in `API_KEY_PROD`, needs a value
/// that looks like a key.
fn is_credential(name: &str, value: &str) -> bool {
    let mut words = name.split(|c: char| !c.is_alphabetic());
    names_a_credential(name)
        || words.any(names_a_credential) && looks_random(value) && !value.contains("://")
}

/// The credentials in a URL, a shell line, JSON or a line of a config.
pub(crate) fn in_text(text: &str) -> Vec<String> {
    // This brings a name and its value together, however they are quoted.
    let text = text.replace('\'', "\"").replace(" = ", "=").replace("=\"", "=").replace("\":", ":");
    let words = text.split(|c: char| c.is_whitespace() || "\",;{}".contains(c));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()).map(String::from));
    let in_urls = words.iter().flat_map(|word| in_url(word));
    // A program that connects to the URL has its password decoded.
    let in_urls =
        in_urls.flat_map(|it| [it.into(), percent_decode_str(it).decode_utf8_lossy().into()]);
    in_urls.chain(in_words(&words)).collect()
}

/// The values in `NAME=value`, `--name=value`, `--name value` and `Name: value` whose names are
/// those of credentials, and what follows `Bearer`.
fn in_words(words: &[String]) -> Vec<String> {
    let joined = words.iter().filter_map(|word| word.split_once('='));
    let joined = joined.filter(|(name, _)| !name.contains(['?', ' ']));
    let apart = words.windows(2).filter(|pair| !pair[1].starts_with('-')).filter_map(|pair| {
        let is_label =
            (pair[0].starts_with('-') || pair[0].ends_with(':')) && !pair[0].contains('=');
        (is_label || pair[0].ends_with("Bearer"))
            .then(|| (pair[0].trim_end_matches(':'), &*pair[1]))
    });
    let named = joined.chain(apart).filter(|(name, value)| is_credential(name, value));
    named.map(|(_, value)| value.into()).collect()
}

/// The password or token before the host, and each query value that is named like a key or looks like one.
fn in_url(url: &str) -> Vec<&str> {
    let Some((_, rest)) = url.split_once("://") else { return Vec::new() };
    let user = rest.split(['/', '?']).next().and_then(|authority| authority.rsplit_once('@'));
    let password = user.and_then(|(user, _)| match user.split_once(':') {
        Some((_, password)) => Some(password),
        None => Some(user).filter(|token| looks_random(token)),
    });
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
