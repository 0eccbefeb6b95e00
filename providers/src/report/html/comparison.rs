//! The page that compares two runs.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use serde::Serialize;
use trialrun::{
    Decision, Item, Outcome, Timestamp,
    compare::{Change, Compare},
    measure::{Scoring, Top},
    policy::Unknown,
    summary::NumberFormat,
    view::View,
};

use super::{
    grid::{marks, text_limit},
    page,
    trial::Trial,
};
use crate::report::{
    changes,
    numbers::{Bar, short_score},
    overview::About,
    text::{Excerpt, NAME, clipped},
};

/// How many cases each list names, and how many trials of a case are drawn.
const LISTED: usize = 500;
const MARKS: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    decision: Decision,
    reason: String,
    base: About,
    new: About,
    cases: u32,
    means: Option<[String; 2]>,
    /// The change, with each of its intervals.
    bars: Vec<Bar>,
    /// The cases that passed in both, the base alone, the new run alone and neither, and McNemar's p.
    table: Option<([u32; 4], String)>,
    regressed: Top<Changed>,
    improved: Top<Changed>,
    only_in_base: Top<String>,
    only_in_new: Top<String>,
    edited: Top<String>,
}

#[derive(Serialize)]
struct Changed {
    id: String,
    input: Excerpt,
    base: Side,
    new: Side,
}

/// A case in one run, with the trial that shows the change best.
#[derive(Serialize)]
struct Side {
    result: String,
    /// A letter for each trial, if there are few and they can pass or fail.
    marks: String,
    number: u32,
    trial: Trial,
}

/// Writes a page that shows how `new` differs from `base`. Settings that `compare` refuses are an
/// error of the kind [`InvalidInput`](io::ErrorKind::InvalidInput).
pub fn comparison<C: Serialize + PartialEq, A: Serialize, B: Serialize>(
    compare: &Compare,
    base: &Outcome<C, A>,
    new: &Outcome<C, B>,
    mut out: impl Write,
) -> io::Result<()> {
    let found = changes::between(compare, base, new)?;
    // Each side shows its unknown trials as unknown, however the comparison counted them.
    let mut scoring = found.scoring().clone();
    scoring.unknown = Unknown::Inconclusive;
    let (regressed, improved) = found.worse_and_better();
    let (mut improved, size) = (Vec::from_iter(improved), |it: &Change| (it.new - it.base).abs());
    improved.sort_by(|a, b| size(b).total_cmp(&size(a)));

    let limit = text_limit(3 * found.changes.len().min(2 * LISTED));
    let before: HashMap<_, _> = scoring.by_case(base.items()).map(|it| (it.id, it.items)).collect();
    let after: HashMap<_, _> = scoring.by_case(new.items()).map(|it| (it.id, it.items)).collect();
    let list = |changes: Vec<&Change>, is_gain: bool| {
        let mut first = Vec::new();
        for Change { id, .. } in changes.iter().take(LISTED) {
            first.push(Changed {
                id: clipped(id, NAME),
                input: Excerpt::of(&after[&**id][0].case().value, limit)?,
                base: side(&scoring, before[&**id], !is_gain, base.result.started_at, limit)?,
                new: side(&scoring, after[&**id], is_gain, new.result.started_at, limit)?,
            });
        }
        io::Result::Ok(Top { first, total: changes.len() })
    };
    let format = NumberFormat::of(&scoring);
    let remarks = found.notes.iter().chain(&found.target_changes);
    let reason = remarks.fold(found.reason(), |said, remark| format!("{said}; {remark}"));
    let headline = format!("{}: {reason}.", found.decision);
    let data = Data {
        decision: found.decision,
        reason,
        base: About::of(&View::of(&base.result)),
        new: About::of(&View::of(&new.result)),
        cases: found.cases,
        means: found.means.map(|(base, new)| [base, new].map(|mean| format.show(mean))),
        bars: changes::bars(&found),
        table: found.table.map(|it| {
            (
                [it.both, it.base_only, it.new_only, it.neither],
                NumberFormat::PLAIN.show(it.p_value()),
            )
        }),
        regressed: list(regressed.iter().collect(), false)?,
        improved: list(improved, true)?,
        only_in_base: names(&found.only_in_base),
        only_in_new: names(&found.only_in_new),
        edited: names(&found.edited),
    };
    page::write(&headline, &mut out, |out| page::block("comparison", &data, out))?;
    out.flush()
}

fn names(ids: &[String]) -> Top<String> {
    Top::of(ids.iter().map(|id| clipped(id, NAME)), LISTED)
}

/// With the best trial if this run did better on the case, and otherwise the worst.
fn side<C, O: Serialize>(
    scoring: &Scoring,
    items: &[Item<C, O>],
    is_better: bool,
    start: Timestamp,
    limit: usize,
) -> io::Result<Side> {
    let sign = if is_better { -1.0 } else { 1.0 };
    let rank = |item| sign * scoring.sort_key(scoring.score([item]).value());
    let shown = items.iter().min_by(|a, b| rank(a).total_cmp(&rank(b))).unwrap_or(&items[0]);
    let is_drawn = scoring.quantity.is_rate() && items.len() <= MARKS;
    Ok(Side {
        result: short_score(scoring, scoring.score(items)),
        marks: if is_drawn { marks(scoring, items) } else { String::new() },
        number: shown.trial(),
        trial: Trial::of(shown, start, limit)?,
    })
}
