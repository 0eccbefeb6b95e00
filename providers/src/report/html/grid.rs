//! The grid of cases × trials, and the details of as many trials as a browser can load quickly.

use std::{io, mem};

use serde::Serialize;
use trialrun::{
    Item,
    measure::{ScoredCase, Scoring},
    view::{ErrorGroup, View},
};

use super::{
    page,
    reading::{self, Reading, Scored},
    text::{self, BYTES, CaseId, Text},
    trial::{Context, Trial, expected_fields},
};
use crate::report::text::{NAME, clipped, key};

/// How many cases are listed, from the worst, and how many trials can be opened.
const CASES: usize = 100_000;
const TRIALS: usize = 100_000;

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    id: CaseId,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(flatten)]
    scored: Scored,
    /// The number of each trial, unless they are 1, 2, 3 and so on.
    #[serde(skip_serializing_if = "Option::is_none")]
    numbers: Option<Vec<u32>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    /// What `rows` are scored by.
    metric: String,
    rows: Vec<Row>,
    all_gates: Option<Reading>,
    other_metrics: Vec<(String, Reading)>,
    errors: Vec<ErrorTrials>,
    expected_fields: Vec<String>,
    unlisted_cases: usize,
    unopened_trials: usize,
}

/// The trials that had an error: rows, each with its columns.
#[derive(Serialize)]
struct ErrorTrials {
    key: String,
    count: usize,
    cells: Vec<(usize, Vec<usize>)>,
}

/// Writes the trials' details, then the grid. They are two blocks, so that the page need not parse
/// the details until a trial is opened.
pub(super) fn write<C: Serialize, O: Serialize>(
    view: &View<'_, C, O>,
    errors: &[ErrorGroup],
    out: &mut impl io::Write,
) -> io::Result<()> {
    let (View { run, scoring, .. }, cases) = (view, view.rank(view.cases(), CASES));
    let (scorings, listed) = (view.scorings(), &cases.first);
    let rows = Vec::from_iter(listed.iter().map(|case| row(scoring, case)));
    let all_gates = reading::by_all(&scorings, listed);
    let marks = match &all_gates {
        Some(reading) => Vec::from_iter(reading.iter().map(|(row, it)| (*row, &*it.marks))),
        None => rows.iter().map(|row| &*row.scored.marks).enumerate().collect(),
    };
    let cells = Vec::from_iter(most_useful_first(&marks).take(TRIALS));
    let limit = text_limit(listed, &cells)?;
    let context = Context { scorings: &scorings, start: run.started_at, limit };
    let written = write_trials(listed, &cells, context, out)?;
    let grid = Data {
        metric: reading::name(scoring),
        other_metrics: reading::by_others(view, listed),
        errors: error_trials(errors, listed),
        expected_fields: expected_fields(run),
        unlisted_cases: cases.total - rows.len(),
        unopened_trials: run.items.len() - written,
        rows,
        all_gates,
    };
    page::block("grid", &grid, out)
}

fn text_limit<C: Serialize, O: Serialize>(
    cases: &[ScoredCase<'_, C, O>],
    cells: &[(usize, usize)],
) -> io::Result<usize> {
    let inputs = cases.iter().map(|case| text::length(&case.items[0].case().value));
    let mut lengths = inputs.collect::<io::Result<_>>()?;
    for &(row, column) in cells {
        Trial::add_lengths(&cases[row].items[column], &mut lengths)?;
    }
    Ok(text::limit(cells.len(), lengths))
}

/// Each entry is `[row, column, trial, input]` on a line of its own, so it can be parsed alone. The
/// input comes with the first entry of its case. Gives how many there was room for.
fn write_trials<C: Serialize, O: Serialize>(
    cases: &[ScoredCase<'_, C, O>],
    cells: &[(usize, usize)],
    context: Context<'_>,
    out: &mut impl io::Write,
) -> io::Result<usize> {
    let (mut written, mut bytes, mut has_input) = (0, 0, vec![false; cases.len()]);
    out.write_all(br#"<script type="application/json" id="trials-data">["#)?;
    for &(row, column) in cells {
        let item = &cases[row].items[column];
        let is_first = !mem::replace(&mut has_input[row], true);
        let input = is_first.then(|| Text::of(&item.case().value, context.limit)).transpose()?;
        let entry = page::json(&(row, column, Trial::of(item, context)?, input))?;
        writeln!(out, "{}\n{entry}", if written > 0 { "," } else { "" })?;
        (written, bytes) = (written + 1, bytes + entry.len());
        if bytes > BYTES {
            break;
        }
    }
    writeln!(out, "]</script>")?;
    Ok(written)
}

fn row<C, O>(scoring: &Scoring, case: &ScoredCase<'_, C, O>) -> Row {
    let (items, numbers) = (case.items, case.items.iter().map(Item::trial));
    Row {
        id: CaseId::of(case.id),
        tags: items[0].case().tags.iter().map(|tag| clipped(tag, NAME)).collect(),
        scored: Scored::of(scoring, items),
        numbers: numbers.clone().ne(1..=items.len() as u32).then(|| numbers.collect()),
    }
}

fn error_trials<C, O>(errors: &[ErrorGroup], cases: &[ScoredCase<'_, C, O>]) -> Vec<ErrorTrials> {
    let mut starts = Vec::from_iter(cases.iter().map(|case| case.items[0].sequence()).zip(0..));
    starts.sort_unstable();
    let cell = |&sequence: &u32| {
        let (_, row): (_, usize) =
            *starts[..starts.partition_point(|it| it.0 <= sequence)].last()?;
        Some((row, cases[row].items.binary_search_by_key(&sequence, Item::sequence).ok()?))
    };
    let of_group = |group: &ErrorGroup| {
        let cells = Vec::from_iter(group.trials.iter().filter_map(cell));
        let rows = cells.chunk_by(|a, b| a.0 == b.0);
        ErrorTrials {
            key: key(&group.message),
            count: group.trials.len(),
            cells: rows.map(|row| (row[0].0, row.iter().map(|it| it.1).collect())).collect(),
        }
    };
    errors.iter().map(of_group).collect()
}

/// The row and column of one trial that did not pass from each case, then of the other such trials,
/// then of the rest.
fn most_useful_first(rows: &[(usize, &str)]) -> impl Iterator<Item = (usize, usize)> {
    fn cells(&(row, marks): &(usize, &str), passed: bool) -> impl Iterator<Item = (usize, usize)> {
        let marks = marks.bytes().enumerate();
        let wanted = marks.filter(move |(_, mark)| mark.eq_ignore_ascii_case(&b'p') == passed);
        wanted.map(move |(column, _)| (row, column))
    }
    (rows.iter().flat_map(|row| cells(row, false).take(1)))
        .chain(rows.iter().flat_map(|row| cells(row, false).skip(1)))
        .chain(rows.iter().flat_map(|row| cells(row, true)))
}
