//! Keeping the values of keys out of what is stored and printed.
//!
//! ```
//! use trialrun_providers::secrets::Secrets;
//!
//! let secrets = Secrets::new(["sk/0123456789"]);
//! assert_eq!(secrets.text(r#"{"key": "sk\/0123456789"}"#), r#"{"key": "[redacted]"}"#);
//! ```

use std::{
    borrow::Cow,
    cmp::Reverse,
    fmt, io,
    sync::{Arc, LazyLock},
};

use aho_corasick::AhoCorasick;
use regex::{Captures, Regex, RegexBuilder};
use serde_json::value::RawValue;
use trialrun::Json;

const REDACTED: &str = "[redacted]";
/// Taking out a shorter value would spoil ordinary text.
const SHORTEST: usize = 8;
/// A piece of this many characters is more than the prefix that all of a vendor's keys share.
const LONG_PIECE: usize = 16;

/// A string or a number in JSON text.
static JSON_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|(-?[0-9][0-9.eE+-]*)"#).expect("the pattern is valid")
});

/// Values to replace with `[redacted]`.
///
/// A value is found whichever of its characters are percent-encoded or written as JSON escapes,
/// even in JSON that is itself inside a JSON string. So is each line of a value, and any 16
/// characters of it in a row are found as they stand.
#[derive(Clone, Default)]
pub struct Secrets(Option<Arc<Patterns>>);

struct Patterns {
    whole: Regex,
    long_pieces: AhoCorasick,
    short_pieces: AhoCorasick,
}

impl Secrets {
    /// These values, without their outer white space. One of under 8 bytes is left alone.
    pub fn new(values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::from_length(SHORTEST, values)
    }

    pub(crate) fn from_length(
        shortest: usize,
        given: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let mut values = Vec::new();
        for value in given {
            let value = value.as_ref();
            values.extend(value.lines().chain([value]).map(|it| it.trim().to_owned()));
        }
        values.retain(|value| value.len() >= shortest && !is_redacted(value));
        if values.is_empty() {
            return Self(None);
        }
        // One secret may start with another.
        values.sort_by_key(|value| (Reverse(value.len()), value.clone()));
        values.dedup();
        let each = values.iter().map(|value| value.chars().map(spellings).collect::<String>());
        let pattern = each.collect::<Vec<_>>().join("|");
        let Ok(whole) = RegexBuilder::new(&pattern).size_limit(usize::MAX).build() else {
            unreachable!("every character is escaped")
        };
        let [long_pieces, short_pieces] = [LONG_PIECE, SHORTEST].map(|it| pieces(&values, it));
        Self(Some(Arc::new(Patterns { whole, long_pieces, short_pieces })))
    }

    /// Whether there is nothing to take out.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// `text` without them.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(patterns) = &self.0 else { return text.into() };
        without(&patterns.long_pieces, patterns.whole.replace_all(text, REDACTED))
    }

    /// `text` without even 8 characters of them in a row. It is for a message that quotes other
    /// text, and may have cut that in the middle of a secret.
    pub fn message<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(patterns) = &self.0 else { return text.into() };
        without(&patterns.short_pieces, patterns.whole.replace_all(text, REDACTED))
    }

    /// `json` without them, if it has any. A number that has one becomes a string, and so does the
    /// whole value if it is then no longer JSON.
    pub fn json(&self, json: &Json) -> io::Result<Option<Json>> {
        if self.is_empty() {
            return Ok(None);
        }
        let text = json.text()?;
        if let Cow::Borrowed(_) = self.text(&text) {
            return Ok(None);
        }
        let quoted = JSON_TOKEN.replace_all(&text, |token: &Captures<'_>| match token.get(1) {
            Some(number) if self.text(number.as_str()) != number.as_str() => {
                format!("{:?}", number.as_str())
            }
            _ => token[0].into(),
        });
        let clean = self.text(&quoted).into_owned();
        Ok(Some(
            RawValue::from_string(clean.clone()).map(Json::from).or_else(|_| Json::new(&clean))?,
        ))
    }
}

/// Finds any `length` characters in a row of one of `values`.
fn pieces(values: &[String], length: usize) -> AhoCorasick {
    let mut pieces = Vec::new();
    for value in values {
        let characters = Vec::from_iter(value.chars());
        pieces.extend(characters.windows(length).map(String::from_iter));
    }
    AhoCorasick::new(pieces).expect("variables and arguments are too short to exceed its limits")
}

/// `text` with one mark in place of each stretch that `pieces` cover.
fn without<'t>(pieces: &AhoCorasick, text: Cow<'t, str>) -> Cow<'t, str> {
    let (mut clean, mut end) = (String::new(), 0);
    for piece in pieces.find_overlapping_iter(&*text) {
        if end == 0 || piece.start() > end {
            // A backslash that was left behind would escape the mark.
            clean += text[end..piece.start()].trim_end_matches('\\');
            clean += REDACTED;
        }
        end = piece.end();
    }
    if end == 0 { text } else { (clean + &text[end..]).into() }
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
