//! The summary of a run with variants: the verdict, one ranked table, and what else to know.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};

use super::{
    numbers::NumberFormat,
    rows::{Rows, limited, wrapped},
    run::{LISTED, add_closing_rows, errors, short_score, size, usage},
};
use crate::{
    Decision,
    record::{Outcome, RunResult},
    text::{id, printable},
    view::{Column, ColumnKind, RankedTable, View},
};

/// How many characters of a variant's name the table shows.
const NAME: usize = 40;

pub(super) fn summary<C, O>(outcome: &Outcome<C, O>) -> String {
    let (whole, runs) = (&outcome.result, || outcome.variants.iter().map(|it| &it.result));
    let mut rows = Rows::of(outcome);
    if let Some(table) = whole.ranking().map(|ranking| ranking.table()) {
        rows.0 += &format!("\n\n{}\n", lines(&table).join("\n"));
        let key = table.key();
        rows.add("Table", [table.legend].into_iter().chain(key).map(|line| wrapped(&line)));
    }
    let of_each = |lines: &dyn Fn(&RunResult<C, O>) -> Vec<String>| {
        let named = runs().flat_map(|run| {
            let name = id(run.variant.as_deref().unwrap_or_default());
            let named = |line: String| match line.starts_with(&format!("\"{name}\"")) {
                true => wrapped(&line),
                false => wrapped(&format!("{name}: {line}")),
            };
            Vec::from_iter(lines(run).into_iter().map(named))
        });
        limited(Vec::from_iter(named).into_iter(), LISTED, "line")
    };
    rows.add("Replayed", of_each(&|run| run.replay_note().into_iter().collect()));
    rows.add("Run", size(outcome));
    if whole.unfinished.is_some() {
        let scoring = outcome.scoring();
        let so_far = |run: &RunResult<C, O>| {
            let score = short_score(scoring.score(&run.items), NumberFormat::of(&scoring));
            format!("{}: {score}", id(run.variant.as_deref().unwrap_or_default()))
        };
        rows.add("So far", runs().map(so_far));
    }
    rows.add("Not passed", of_each(&|run| not_passed(run, &whole.reason())));
    rows.add("Errors", of_each(&|run| errors(View::of(run).errors()).take(1).collect()));
    rows.add("Usage", usage(outcome));
    add_closing_rows(outcome, &mut rows);
    rows.0
}

/// Why each policy of a variant did not pass, unless the verdict has `said` so.
fn not_passed<C, O>(run: &RunResult<C, O>, said: &str) -> Vec<String> {
    let reasons =
        run.policies.iter().filter(|it| it.decision != Decision::Passed).map(|it| it.reason());
    reasons.filter(|reason| !said.contains(reason)).collect()
}

fn lines(table: &RankedTable) -> Vec<String> {
    let rows = table.columns.first().map_or(0, |column| column.cells.len() + 1);
    let mut lines = alloc::vec![String::new(); rows];
    for Column { title, kind, cells } in &table.columns {
        let cells = [*title].into_iter().chain(cells.iter().map(|cell| &**cell));
        let cells = Vec::from_iter(cells.map(|cell| printable(cell, NAME).to_string()));
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or_default();
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line += &match kind {
                ColumnKind::Number => format!("{cell:>width$}  "),
                _ => format!("{cell:width$}  "),
            };
        }
    }
    lines.iter().map(|line| line.trim_end().into()).collect()
}
