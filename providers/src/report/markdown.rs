//! GitHub-flavoured Markdown, short enough for a comment on a pull request.

use std::io::{self, Write};

use serde::Serialize;
use trialrun::{
    Decision, Publication, PublicationStatus,
    summary::{counted, printable},
    view::View,
};

use super::{
    numbers::{count, short_score},
    overview::{Gate, Overview, Publications},
    text::{Excerpt, escaped},
};

/// How many rows a table has, and how many characters of a text a cell shows.
const ROWS: usize = 10;
const WIDTH: usize = 120;

pub(super) fn write<C, O: Serialize>(
    view: &View<'_, C, O>,
    sinks: &[Publication],
    out: &mut impl Write,
) -> io::Result<()> {
    let Overview { decision, reason, replay, about, facts, gates, errors, publication, notices } =
        Overview::of(view, sinks);
    writeln!(out, "## {}: {}\n", verdict(decision), code(&about.experiment))?;
    writeln!(out, "**Why:** {}.\n", prose(&reason))?;
    if let Some(replay) = replay {
        writeln!(out, "**Replayed:** {replay}.\n")?;
    }
    writeln!(out, "Run {}: {}.\n", code(&about.run_id), about.extent)?;
    for fact in facts {
        let notes = Some(fact.notes.join("; ")).filter(|notes| !notes.is_empty());
        let notes = notes.map(|notes| format!(" ({notes})")).unwrap_or_default();
        writeln!(out, "- **{}:** {}{notes}", fact.label, fact.value)?;
    }
    for notice in notices.iter().take(ROWS) {
        writeln!(out, "- **Note:** {}", prose(notice))?;
    }
    gate_table(gates, out)?;
    worst_cases(view, out)?;
    let rows =
        errors.first.iter().map(|it| Ok([cell(&it.message), count(it.ended), count(it.retried)]));
    table("Errors", ["Message", "Final", "Retried"], rows, (errors.total, "error"), out)?;
    publication_table(&publication, out)
}

fn verdict(decision: Decision) -> &'static str {
    match decision {
        Decision::Passed => "✅ Passed",
        Decision::Failed => "❌ Failed",
        Decision::Inconclusive => "⚠️ Inconclusive",
        Decision::NotEvaluated => "No verdict",
    }
}

fn gate_table(mut gates: Vec<Gate<'_>>, out: &mut impl Write) -> io::Result<()> {
    gates.sort_by_key(|gate| (gate.decision == Decision::Passed, !gate.required));
    let rows = gates.iter().map(|gate| {
        let name = cell(&gate.name) + if gate.required { "" } else { " (optional)" };
        Ok([name, verdict(gate.decision).into(), prose(&gate.reason)])
    });
    table("Gates", ["Gate", "Decision", "Why"], rows, (gates.len(), "gate"), out)
}

fn worst_cases<C, O: Serialize>(view: &View<'_, C, O>, out: &mut impl Write) -> io::Result<()> {
    let (worst, scoring) = (view.worst_cases(ROWS), &view.scoring);
    let examples = worst.first.iter().filter_map(|it| Some((it.score, scoring.example(it.items)?)));
    let rows = examples.map(|(score, item)| {
        let output = item.output().map(|output| Excerpt::of(output, 8 * WIDTH)).transpose()?;
        let output = output.map(|output| cell(&output.text)).unwrap_or_default();
        let why = scoring.why(item).map(cell).unwrap_or_default();
        Ok([cell(&item.case().id), short_score(scoring, score), why, output])
    });
    table("Worst cases", ["Case", "Result", "Why", "Output"], rows, (worst.total, "case"), out)
}

fn publication_table(
    Publications { status, targets }: &Publications,
    out: &mut impl Write,
) -> io::Result<()> {
    let title = match status {
        PublicationStatus::NotRequested => return Ok(()),
        PublicationStatus::Succeeded => "Publication: everything arrived",
        PublicationStatus::PartiallyFailed => "Publication: an optional one failed",
        PublicationStatus::Failed => "Publication: a required one failed",
    };
    let rows = targets.iter().map(|it| {
        let error = it.error.as_deref().map(cell).unwrap_or_default();
        Ok([cell(&it.name), count(it.arrived), count(it.failed), error])
    });
    table(title, ["To", "Arrived", "Failed", "First error"], rows, (targets.len(), "target"), out)
}

/// A section with the first of `total` rows, unless there are none.
fn table<const N: usize>(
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
fn code(text: &str) -> String {
    let text = escaped(&printable(text, WIDTH).to_string());
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    if text.is_empty() { "*empty*".into() } else { format!("{fence}{gap}{text}{gap}{fence}") }
}

/// A code span in a table. Parsers disagree on whether a pipe after two backslashes ends the cell,
/// so a backslash before a pipe is spelled out.
fn cell(text: &str) -> String {
    code(text).replace(r"\|", r"\u{5c}|").replace('|', r"\|")
}

/// A sentence that may quote untrusted names. It must not start a line.
fn prose(text: &str) -> String {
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
