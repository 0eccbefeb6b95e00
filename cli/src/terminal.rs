//! Results to stdout and remarks to stderr. Users' text stays text, and a closed pipe is no error.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
    path::Path,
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

/// Prints a remark. There is nowhere to report that this failed.
pub(crate) fn remark(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", harmless(&text.to_string()));
}

pub(crate) fn warn(text: impl Display) {
    labelled(Style::new().yellow(), "warning", text);
}

pub(crate) fn error(text: impl Display) {
    labelled(Style::new().red(), "error", text);
}

/// `text` as one word of a shell command.
pub(crate) fn word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into()
}

/// `path` as one word of a shell command.
pub(crate) fn path_word(path: &Path) -> String {
    word(&path.to_string_lossy())
}

/// `1 case`, `2 cases`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `; did you mean ...?` with the most similar of `known`, if any is close.
pub(crate) fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    let rated = known.into_iter().map(|it| (strsim::jaro(&given, &it.to_lowercase()), it));
    let best = rated.filter(|(likeness, _)| *likeness > 0.75).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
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

/// Keeps lines and tabs, and spells out whatever else could steer a terminal.
fn harmless(text: &str) -> String {
    let line = |line: &str| printable(&line.replace('\t', "    "), usize::MAX).to_string();
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}
