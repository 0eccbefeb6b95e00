//! Reading a config, and pointing at the line of whatever is wrong with it.

use std::{
    fmt::{self, Display},
    fs,
    path::{self, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use toml::de::DeTable;
use trialrun::summary::printable;

use super::{tables::Config, values::TimeSpan};
use crate::{
    Error, Project, Result,
    text::{relative, suggestion},
};

/// How serde's message about an unknown key starts. Its errors have no kinds to match on.
const UNKNOWN_KEY: &str = "unknown field";

/// The text of a config, and its absolute path.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct ConfigFile {
    pub path: PathBuf,
    pub text: String,
}

impl Project {
    /// A config that is in no file. Its paths start from the current folder.
    pub fn from_text(text: String) -> Result<Self> {
        let config = ConfigFile { path: path::absolute("<config>")?, text };
        Ok(Self { config: Some(config.into()), ..Self::command(Vec::new())? })
    }
}

impl ConfigFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let shown = path.display();
        if !path.exists() {
            return Err(Error::Invalid(format!(
                "there is no {shown}; `trialrun init` writes a config, and \
                 `trialrun run -n 100 -- COMMAND` needs none"
            )));
        }
        let text = read_utf8(path)?;
        if text.starts_with("#!") {
            return Err(Error::Invalid(format!(
                "{shown} is a script; to run it, put `--` before it"
            )));
        }
        Ok(Self { path: path::absolute(path)?, text })
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let (message, offset) = (error.message().trim_end(), error.span().map(|it| it.start));
            self.error(offset, explain(message), message.starts_with(UNKNOWN_KEY))
        })
    }

    /// An error that quotes the line at `offset`.
    fn error(&self, offset: Option<usize>, message: impl Display, has_unknown_key: bool) -> Error {
        let path = relative(&self.path).display();
        let Some(before) = offset.and_then(|offset| self.text.get(..offset)) else {
            return Error::Invalid(format!("{path}: {message}"));
        };
        let above = before.matches('\n').count();
        let line = self.text.lines().nth(above).unwrap_or_default().trim();
        let unseen = if line.contains('\u{a0}') { " (this line has a no-break space)" } else { "" };
        let line = without_secrets(line, has_unknown_key);
        Error::Invalid(format!(
            "{path}:{}: {message}{unseen}\n    {}",
            above + 1,
            printable(&line, 160)
        ))
    }

    /// The offsets of the nested `keys`, as far as the file has them.
    fn find(&self, keys: &[String]) -> Vec<usize> {
        let Ok(root) = DeTable::parse(&self.text) else { return Vec::new() };
        let (mut table, mut offsets) = (Some(root.get_ref()), Vec::new());
        for key in keys {
            let Some((key, value)) = table.and_then(|table| table.get_key_value(&**key)) else {
                break;
            };
            table = value.get_ref().as_table();
            offsets.push(key.span().start);
        }
        offsets
    }
}

/// The text of a file that a person has saved, with or without a byte order mark.
pub(crate) fn read_utf8(path: &Path) -> Result<String> {
    let shown = path.display();
    let bytes = fs::read(path).map_err(Error::cannot(format!("read {shown}")))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (_, _, true) => Err(Error::Invalid(format!("{shown} is not UTF-8 text; save it as UTF-8"))),
        (text, ..) => Ok(text.into()),
    }
}

/// A key of the config, for errors to point at. A project that is a bare command has no file.
#[derive(Clone)]
pub(crate) struct ConfigKey {
    file: Option<Arc<ConfigFile>>,
    names: Vec<String>,
    /// The variant whose target it is in.
    variant: Option<String>,
}

impl ConfigKey {
    pub(crate) fn new(file: Option<Arc<ConfigFile>>, name: &str) -> Self {
        Self { file, names: vec![name.into()], variant: None }
    }

    /// The same key of the target, as `variant` has it.
    pub(crate) fn of_variant(self, variant: Option<String>) -> Self {
        Self { variant, ..self }
    }

