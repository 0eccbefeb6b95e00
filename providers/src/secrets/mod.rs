//! Keeping the values of keys out of what is stored and printed.
//!
//! ```
//! use trialrun_providers::secrets::Secrets;
//!
//! let secrets = Secrets::new(["sk/0123456789"]);
//! assert_eq!(secrets.text(r#"{"key": "sk\/0123456789"}"#), r#"{"key": "[redacted]"}"#);
//! ```

mod escapes;
mod forms;
mod values;

use std::{
    borrow::Cow,
    fmt, io,
    ops::Range,
    sync::{Arc, LazyLock},
};

use regex::{Captures, Regex};
use serde_json::value::RawValue;
use trialrun::Json;

use self::values::Values;

const REDACTED: &str = "[redacted]";
/// Taking out a shorter value would spoil ordinary text.
const SHORTEST: usize = 8;
/// A piece of this many bytes is more than the prefix that all of a vendor's keys share.
const LONG_PIECE: usize = 16;

/// A string or a number in JSON text.
static JSON_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|(-?[0-9][0-9.eE+-]*)"#).expect("the pattern is valid")
});

/// Values to replace with `[redacted]`.
///
/// A value is found whichever of its characters are escaped for JSON, Python, a URL or HTML, even
/// several times over, and also in Base64 and in hexadecimal. So is each line of a value, and any 16
/// bytes of it in a row.
#[derive(Clone, Default)]
pub struct Secrets {
    values: Option<Arc<Values>>,
    has_known_forms: bool,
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
        let given = Vec::from_iter(given);
        let values = Vec::from_iter(given.iter().map(AsRef::as_ref).filter(|it| !is_redacted(it)));
        Self { values: Values::new(shortest, &values).map(Arc::new), has_known_forms: false }
    }

    /// Adds every key of a well-known form, such as `sk-…`, `ghp_…`, `AKIA…` or a PEM private key,
    /// and every random value that a text itself calls a key, as in `"api_key": "…"`.
    #[must_use]
    pub fn with_known_forms(self) -> Self {
        Self { has_known_forms: true, ..self }
    }

    /// Whether there is nothing to take out.
    pub fn is_empty(&self) -> bool {
        self.values.is_none() && !self.has_known_forms
    }

    /// `text` without them.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        without(text, self.find(text, LONG_PIECE))
    }

    /// `text` without even 8 bytes of a value in a row. It is for a message that quotes other
    /// text, and may have cut that in the middle of a secret.
    pub fn message<'t>(&self, text: &'t str) -> Cow<'t, str> {
        without(text, self.find(text, SHORTEST))
    }

    /// The parts of `text` that [`text`](Self::text) takes out.
    pub fn found_in<'t>(&self, text: &'t str) -> Vec<&'t str> {
        self.find(text, LONG_PIECE).into_iter().map(|range| &text[range]).collect()
    }

    fn find(&self, text: &str, piece: usize) -> Vec<Range<usize>> {
        let values = self.values.iter().flat_map(|it| it.find(text.as_bytes(), piece));
        let keys = self.has_known_forms.then(|| forms::find(text.as_bytes()));
        let whole_characters =
            |it: Range<usize>| text.floor_char_boundary(it.start)..text.ceil_char_boundary(it.end);
        merged(values.chain(keys.into_iter().flatten()).map(whole_characters).collect())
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

/// `ranges` in order, with those that touch or overlap joined.
fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            last.end = last.end.max(next.end);
        }
        touches
    });
    ranges
}

/// `text` with one mark in place of each of `secrets`.
fn without(text: &str, secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    let (mut clean, mut end) = (String::new(), 0);
    for secret in secrets {
        // A backslash that was left behind would escape the mark.
        clean += text[end..secret.start].trim_end_matches('\\');
        clean += REDACTED;
        end = secret.end;
    }
    if end == 0 { text.into() } else { (clean + &text[end..]).into() }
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

/// Whether `part` mixes capitals and small letters as a generated key does, and not as
/// `readTokenFromFile` does: most of it is in no word.
pub fn has_random_capitals(part: &[u8]) -> bool {
    let runs = part.split(|it| !it.is_ascii_lowercase()).map(<[u8]>::len);
    let in_words: usize = runs.filter(|length| *length >= 3).sum();
    part.iter().any(u8::is_ascii_lowercase)
        && part.iter().any(u8::is_ascii_uppercase)
        && 2 * in_words < part.len()
}

/// Whether `key` is one that people make up for a server that takes any, such as `x` or
/// `anything`. A model may well say it too, so it must stay in answers.
pub fn is_placeholder(key: &str) -> bool {
    key.len() < SHORTEST || (key.len() < 12 && key.chars().all(char::is_alphabetic))
}
