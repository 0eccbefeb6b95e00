//! What messages and logs keep of a child's text. It is always redacted before it is cut.

use std::{fmt, sync::Arc};

use trialrun::summary::printable;

/// How much of a stream a failure shows.
const TAIL: usize = 2 << 10;
/// The most bytes that are kept of a worker's error, or of a scorer's reason.
const MAX_MESSAGE: usize = 16 << 10;
/// How much text is kept beside a cut, so that a secret across it can still be found.
const LONGEST_SECRET: usize = 32 << 10;
/// How much of the end of a stream is redacted to give its tail.
const WINDOW: usize = 2 * LONGEST_SECRET;

/// The hook of [`Program::redact`](super::Program::redact).
#[derive(Clone)]
pub(super) struct Redactor(pub Arc<dyn Fn(&str) -> String + Send + Sync>);

/// Drops the bytes that a [tail](Redactor::tail) does not need, and says how many.
pub(super) fn keep_tail(bytes: &mut Vec<u8>) -> usize {
    let dropped = bytes.drain(..bytes.len().saturating_sub(WINDOW + 1)).len();
    bytes.shrink_to(2 * WINDOW);
    dropped
}

impl Redactor {
    pub(super) fn text(&self, bytes: &[u8]) -> String {
        self.0(&String::from_utf8_lossy(bytes))
    }

    /// The end of a stream, from between two words.
    pub(super) fn tail(&self, bytes: &[u8]) -> String {
        let skipped = bytes.len().saturating_sub(WINDOW);
        let text = self.text(&bytes[skipped..]);
        // The window may begin inside a secret, which then was not found.
        let unsure = if skipped > 0 { LONGEST_SECRET } else { 0 };
        match text.ceil_char_boundary(text.len().saturating_sub(TAIL).max(unsure)) {
            0 => text.trim_end().into(),
            start => format!("…{}", text[start..].trim_start_matches(is_in_word).trim_end()),
        }
    }

    /// `headline` with the last line of stderr, or else of stdout, which is usually the cause, and
    /// then the end of each stream that has more to say.
    pub(super) fn with_tails(&self, headline: &str, streams: [&[u8]; 2]) -> String {
        let mut tails = streams.map(|stream| self.tail(stream));
        let Some(last) = tails.iter_mut().rfind(|tail| last_line(tail).is_some()) else {
            return headline.into();
        };
        let headline = format!("{headline}: {}", last_line(last).unwrap_or_default());
        if !last.contains('\n') {
            last.clear();
        }
        headline + &sections(&tails)
    }

    /// The start of a message that a child gave, which stays in memory for the whole run.
    pub(super) fn abridged(&self, message: &str) -> String {
        let message = self.0(message);
        if message.len() <= MAX_MESSAGE {
            return message;
        }
        let start = &message[..message.floor_char_boundary(MAX_MESSAGE)];
        format!("{}…", start.trim_end_matches(is_in_word))
    }

    /// Takes the first lines of `held`, to which more will be added, once it has grown long. It
    /// takes none if a secret lies across the cut, and so the two sides are redacted differently.
    pub(super) fn take_early_lines(&self, held: &mut Vec<u8>) -> Option<String> {
        let early = &held[..held.len().checked_sub(WINDOW)? + LONGEST_SECRET];
        let cut = memchr::memrchr(b'\n', early)? + 1;
        let lines = self.text(held).strip_suffix(&self.text(&held[cut..]))?.to_owned();
        *held = held.split_off(cut);
        Some(lines)
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// The last line that shows anything.
pub(super) fn last_line(text: &str) -> Option<&str> {
    let shows = |line: &&str| !printable(line, usize::MAX).to_string().trim().is_empty();
    text.lines().map(str::trim).rfind(shows)
}

/// The tails of stdout and of stderr, each under its name, to follow a headline.
pub(super) fn sections(tails: &[String; 2]) -> String {
    let named = ["stdout", "stderr"].iter().zip(tails).filter(|(_, tail)| !tail.is_empty());
    named.map(|(name, tail)| format!("\n--- {name} ---\n{tail}")).collect()
}

/// Compact JSON has no white space, so its quotes separate words too.
fn is_in_word(character: char) -> bool {
    !character.is_whitespace() && character != '"'
}
