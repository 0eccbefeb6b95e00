//! Small helpers for the text of summaries, reports and messages.

use alloc::{
    format,
    string::{String, ToString},
};
use core::{
    fmt::{self, Write},
    iter,
};

use crate::record::{Failure, Metric, MetricValue};

/// Shows untrusted text on one line of at most `width` characters.
///
/// Colour codes are left out. Other control characters, and so other terminal escape sequences, are
/// spelled out, as are the characters that break a line or reorder the text around them. Text that
/// is cut ends in `…`.
///
/// ```
/// # use trialrun_core::summary::printable;
/// assert_eq!(printable("\x1b[2Jdone\n", 80).to_string(), r"\u{1b}[2Jdone\n");
/// assert_eq!(printable("\x1b[31mred\x1b[0m", 80).to_string(), "red");
/// assert_eq!(printable("a long answer", 7).to_string(), "a long…");
/// ```
pub fn printable(text: &str, width: usize) -> impl fmt::Display + '_ {
    fmt::from_fn(move |f| {
        let mut shown = without_colour(text).flat_map(|c| {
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

/// The characters of `text`, less the terminal codes that only set a colour or a style.
pub fn without_colour(mut text: &str) -> impl Iterator<Item = char> {
    iter::from_fn(move || {
        while let Some(rest) = after_colour_code(text) {
            text = rest;
        }
        let first = text.chars().next()?;
        text = &text[first.len_utf8()..];
        Some(first)
    })
}

/// What follows the code that `text` starts with, if that sets a style (`m`), fills the line with it
/// (`K`), resets the character set as `tput sgr0` does, or was cut off by the end of the text.
fn after_colour_code(text: &str) -> Option<&str> {
    let code = text.strip_prefix('\x1b')?;
    let Some(code) = code.strip_prefix('[') else { return code.strip_prefix("(B") };
    let end = code.trim_start_matches(|c| matches!(c, '0'..='9' | ';' | ':'));
    if end.is_empty() { Some(end) } else { end.strip_prefix(['m', 'K']) }
}

fn is_unsafe(c: char) -> bool {
    // Line and paragraph separators, then the embeddings, overrides and isolates of direction.
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The ID of a case, or another name, made [printable] and short.
pub(crate) fn id(text: &str) -> impl fmt::Display + '_ {
    printable(text, 32)
}

/// `name` with `_` for each character that is not safe in the name of a file or a folder.
pub fn file_name(name: &str) -> String {
    let safe = name.replace(|c: char| !c.is_alphanumeric() && !"-_.+@=,".contains(c), "_");
    if matches!(&*safe, "." | "..") { safe.replace('.', "_") } else { safe }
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

/// The line of a message that names its cause: the first, unless that opens a Python traceback, which
/// has the exception after its frames.
pub fn headline(message: &str) -> &str {
    let first = message.trim_start().lines().next().unwrap_or_default().trim_end();
    if first.contains(TRACEBACK) { last_exception(message).unwrap_or(first) } else { first }
}

const TRACEBACK: &str = "Traceback (most recent call last):";

/// The line that follows the indented frames of the last traceback.
fn last_exception(message: &str) -> Option<&str> {
    // The logs of a process follow its error, and may hold tracebacks of their own.
    let error = message.split("\n--- std").next()?;
    let (before, frames) = error.rsplit_once(TRACEBACK)?;
    // The exceptions of a group are drawn inside a border.
    let margin = |line: &str| line.len() - line.trim_start_matches([' ', '|', '+']).len();
    let heading = margin(before.rsplit('\n').next()?);
    let lines = frames.lines().skip(1).map(str::trim_end).map(|line| line.split_at(margin(line)));
    let mut lines = lines.skip_while(|(margin, _)| margin.len() <= heading);
    lines.find(|(margin, text)| margin.len() <= heading && !text.is_empty()).map(|(_, text)| text)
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

/// `json` as a person would read it. It loses its line breaks, which are only layout, and characters
/// that were needlessly escaped, as by Python's `json.dumps`, are written out. Its value is the same.
///
/// ```
/// # use trialrun_core::summary::on_one_line;
/// assert_eq!(on_one_line("[\n  \"Janet\\u2019s\\n\"\n]"), r#"["Janet’s\n"]"#);
/// ```
pub fn on_one_line(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for mut rest in json.lines().map(str::trim_start) {
        while let Some(start) = rest.find('\\') {
            shown += &rest[..start];
            rest = &rest[start..];
            if let Some(plain) = needlessly_escaped(rest) {
                shown.push(plain);
                rest = &rest[ESCAPE * plain.len_utf16()..];
            } else {
                let (escape, after) = rest.split_at(rest.ceil_char_boundary(2));
                shown += escape;
                rest = after;
            }
        }
        shown += rest;
    }
    shown
}

const ESCAPE: usize = r"\u0000".len();

/// The character whose escape `json` starts with, if it is safe to write out.
fn needlessly_escaped(json: &str) -> Option<char> {
    let units = (0..2).map_while(|unit| {
        let digits = json.get(unit * ESCAPE..(unit + 1) * ESCAPE)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    });
    let plain = char::decode_utf16(units).next()?.ok()?;
    (!is_unsafe(plain) && !matches!(plain, '"' | '\\' | '\u{fffe}' | '\u{ffff}')).then_some(plain)
}
