//! The library's summary, with the rows that only the command line can add.

use std::{cmp::Reverse, slice};

use anyhow::Result;
use trialrun::{
    Item, Json, Metric, Outcome,
    measure::{Quantity, Scores},
    policy::Evidence,
    summary::printable,
};
use trialrun_providers::check::PASSED;

use crate::{
    run_dir::RunDir,
    terminal::{self, word},
};

/// The greatest `k` of pass^k that fits the line.
const REPEATS: u32 = 8;

pub(crate) fn print(outcome: &Outcome<Json, Json>, dir: &RunDir) -> Result<()> {
    let mut page = outcome.summary(plain).to_string();
    let log = Some(dir.worker_log()).filter(|log| log.exists());
    let report = Some(dir.report()).filter(|report| report.is_file());
    let success = Quantity::success(outcome.items());
    let scores = Scores::new(outcome.items(), &success);
    let rows = [
        ("pass^k", repeats(outcome, &scores)),
        ("Unknown", unbounded(outcome)),
        ("Logs", log.map(|log| log.display().to_string())),
        ("Report", report.map(|report| report.display().to_string())),
        ("Next", Some(next(outcome, &scores, dir))),
    ];
    for (label, text) in rows {
        page.extend(text.map(|text| format!("\n{label:11}{text}")));
    }
    terminal::verdict(outcome.decision(), page)
}

/// An output as a person would read it.
pub(crate) fn plain(output: &Json) -> String {
    output.plain().unwrap_or_else(|error| format!("(unreadable: {error})"))
}

/// Whether `item` counts as a success, if that is known.
pub(crate) fn passed<C, O>(item: &Item<C, O>, success: &Quantity) -> Option<bool> {
    let tally = Scores::new(slice::from_ref(item), success).total().tally;
    (tally.samples() > 0).then_some(tally.successes > 0)
}

/// How fast reliability falls as more trials of a case must all pass.
fn repeats(outcome: &Outcome<Json, Json>, scores: &Scores<'_, Json, Json>) -> Option<String> {
    let is_whole = outcome.result.stopped.is_none() && outcome.result.shard.is_none();
    let figures: Vec<_> =
        (1..=REPEATS).map_while(|k| scores.pass_all(k)).map(|it| format!("{it:.3}")).collect();
    let tells_more =
        figures.len() > 2 && scores.by_case().count() > 1 && scores.consistency().flaky > 0;
    (is_whole && tells_more)
        .then(|| format!("{} for k = 1 to {}", figures.join(", "), figures.len()))
}

/// What to do about a number that a gate on a rate cannot score. Only a run shows that a scorer
/// gives numbers.
fn unbounded(outcome: &Outcome<Json, Json>) -> Option<String> {
    outcome.result.policies.iter().find_map(|policy| {
        let Some(Evidence::Gate(gate)) = &policy.evidence else { return None };
        let Quantity::Rate { metric: gated } = &gate.rule.quantity else { return None };
        let item = outcome
            .items()
            .iter()
            .find(|item| item.metric(gated).is_some_and(|it| it.as_bool().is_none()))?;
        let (is_sum, metrics) = (gated == PASSED, item.metrics().iter());
        let is_gated =
            |it: &&Metric| if is_sum { it.interpretation().is_none() } else { it.name() == gated };
        let cause = metrics.filter(is_gated).find(|it| it.as_number().is_some())?;
        let why = match is_sum {
            true => "it is a number; say with at_least in its check what passes",
            false => "it is a number; give its gate a range, such as [0, 1]",
        };
        Some(
            printable(&format!("{} of case {}: {why}", cause.name(), item.case().id), 200)
                .to_string(),
        )
    })
}

fn next(outcome: &Outcome<Json, Json>, scores: &Scores<'_, Json, Json>, dir: &RunDir) -> String {
    if outcome.result.shard.is_some() {
        return format!("trialrun merge {} OTHER_SHARDS... --out DIR", dir.word());
    }
    let misses =
        scores.by_case().map(|(items, it)| (items.len() - it.tally.successes as usize, items));
    match misses.filter(|(misses, _)| *misses > 0).min_by_key(|(misses, _)| Reverse(*misses)) {
        Some((_, worst)) => {
            format!("trialrun show {} --case {}", dir.word(), word(&worst[0].case().id))
        }
        None => format!("trialrun show {}", dir.word()),
    }
}
