//! Which values are secret.

mod files;
mod looks;
mod text;
mod written;

use std::{collections::BTreeSet, env, path::Path};

use trialrun_providers::{
    langfuse::Langfuse,
    secrets::{Secrets, is_placeholder},
};

use self::{
    files::{in_key_file, secret_fields},
    looks::is_token,
    text::{in_arguments, in_path, in_words, is_credential, is_key, labelled, words_of},
};
pub(crate) use self::{looks::is_name, text::in_text, written::as_written};
use crate::{
    config::{Config, HeaderConfig, is_variable_name, names_a_credential},
    environment,
    program_files::ProgramFiles,
};

/// Names and values. A name may come more than once.
pub(crate) type Variables = BTreeSet<(String, String)>;

/// The secrets of a run with `configs`, whose programs start in `working_dir` and have those `files`,
/// and the variables that those programs may have.
pub(crate) fn of(
    configs: &[&Config],
    working_dir: &Path,
    files: &ProgramFiles,
) -> (Vec<String>, Variables) {
    let (mut found, mut listed) = (files::in_files(configs, working_dir, files), Vec::new());
    let variables = variables(configs, working_dir, files);
    let key_names = BTreeSet::from_iter(configs.iter().flat_map(|it| key_names(it)));
    let listed_names =
        BTreeSet::from_iter(configs.iter().flat_map(|it| &it.secrets).map(|it| &**it));
    for (name, value) in &variables {
        found.extend(in_text(value));
        if name.to_lowercase().contains("hook") {
            found.extend(in_path(value, true).map(String::from));
        }
        // A service may give the header of its key any name, as in `x-honeycomb-team=…`.
        if name.to_lowercase().ends_with("headers") {
            let words = words_of(value);
            found.extend(labelled(&words).filter(|it| is_key(it.1)).map(|it| it.1.into()));
        }
        let is_listed = listed_names.contains(&**name)
            || [Langfuse::PUBLIC_KEY, Langfuse::SECRET_KEY].contains(&&**name);
        if is_listed {
            listed.push(value.clone());
        } else if is_credential(name, value) || key_names.contains(&**name) {
            found.extend(secret_parts(value.clone()));
        }
        if is_listed || names_a_key_file(name) {
            found.extend(in_key_file(&working_dir.join(value)));
        }
    }
    let given_names = listed_names.into_iter().chain(key_names);
    let unset = given_names.filter(|given| variables.iter().all(|(name, _)| name != given));
    found.extend(unset.filter(|given| may_be_a_key(given)).map(String::from));
    for words in BTreeSet::from_iter(configs.iter().flat_map(|it| commands(it))) {
        let lists = word_lists(words);
        for (_, file) in
            lists.iter().flat_map(|it| labelled(it)).filter(|it| names_a_key_file(it.0))
        {
            found.extend(in_key_file(&working_dir.join(file)));
        }
        found.extend(in_command(words));
    }
    found.extend(configs.iter().flat_map(|it| in_requests(it)));
    found.retain(|value| may_be_secret(value, working_dir));
    ([found, listed].concat(), variables)
}

/// The variables from which `config` takes a key or a header.
pub(crate) fn key_names(config: &Config) -> impl Iterator<Item = &str> {
    let headers = config.models().filter_map(|model| model.headers).flatten();
    let of_headers = headers.filter_map(|(_, header)| match header {
        HeaderConfig::Variable { env } => Some(&**env),
        HeaderConfig::Text(_) => None,
    });
    config.models().filter_map(|model| model.api_key_env).chain(of_headers)
}

/// The secrets in the URLs, headers and parameters of `config`.
fn in_requests(config: &Config) -> Vec<String> {
    let mut found = Vec::new();
    for (name, header) in config.models().filter_map(|model| model.headers).flatten() {
        if let HeaderConfig::Text(value) = header {
            found.extend(in_text(&format!("{name}: {}", value.0)));
        }
    }
    let judges = config.check.values().filter_map(|check| check.judge.as_ref()?.params.as_ref());
    for (name, value) in judges.chain(&config.target.params).flatten() {
        found.extend(in_text(&format!("{name}={value}")));
    }
    let langfuse_url = config.langfuse.iter().filter_map(|langfuse| langfuse.url.as_deref());
    found.extend(config.models().map(|model| model.url).chain(langfuse_url).flat_map(in_text));
    found
}

/// What would be redacted from `text` by its form. A program may also print such a value alone.
fn by_form(text: &str) -> Vec<String> {
    Secrets::default().with_known_forms().found_in(text).into_iter().map(String::from).collect()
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
    let all = named.chain(unnamed.map(String::from)).chain(words.iter().flat_map(|it| by_form(it)));
    // A template or a shell variable only stands for a value.
    all.filter(|value| !value.contains("{{") && !value.starts_with('$')).collect()
}

/// Each variable that the target may have: inherited, from `target.env`, or from a file such
/// as `.env`, which many programs load by themselves.
fn variables(configs: &[&Config], working_dir: &Path, files: &ProgramFiles) -> Variables {
    let inherited = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let given = configs.iter().flat_map(|it| &it.target.env);
    let given = given.map(|(name, value)| (name.clone(), value.0.clone()));
    let mut env_files = files::env_files(working_dir, files);
    env_files.extend(configs.iter().flat_map(|it| &it.env_file).map(|it| working_dir.join(it)));
    let in_files = env_files.iter().flat_map(|it| environment::read_leniently(it));
    inherited.chain(given).chain(in_files).collect()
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

/// A credential that is a JSON object, as a service account is, has much that is no secret.
fn secret_parts(value: String) -> Vec<String> {
    let parts = secret_fields(&value);
    if parts.is_empty() { vec![value] } else { parts }
}
