//! The Markdown of a run with variants.

use std::io::{self, Write};

use trialrun::{
    Decision, Outcome,
    summary::counted,
    view::{ColumnKind, View},
};

use super::{
    sections::{self, gate_row},
    syntax::{ROWS, cell, code, drawing, prose, table},
};
use crate::report::{numbers::count, overview::Gate, ranked_table::Table, variants::Variants};

/// How many variants the table has.
const VARIANTS: usize = 50;

pub(in crate::report) fn variants<C, O>(
    outcome: &Outcome<C, O>,
    out: &mut impl Write,
) -> io::Result<()> {
    let Variants { verdict, about, facts, table, worse, publication, notices, views } =
        Variants::of(outcome);
    sections::heading(&verdict, &about, out)?;
    let replays = views.iter().filter_map(|view| Some((name(view), view.run.replay_note()?)));
    for (name, replay) in replays.take(ROWS) {
        writeln!(out, "**Replayed:** in {}, {replay}.\n", code(name))?;
    }
    ranked_table(&table, out)?;
    sections::about(&about, &facts, out)?;
    sections::notes(&notices, out)?;
    sections::worse_cases(&worse, out)?;
    gates_not_passed(&views, &verdict.reason, out)?;
    errors(&views, out)?;
    sections::publications(&publication, out)
}

fn name<'a, C, O>(view: &View<'a, C, O>) -> &'a str {
    view.run.variant.as_deref().unwrap_or_default()
}

fn ranked_table(
    Table { columns, rows, legend, key }: &Table,
    out: &mut impl Write,
) -> io::Result<()> {
    let titles = Vec::from_iter(columns.iter().map(|column| column.title));
    let sides =
        columns.iter().map(|it| if it.kind == ColumnKind::Number { "--:|" } else { "---|" });
    writeln!(out, "| {} |\n|{}", titles.join(" | "), String::from_iter(sides))?;
    for row in rows.iter().take(VARIANTS) {
        let cells = columns.iter().zip(&row.cells).map(|(column, text)| match column.kind {
            ColumnKind::Name => cell(text),
            ColumnKind::Drawing if !text.is_empty() => drawing(text),
            _ => prose(text),
        });
        writeln!(out, "| {} |", Vec::from_iter(cells).join(" | "))?;
    }
    if rows.len() > VARIANTS {
        let more = counted(rows.len() - VARIANTS, "more variant");
        writeln!(out, "\nAnd {more}, in the run's `outcome.json`.")?;
    }
    let key = key.as_ref().map(|key| format!(" {key}."));
    writeln!(out, "\nIn the table, {}.{}\n", prose(legend), key.unwrap_or_default())
}

/// Leaves out the gate whose reason the verdict has `said`.
fn gates_not_passed<C, O>(
    views: &[View<'_, C, O>],
    said: &str,
    out: &mut impl Write,
) -> io::Result<()> {
    let gates = views
        .iter()
        .flat_map(|view| view.run.policies.iter().map(|policy| (name(view), Gate::of(policy))));
    let mut gates = Vec::from_iter(gates.filter(|(_, gate)| gate.decision != Decision::Passed));
    gates.sort_by_key(|(_, gate)| (!gate.required, gate.decision != Decision::Failed));
    if let Some(at) = gates.iter().position(|(_, gate)| said.contains(&gate.reason)) {
        gates.remove(at);
    }
    let rows = gates.iter().map(|(variant, gate)| {
        let [name, decision, why] = gate_row(gate);
        Ok([cell(variant), name, decision, why])
    });
    let header = ["Variant", "Gate", "Decision", "Why"];
    table("Other gates that did not pass", header, rows, (gates.len(), "gate"), out)
}

fn errors<C, O>(views: &[View<'_, C, O>], out: &mut impl Write) -> io::Result<()> {
    let all = views.iter().flat_map(|view| view.errors().into_iter().map(|it| (name(view), it)));
    let mut errors = Vec::from_iter(all.filter(|(_, error)| error.ended > 0));
    errors.sort_by_key(|(_, error)| std::cmp::Reverse(error.ended));
    let rows = errors.iter().map(|(name, it)| Ok([cell(name), cell(&it.message), count(it.ended)]));
    table("Errors", ["Variant", "Message", "Final"], rows, (errors.len(), "error"), out)
}
