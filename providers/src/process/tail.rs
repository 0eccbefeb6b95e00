//! The part of what a child printed that a message keeps.

/// How much of a stream a failure shows.
const TAIL: usize = 2 << 10;
/// The most bytes that are kept of a worker's error, or of a scorer's reason.
const MAX_MESSAGE: usize = 16 << 10;

/// Drops the bytes that come before the [`tail`], and says how many.
pub(super) fn keep_tail(bytes: &mut Vec<u8>) -> usize {
    let dropped = bytes.drain(..bytes.len().saturating_sub(TAIL + 1)).len();
    bytes.shrink_to(2 * TAIL);
    dropped
}

/// `headline` with the last line of stderr, or else of stdout, which is usually the cause, and then
/// the end of each stream that has more to say.
pub(super) fn with_tails(headline: &str, streams: &[impl AsRef<[u8]>; 2]) -> String {
    let mut tails = streams.each_ref().map(|stream| tail(stream.as_ref()));
    let Some(last) = tails.iter_mut().rfind(|tail| !tail.is_empty()) else {
        return headline.into();
    };
    let headline = format!("{headline}: {}", last.lines().next_back().unwrap_or("").trim());
    if !last.contains('\n') {
        last.clear();
    }
    headline + &sections(&tails)
}

/// The tails of stdout and of stderr, each under its name, to follow a headline.
pub(super) fn sections(tails: &[String; 2]) -> String {
    let named = ["stdout", "stderr"].iter().zip(tails).filter(|(_, tail)| !tail.is_empty());
    named.map(|(name, tail)| format!("\n--- {name} ---\n{tail}")).collect()
}

/// The end of a stream. It starts between words, since half of a secret could not be redacted.
pub(super) fn tail(bytes: &[u8]) -> String {
    let start = bytes.len().saturating_sub(TAIL);
    let text = String::from_utf8_lossy(&bytes[start..]);
    if start == 0 {
        return text.trim_end().into();
    }
    format!("…{}", text.trim_start_matches(is_in_word).trim_end())
}

/// The start of a message that a child gave, which stays in memory for the whole run. Like a
/// [`tail`], it is cut between words.
pub(super) fn abridged(message: String) -> String {
    if message.len() <= MAX_MESSAGE {
        return message;
    }
    let start = &message[..message.floor_char_boundary(MAX_MESSAGE)];
    format!("{}…", start.trim_end_matches(is_in_word))
}

/// Compact JSON has no white space, so its quotes separate words too.
fn is_in_word(character: char) -> bool {
    !character.is_whitespace() && character != '"'
}