    /// The key `name` inside this table.
    pub(crate) fn child(&self, name: &str) -> Self {
        Self { names: [&self.names[..], &[name.into()]].concat(), ..self.clone() }
    }

    /// An error that names the file and line of this key, or else of the nearest table around it.
    pub(crate) fn error(&self, message: impl Display) -> Error {
        let (mut message, mut tables) = (message.to_string(), Vec::new());
        if let Some(variant) = &self.variant {
            message = format!("in the variant {variant:?}, {message}");
            tables = vec![vec!["variant".into(), variant.clone()], vec!["matrix".into()]];
        }
        let Some(file) = &self.file else { return Error::Invalid(message) };
        let overridden = tables.into_iter().find_map(|table| {
            let keys = [&table, &self.names[1..]].concat();
            file.find(&keys).get(keys.len() - 1).copied()
        });
        file.error(overridden.or(file.find(&self.names).pop()), message, false)
    }

    /// Adds the file and line of this key to the error of `result`.
    pub(crate) fn locate<T>(&self, result: Result<T, impl Display>) -> Result<T> {
        result.map_err(|error| self.error(error))
    }

    /// The timeout that was `given` for this key, which must not be zero, or else `default`.
    pub(crate) fn timeout(&self, given: Option<TimeSpan>, default: Duration) -> Result<Duration> {
        if given == Some(TimeSpan(Duration::ZERO)) {
            return Err(self.error(format!("{} must be above 0", self.names[self.names.len() - 1])));
        }
        Ok(given.map_or(default, |span| span.0))
    }
}

impl Display for ConfigKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names.join("."))
    }
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether the last word of a variable, a flag, a key of the config or a parameter of a URL names
/// a credential, as in `DB_PASSWORD`, `--api-key` and `accessToken`.
pub(crate) fn names_a_credential(name: &str) -> bool {
    /// These also end ordinary words, such as `monkey` and `bypass`.
    const WORDS: [&str; 11] =
        ["key", "keys", "pass", "pw", "pwd", "cookie", "creds", "pat", "auth", "sig", "bearer"];
    /// These count even with no break before them, as in `PGPASSWORD`.
    const ENDINGS: [&str; 14] = [
        "accesskey",
        "apikey",
        "authorization",
        "credential",
        "credentials",
        "jwt",
        "passphrase",
        "passwd",
        "password",
        "secret",
        "secretkey",
        "secrets",
        "signature",
        "token",
    ];
    let word = name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or(name);
    let has_both_cases = word.contains(char::is_lowercase);
    let capital = word.rfind(char::is_uppercase).filter(|_| has_both_cases);
    let word = word[capital.unwrap_or(0)..].to_lowercase();
    let name = name.to_lowercase();
    name == "code" || WORDS.contains(&&*word) || ENDINGS.iter().any(|it| name.ends_with(it))
}

/// Cuts `line` before the first value that may be a secret. Any value of an unknown key may be one.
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
pub(super) fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let (true, Some(given)) = (message.starts_with("unknown "), quoted.next()) else {
        return message
            .replace("a nonzero u32", "a whole number from 1")
            .replace("f64", "a number");
    };
    let known: Vec<_> = quoted.collect();
    let is_key = message.starts_with(UNKNOWN_KEY);
    // TOML puts a key that follows a table's heading in that table, even if it is meant for the top.
    let at_the_top = toml::from_str::<Config>(&format!("{given} = {{}}")).err();
    let belongs_at_the_top = at_the_top.is_none_or(|it| !it.message().starts_with(UNKNOWN_KEY));
    let fix = match suggestion(given, known.iter().copied()) {
        _ if is_key && belongs_at_the_top => " here; move it above the first [table]".into(),
        fix if fix.is_empty() => format!("; expected one of {}", known.join(", ")),
        fix => fix,
    };
    format!("unknown {} `{given}`{fix}", if is_key { "key" } else { "value" })
}
