//! The ways in which the grid can score its trials: by all gates, by one, or by another metric.

use serde::Serialize;
use trialrun::{
    Item,
    measure::{self, Quantity, ScoredCase, Scoring},
    summary::headline,
    view::{TrialResult, View},
};

use crate::report::{
    numbers::{count, short_score},
    text::{NAME, clipped},
};

/// The bytes that the metrics to choose from may take, and about how many a case takes in each.
const BYTES: usize = 4 << 20;
const BARE_CASE: usize = 60;
/// How many bytes of a case's reason are shown.
const WHY: usize = 120;

/// How one case did.
#[derive(Serialize)]
pub(super) struct Scored {
    pub result: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    pub marks: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    flaky: bool,
}

/// The cases from the worst, each with its row in the grid.
pub(super) type Reading = Vec<(usize, Scored)>;

impl Scored {
    pub(super) fn of<C, O>(scoring: &Scoring, items: &[Item<C, O>]) -> Self {
        let score = scoring.score(items);
        Self {
            result: short_score(scoring, score),
            why: scoring.example(items).and_then(|item| why(scoring, item)),
            marks: marks(scoring, items),
            flaky: !score.is_mean && score.tally.successes > 0 && score.tally.failures > 0,
        }
    }
}

fn why<C, O>(scoring: &Scoring, item: &Item<C, O>) -> Option<String> {
    let why = scoring.shortfall(item).or_else(|| Some(headline(scoring.why(item)?).into()));
    why.map(|why| clipped(&why, WHY))
}

pub(super) fn marks<C, O>(scoring: &Scoring, items: &[Item<C, O>]) -> String {
    items.iter().map(|item| mark(scoring.result(item), item)).collect()
}

/// The first letter of a trial's result, as a capital if it needed a retry.
fn mark<C, O>(result: TrialResult, item: &Item<C, O>) -> char {
    let letter = char::from(result.name().as_bytes()[0]);
    if measure::retried(item) { letter.to_ascii_uppercase() } else { letter }
}

/// What a reader calls `scoring`: its metric, with the bound if that tells which trials pass.
pub(super) fn name(scoring: &Scoring) -> String {
    let metric = scoring.quantity.metric().map_or("task succeeded".into(), |it| clipped(it, NAME));
    scoring.requirement().map_or(metric.clone(), |required| format!("{metric}, {required}"))
}

/// A trial passes only if it does by each of `scorings`. `None` if there is only one.
pub(super) fn by_all<C, O>(
    scorings: &[Scoring],
    cases: &[ScoredCase<'_, C, O>],
) -> Option<Reading> {
    if scorings.len() < 2 {
        return None;
    }
    let scored = cases.iter().map(|ScoredCase { items, .. }| {
        let results = Vec::from_iter(
            items.iter().filter_map(|it| Some((Scoring::worst_result(scorings, it)?, it))),
        );
        let trials = |wanted| results.iter().filter(|((result, _), _)| *result == wanted).count();
        let (passed, unknown) = (trials(TrialResult::Passed), trials(TrialResult::Unknown));
        let example = results.iter().find(|((result, _), _)| *result != TrialResult::Passed);
        let scored = Scored {
            result: format!("{}/{}", count(passed), count(items.len())),
            why: example.and_then(|&((_, scoring), item)| why(scoring, item)),
            marks: results.iter().map(|&((result, _), item)| mark(result, item)).collect(),
            flaky: passed > 0 && passed + unknown < items.len(),
        };
        (passed as f64 / items.len() as f64, scored)
    });
    Some(worst_first(scored))
}

/// By each further gate and then each further boolean metric, while there is room.
pub(super) fn by_others<C, O>(
    view: &View<'_, C, O>,
    cases: &[ScoredCase<'_, C, O>],
) -> Vec<(String, Reading)> {
    let (mut scorings, items) = (view.scorings(), &view.run.items);
    let room = BYTES / (items.len() + BARE_CASE * cases.len()).max(1);
    for (name, _) in measure::by_metric(items).into_iter().filter(|(_, score)| !score.is_mean) {
        if scorings.iter().all(|it| it.quantity.metric() != Some(name)) {
            scorings.push(Scoring::new(Quantity::Rate { metric: name.into() }));
        }
    }
    let reading = |scoring: &Scoring| {
        let key = |items| scoring.sort_key(scoring.score(items).value());
        worst_first(cases.iter().map(|case| (key(case.items), Scored::of(scoring, case.items))))
    };
    scorings.iter().skip(1).take(room).map(|scoring| (name(scoring), reading(scoring))).collect()
}

fn worst_first(scored: impl Iterator<Item = (f64, Scored)>) -> Reading {
    let mut rows = Vec::from_iter(scored.enumerate());
    rows.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0));
    rows.into_iter().map(|(row, (_, scored))| (row, scored)).collect()
}
