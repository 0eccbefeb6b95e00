//! What the reports show of a comparison: its intervals, and the cases that got worse.

use std::io;

use serde::Serialize;
use trialrun::{
    Decision, Outcome, RunResult,
    compare::{Change, Compare, Comparison},
    measure::Top,
    summary::NumberFormat,
};

use super::{
    numbers::{Axis, Bar},
    text::{NAME, case_key, clipped},
};

/// How many cases that got worse are named.
const LISTED: usize = 100;

/// A case that scored worse than in the base.
#[derive(Serialize)]
pub(super) struct WorseCase {
    /// The variant in which it did, if the report is of several.
    pub variant: Option<String>,
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub base: String,
    pub new: String,
}

/// The comparison, with a refusal as the error that a writer gives.
pub(super) fn between<C: PartialEq, A, B>(
    compare: &Compare,
    base: &Outcome<C, A>,
    new: &Outcome<C, B>,
) -> io::Result<Comparison> {
    compare.between(base, new).map_err(|why| io::Error::new(io::ErrorKind::InvalidInput, why))
}

/// The change with each interval that it has. Only the one that decides has the decision.
pub(super) fn bars(found: &Comparison) -> Vec<Bar> {
    let Some(change) = found.difference() else { return Vec::new() };
    let range = found.scoring().quantity.range().map(|[least, most]| [least - most, most - least]);
    let axis = Axis { format: found.change_format(), range };
    let intervals =
        [("On these cases", found.these_cases), ("On other cases like these", found.other_cases)];
    let bars = intervals.into_iter().filter(|(_, it)| it.is_some()).map(|(label, interval)| {
        let decides = interval == found.interval;
        let decision = if decides { found.decision } else { Decision::NotEvaluated };
        axis.bar(decision, change, interval).labelled(label)
    });
    match Vec::from_iter(bars) {
        bars if bars.is_empty() => vec![axis.bar(found.decision, change, None)],
        bars => bars,
    }
}

/// `change in points from the base`.
pub(super) fn title(found: &Comparison) -> String {
    let unit = if found.change_format().is_rate { " in points" } else { "" };
    format!("change{unit} from the base")
}

/// The cases that got worse in one comparison, from the largest loss.
pub(super) fn worse_cases(found: Option<&Comparison>) -> Top<WorseCase> {
    largest_losses(found.map(|found| (None, found)).into_iter())
}

/// The same for each of several variants. Those whose comparison did not pass come first.
pub(super) fn worse_cases_of_variants<'a, C: 'a, O: 'a>(
    runs: impl Iterator<Item = &'a RunResult<C, O>>,
) -> Top<WorseCase> {
    largest_losses(runs.filter_map(|run| Some((run.variant.as_deref(), run.comparison()?))))
}

fn largest_losses<'a>(
    comparisons: impl Iterator<Item = (Option<&'a str>, &'a Comparison)>,
) -> Top<WorseCase> {
    let mut losses = Vec::from_iter(comparisons.flat_map(|(variant, found)| {
        found.worse_and_better().0.iter().map(move |change| (variant, found, change))
    }));
    let has_passed = |found: &Comparison| found.decision == Decision::Passed;
    let size = |change: &Change| (change.new - change.base).abs();
    losses.sort_by(|a, b| {
        has_passed(a.1).cmp(&has_passed(b.1)).then(size(b.2).total_cmp(&size(a.2)))
    });
    let cases = losses.into_iter().map(|(variant, found, change)| {
        let format = NumberFormat::of(found.scoring());
        WorseCase {
            variant: variant.map(|name| clipped(name, NAME)),
            id: clipped(&change.id, NAME),
            key: case_key(&change.id),
            base: format.show(change.base),
            new: format.show(change.new),
        }
    });
    Top::of(cases, LISTED)
}
