//! The library's summary, with the rows that only the command line can add.

use anyhow::Result;
use trialrun::{
    Json, Metric, Outcome,
    compare::Standing,
    measure::{PASSED, Quantity, Scoring},
    policy::PolicyResult,
    summary::{on_one_line, printable},
    view::View,
};
use trialrun_project::{RunFolder, text::shell_word};
use trialrun_providers::check::last_reply;

use crate::terminal;

/// The greatest `k` of pass^k that fits the line.
const REPEATS: u32 = 8;

pub(crate) fn print(outcome: &Outcome<Json, Json>, dir: &RunFolder) -> Result<()> {
    terminal::verdict(outcome.decision(), text(outcome, dir))
}

pub(crate) fn text(outcome: &Outcome<Json, Json>, dir: &RunFolder) -> String {
    // A summary has room for only the start of an output, which in a conversation is the system prompt.
    let reply = |output: &Json| last_reply(&output.text().ok()?);
    let mut page = outcome.summary(|output| reply(output).unwrap_or_else(|| plain(output)));
    let log = Some(dir.worker_log()).filter(|log| log.exists());
    let report = Some(dir.report()).filter(|report| report.is_file());
    let view = View::of(&outcome.result);
    let rows = [
        ("pass^k", repeats(&view)),
        ("Unknown", outcome.parts().iter().find_map(number_advice)),
        ("Logs", log.map(|log| log.display().to_string())),
        ("Report", report.map(|report| report.display().to_string())),
        ("Next", Some(next(outcome, dir).join(&format!("\n{:11}", "")))),
    ];
    for (label, text) in rows {
        page.extend(text.map(|text| format!("\n{label:11}{text}")));
    }
    page
}

/// An output as a person would read it.
pub(crate) fn plain(output: &Json) -> String {
    match output.text() {
        Ok(json) => serde_json::from_str(&json).unwrap_or_else(|_| on_one_line(&json)),
        Err(error) => format!("(unreadable: {error})"),
    }
}

/// The scoring of each gate of a run, its regression gate included.
pub(crate) fn scorings(run: &Outcome<Json, Json>) -> impl Iterator<Item = Scoring> {
    run.result.policies.iter().filter_map(PolicyResult::scoring)
}

/// How fast reliability falls as more trials of a case must all pass.
fn repeats(view: &View<'_, Json, Json>) -> Option<String> {
    let is_whole =
        view.run.stopped.is_none() && view.run.shard.is_none() && view.run.unfinished.is_none();
    let cases = view.scoring.reliability(&view.run.items);
    let figures: Vec<_> =
        (1..=REPEATS).map_while(|k| cases.pass_all(k)).map(|it| format!("{it:.3}")).collect();
    (is_whole && figures.len() > 2 && cases.count > 1 && cases.flaky > 0)
        .then(|| format!("{} for k = 1 to {}", figures.join(", "), figures.len()))
}

/// What to do when a scorer gave a number to a gate on a rate, which needs true or false. The
/// config alone cannot tell that a scorer gives numbers.
fn number_advice(outcome: &Outcome<Json, Json>) -> Option<String> {
    scorings(outcome).find_map(|gate| {
        let Quantity::Rate { metric: gated } = &gate.quantity else { return None };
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

/// The commands that are most worth running now.
fn next(outcome: &Outcome<Json, Json>, dir: &RunFolder) -> Vec<String> {
    let (run, path) = (&outcome.result, shell_word(dir.path()));
    if run.unfinished.is_some() {
        return vec![format!("trialrun resume {path}    (unless it is still running)")];
    }
    // The folder of a variant has no journal to merge.
    if run.shard.is_some() && run.variant.is_none() {
        return vec![format!("trialrun merge {path} OTHER_SHARDS... --out DIR")];
    }
    let variant = deciding_variant(outcome);
    let case = case_to_show(variant.unwrap_or(outcome));
    let case = case.map(|id| format!("trialrun show {path} --case {}", shell_word(id)));
    let folder = variant.and_then(|it| it.result.variant.as_deref()).map(|name| dir.variant(name));
    let folder = folder.filter(|folder| folder.artifact().exists());
    let folder = folder.map(|folder| format!("trialrun show {}", shell_word(folder.path())));
    match Vec::from_iter(case.into_iter().chain(folder)) {
        commands if commands.is_empty() => vec![format!("trialrun show {path}")],
        commands => commands,
    }
}

/// The best variant that has the run's decision, or else the best. The baseline comes last.
fn deciding_variant(outcome: &Outcome<Json, Json>) -> Option<&Outcome<Json, Json>> {
    let rows = outcome.result.ranking()?.variants.iter();
    let row = rows.min_by_key(|row| {
        (row.decision != outcome.decision(), row.standing == Standing::Baseline)
    })?;
    outcome.variant(&row.name)
}

/// The case that lost most, if a comparison gave the run its decision, and otherwise the worst.
fn case_to_show(run: &Outcome<Json, Json>) -> Option<&str> {
    let compared = run.result.comparison().filter(|found| found.decision == run.decision());
    let lost_most = compared.and_then(|found| found.worse_and_better().0.first());
    let worst = || Some(View::of(&run.result).worst_cases(1).first.first()?.id);
    lost_most.map(|change| &*change.id).or_else(worst)
}
