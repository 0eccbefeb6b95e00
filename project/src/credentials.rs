//! Which values are secret.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::Path,
};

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
            found.extend(secret_parts(value));
        }
    }
    let judges = config.check.values().filter_map(|check| check.judge.as_ref()?.params.as_ref());
    for (name, value) in judges.chain(&config.target.params).flatten() {
        found.extend(in_text(&format!("{name}={value}")));
    }
    for words in commands(config) {
        let named = in_words(words).into_iter().chain(words.iter().flat_map(|it| in_text(it)));
        // A template or a shell variable only stands for a value.
        found.extend(named.filter(|value| !value.contains("{{") && !value.starts_with('$')));
    }
    let langfuse_url = config.langfuse.iter().filter_map(|langfuse| langfuse.url.as_deref());
    found.extend(config.models().map(|model| model.url).chain(langfuse_url).flat_map(in_text));
    // `PWD`, or `--key server.pem`, says where something is.
    found.retain(|value| !is_placeholder(value.trim()) && !working_dir.join(value).exists());
    [found, listed].concat()
}

/// Each variable that the target may have: inherited, from `target.env`, or from a file such
/// as `.env`, which many programs load by themselves. A name may come more than once.
pub(crate) fn variables(config: &Config, working_dir: &Path) -> Vec<(String, String)> {
    let inherited = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let given = config.target.env.iter().map(|(name, value)| (name.clone(), value.0.clone()));
    let beside =
        commands(config).flatten().map(|word| working_dir.join(word)).filter(|it| it.is_file());
    let beside = Vec::from_iter(beside.filter(|file| file.starts_with(working_dir)));
    let folders = working_dir.ancestors().chain(beside.iter().filter_map(|file| file.parent()));
    let mut found = Vec::from_iter(inherited.chain(given));
    for entry in BTreeSet::from_iter(folders).into_iter().flat_map(fs::read_dir).flatten().flatten()
    {
        if entry.file_name().to_string_lossy().starts_with(".env") && entry.path().is_file() {
            let bytes = fs::read(entry.path()).unwrap_or_default();
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            found.extend(dotenvy::from_read_iter(text.as_bytes()).flatten());
        }
    }
    found
}

/// The words of the target's command, and of each scorer's.
fn commands(config: &Config) -> impl Iterator<Item = &[String]> {
    let scorers = config.check.values().map(|check| &check.command);
    scorers.chain([&config.target.command, &config.target.worker]).flatten().map(|argv| &argv.0[..])
}

/// A credential that is a JSON object, as a service account is, has much that is no secret.
fn secret_parts(value: String) -> Vec<String> {
    let fields = serde_json::from_str::<BTreeMap<String, String>>(&value).unwrap_or_default();
    let parts = fields.into_iter().filter(|(name, value)| is_credential(name, value));
    let parts = Vec::from_iter(parts.map(|(_, value)| value));
    if parts.is_empty() { vec![value] } else { parts }
}

/// The last word of a name decides by itself. An earlier one, as in `API_KEY_PROD`, needs a value
/// that looks like a key.
fn is_credential(name: &str, value: &str) -> bool {
    let mut words = name.split(|c: char| !c.is_alphabetic());
    // A key of a table or a cache, such as `SORT_KEY=created_at`, is a short name.
    let lower = name.to_lowercase();
    let is_plain_key = lower.ends_with("key")
        && !["api", "access", "secret", "private"].iter().any(|word| lower.contains(word))
        && value.len() < 16
        && value.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    names_a_credential(name) && !is_plain_key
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
/// those of credentials, what follows `Bearer`, and the password in `-u name:password`.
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
    let logins = words.windows(2).filter(|pair| matches!(&*pair[0], "-u" | "--user"));
    named
        .chain(logins.filter_map(|pair| pair[1].split_once(':')))
        .map(|(_, value)| value.into())
        .collect()
}

/// The password or token before the host, and each query value that is named like a key or looks like one.
fn in_url(url: &str) -> Vec<&str> {
    let rest = match url.split_once("://") {
        Some((_, rest)) => rest,
        // Go writes a connection string with no scheme: `app:password@tcp(db)/name`.
        None if url.contains("@tcp(") => url,
        None => return Vec::new(),
    };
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
