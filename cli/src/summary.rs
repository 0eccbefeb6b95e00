//! The library's summary, with the rows that only the command line can add.

use anyhow::Result;
use trialrun::{
    Json, Metric, Outcome,
    measure::{PASSED, Quantity},
    policy::Evidence,
    summary::printable,
    view::View,
};
use trialrun_project::{RunFolder, text::shell_word};

use crate::terminal;

/// The greatest `k` of pass^k that fits the line.
const REPEATS: u32 = 8;

pub(crate) fn print(outcome: &Outcome<Json, Json>, dir: &RunFolder) -> Result<()> {
    let mut page = outcome.summary(plain);
    let log = Some(dir.worker_log()).filter(|log| log.exists());
    let report = Some(dir.report()).filter(|report| report.is_file());
    let view = View::of(&outcome.result);
    let rows = [
        ("pass^k", repeats(&view)),
        ("Unknown", number_advice(outcome)),
        ("Logs", log.map(|log| log.display().to_string())),
        ("Report", report.map(|report| report.display().to_string())),
        ("Next", Some(next(&view, dir))),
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

/// How fast reliability falls as more trials of a case must all pass.
fn repeats(view: &View<'_, Json, Json>) -> Option<String> {
    let is_whole = view.run.stopped.is_none() && view.run.shard.is_none();
    let cases = view.scoring.reliability(&view.run.items);
    let figures: Vec<_> =
        (1..=REPEATS).map_while(|k| cases.pass_all(k)).map(|it| format!("{it:.3}")).collect();
    (is_whole && figures.len() > 2 && cases.count > 1 && cases.flaky > 0)
        .then(|| format!("{} for k = 1 to {}", figures.join(", "), figures.len()))
}

/// What to do when a scorer gave a number to a gate on a rate, which needs true or false. The
/// config alone cannot tell that a scorer gives numbers.
fn number_advice(outcome: &Outcome<Json, Json>) -> Option<String> {
    outcome.result.policies.iter().find_map(|policy| {
        let Some(Evidence::Gate(gate)) = &policy.evidence else { return None };
        let Quantity::Rate { metric: gated } = &gate.rule.quantity else { return None };
        let is_unusable = |metric: &Metric| metric.as_bool().is_none();
        let item = outcome.items().iter().find(|it| it.metric(gated).is_some_and(is_unusable))?;
        let (is_sum, metrics) = (gated == PASSED, item.metrics().iter());
        let is_gated =
            |it: &&Metric| if is_sum { it.interpretation().is_none() } else { it.name() == gated };
        let cause = metrics.filter(is_gated).find(|it| it.as_number().is_some())?;
        let why = match is_sum {
            true => "it is a number; say with at_least in its check what passes",
            false => "it is a number; give its gate a range, such as [0, 1]",
        };
        let advice = format!("{} of case {}: {why}", cause.name(), item.case().id);
        Some(printable(&advice, 200).to_string())
    })
}

fn next(view: &View<'_, Json, Json>, dir: &RunFolder) -> String {
    let dir = shell_word(dir.path());
    if view.run.shard.is_some() {
        return format!("trialrun merge {dir} OTHER_SHARDS... --out DIR");
    }
    match view.worst_cases(1).first.first() {
        Some(worst) => format!("trialrun show {dir} --case {}", shell_word(worst.id)),
        None => format!("trialrun show {dir}"),
    }
}
