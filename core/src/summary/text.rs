//! Text that is safe and short enough for a terminal.

use core::fmt::{self, Write};

/// Shows untrusted text on one line of at most `width` characters.
///
/// Control characters, and so terminal escape sequences, are spelled out, as are the characters
/// that break a line or reorder the text around them. Text that is cut ends in `…`.
///
/// ```
/// # use trialrun_core::summary::printable;
/// assert_eq!(printable("\x1b[2Jdone\n", 80).to_string(), r"\u{1b}[2Jdone\n");
/// assert_eq!(printable("a long answer", 7).to_string(), "a long…");
/// ```
pub fn printable(text: &str, width: usize) -> impl fmt::Display + '_ {
    fmt::from_fn(move |f| {
        let mut shown = text.chars().flat_map(|c| {
            let escaped = is_unsafe(c).then(|| c.escape_default());
            let plain = escaped.is_none().then_some(c);
            escaped.into_iter().flatten().chain(plain)
        });
        shown.by_ref().take(width.saturating_sub(1)).try_for_each(|c| f.write_char(c))?;
        match (shown.next(), shown.next()) {
            (Some(last), None) if width > 0 => f.write_char(last),
            (Some(_), _) if width > 0 => f.write_char('…'),
            _ => Ok(()),
        }
    })
}

fn is_unsafe(c: char) -> bool {
    // Line and paragraph separators, then the embeddings, overrides and isolates of direction.
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
