//! Finding credentials in the files that a program may read.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    by_form,
    looks::{is_in_token, is_like_password, is_token, looks_random},
    text::{in_text, is_credential, is_id, is_key},
};
use crate::{
    config::{CasesConfig, Config, names_a_credential},
    environment::is_env_file,
    program_files::{ProgramFiles, read_small},
};

/// The extensions of files that hold settings. JSON is as often data, so it must be named as settings.
const SETTINGS_FORMATS: [&str; 7] = ["cfg", "conf", "ini", "properties", "toml", "yaml", "yml"];

/// The files such as `.env` in or above `working_dir`, beside one of `files`, or one folder down.
pub(super) fn env_files(working_dir: &Path, files: &ProgramFiles) -> BTreeSet<PathBuf> {
    let below = subfolders(working_dir).filter(|it| it.join(".env").is_file());
    let folders = working_dir.ancestors().map(PathBuf::from).chain(beside(working_dir, files));
    let folders = BTreeSet::from_iter(folders.chain(below));
    folders.iter().flat_map(|it| entries(it)).filter(|it| is_env_file(it)).collect()
}

/// The secrets in `files`, and in the files of settings that are beside them, in `working_dir` or
/// one folder down. A program finds those in ways that its text does not show.
pub(super) fn in_files(
    configs: &[&Config],
    working_dir: &Path,
    files: &ProgramFiles,
) -> Vec<String> {
    let folders = [working_dir.into()].into_iter().chain(subfolders(working_dir));
    let folders = BTreeSet::from_iter(folders.chain(beside(working_dir, files)));
    let near = folders.iter().flat_map(|it| entries(it));
    let near = near.filter(|it| Kind::of(it) != Kind::Other || names_a_key(it));
    let mut paths =
        BTreeSet::from_iter(near.chain(files.all.iter().map(|it| working_dir.join(it))));
    // What a case holds is a secret of that case alone.
    for config in configs {
        if let Some(CasesConfig::File(path, _)) = &config.cases {
            paths.remove(&working_dir.join(path));
        }
    }
    paths.iter().flat_map(|it| in_file(it)).collect()
}

/// What the name of a file says that it holds.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Secrets,
    Settings,
    /// Code or data.
    Other,
}

impl Kind {
    fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let says = |words: [&str; 2]| words.iter().any(|it| name.contains(it));
        let has_format =
            path.extension().is_some_and(|it| SETTINGS_FORMATS.iter().any(|format| it == *format));
        match has_format || path.extension().is_none_or(|it| it == "json") {
            true if says(["secret", "credential"]) => Self::Secrets,
            true if says(["config", "settings"]) || has_format => Self::Settings,
            _ => Self::Other,
        }
    }
}

/// As in `api_key.txt`, `.token` and `openai.key`.
fn names_a_key(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    names_a_credential(name.trim_end_matches(".txt"))
}

/// The more that a file's name says, the less the name and the looks of a value in it need to.
fn in_file(path: &Path) -> Vec<String> {
    let (kind, text) = (Kind::of(path), read_small(path).unwrap_or_default());
    let mut found = by_form(&text);
    // `answer_key.txt` has such a name too.
    if names_a_key(path) {
        found.extend(in_key_file(path).into_iter().filter(|it| is_key(it)));
    }
    if kind == Kind::Other {
        return found;
    }
    for (name, value) in settings_in(text.trim_start_matches('\u{feff}')) {
        let is_named = is_credential(&name, &value);
        let is_secret = match kind {
            Kind::Secrets => is_named || is_key(&value) && !is_id(&name),
            _ => is_named && (is_token(&value) || is_like_password(&value)),
        };
        if kind == Kind::Secrets {
            found.extend(in_text(&value));
        }
        found.extend(is_secret.then_some(value));
    }
    found
}

/// Each value of JSON or TOML with its own key, or else each line of `name: value` or `name = value`.
fn settings_in(text: &str) -> Vec<(String, String)> {
    let Some(root) = serde_json::from_str(text).ok().or_else(|| toml::from_str(text).ok()) else {
        let unquoted = |it: &str| it.trim().trim_matches(['"', '\'']).to_owned();
        let lines = text.lines().filter_map(|it| it.split(" #").next()?.split_once([':', '=']));
        return lines.map(|(name, value)| (unquoted(name), unquoted(value))).collect();
    };
    let (mut found, mut pending) = (Vec::new(), vec![(String::new(), root)]);
    while let Some((name, value)) = pending.pop() {
        match value {
            Value::Object(fields) => pending.extend(fields),
            Value::Array(values) => pending.extend(values.into_iter().map(|it| (name.clone(), it))),
            Value::String(text) => found.push((name, text)),
            _ => {}
        }
    }
    found
}

/// The secrets in a file that a variable or a flag names as a credential. It may also hold data, as
/// an answer key does.
pub(super) fn in_key_file(path: &Path) -> Vec<String> {
    let Some(text) = read_small(path) else { return Vec::new() };
    let text = text.trim_start_matches('\u{feff}').trim();
    let is_json = text.starts_with(['{', '[']);
    let is_key = |line: &&str| {
        !is_json && !text.contains('\n') || line.chars().all(is_in_token) && looks_random(line)
    };
    let keys = text.lines().map(str::trim).filter(is_key).map(String::from);
    let named = in_text(text).into_iter().filter(|value| looks_random(value));
    keys.chain(secret_fields(text)).chain(named).collect()
}

pub(super) fn secret_fields(json: &str) -> Vec<String> {
    let fields = serde_json::from_str::<BTreeMap<String, String>>(json).unwrap_or_default();
    fields.into_iter().filter(|(name, value)| is_credential(name, value)).map(|it| it.1).collect()
}

fn beside(working_dir: &Path, files: &ProgramFiles) -> impl Iterator<Item = PathBuf> {
    files.all.iter().filter_map(|it| Some(working_dir.join(it.parent()?)))
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path())
}
