//! The grid of cases × trials, and as much of what is behind its cells as a browser opens quickly.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use serde::Serialize;
use trialrun::{Item, RunResult, measure};

use super::{block, embed, trial::Trial};
use crate::report::{
    Out,
    focus::{Focus, Mark, Scored},
    overview::NAME,
    text::{Excerpt, clipped},
};

/// How many cases are listed, from the worst.
const CASES: usize = 100_000;
/// How many trials can be opened, and the bytes that they may take.
const TRIALS: usize = 100_000;
const BYTES: usize = 24 << 20;

pub(super) struct Grid<'a, C, O> {
    run: &'a RunResult<C, O>,
    focus: &'a Focus<'a>,
    cases: Vec<Scored<'a, C, O>>,
    rows: Vec<Row<'a>>,
    unlisted: usize,
}

#[derive(Serialize)]
struct Row<'a> {
    id: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<Cow<'a, str>>,
    result: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<Cow<'a, str>>,
    marks: String,
    /// The number of each trial, unless they are 1, 2, 3 and so on.
    #[serde(skip_serializing_if = "Option::is_none")]
    numbers: Option<Vec<u32>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    metric: Option<Cow<'a, str>>,
    rows: &'a [Row<'a>],
    unlisted_cases: usize,
    unopened_trials: usize,
}

/// The first letter of each trial's [`Mark`], as a capital if it needed a retry.
pub(super) fn marks<C, O>(focus: &Focus<'_>, items: &[Item<C, O>]) -> String {
    let letter = |item| match char::from(focus.mark(item).name().as_bytes()[0]) {
        letter if measure::retried(item) => letter.to_ascii_uppercase(),
        letter => letter,
    };
    items.iter().map(letter).collect()
}

/// How many bytes of each text to keep, when there are so many trials to show.
pub(super) fn text_limit(trials: usize) -> usize {
    (BYTES / 3 / trials.max(1)).clamp(1000, 20_000)
}

impl<'a, C: Serialize, O: Serialize> Grid<'a, C, O> {
    pub(super) fn new(run: &'a RunResult<C, O>, focus: &'a Focus<'a>) -> Self {
        let (cases, total) = focus.worst(&run.items, CASES, |_| true);
        let unlisted = total - cases.len();
        let row = |&Scored { items, score }: &Scored<'a, C, O>| {
            let numbers = items.iter().map(Item::trial);
            let why = focus.culprit(items).and_then(|item| focus.why(item));
            Row {
                id: clipped(&items[0].case().id, NAME),
                tags: items[0].case().tags.iter().map(|tag| clipped(tag, NAME)).collect(),
                result: focus.result(score),
                why: why.map(|why| clipped(why, 120)),
                marks: marks(focus, items),
                numbers: numbers.clone().ne(1..=items.len() as u32).then(|| numbers.collect()),
            }
        };
        Self { run, focus, rows: cases.iter().map(row).collect(), cases, unlisted }
    }

    /// The trials come in a block of their own, which the page parses only when it needs one.
    pub(super) fn write(&self, out: &mut Out<'_>) -> io::Result<()> {
        let mut opened = 0;
        block("trials", out, |out| self.write_trials(out).map(|count| opened = count))?;
        let data = Data {
            metric: self.focus.quantity.metric().map(|name| clipped(name, NAME)),
            rows: &self.rows,
            unlisted_cases: self.unlisted,
            unopened_trials: self.run.items.len() - opened,
        };
        block("grid", out, |out| embed(&data, out))
    }

    /// Writes `[row, column, trial, input]` until the room is used up, and says how many it wrote.
    /// The input comes with the first trial of its case. Each has a line, so it can be parsed alone.
    fn write_trials(&self, out: &mut Out<'_>) -> io::Result<usize> {
        let limit = text_limit(self.run.items.len());
        let (mut has_input, mut entry) = (vec![false; self.rows.len()], Vec::new());
        let (mut count, mut bytes) = (0, 0);
        out.write_all(b"[")?;
        for (row, column) in self.most_telling_first().take(TRIALS) {
            let item = &self.cases[row].items[column];
            let is_first = !std::mem::replace(&mut has_input[row], true);
            let input = is_first.then(|| Excerpt::of(&item.case().value, limit)).transpose()?;
            entry.clear();
            entry.extend(if count > 0 { ",\n" } else { "\n" }.bytes());
            embed(&(row, column, Trial::of(item, self.run.started_at, limit)?, input), &mut entry)?;
            entry.push(b'\n');
            out.write_all(&entry)?;
            (count, bytes) = (count + 1, bytes + entry.len());
            if bytes > BYTES {
                break;
            }
        }
        out.write_all(b"]").map(|()| count)
    }

    /// One trial that did not pass from each case, then the other such trials, then the rest.
    fn most_telling_first(&self) -> impl Iterator<Item = (usize, usize)> {
        let cells = move |row: usize, passed: bool| {
            let is_pass = |mark: u8| mark.eq_ignore_ascii_case(&Mark::Passed.name().as_bytes()[0]);
            let marks = self.rows[row].marks.bytes().enumerate();
            marks.filter(move |&(_, mark)| is_pass(mark) == passed).map(move |(at, _)| (row, at))
        };
        let rows = || 0..self.rows.len();
        (rows().flat_map(move |row| cells(row, false).take(1)))
            .chain(rows().flat_map(move |row| cells(row, false).skip(1)))
            .chain(rows().flat_map(move |row| cells(row, true)))
    }
}
