//! Small helpers for the text of summaries, reports and messages.

use alloc::{
    format,
    string::{String, ToString},
};
use core::fmt::{self, Write};

use crate::record::{Failure, Metric, MetricValue};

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

/// The ID of a case, or another name, made [printable] and short.
pub(crate) fn id(text: &str) -> impl fmt::Display + '_ {
    printable(text, 32)
}

/// A count with its noun: `1 trial`, `2 trials`.
pub fn counted(count: impl fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The message of a failure, or its type if it has none.
pub fn message(failure: &Failure) -> &str {
    if failure.message().trim().is_empty() { failure.type_name() } else { failure.message() }
}

/// The first line of a message.
pub fn headline(message: &str) -> &str {
    message.trim_start().lines().next().unwrap_or_default().trim_end()
}

/// The value of a metric in full, if it has one.
pub fn metric_value(metric: &Metric) -> Option<String> {
    match metric.value() {
        MetricValue::Boolean(flag) => flag.map(|flag| flag.to_string()),
        MetricValue::Numeric(number) => number.map(|number| number.to_string()),
        MetricValue::Text(text) => text.as_deref().map(String::from),
        MetricValue::None | MetricValue::Unknown => None,
    }
}
