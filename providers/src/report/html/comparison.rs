//! The page that compares two runs.

use std::{borrow::Cow, collections::HashMap, io};

use serde::Serialize;
use trialrun::{
    Decision, Item, Outcome,
    compare::{Change, Compare},
};

use super::{
    List, block, embed,
    grid::{marks, text_limit},
    page,
    trial::Trial,
};
use crate::report::{
    Out,
    figure::{Axis, Bar},
    focus::Focus,
    overview::{About, NAME},
    text::{Excerpt, clipped},
};

/// How many cases each list names, and how many trials of a case are drawn.
const LISTED: usize = 500;
const MARKS: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    decision: Decision,
    reason: &'a str,
    base: About<'a>,
    new: About<'a>,
    cases: u32,
    means: Option<[String; 2]>,
    difference: Option<Bar>,
    /// The cases that passed in both, the base alone, the new run alone and neither, and McNemar's p.
    table: Option<([u32; 4], String)>,
    regressed: List<Changed<'a>>,
    improved: List<Changed<'a>>,
    only_in_base: List<Cow<'a, str>>,
    only_in_new: List<Cow<'a, str>>,
    edited: List<Cow<'a, str>>,
}

#[derive(Serialize)]
struct Changed<'a> {
    id: Cow<'a, str>,
    input: Excerpt,
    base: Side<'a>,
    new: Side<'a>,
}

/// A case in one run, with the trial that shows the change best.
#[derive(Serialize)]
struct Side<'a> {
    result: String,
    /// Of every trial, if they are few and can pass or fail.
    marks: String,
    number: u32,
    trial: Trial<'a>,
}

pub(in crate::report) fn write<C: Serialize + PartialEq, A: Serialize, B: Serialize>(
    compare: &Compare,
    base: &Outcome<C, A>,
    new: &Outcome<C, B>,
    out: &mut Out<'_>,
) -> io::Result<()> {
    let found = compare.between(base, new);
    let found = found.map_err(|invalid| io::Error::new(io::ErrorKind::InvalidInput, invalid))?;
    let lower_is_better = found.is_lower_better();
    let focus = Focus { quantity: found.quantity().clone(), rule: None, lower_is_better };
    let losses = found.changes.partition_point(|it| (it.new < it.base) != lower_is_better);
    let (regressed, improved) = found.changes.split_at(losses);
    let (mut improved, size) = (Vec::from_iter(improved), |it: &Change| (it.new - it.base).abs());
    improved.sort_by(|a, b| size(b).total_cmp(&size(a)));

    let limit = text_limit(3 * found.changes.len().min(2 * LISTED));
    let (before, after) = (Run::new(base, &focus, limit), Run::new(new, &focus, limit));
    let changed = |Change { id, .. }: &Change, is_gain: bool| {
        let case = after.cases[&**id][0].case();
        Ok(Changed {
            id: clipped(&case.id, NAME),
            input: Excerpt::of(&case.value, limit)?,
            base: before.side(id, !is_gain)?,
            new: after.side(id, is_gain)?,
        })
    };
    let range = focus.quantity.range().map(|[least, most]| [least - most, most - least]);
    let change = Axis { is_change: true, range, bound: found.bound(), ..focus.axis() };
    let reason = found.notes.iter().fold(found.reason(), |said, note| format!("{said}; {note}"));
    let data = Data {
        decision: found.decision,
        reason: &reason,
        base: About::of(&base.result),
        new: About::of(&new.result),
        cases: found.cases,
        means: found.means.map(|(base, new)| [base, new].map(|mean| focus.axis().show(mean))),
        difference: found.difference().map(|it| change.bar(found.decision, it, found.interval)),
        table: found.table.map(|it| {
            ([it.both, it.base_only, it.new_only, it.neither], Axis::PLAIN.show(it.p_value()))
        }),
        regressed: List::of(regressed.iter().map(|it| changed(it, false)), LISTED).transpose()?,
        improved: List::of(improved.iter().map(|it| changed(it, true)), LISTED).transpose()?,
        only_in_base: names(&found.only_in_base),
        only_in_new: names(&found.only_in_new),
        edited: names(&found.edited),
    };
    let headline = format!("{}: {reason}.", found.decision);
    page(&headline, out, |out| block("comparison", out, |out| embed(&data, out)))
}

fn names(ids: &[String]) -> List<Cow<'_, str>> {
    List::of(ids.iter().map(|id| clipped(id, NAME)), LISTED)
}

/// One of the two runs, by case.
struct Run<'a, C, O> {
    outcome: &'a Outcome<C, O>,
    focus: &'a Focus<'a>,
    cases: HashMap<&'a str, &'a [Item<C, O>]>,
    limit: usize,
}

impl<'a, C, O: Serialize> Run<'a, C, O> {
    fn new(outcome: &'a Outcome<C, O>, focus: &'a Focus<'a>, limit: usize) -> Self {
        let cases = focus.scores(outcome.items()).by_case();
        let cases = cases.map(|(items, _)| (&*items[0].case().id, items)).collect();
        Self { outcome, focus, cases, limit }
    }

    /// With the best trial if this run did better on the case, and otherwise the worst.
    fn side(&self, id: &str, is_better: bool) -> io::Result<Side<'a>> {
        let (focus, items) = (self.focus, self.cases[id]);
        let rank = |item| focus.merit(focus.score(item)) * if is_better { -1.0 } else { 1.0 };
        let shown = items.iter().min_by(|a, b| rank(a).total_cmp(&rank(b))).unwrap_or(&items[0]);
        let is_drawn = focus.quantity.is_rate() && items.len() <= MARKS;
        Ok(Side {
            result: focus.result(focus.scores(items).total()),
            marks: if is_drawn { marks(focus, items) } else { String::new() },
            number: shown.trial(),
            trial: Trial::of(shown, self.outcome.result.started_at, self.limit)?,
        })
    }
}
