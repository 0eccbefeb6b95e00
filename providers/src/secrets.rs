//! Keeping the values of keys out of what is stored and printed.
//!
//! ```
//! use trialrun_providers::secrets::Secrets;
//!
//! let secrets = Secrets::new(["sk/0123456789"]);
//! assert_eq!(secrets.text(r#"{"key": "sk\/0123456789"}"#), r#"{"key": "[redacted]"}"#);
//! ```

use std::{borrow::Cow, cmp::Reverse, fmt, io, sync::Arc};

use regex::{Regex, RegexBuilder};
use serde_json::value::RawValue;
use trialrun::{Error, Json, Metric};

const REDACTED: &str = "[redacted]";
/// Taking out a shorter value would spoil ordinary text.
const SHORTEST: usize = 8;

/// Values to replace with `[redacted]`.
///
/// A value is found whichever of its characters are percent-encoded or written as JSON escapes,
/// even in JSON that is itself inside a JSON string.
#[derive(Clone, Default)]
pub struct Secrets(Option<Arc<Regex>>);

impl Secrets {
    /// These values, without their outer white space. One of under 8 bytes is left alone.
    pub fn new(values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::from_length(SHORTEST, values)
    }

    pub(crate) fn from_length(
        shortest: usize,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let values = values.into_iter().map(|value| value.as_ref().trim().to_owned());
        let mut values: Vec<_> = values.filter(|value| value.len() >= shortest).collect();
        if values.is_empty() {
            return Self(None);
        }
        // One secret may start with another.
        values.sort_by_key(|value| Reverse(value.len()));
        let each = values.iter().map(|value| value.chars().map(spellings).collect::<String>());
        let pattern = each.collect::<Vec<_>>().join("|");
        let Ok(pattern) = RegexBuilder::new(&pattern).size_limit(usize::MAX).build() else {
            unreachable!("every character is escaped")
        };
        Self(Some(Arc::new(pattern)))
    }

    /// `text` without them.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.0.as_ref().map_or(text.into(), |pattern| pattern.replace_all(text, REDACTED))
    }

    /// `error` without them.
    pub fn error(&self, error: Error) -> Error {
        Error::named(error.kind(), error.type_name(), self.text(error.message()))
    }

    /// `metric` without them in its reason, its diagnostics and its metadata.
    pub fn metric(&self, metric: Metric) -> Metric {
        if self.0.is_none() {
            return metric;
        }
        let mut clean = Metric::new(metric.name(), metric.value().clone())
            .with_context_count(metric.context_count());
        if let Some(reason) = metric.reason() {
            clean = clean.because(self.text(reason));
        }
        if let Some(interpretation) = metric.interpretation() {
            clean = clean.with_interpretation(interpretation.clone());
        }
        for diagnostic in metric.diagnostics() {
            clean = clean.with_diagnostic(diagnostic.severity, self.text(&diagnostic.message));
        }
        for (key, value) in metric.metadata() {
            clean = clean.with_metadata(key, self.text(value));
        }
        clean
    }

    /// `json` without them. A value that is then no longer JSON becomes a string.
    pub fn json(&self, json: Json) -> io::Result<Json> {
        let Cow::Owned(clean) = self.text(&json.text()?) else { return Ok(json) };
        Ok(RawValue::from_string(clean.clone()).map(Json::from).or_else(|_| Json::new(&clean))?)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// Whether `text` holds the mark that takes the place of a secret.
pub fn is_redacted(text: &str) -> bool {
    text.contains(REDACTED)
}

/// Whether `key` is one that people make up for a server that takes any, such as `x` or
/// `anything`. A model may well say it too, so it must stay in answers.
pub fn is_placeholder(key: &str) -> bool {
    key.len() < SHORTEST || (key.len() < 12 && key.chars().all(char::is_alphabetic))
}

/// A pattern for every way to write `character`: as it is, percent-encoded, or as a JSON escape.
/// JSON inside JSON adds backslashes. The pattern takes them all, so that none is left behind to
/// escape the first character of the replacement.
fn spellings(character: char) -> String {
    const BACKSLASH: &str = r"(?:\\(?:u005[cC])*)";
    let text = character.to_string();
    let literal = regex::escape(&text);
    let percent: String = text.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let units: String =
        text.encode_utf16().map(|unit| format!("{BACKSLASH}+u(?i:{unit:04x})")).collect();
    let letters = [('\u{8}', 'b'), ('\t', 't'), ('\n', 'n'), ('\u{c}', 'f'), ('\r', 'r')];
    let letter = letters.iter().find(|(control, _)| *control == character);
    let letter = letter.map(|(_, letter)| format!("|{BACKSLASH}+{letter}")).unwrap_or_default();
    format!("(?:{units}{letter}|{BACKSLASH}*{literal}|(?i:{percent}))")
}
