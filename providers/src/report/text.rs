//! Untrusted text, cut to size and with nothing in it that could steer a terminal or break XML.

use std::{
    fmt::{self, Write},
    io,
};

use serde::Serialize;
use sha2::{Digest, Sha256};
use trialrun::summary::{on_one_line, printable};

/// How many bytes of a name and of a message are shown.
pub(super) const NAME: usize = 200;
pub(super) const MESSAGE: usize = 600;

/// The start of a case or an output, as a person would read it.
#[derive(Debug)]
pub(super) struct Excerpt {
    /// The content of a string, or else JSON.
    pub text: String,
    cut: bool,
}

impl Excerpt {
    /// What the first `limit` bytes of the value's JSON say. The rest is never serialised.
    pub(super) fn of(value: &impl Serialize, limit: usize) -> io::Result<Self> {
        let mut buffer = io::Cursor::new(vec![0; limit].into_boxed_slice());
        let cut = match serde_json::to_writer(&mut buffer, value) {
            Err(error) if !error.is_io() => return Err(error.into()),
            written => written.is_err(),
        };
        let bytes = &buffer.get_ref()[..buffer.position() as usize];
        let json = bytes.utf8_chunks().next().map_or("", |whole| whole.valid());
        let content = match (json.starts_with('"'), cut) {
            (false, _) => None,
            (true, false) => serde_json::from_str::<String>(json).ok(),
            (true, true) => unfinished_string(json),
        };
        Ok(Self { text: escaped(&content.unwrap_or_else(|| on_one_line(json))), cut })
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let note =
            if self.cut { "… [cut; the whole text is in the run's outcome.json]" } else { "" };
        write!(f, "{}{note}", self.text)
    }
}

/// The content of a JSON string that was cut. The cut may have split an escape, so this drops up to
/// as many bytes as the longest escape has.
fn unfinished_string(json: &str) -> Option<String> {
    let mut ends = (0..=json.len()).rev().take(r"\ud83d\ude00".len());
    ends.find_map(|end| serde_json::from_str(&format!("{}\"", json.get(..end)?)).ok())
}

/// Keeps line breaks and tabs, and spells out whatever else is not [printable] or not XML.
pub(super) fn escaped(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for piece in text.split_inclusive(['\n', '\t']) {
        let body = ["\r\n", "\n", "\t"].iter().find_map(|end| piece.strip_suffix(end));
        let (body, end) = piece.split_at(body.unwrap_or(piece).len());
        let _ = write!(shown, "{}{end}", printable(body, usize::MAX));
    }
    shown.replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}

/// The first `limit` bytes, [escaped], and `…` if there were more.
pub(super) fn clipped(text: &str, limit: usize) -> String {
    match text.len() <= limit {
        true => escaped(text),
        false => format!("{}…", escaped(&text[..text.floor_char_boundary(limit)])),
    }
}

/// A short word that stands for a text in the address of a page.
pub(super) fn key(text: &str) -> String {
    Sha256::digest(text)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The [key] of a case whose ID is not shown exactly, and so may look like another.
pub(super) fn case_key(id: &str) -> Option<String> {
    (clipped(id, NAME) != id).then(|| key(id))
}
