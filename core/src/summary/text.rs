//! Text that is safe and short enough for a terminal.

use alloc::{
    format,
    string::{String, ToString},
};
use core::{
    fmt::{self, Write},
    mem,
};

use crate::Decision;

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

/// The ID of a case, or another name.
pub(crate) fn id(text: &str) -> impl fmt::Display + '_ {
    printable(text, 32)
}

/// `1 trial`, `2 trials`.
pub(crate) fn counted(count: impl fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The width of a row's label, and of the text beside it.
const LABEL: usize = 11;
const COLUMN: usize = 89;

/// Breaks a sentence between words, to fit beside a label.
pub(super) fn wrapped(text: &str) -> String {
    let (mut lines, mut used) = (String::new(), 0);
    for word in text.split_inclusive(' ') {
        if used > 0 && used + word.trim_end().chars().count() > COLUMN {
            lines = format!("{}\n{:LABEL$}  ", lines.trim_end(), "");
            used = 2;
        }
        lines += word;
        used += word.chars().count();
    }
    lines
}

/// A verdict, then labelled rows. It does not end in a line break.
pub(crate) struct Page<'a, 'f> {
    out: &'a mut fmt::Formatter<'f>,
    gap: &'static str,
}

impl<'a, 'f> Page<'a, 'f> {
    pub(crate) fn new(
        out: &'a mut fmt::Formatter<'f>,
        decision: Decision,
        reason: &str,
    ) -> Result<Self, fmt::Error> {
        let verdict = match decision {
            Decision::Passed => "PASSED",
            Decision::Failed => "FAILED",
            Decision::Inconclusive => "INCONCLUSIVE",
            Decision::NotEvaluated => "NO VERDICT",
        };
        write!(out, "{verdict}: {reason}.")?;
        Ok(Self { out, gap: "\n\n" })
    }

    /// Writes nothing if there are no lines.
    pub(crate) fn row(
        &mut self,
        mut label: &str,
        lines: impl IntoIterator<Item = String>,
    ) -> fmt::Result {
        lines.into_iter().try_for_each(|line| {
            write!(
                self.out,
                "{}{:LABEL$}{line}",
                mem::replace(&mut self.gap, "\n"),
                mem::take(&mut label)
            )
        })
    }

    /// A row of the first `shown` lines, which then counts the rest.
    pub(crate) fn top(
        &mut self,
        label: &str,
        lines: impl ExactSizeIterator<Item = String>,
        shown: usize,
        noun: &str,
    ) -> fmt::Result {
        let rest = more(lines.len().saturating_sub(shown), noun);
        self.row(label, lines.take(shown).chain(rest))
    }
}

/// `and 3 more cases`, unless there are none.
pub(super) fn more(count: usize, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("and {}", counted(count, &format!("more {noun}"))))
}
