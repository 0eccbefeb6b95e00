//! Untrusted text, cut to size and with nothing in it that could steer a terminal or break XML.

use std::{
    borrow::Cow,
    fmt::{self, Write},
    io,
};

use serde::Serialize;
pub(super) use trialrun::summary::message;
use trialrun::{Metric, MetricValue, summary::printable};

/// The start of a case or an output, as a person would read it.
#[derive(Debug, Serialize)]
pub(super) struct Excerpt {
    /// The content of a string, or else JSON.
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    json: bool,
    #[serde(skip_serializing_if = "is_default")]
    cut: bool,
}

impl Excerpt {
    /// What the first `limit` bytes of the value's JSON say. The rest is never serialised.
    pub(super) fn of(value: &impl Serialize, limit: usize) -> io::Result<Self> {
        let mut start = Start { bytes: Vec::new(), limit, cut: false };
        let written = serde_json::to_writer(&mut start, value);
        if !start.cut {
            written?;
        }
        let Start { bytes, cut, .. } = start;
        let json = bytes.utf8_chunks().next().map_or("", |whole| whole.valid());
        let content = match (json.starts_with('"'), cut) {
            (false, _) => None,
            (true, false) => serde_json::from_str::<String>(json).ok(),
            (true, true) => unfinished_string(json),
        };
        let text = legible(content.as_deref().unwrap_or(json)).into_owned();
        Ok(Self { text, json: content.is_none(), cut })
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note =
            if self.cut { "… [cut; the whole text is in the run's outcome.json]" } else { "" };
        write!(f, "{}{note}", self.text)
    }
}

/// The cut may have fallen inside an escape, of which the longest is a surrogate pair.
fn unfinished_string(json: &str) -> Option<String> {
    let mut ends = (0..=json.len()).rev().take(r"\ud83d\ude00".len());
    ends.find_map(|end| serde_json::from_str(&format!("{}\"", json.get(..end)?)).ok())
}

/// A writer that keeps the first bytes, and fails after that so as to stop its caller.
struct Start {
    bytes: Vec<u8>,
    limit: usize,
    cut: bool,
}

impl io::Write for Start {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let kept = more.len().min(self.limit - self.bytes.len());
        self.bytes.extend_from_slice(&more[..kept]);
        self.cut |= kept < more.len();
        Ok(kept)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Keeps line breaks and tabs, and spells out whatever else is not [printable] or not XML.
pub(super) fn legible(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for piece in text.split_inclusive(['\n', '\t']) {
        let body = ["\r\n", "\n", "\t"].iter().find_map(|end| piece.strip_suffix(end));
        let (body, end) = piece.split_at(body.unwrap_or(piece).len());
        let _ = write!(shown, "{}{end}", printable(body, usize::MAX));
    }
    shown.replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}").into()
}

/// The first `limit` bytes, [legible], and `…` if there were more.
pub(super) fn clipped(text: &str, limit: usize) -> Cow<'_, str> {
    match text.len() <= limit {
        true => legible(text),
        false => format!("{}…", legible(&text[..text.floor_char_boundary(limit)])).into(),
    }
}

/// The value in full, if there is one.
pub(super) fn metric_value(metric: &Metric) -> Option<Cow<'_, str>> {
    match metric.value() {
        MetricValue::Boolean(flag) => flag.map(|flag| if flag { "true" } else { "false" }.into()),
        MetricValue::Numeric(number) => number.map(|number| number.to_string().into()),
        MetricValue::Text(text) => text.as_deref().map(Cow::from),
        MetricValue::None | MetricValue::Unknown => None,
    }
}

/// For fields that the page takes to be empty when they are absent.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
