//! `trialrun show`.

use std::slice;

use anyhow::{Result, bail};
use trialrun::{Item, ItemStatus, Json, Metric, MetricValue, measure::Quantity};
use trialrun_providers::check::PASSED;

use crate::{
    exit::Exit,
    run_dir::RunDir,
    summary::{self, passed, plain},
    terminal::{counted, say, suggestion},
};

pub(super) fn show(dir: &RunDir, case: Option<&str>) -> Result<Exit> {
    let recording = dir.journal().exists().then(|| dir.recording()).transpose()?;
    let outcome = match (recording, case) {
        (Some(recording), Some(id)) => {
            let items: Vec<_> = recording.finished_items().collect();
            let checked = items.iter().find(|item| !item.metrics().is_empty());
            return show_case(&items, checked.map_or(&[], |item| slice::from_ref(item)), id);
        }
        (Some(recording), None) if !recording.is_finished() => {
            let finished = counted(recording.finished_items().count(), "trial");
            say(format!(
                "UNFINISHED: {finished} finished so far. Unless it is still running, continue \
                 with:\n  trialrun resume {}",
                dir.word()
            ))?;
            return Ok(Exit::Passed);
        }
        (Some(recording), None) => recording.into_outcome()?,
        (None, _) => RunDir::outcome(&dir.0)?,
    };
    match case {
        Some(id) => show_case(&Vec::from_iter(outcome.items()), outcome.items(), id),
        None => summary::print(&outcome, dir).map(|()| Exit::Passed),
    }
}

/// The trials that did not pass come last, where the eye ends up. The metrics of `sample` tell what
/// passing means.
fn show_case(items: &[&Item<Json, Json>], sample: &[Item<Json, Json>], id: &str) -> Result<Exit> {
    let success = Quantity::success(sample);
    let has_passed = |item| passed(item, &success) == Some(true);
    let mut trials: Vec<_> = items.iter().copied().filter(|item| item.case().id == id).collect();
    let Some(first) = trials.first() else {
        let ids = items.iter().map(|item| &*item.case().id);
        bail!("the run has no finished trial of a case {id:?}{}", suggestion(id, ids));
    };
    let passed = trials.iter().filter(|item| has_passed(item)).count();
    say(format!("Case {id}: {passed} of {} passed", counted(trials.len(), "trial")))?;
    say(field("value", &first.case().value.text()?))?;
    trials.sort_by_key(|item| !has_passed(item));
    trials.into_iter().try_for_each(|item| say(trial(item, &success)))?;
    Ok(Exit::Passed)
}

fn trial(item: &Item<Json, Json>, success: &Quantity) -> String {
    let ending = match (item.status(), passed(item, success)) {
        (ItemStatus::Succeeded, Some(true)) => "passed",
        (ItemStatus::Succeeded, Some(false)) => "failed",
        (ItemStatus::Succeeded | ItemStatus::EvaluationFailed, _) => "unknown",
        (ItemStatus::TimedOut, _) => "timed out",
        _ => "error",
    };
    let took = item.attempts().next_back().map(|attempt| attempt.duration).unwrap_or_default();
    let mut lines = vec![format!("\nTrial {}: {ending} ({took:.1?})", item.trial())];
    for (attempt, number) in item.attempts().zip(1..) {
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
    let value = match metric.value() {
        MetricValue::Boolean(Some(flag)) => flag.to_string(),
        MetricValue::Numeric(Some(number)) => number.to_string(),
        MetricValue::Text(Some(text)) => text.to_string(),
        _ => "unknown".into(),
    };
    metric.reason().map(|reason| format!("{value}, {reason}")).unwrap_or(value)
}

/// Later lines are indented, so that an output cannot pass for a part of the page.
fn field(label: &str, text: &str) -> String {
    format!("  {label}: {}", text.replace('\n', "\n    "))
}
