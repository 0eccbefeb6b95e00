//! `trialrun show`.

use anyhow::{Result, bail};
use trialrun::{
    Item, Json, Metric,
    measure::{PASSED, Scoring},
    suite,
    summary::{counted, metric_value, on_one_line, printable},
    view::TrialResult,
};
use trialrun_project::{RunFolder, text::suggestion};

use crate::{
    exit::Exit,
    summary::{self, plain},
    terminal::say,
};

/// How many characters of a variant's name are shown.
const NAME: usize = 200;

/// The finished trials of one variant, or of a run that has none.
struct Part<'a> {
    variant: Option<&'a str>,
    items: Vec<&'a Item<Json, Json>>,
}

pub(super) fn show(dir: &RunFolder, case: Option<&str>) -> Result<Exit> {
    let outcome = RunFolder::read_so_far(dir.path())?;
    let Some(id) = case else { return summary::print(&outcome, dir).map(|()| Exit::Passed) };
    let parts = outcome.parts().iter().map(|part| Part {
        variant: part.result.variant.as_deref(),
        items: part.items().iter().collect(),
    });
    // No gate has decided an unfinished run, so it is scored by the first.
    let gate = outcome.result.unfinished.and_then(|_| dir.first_gate());
    show_case(parts.collect(), &gate.map_or_else(|| outcome.scoring(), |it| it.scoring()), id)
}

/// The trials of a variant that did not pass come last, so that they stay on the screen.
fn show_case(mut parts: Vec<Part<'_>>, scoring: &Scoring, id: &str) -> Result<Exit> {
    let cases = || parts.iter().flat_map(|part| part.items.iter().map(|&item| item.case()));
    let Some(case) = cases().find(|case| case.id == id) else {
        let ids = cases().map(|case| &*case.id);
        bail!("the run has no finished trial of a case {id:?}{}", suggestion(id, ids));
    };
    let value = field("value", &on_one_line(&case.value.text()?));
    for Part { items, .. } in &mut parts {
        items.retain(|item| item.case().id == id);
        items.sort_by_key(|item| scoring.result(item) != TrialResult::Passed);
    }
    let of_variant = |part: &Part<'_>| {
        part.variant.map(|name| format!(" in variant \"{}\"", printable(name, NAME)))
    };
    for part in &parts {
        let variant = of_variant(part).unwrap_or_default();
        say(format!("Case {id}{variant}: {}", tally(&part.items, scoring)))?;
    }
    say(value)?;
    for part in &parts {
        let variant = of_variant(part).filter(|_| parts.len() > 1).unwrap_or_default();
        part.items.iter().try_for_each(|item| say(trial(item, &variant, scoring)))?;
    }
    Ok(Exit::Passed)
}

/// `3 of 5 trials passed, 1 unknown`.
fn tally(trials: &[&Item<Json, Json>], scoring: &Scoring) -> String {
    let count = |result| trials.iter().filter(|item| scoring.result(item) == result).count();
    let (passed, all) = (count(TrialResult::Passed), counted(trials.len(), "trial"));
    match count(TrialResult::Unknown) {
        _ if trials.is_empty() => "no finished trial".into(),
        0 => format!("{passed} of {all} passed"),
        unknown => format!("{passed} of {all} passed, {unknown} unknown"),
    }
}

fn trial(item: &Item<Json, Json>, variant: &str, scoring: &Scoring) -> String {
    let ending = match scoring.result(item) {
        TrialResult::TimedOut => "timed out",
        result => result.name(),
    };
    let took = item.attempts().next_back().map(|attempt| attempt.duration).unwrap_or_default();
    let mut lines = vec![format!("\nTrial {}{variant}: {ending} ({took:.1?})", item.trial())];
    for (attempt, number) in item.attempts().zip(1..) {
        lines.extend(
            attempt
                .annotations
                .iter()
                .filter(|it| it.0 != suite::RAN)
                .map(|(name, text)| field(name, text)),
        );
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
