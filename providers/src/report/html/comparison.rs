//! The page that compares two runs.

use std::{
    collections::HashMap,
    io::{self, Write},
    slice,
};

use serde::Serialize;
use trialrun::{
    Item, Outcome,
    compare::{Change, Compare},
    measure::{Scoring, Top},
    policy::Unknown,
    summary::NumberFormat,
    view::View,
};

use super::{
    page,
    reading::marks,
    text::{self, CaseId, Text},
    trial::{Context, Trial, expected_fields},
};
use crate::report::{
    changes,
    numbers::{Bar, short_score},
    overview::About,
    text::{NAME, clipped},
    verdict::Verdict,
};

/// How many cases each list names, and how many trials of a case are drawn.
const LISTED: usize = 500;
const MARKS: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    #[serde(flatten)]
    verdict: Verdict,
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
    expected_fields: Vec<String>,
}

#[derive(Serialize)]
struct Changed {
    #[serde(flatten)]
    id: CaseId,
    input: Text,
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

    let before: HashMap<_, _> = scoring.by_case(base.items()).map(|it| (it.id, it.items)).collect();
    let after: HashMap<_, _> = scoring.by_case(new.items()).map(|it| (it.id, it.items)).collect();
    let pairs = |changes: &[&Change], is_gain: bool| {
        let pairs = changes.iter().map(|Change { id, .. }| {
            (
                Shown::of(&scoring, before[&**id], !is_gain),
                Shown::of(&scoring, after[&**id], is_gain),
            )
        });
        Top::of(pairs, LISTED)
    };
    let (regressed, improved) = (pairs(&Vec::from_iter(regressed), false), pairs(&improved, true));

    let mut lengths = Vec::new();
    for (base, new) in regressed.first.iter().chain(&improved.first) {
        lengths.push(text::length(&new.item.case().value)?);
        Trial::add_lengths(base.item, &mut lengths)?;
        Trial::add_lengths(new.item, &mut lengths)?;
    }
    let limit = text::limit(2 * (regressed.first.len() + improved.first.len()), lengths);
    let context = |start| Context { scorings: slice::from_ref(&scoring), start, limit };
    let list = |pairs: Top<(Shown<'_, C, A>, Shown<'_, C, B>)>| {
        let changed = pairs.first.iter().map(|(old, next)| {
            Ok(Changed {
                id: CaseId::of(&next.item.case().id),
                input: Text::of(&next.item.case().value, limit)?,
                base: old.side(&scoring, context(base.result.started_at))?,
                new: next.side(&scoring, context(new.result.started_at))?,
            })
        });
        io::Result::Ok(Top { first: changed.collect::<io::Result<_>>()?, total: pairs.total })
    };
    let (format, mut verdict) = (NumberFormat::of(&scoring), Verdict::of_comparison(&found));
    verdict
        .reason
        .extend(found.notes.iter().chain(&found.target_changes).map(|it| format!("; {it}")));
    let headline = format!("{}: {}.", verdict.title, verdict.reason);
    let data = Data {
        verdict,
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
        regressed: list(regressed)?,
        improved: list(improved)?,
        only_in_base: names(&found.only_in_base),
        only_in_new: names(&found.only_in_new),
        edited: names(&found.edited),
        expected_fields: expected_fields(&new.result),
    };
    page::write(&headline, &mut out, |out| page::block("comparison", &data, out))?;
    out.flush()
}

fn names(ids: &[String]) -> Top<String> {
    Top::of(ids.iter().map(|id| clipped(id, NAME)), LISTED)
}

/// The trials of a case in one run, and the one to show.
struct Shown<'a, C, O> {
    items: &'a [Item<C, O>],
    item: &'a Item<C, O>,
}

impl<'a, C, O: Serialize> Shown<'a, C, O> {
    /// With the best trial if this run did better on the case, and otherwise the worst.
    fn of(scoring: &Scoring, items: &'a [Item<C, O>], is_better: bool) -> Self {
        let sign = if is_better { -1.0 } else { 1.0 };
        let rank = |item| sign * scoring.sort_key(scoring.score([item]).value());
        let item = items.iter().min_by(|a, b| rank(a).total_cmp(&rank(b))).unwrap_or(&items[0]);
        Self { items, item }
    }

    fn side(&self, scoring: &Scoring, context: Context<'_>) -> io::Result<Side> {
        let Self { items, item } = *self;
        let is_drawn = scoring.quantity.is_rate() && items.len() <= MARKS;
        Ok(Side {
            result: short_score(scoring, scoring.score(items)),
            marks: if is_drawn { marks(scoring, items) } else { String::new() },
            number: item.trial(),
            trial: Trial::of(item, context)?,
        })
    }
}
