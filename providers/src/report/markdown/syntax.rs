//! Tables, and untrusted text that stays text.

use std::io::{self, Write};

use trialrun::summary::{counted, printable};

use crate::report::{numbers::count, text::escaped};

/// How many rows a table has, and how many characters of a text a cell shows.
pub(super) const ROWS: usize = 10;
pub(super) const WIDTH: usize = 120;

/// A section with the first of `total` rows, unless there are none.
pub(super) fn table<const N: usize>(
    title: &str,
    header: [&str; N],
    rows: impl Iterator<Item = io::Result<[String; N]>>,
    (total, noun): (usize, &str),
    out: &mut impl Write,
) -> io::Result<()> {
    if total == 0 {
        return Ok(());
    }
    writeln!(out, "\n### {title}\n\n| {} |\n|{}", header.join(" | "), "---|".repeat(N))?;
    for row in rows.take(ROWS) {
        writeln!(out, "| {} |", row?.join(" | "))?;
    }
    if total > ROWS {
        let more = counted(count(total - ROWS), &format!("more {noun}"));
        writeln!(out, "\nAnd {more}, in the run's `outcome.json`.")?;
    }
    Ok(())
}

/// A code span, in which nothing is markup, a link or a mention.
pub(super) fn code(text: &str) -> String {
    let text = escaped(&printable(text, WIDTH).to_string());
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    if text.is_empty() { "*empty*".into() } else { format!("{fence}{gap}{text}{gap}{fence}") }
}

/// A code span in a table. Parsers disagree on whether a pipe after two backslashes ends the cell,
/// so a backslash before a pipe is spelled out.
pub(super) fn cell(text: &str) -> String {
    code(text).replace(r"\|", r"\u{5c}|").replace('|', r"\|")
}

/// A sentence that may quote untrusted names. It must not start a line.
pub(super) fn prose(text: &str) -> String {
    let mut safe = String::new();
    for c in printable(text, 5 * WIDTH).to_string().chars() {
        if r"\`*_[]<>|&~$".contains(c) {
            safe.push('\\');
        }
        safe.push(c);
        // GitHub and its like link mentions, issue numbers and addresses even when they are escaped.
        // An invisible word joiner prevents that.
        if "@#".contains(c) || safe.ends_with(":/") || safe.ends_with("www") {
            safe.push('\u{2060}');
        }
    }
    safe
}

/// A code span whose spaces are neither dropped nor wrapped, so that drawings line up.
pub(super) fn drawing(marks: &str) -> String {
    format!("`{}`", marks.replace(' ', "\u{a0}"))
}
