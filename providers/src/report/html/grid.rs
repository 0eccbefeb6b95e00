//! The grid of cases × trials, and the details of as many trials as a browser can load quickly.

use std::{io, mem};

use serde::Serialize;
use trialrun::{
    Item,
    measure::{self, ScoredCase, Scoring},
    view::View,
};

use super::{page, trial::Trial};
use crate::report::{
    numbers::short_score,
    text::{Excerpt, NAME, clipped},
};

/// How many cases are listed, from the worst.
const CASES: usize = 100_000;
/// How many trials can be opened, and the bytes that they may take.
const TRIALS: usize = 100_000;
const BYTES: usize = 24 << 20;

#[derive(Serialize)]
struct Row {
    id: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    result: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
    marks: String,
    /// The number of each trial, unless they are 1, 2, 3 and so on.
    #[serde(skip_serializing_if = "Option::is_none")]
    numbers: Option<Vec<u32>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    metric: Option<String>,
    rows: Vec<Row>,
    unlisted_cases: usize,
    unopened_trials: usize,
}

/// The first letter of each trial's result, as a capital if it needed a retry.
pub(super) fn marks<C, O>(scoring: &Scoring, items: &[Item<C, O>]) -> String {
    let letter = |item| match char::from(scoring.result(item).name().as_bytes()[0]) {
        letter if measure::retried(item) => letter.to_ascii_uppercase(),
        letter => letter,
    };
    items.iter().map(letter).collect()
}

/// How many bytes of each text to keep, when there are so many trials to show.
pub(super) fn text_limit(trials: usize) -> usize {
    (BYTES / 3 / trials.max(1)).clamp(1000, 20_000)
}

/// Writes the trials' details, then the grid. They are two blocks, so that the page need not parse
/// the details until a trial is opened.
pub(super) fn write<C: Serialize, O: Serialize>(
    view: &View<'_, C, O>,
    out: &mut impl io::Write,
) -> io::Result<()> {
    let (View { run, scoring, .. }, cases) = (view, view.rank(view.cases(), CASES));
    let rows = Vec::from_iter(cases.first.iter().map(|case| row(scoring, case)));

    // Each entry is `[row, column, trial, input]` on a line of its own, so it can be parsed alone.
    // The input comes with the first entry of its case.
    let (limit, mut has_input) = (text_limit(run.items.len()), vec![false; rows.len()]);
    let (mut written, mut bytes) = (0, 0);
    out.write_all(br#"<script type="application/json" id="trials-data">["#)?;
    for (row, column) in most_useful_first(&rows).take(TRIALS) {
        let item = &cases.first[row].items[column];
        let is_first = !mem::replace(&mut has_input[row], true);
        let input = is_first.then(|| Excerpt::of(&item.case().value, limit)).transpose()?;
        let entry = page::json(&(row, column, Trial::of(item, run.started_at, limit)?, input))?;
        writeln!(out, "{}\n{entry}", if written > 0 { "," } else { "" })?;
        (written, bytes) = (written + 1, bytes + entry.len());
        if bytes > BYTES {
            break;
        }
    }
    writeln!(out, "]</script>")?;
    let grid = Data {
        metric: scoring.quantity.metric().map(|name| clipped(name, NAME)),
        unlisted_cases: cases.total - rows.len(),
        unopened_trials: run.items.len() - written,
        rows,
    };
    page::block("grid", &grid, out)
}

fn row<C, O>(scoring: &Scoring, case: &ScoredCase<'_, C, O>) -> Row {
    let (items, numbers) = (case.items, case.items.iter().map(Item::trial));
    Row {
        id: clipped(case.id, NAME),
        tags: items[0].case().tags.iter().map(|tag| clipped(tag, NAME)).collect(),
        result: short_score(scoring, case.score),
        why: scoring.example(items).and_then(|item| scoring.why(item)).map(|why| clipped(why, 120)),
        marks: marks(scoring, items),
        numbers: numbers.clone().ne(1..=items.len() as u32).then(|| numbers.collect()),
    }
}

/// The row and column of one trial that did not pass from each case, then of the other such trials,
/// then of the rest.
fn most_useful_first(rows: &[Row]) -> impl Iterator<Item = (usize, usize)> {
    let cells = move |row: usize, passed: bool| {
        let marks = rows[row].marks.bytes().enumerate();
        let wanted = marks.filter(move |(_, mark)| mark.eq_ignore_ascii_case(&b'p') == passed);
        wanted.map(move |(column, _)| (row, column))
    };
    ((0..rows.len()).flat_map(move |row| cells(row, false).take(1)))
        .chain((0..rows.len()).flat_map(move |row| cells(row, false).skip(1)))
        .chain((0..rows.len()).flat_map(move |row| cells(row, true)))
}
