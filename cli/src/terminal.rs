//! Results go to stdout, remarks to stderr. Control codes are escaped, and a closed pipe is no error.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use anyhow::{Context, Result};
use console::Style;
use trialrun::{Decision, summary::printable};

/// Prints a result, and a line end.
pub(crate) fn say(text: impl Display) -> Result<()> {
    put(&harmless(&text.to_string()))
}

/// Prints a summary, with the verdict before its first colon in colour.
pub(crate) fn verdict(decision: Decision, summary: impl Display) -> Result<()> {
    let summary = harmless(&summary.to_string());
    let (verdict, rest) = summary.split_at(summary.find(':').unwrap_or(0));
    let style = match decision {
        Decision::Passed => Style::new().green(),
        Decision::Failed => Style::new().red(),
        Decision::Inconclusive => Style::new().yellow(),
        Decision::NotEvaluated => Style::new(),
    };
    put(&format!("{}{rest}", style.bold().apply_to(verdict)))
}

/// Prints to stderr. A failure is ignored, since there is nowhere left to report it.
pub(crate) fn remark(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", harmless(&text.to_string()));
}

pub(crate) fn warn(text: impl Display) {
    labelled(Style::new().yellow(), "warning", text);
}

pub(crate) fn error(text: impl Display) {
    labelled(Style::new().red(), "error", text);
}

fn labelled(style: Style, label: &str, text: impl Display) {
    let label = style.bold().for_stderr().apply_to(label);
    let _ = writeln!(io::stderr(), "{label}: {}", harmless(&text.to_string()));
}

fn put(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

/// Keeps line ends, turns tabs into spaces, and escapes every other control character.
fn harmless(text: &str) -> String {
    let line = |line: &str| printable(&line.replace('\t', "    "), usize::MAX).to_string();
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}
