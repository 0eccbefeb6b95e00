//! `trialrun show`.

use anyhow::{Result, bail};
use trialrun::{
    Item, Json, Metric,
    measure::{PASSED, Quantity, Scoring},
    summary::{counted, metric_value},
    view::{TrialResult, View},
};
use trialrun_project::{
    RunFolder,
    text::{shell_word, suggestion},
};

use crate::{
    exit::Exit,
    summary::{self, plain},
    terminal::say,
};

pub(super) fn show(dir: &RunFolder, case: Option<&str>) -> Result<Exit> {
    let recording = dir.journal().exists().then(|| dir.recording()).transpose()?;
    let outcome = match (recording, case) {
        (None, _) => RunFolder::read_outcome(dir.path())?,
        (Some(recording), _) if recording.is_finished() => recording.into_outcome()?,
        (Some(recording), Some(id)) => {
            // No gate has decided an unfinished run, so it is scored by the first.
            let guess = || Scoring::new(Quantity::success(recording.finished_items()));
            let scoring = dir.first_gate().map(|gate| gate.scoring()).unwrap_or_else(guess);
            return show_case(recording.finished_items().collect(), &scoring, id);
        }
        (Some(recording), None) => {
            let finished = counted(recording.finished_items().count(), "trial");
            say(format!(
                "UNFINISHED: {finished} finished so far. Unless it is still running, continue \
                 with:\n  trialrun resume {}",
                shell_word(dir.path())
            ))?;
            return Ok(Exit::Passed);
        }
    };
    match case {
        Some(id) => {
            show_case(Vec::from_iter(outcome.items()), &View::of(&outcome.result).scoring, id)
        }
        None => summary::print(&outcome, dir).map(|()| Exit::Passed),
    }
}

/// The trials that did not pass come last, so that they stay on the screen.
fn show_case(items: Vec<&Item<Json, Json>>, scoring: &Scoring, id: &str) -> Result<Exit> {
    let has_passed = |item| scoring.result(item) == TrialResult::Passed;
    let mut trials: Vec<_> = items.iter().copied().filter(|item| item.case().id == id).collect();
    let Some(first) = trials.first() else {
        let ids = items.iter().map(|item| &*item.case().id);
        bail!("the run has no finished trial of a case {id:?}{}", suggestion(id, ids));
    };
    let count = |result| trials.iter().filter(|item| scoring.result(item) == result).count();
    let (passed, all) = (count(TrialResult::Passed), counted(trials.len(), "trial"));
    match count(TrialResult::Unknown) {
        0 => say(format!("Case {id}: {passed} of {all} passed"))?,
        unknown => say(format!("Case {id}: {passed} of {all} passed, {unknown} unknown"))?,
    }
    say(field("value", &first.case().value.text()?))?;
    trials.sort_by_key(|item| !has_passed(item));
    trials.into_iter().try_for_each(|item| say(trial(item, scoring)))?;
    Ok(Exit::Passed)
}

fn trial(item: &Item<Json, Json>, scoring: &Scoring) -> String {
    let ending = match scoring.result(item) {
        TrialResult::TimedOut => "timed out",
        result => result.name(),
    };
    let took = item.attempts().next_back().map(|attempt| attempt.duration).unwrap_or_default();
    let mut lines = vec![format!("\nTrial {}: {ending} ({took:.1?})", item.trial())];
    for (attempt, number) in item.attempts().zip(1..) {
        lines.extend(attempt.annotations.iter().map(|(name, text)| field(name, text)));
        lines.extend(attempt.failure.map(|it| field(&format!("attempt {number}"), it.message())));
    }
    let output = item.output().map(plain).filter(|output| !output.is_empty());
    lines.extend(output.map(|output| field("output", &output)));
    if item.output().is_some() {
        lines.extend(item.failure().map(|failure| field("checks", failure.message())));
    }
    let checks = item.metrics().iter().filter(|metric| metric.name() != PASSED);
    lines.extend(checks.map(|metric| field(metric.name(), &finding(metric))));
    lines.join("\n")
}

fn finding(metric: &Metric) -> String {
    let value = metric_value(metric).unwrap_or("unknown".into());
    metric.reason().map(|reason| format!("{value}, {reason}")).unwrap_or(value)
}

/// Later lines are indented, so that an output cannot be mistaken for another field.
fn field(label: &str, text: &str) -> String {
    format!("  {label}: {}", text.replace('\n', "\n    "))
}
