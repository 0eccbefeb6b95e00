//! Which values are secret.

mod looks;
mod text;
mod written;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::Path,
};

use trialrun_providers::{langfuse::Langfuse, secrets::is_placeholder};

pub(crate) use self::{looks::is_name, text::in_text, written::as_written};
use self::{
    looks::{is_in_token, is_token, looks_random},
    text::{in_arguments, in_path, in_words, is_credential, labelled, words_of},
};
use crate::{
    config::{Config, HeaderConfig, is_variable_name, names_a_credential},
    environment,
};

/// The secrets of a run with `config`, whose target starts in `working_dir`.
pub(crate) fn of(config: &Config, working_dir: &Path) -> Vec<String> {
    let (mut found, mut listed) = (Vec::new(), Vec::new());
    let variables = variables(config, working_dir);
    let mut key_names = Vec::from_iter(config.models().filter_map(|model| model.api_key_env));
    for (name, header) in config.models().filter_map(|model| model.headers).flatten() {
        match header {
            HeaderConfig::Variable { env } => key_names.push(env),
            HeaderConfig::Text(value) => found.extend(in_text(&format!("{name}: {}", value.0))),
        }
    }
    for (name, value) in &variables {
        found.extend(in_text(value));
        if name.to_lowercase().contains("hook") {
            found.extend(in_path(value, true).map(String::from));
        }
        let is_listed = config.secrets.contains(name)
            || [Langfuse::PUBLIC_KEY, Langfuse::SECRET_KEY].contains(&&**name);
        if is_listed {
            listed.push(value.clone());
        } else if is_credential(name, value) || key_names.contains(&&**name) {
            found.extend(secret_parts(value.clone()));
        }
        if is_listed || names_a_key_file(name) {
            found.extend(in_file(&working_dir.join(value)));
        }
    }
    let given_names = config.secrets.iter().map(String::as_str).chain(key_names);
    let unset = given_names.filter(|given| variables.iter().all(|(name, _)| name != given));
    found.extend(unset.filter(|given| may_be_a_key(given)).map(String::from));
    let judges = config.check.values().filter_map(|check| check.judge.as_ref()?.params.as_ref());
    for (name, value) in judges.chain(&config.target.params).flatten() {
        found.extend(in_text(&format!("{name}={value}")));
    }
    for words in commands(config) {
        let lists = word_lists(words);
        for (_, file) in
            lists.iter().flat_map(|it| labelled(it)).filter(|it| names_a_key_file(it.0))
        {
            found.extend(in_file(&working_dir.join(file)));
        }
        found.extend(in_command(words));
    }
    let langfuse_url = config.langfuse.iter().filter_map(|langfuse| langfuse.url.as_deref());
    found.extend(config.models().map(|model| model.url).chain(langfuse_url).flat_map(in_text));
    found.retain(|value| may_be_secret(value, working_dir));
    [found, listed].concat()
}

/// `PWD`, or `--key server.pem`, only says where something is.
fn may_be_secret(value: &str, working_dir: &Path) -> bool {
    !is_placeholder(value.trim()) && !working_dir.join(value).exists()
}

/// The arguments, and the words of each one that is a shell line.
fn word_lists(arguments: &[String]) -> Vec<Vec<String>> {
    let lines = arguments.iter().map(|word| words_of(word)).filter(|line| line.len() > 1);
    lines.chain([arguments.to_vec()]).collect()
}

fn in_command(words: &[String]) -> Vec<String> {
    let lists = word_lists(words);
    let unnamed = lists.iter().flat_map(|list| in_arguments(list));
    let named = in_words(words).into_iter().chain(words.iter().flat_map(|it| in_text(it)));
    let all = named.chain(unnamed.map(String::from));
    // A template or a shell variable only stands for a value.
    all.filter(|value| !value.contains("{{") && !value.starts_with('$')).collect()
}

/// Each variable that the target may have: inherited, from `target.env`, or from a file such
/// as `.env`, which many programs load by themselves. A name may come more than once.
pub(crate) fn variables(config: &Config, working_dir: &Path) -> Vec<(String, String)> {
    let inherited = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let given = config.target.env.iter().map(|(name, value)| (name.clone(), value.0.clone()));
    let beside =
        commands(config).flatten().map(|word| working_dir.join(word)).filter(|it| it.is_file());
    let beside = beside.filter(|file| file.starts_with(working_dir));
    let below = fs::read_dir(working_dir).into_iter().flatten().flatten();
    let below = below.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
    let below = below.map(|folder| folder.path().join(".env")).filter(|file| file.is_file());
    let nearby = Vec::from_iter(beside.chain(below));
    let folders = working_dir.ancestors().chain(nearby.iter().filter_map(|file| file.parent()));
    let in_file = environment::of_file(config, working_dir).unwrap_or_default();
    let mut found = Vec::from_iter(inherited.chain(given).chain(in_file));
    for entry in BTreeSet::from_iter(folders).into_iter().flat_map(fs::read_dir).flatten().flatten()
    {
        let name = entry.file_name().to_string_lossy().into_owned();
        if (name.starts_with(".env") || name.ends_with(".env")) && entry.path().is_file() {
            let bytes = fs::read(entry.path()).unwrap_or_default();
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            found.extend(dotenvy::from_read_iter(text.as_bytes()).flatten());
        }
    }
    found
}

/// The words of the target's command, and of each scorer's.
fn commands(config: &Config) -> impl Iterator<Item = &[String]> {
    let scorers = config.check.values().flat_map(|check| [&check.command, &check.worker]);
    scorers
        .chain([&config.target.command, &config.target.worker, &config.interpreter])
        .flatten()
        .map(|argv| &argv.0[..])
}

/// Whether what was given as the name of a variable may instead be its value.
pub(crate) fn may_be_a_key(given: &str) -> bool {
    let has_lower_case_and_digits =
        given.contains(char::is_lowercase) && given.contains(char::is_numeric);
    !is_variable_name(given) || has_lower_case_and_digits || is_token(given)
}

/// As in `API_KEY_FILE`, `--keyfile` and `GOOGLE_APPLICATION_CREDENTIALS`.
fn names_a_key_file(name: &str) -> bool {
    let lower = name.to_lowercase();
    let start = lower.strip_suffix("file").or(lower.strip_suffix("path"));
    names_a_credential(start.map_or(name, |start| start.trim_end_matches(['_', '-'])))
}

/// The secrets in a file that is named as a credential. It may also hold data, as an answer key does.
fn in_file(path: &Path) -> Vec<String> {
    const LARGEST: u64 = 1 << 20;

    let is_small = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST);
    let Some(Ok(text)) = is_small.then(|| fs::read_to_string(path)) else { return Vec::new() };
    let text = text.trim_start_matches('\u{feff}').trim();
    let is_json = text.starts_with(['{', '[']);
    let is_key = |line: &&str| {
        !is_json && !text.contains('\n') || line.chars().all(is_in_token) && looks_random(line)
    };
    let keys = text.lines().map(str::trim).filter(is_key).map(String::from);
    let named = in_text(text).into_iter().filter(|value| looks_random(value));
    keys.chain(secret_fields(text)).chain(named).collect()
}

/// A credential that is a JSON object, as a service account is, has much that is no secret.
fn secret_parts(value: String) -> Vec<String> {
    let parts = secret_fields(&value);
    if parts.is_empty() { vec![value] } else { parts }
}

fn secret_fields(json: &str) -> Vec<String> {
    let fields = serde_json::from_str::<BTreeMap<String, String>>(json).unwrap_or_default();
    fields.into_iter().filter(|(name, value)| is_credential(name, value)).map(|it| it.1).collect()
}
