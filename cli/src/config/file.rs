//! Reading a config, and pointing at the line of whatever is wrong with it.

use std::{
    env,
    fmt::{self, Display},
    fs,
    io::ErrorKind,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use toml::de::DeTable;
use trialrun::summary::printable;

use super::Config;
use crate::terminal::suggestion;

/// The text of a config, and where it was.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct ConfigFile {
    /// Absolute.
    pub path: PathBuf,
    pub text: String,
}

impl ConfigFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let shown = path.display();
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(
                "there is no {shown}; `trialrun init` writes a config, and \
                 `trialrun run -n 100 -- COMMAND` needs none"
            ),
            read => read.with_context(|| format!("cannot read {shown}"))?,
        };
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_malformed, "{shown} is not UTF-8 text; save it as UTF-8");
        ensure!(!text.starts_with("#!"), "{shown} is a script; to run it, put `--` before it");
        Ok(Self { path: path::absolute(path)?, text: text.into() })
    }

    pub(crate) fn parse(&self) -> Result<Config> {
        toml::from_str(&self.text).map_err(|error| {
            let message = explain(error.message().trim_end());
            self.error(error.span().map(|span| span.start), message)
        })
    }

    fn error(&self, offset: Option<usize>, message: impl Display) -> Error {
        let path = relative(&self.path).display();
        let Some(before) = offset.and_then(|offset| self.text.get(..offset)) else {
            return anyhow!("{path}: {message}");
        };
        let above = before.matches('\n').count();
        let line = self.text.lines().nth(above).unwrap_or_default().trim();
        let unseen = if line.contains('\u{a0}') { " (this line has a no-break space)" } else { "" };
        let line = without_secrets(line, message.to_string().starts_with("unknown key"));
        anyhow!("{path}:{}: {message}{unseen}\n    {}", above + 1, printable(&line, 160))
    }

    /// Where the longest part of `keys` that the file has is.
    fn find(&self, keys: &[&str]) -> Option<usize> {
        let root = DeTable::parse(&self.text).ok()?;
        let (mut table, mut offset) = (Some(root.get_ref()), None);
        for key in keys {
            let Some((key, value)) = table.and_then(|table| table.get_key_value(*key)) else {
                break;
            };
            (table, offset) = (value.get_ref().as_table(), Some(key.span().start));
        }
        offset
    }
}

/// A key of the config, for errors to point at. A setting from the command line has no file.
#[derive(Clone)]
pub(crate) struct Place<'a> {
    file: Option<&'a ConfigFile>,
    keys: Vec<&'a str>,
}

impl<'a> Place<'a> {
    pub(crate) fn root(file: Option<&'a ConfigFile>) -> Self {
        Self { file, keys: Vec::new() }
    }

    pub(crate) fn key(&self, key: &'a str) -> Self {
        Self { keys: [&self.keys[..], &[key]].concat(), ..*self }
    }

    pub(crate) fn error(&self, message: impl Display) -> Error {
        match self.file {
            Some(file) => file.error(file.find(&self.keys), message),
            None => anyhow!("{message}"),
        }
    }

    /// Puts the error of `result` here.
    pub(crate) fn blame<T>(&self, result: Result<T, impl Display>) -> Result<T> {
        result.map_err(|error| self.error(error))
    }
}

impl Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.keys.join("."))
    }
}

/// `path` from the current folder, if it is inside that.
pub(crate) fn relative(path: &Path) -> &Path {
    env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}

/// Whether a key of the config, or a parameter of a URL, is named like one that holds a secret.
pub(crate) fn names_a_credential(name: &str) -> bool {
    let endings =
        ["key", "token", "secret", "password", "auth", "authorization", "sig", "signature"];
    let name = name.to_lowercase();
    name == "code" || endings.iter().any(|ending| name.ends_with(ending))
}

/// `line` up to the first value that may be a secret, as that of any unknown key may.
fn without_secrets(line: &str, has_unknown_key: bool) -> String {
    let is_risky = |before: &&str| {
        let before = before.trim_end_matches([' ', '\t', '=', '"', '\'']);
        let name = before.rsplit(['?', '&']).next().unwrap_or(before);
        has_unknown_key || name.ends_with("env") || names_a_credential(name)
    };
    let mut starts = line.match_indices('=').map(|(at, _)| &line[..=at]);
    starts.find(is_risky).map_or(line.into(), |start| format!("{start} …"))
}

/// Adds the likely fix to serde's message about a name that it does not know.
fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let (true, Some(given)) = (message.starts_with("unknown "), quoted.next()) else {
        return message
            .replace("a nonzero u32", "a whole number from 1")
            .replace("f64", "a number");
    };
    let known: Vec<_> = quoted.collect();
    let is_key = message.starts_with("unknown field");
    // Any key after a table's heading is in that table.
    let at_the_top = toml::from_str::<Config>(&format!("{given} = {{}}")).err();
    let belongs_at_the_top = at_the_top.is_none_or(|it| !it.message().starts_with("unknown field"));
    let fix = match suggestion(given, known.iter().copied()) {
        _ if is_key && belongs_at_the_top => " here; move it above the first [table]".into(),
        fix if fix.is_empty() => format!("; expected one of {}", known.join(", ")),
        fix => fix,
    };
    format!("unknown {} `{given}`{fix}", if is_key { "key" } else { "value" })
}
