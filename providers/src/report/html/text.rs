//! Texts in a page: whole while there is room, and else their start and their end.

use std::{borrow::Cow, io};

use serde::{Serialize, de::IgnoredAny};
use trialrun::summary::{counted, on_one_line};

use crate::report::{
    numbers::count,
    text::{NAME, case_key, escaped},
};

/// The bytes that the trials of a page may take, and about how many one takes without its texts.
pub(super) const BYTES: usize = 24 << 20;
const BARE_TRIAL: usize = 200;
/// The bounds of a [`limit`]. A browser is slow to lay out a text that is longer.
const SHORTEST: usize = 1000;
const LONGEST: usize = 1 << 20;
/// The most bytes that [`gap`] takes inside a string of JSON.
const GAP: usize = 50;

/// A case, an output or an annotation.
#[derive(Serialize)]
pub(super) struct Text {
    /// The content of a string, or else JSON.
    text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cut: bool,
}

impl Text {
    /// About `limit` bytes of `value`. JSON loses the middle of its longest strings if that is
    /// enough, so that every field and every turn of a conversation can still be read.
    pub(super) fn of(value: &impl Serialize, limit: usize) -> io::Result<Self> {
        let json = serde_json::to_string(value)?;
        let whole = serde_json::from_str(&json).unwrap_or_else(|_| on_one_line(&json));
        drop(json);
        let cut = whole.len() > limit;
        let text = match cut.then(|| with_shorter_strings(&whole, limit)).flatten() {
            Some(json) => escaped(&json),
            None => ends(&whole, limit),
        };
        Ok(Self { text, cut })
    }
}

/// How many bytes the JSON of `value` has.
pub(super) fn length(value: &impl Serialize) -> io::Result<usize> {
    let mut counter = ByteCounter(0);
    serde_json::to_writer(&mut counter, value)?;
    Ok(counter.0)
}

struct ByteCounter(usize);

impl io::Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// How many bytes to keep of each text, in a page with so many trials and texts of these lengths.
pub(super) fn limit(trials: usize, lengths: Vec<usize>) -> usize {
    // The other half is for escapes.
    let room = BYTES.saturating_sub(trials * BARE_TRIAL) / 2;
    largest_that_fits(lengths, room).clamp(SHORTEST, LONGEST)
}

/// The greatest length at which to cut things of these `lengths` so that all fit in `room`.
fn largest_that_fits(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (done, &length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - done);
        if length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

/// The text, [escaped], with only its start and its end if it has more than `limit` bytes.
pub(super) fn ends(text: &str, limit: usize) -> String {
    escaped(&without_middle(text, limit))
}

fn without_middle(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let start = text.floor_char_boundary(limit / 2);
    let end = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}{}{}", &text[..start], gap(end - start), &text[end..]).into()
}

fn gap(bytes: usize) -> String {
    format!(" [… {} left out …] ", counted(count(bytes), "byte"))
}

/// `None` if the text is no JSON, or if most of its bytes are not in long strings.
fn with_shorter_strings(json: &str, limit: usize) -> Option<String> {
    serde_json::from_str::<IgnoredAny>(json).ok()?;
    let pieces = split_at_strings(json);
    let lengths = Vec::from_iter(pieces.iter().skip(1).step_by(2).map(|string| string.len()));
    let room = limit.checked_sub(json.len() - lengths.iter().sum::<usize>())?;
    let each = Some(largest_that_fits(lengths, room)).filter(|&each| each >= 2 * GAP)?;
    let shortened = pieces.iter().enumerate().map(|(at, &piece)| {
        if at % 2 == 0 || piece.len() <= each {
            return Some(Cow::from(piece));
        }
        let content: String = serde_json::from_str(piece).ok()?;
        // Escapes make a string longer than its content.
        let kept = (each - GAP) as u64 * content.len() as u64 / piece.len() as u64;
        serde_json::to_string(&without_middle(&content, kept as usize)).ok().map(Cow::from)
    });
    shortened.collect()
}

/// Splits valid JSON so that the pieces at odd places are its strings, with their quotes.
fn split_at_strings(mut json: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some(start) = json.find('"') {
        let mut values =
            serde_json::Deserializer::from_str(&json[start..]).into_iter::<IgnoredAny>();
        values.next();
        let end = start + values.byte_offset().max(1);
        pieces.extend([&json[..start], &json[start..end]]);
        json = &json[end..];
    }
    pieces.push(json);
    pieces
}

/// The ID of a case.
#[derive(Serialize)]
pub(super) struct CaseId {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl CaseId {
    pub(super) fn of(whole: &str) -> Self {
        Self { id: ends(whole, NAME), key: case_key(whole) }
    }
}
