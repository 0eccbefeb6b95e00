//! The parts that the Markdown of a run, of its variants and of a comparison share.

use std::io::{self, Write};

use trialrun::{Decision, PublicationStatus, compare::Comparison, measure::Top};

use super::syntax::{ROWS, cell, code, drawing, prose, table};
use crate::report::{
    changes::{self, WorseCase},
    facts::Fact,
    numbers::count,
    numbers::drawings,
    overview::{About, Gate, Publications},
    verdict::{Remark, Verdict, title},
};

/// `title`, after the sign of `decision`.
pub(super) fn signed(decision: Decision, title: &str) -> String {
    let sign = match decision {
        Decision::Passed => "✅ ",
        Decision::Failed => "❌ ",
        Decision::Inconclusive => "⚠️ ",
        Decision::NotEvaluated => "",
    };
    format!("{sign}{title}")
}

/// The decision on the first line, and then its [reason].
pub(super) fn heading(verdict: &Verdict, about: &About, out: &mut impl Write) -> io::Result<()> {
    let variant = about.variant.as_deref().map(|name| format!(", variant {}", code(name)));
    let (name, variant) = (code(&about.experiment), variant.unwrap_or_default());
    writeln!(out, "## {}: {name}{variant}\n", signed(verdict.decision, verdict.title))?;
    reason(verdict, out)
}

/// The reason of a verdict, and a paragraph for each remark.
pub(super) fn reason(verdict: &Verdict, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "**Why:** {}.\n", prose(&verdict.reason))?;
    verdict.remarks.iter().try_for_each(|Remark { text, quote, command }| {
        let quoted = quote.as_deref().or(*command).map(|it| format!(" {}", code(it)));
        writeln!(out, "{text}{}\n", quoted.unwrap_or_default())
    })
}

/// Which run it is, and a list of its figures.
pub(super) fn about(about: &About, facts: &[Fact], out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "Run {}: {}.\n", code(&about.run_id), about.extent)?;
    for fact in facts {
        let notes = Some(fact.notes.join("; ")).filter(|notes| !notes.is_empty());
        let notes = notes.map(|notes| format!(" ({notes})")).unwrap_or_default();
        let metric = fact.metric.as_deref().map(|name| format!(" for {}", code(name)));
        let metric = metric.unwrap_or_default();
        writeln!(out, "- **{}:** {}{metric}{notes}", fact.label, fact.value)?;
    }
    Ok(())
}

pub(super) fn notes(notes: &[String], out: &mut impl Write) -> io::Result<()> {
    notes.iter().take(ROWS).try_for_each(|note| writeln!(out, "- **Note:** {}", prose(note)))
}

pub(super) fn gate_row(gate: &Gate<'_>) -> [String; 3] {
    let name = cell(&gate.name) + if gate.required { "" } else { " (optional)" };
    [name, signed(gate.decision, title(gate.decision)), prose(&gate.reason)]
}

/// The intervals of a comparison, and the cases that got worse.
pub(super) fn change(found: &Comparison, out: &mut impl Write) -> io::Result<()> {
    let bars = changes::bars(found);
    let rows = bars.iter().zip(drawings(&bars)).map(|(bar, marks)| {
        let about = bar.label.clone().unwrap_or_default();
        Ok([about, bar.estimate.text.clone(), bar.span().unwrap_or_default(), drawing(&marks)])
    });
    let title = format!("The {}", changes::title(found));
    table(&title, ["", "Change", "Interval", ""], rows, (bars.len(), "interval"), out)?;
    if let Some(bar) = bars.first() {
        writeln!(out, "\n{}.", bar.drawing().key())?;
    }
    worse_cases(&changes::worse_cases(Some(found)), out)
}

pub(super) fn worse_cases(worse: &Top<WorseCase>, out: &mut impl Write) -> io::Result<()> {
    let rows = worse.first.iter().map(|WorseCase { variant, id, base, new, .. }| {
        let variant = variant.as_deref().map(|name| format!(" in {}", cell(name)));
        Ok([cell(id) + &variant.unwrap_or_default(), base.clone(), new.clone()])
    });
    table("Cases that got worse", ["Case", "Base", "New"], rows, (worse.total, "case"), out)
}

pub(super) fn publications(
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
