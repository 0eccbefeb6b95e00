//! The Markdown of one run.

use std::io::{self, Write};

use serde::Serialize;
use trialrun::{Decision, Publication, summary::headline, view::View};

use super::{
    sections::{self, gate_row},
    syntax::{ROWS, WIDTH, cell, table},
};
use crate::report::{
    numbers::{count, short_score},
    overview::{Gate, Overview},
    text::Excerpt,
};

pub(in crate::report) fn run<C, O: Serialize>(
    view: &View<'_, C, O>,
    sinks: &[Publication],
    out: &mut impl Write,
) -> io::Result<()> {
    let Overview { verdict, replay, about, facts, gates, tests, errors, publication, notices } =
        Overview::of(view, sinks);
    sections::heading(&verdict, &about, out)?;
    if let Some(replay) = replay {
        writeln!(out, "**Replayed:** {replay}.\n")?;
    }
    sections::about(&about, &facts, out)?;
    sections::notes(&notices, out)?;
    gate_table(gates, out)?;
    if let Some(found) = view.run.comparison() {
        sections::change(found, out)?;
    }
    let rows = tests.first.iter();
    let rows =
        rows.map(|it| Ok([cell(&it.name), it.passed.clone(), it.rate.clone(), cell(&it.message)]));
    table("Tests", ["Test", "Passed", "True rate", "Message"], rows, (tests.total, "test"), out)?;
    worst_cases(view, out)?;
    let rows =
        errors.first.iter().map(|it| Ok([cell(&it.message), count(it.ended), count(it.retried)]));
    table("Errors", ["Message", "Final", "Retried"], rows, (errors.total, "error"), out)?;
    sections::publications(&publication, out)
}

fn gate_table(mut gates: Vec<Gate<'_>>, out: &mut impl Write) -> io::Result<()> {
    gates.sort_by_key(|gate| (gate.decision == Decision::Passed, !gate.required));
    let rows = gates.iter().map(|gate| Ok(gate_row(gate)));
    table("Gates", ["Gate", "Decision", "Why"], rows, (gates.len(), "gate"), out)
}

fn worst_cases<C, O: Serialize>(view: &View<'_, C, O>, out: &mut impl Write) -> io::Result<()> {
    let (worst, scoring) = (view.worst_cases(ROWS), &view.scoring);
    let examples = worst.first.iter().filter_map(|it| Some((it.score, scoring.example(it.items)?)));
    let rows = examples.map(|(score, item)| {
        let output = item.output().map(|output| Excerpt::of(output, 8 * WIDTH)).transpose()?;
        let output = output.map(|output| cell(&output.text)).unwrap_or_default();
        let why = scoring.why(item).map(headline).map(cell).unwrap_or_default();
        Ok([cell(&item.case().id), short_score(scoring, score), why, output])
    });
    table("Worst cases", ["Case", "Result", "Why", "Output"], rows, (worst.total, "case"), out)
}
