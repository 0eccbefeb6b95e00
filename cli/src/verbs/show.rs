//! `trialrun show`.

use anyhow::{Result, bail};
use trialrun::{
    Item, Json, Metric,
    journal::Recording,
    measure::{PASSED, Quantity, Scoring},
    summary::{counted, metric_value, on_one_line, printable},
    view::TrialResult,
};
use trialrun_project::{
    RunFolder,
    text::{shell_word, suggestion},
};

use crate::{
    exit::Exit,
    json,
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

pub(super) fn show(dir: &RunFolder, case: Option<&str>, as_json: bool) -> Result<Exit> {
    let recording = dir.journal().exists().then(|| dir.recording()).transpose()?;
    let outcome = match (recording, case) {
        (None, _) => RunFolder::read_outcome(dir.path())?,
        (Some(recording), _) if recording.is_finished() => recording.into_outcome()?,
        (Some(recording), Some(id)) => {
            // No gate has decided an unfinished run, so it is scored by the first.
            let guess = || Scoring::new(Quantity::success(recording.finished_items()));
            let scoring = dir.first_gate().map(|gate| gate.scoring()).unwrap_or_else(guess);
            return show_case(parts_so_far(&recording), &scoring, id);
        }
        (Some(recording), None) => {
            let finished = counted(recording.finished_items().count(), "trial");
            if as_json {
                json::print_no_verdict(
                    "unfinished",
                    format!("{finished} finished so far"),
                    Some(dir),
                )?;
                return Ok(Exit::Passed);
            }
            say(format!(
                "UNFINISHED: {finished} finished so far. Unless it is still running, continue \
                 with:\n  trialrun resume {}",
                shell_word(dir.path())
            ))?;
            return Ok(Exit::Passed);
        }
    };
    let print = if as_json { json::print_outcome } else { summary::print };
    let Some(id) = case else { return print(&outcome, dir).map(|()| Exit::Passed) };
    let parts = outcome.parts().iter().map(|part| Part {
        variant: part.result.variant.as_deref(),
        items: part.items().iter().collect(),
    });
    show_case(parts.collect(), &outcome.scoring(), id)
}

fn parts_so_far(recording: &Recording) -> Vec<Part<'_>> {
    let names = recording.variants();
    let mut parts = Vec::from_iter(
        (0..names.len().max(1))
            .map(|at| Part { variant: names.get(at).map(|name| &**name), items: Vec::new() }),
    );
    for item in recording.finished_items() {
        parts[item.variant() as usize].items.push(item);
    }
    parts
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
