//! The summary of a run: the verdict and its reason, then a screenful of rows.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};

use super::{
    numbers::{NumberFormat, duration, percent},
    reason::score_sentence,
    rows::{Rows, limited, more, wrapped},
};
use crate::{
    Decision, PublicationStatus,
    compare::{Change, Comparison},
    measure::{self, Latency, Score, same_case},
    policy::PolicyResult,
    record::{Attempt, Delivery, Item, Outcome, RunResult, Usage},
    suite::Tests,
    text::{counted, headline, id, printable},
    view::{ErrorGroup, Figures, View, group_errors},
};

/// How many characters of an output and of a message a line shows.
const OUTPUT: usize = 80;
const MESSAGE: usize = 160;
/// How many worst cases, errors and notes are listed.
pub(super) const LISTED: usize = 3;

pub(super) type RenderOutput<'a, O> = Option<&'a dyn Fn(&O) -> String>;

/// The summary of a run with one task.
pub(super) fn summary<C, O>(outcome: &Outcome<C, O>, render: RenderOutput<'_, O>) -> String {
    let (run, view) = (&outcome.result, View::of(&outcome.result));
    let (figures, mut rows) = (view.figures(), Rows::of(outcome));
    let format = NumberFormat::of(&view.scoring);
    rows.add("Replayed", run.replay_note());
    rows.add("Run", size(outcome));
    rows.add("Policies", limited(policies(run).into_iter(), 8, "result"));
    rows.add("Compared", run.comparison().map(changed_cases).unwrap_or_default());
    rows.add("Result", result(&view, &figures, format));
    rows.add("Cases", reliability(&figures, format));
    if let Some(tests) = Tests::of(&run.items) {
        super::tests::add_rows(&tests, &mut rows);
    }
    rows.add("Metrics", limited(other_metrics(&view), 4, "metric"));
    rows.add("Worst", worst_cases(&view, format, render));
    rows.add("Errors", errors(view.errors()));
    rows.add("Retries", retries(&view, &figures));
    rows.add("Latency", Latency::of(&run.items).map(latency));
    rows.add("Usage", usage(outcome));
    add_closing_rows(outcome, &mut rows);
    rows.0
}

/// What was published, the notes, and the files that changed.
pub(super) fn add_closing_rows<C, O>(outcome: &Outcome<C, O>, rows: &mut Rows) {
    let run = &outcome.result;
    rows.add("Published", publication(outcome));
    let notes = run.notices.iter().map(|it| wrapped(&printable(&it.to_string(), 400).to_string()));
    rows.add("Note", limited(notes, LISTED, "note"));
    let changed = run.conditions.files.iter().filter(|(_, hash)| hash.is_none());
    let changed =
        Vec::from_iter(changed.map(|it| format!("{}, during the run", printable(it.0, OUTPUT))));
    rows.add("Changed", limited(changed.into_iter(), LISTED, "file"));
}

pub(super) fn size<C, O>(outcome: &Outcome<C, O>) -> impl Iterator<Item = String> {
    let (run, parts) = (&outcome.result, outcome.parts());
    let (name, run_id, took) = (id(&run.experiment), id(&run.run_id), duration(run.duration));
    let trials = counted(parts.iter().map(|it| it.items().len()).sum::<usize>(), "trial");
    let cases = parts.iter().map(|it| it.items().chunk_by(same_case).count()).max();
    let cases = counted(cases.unwrap_or_default(), "case");
    let mut size = format!("{name} ({run_id}): {trials} of {cases} in {took}");
    if !run.resumed_at.is_empty() {
        size += &format!(", resumed {}", counted(run.resumed_at.len(), "time"));
    }
    let stop =
        parts.iter().find_map(|it| it.result.stopped).map(|stopped| match stopped.decided_at {
            Some(at) if outcome.variants.is_empty() => {
                format!("stopped early: decided at trial {at} of {} planned", stopped.planned)
            }
            _ => format!("stopped early: {} were planned", stopped.planned as usize * parts.len()),
        });
    [size].into_iter().chain(stop)
}

/// The cases that lost most against the base.
fn changed_cases(comparison: &Comparison) -> Vec<String> {
    let ((worse, better), format) =
        (comparison.worse_and_better(), NumberFormat::of(comparison.scoring()));
    let counts = format!(
        "{} did worse than in the base, and {} better",
        counted(worse.len(), "case"),
        better.len()
    );
    let line = |it: &Change| {
        format!("{}: {} to {}", id(&it.id), format.show(it.base), format.show(it.new))
    };
    [counts].into_iter().chain(worse.iter().take(LISTED).map(line)).collect()
}

/// Every policy, those that did not pass first. There are none if the reason covers the only one.
fn policies<C, O>(run: &RunResult<C, O>) -> Vec<String> {
    let deciding = run.deciding_policy();
    if deciding.is_some() && run.policies.len() == 1 {
        return Vec::new();
    }
    let mut policies = Vec::from_iter(&run.policies);
    policies.sort_by_key(|policy| policy.decision == Decision::Passed);
    let line = |policy: &PolicyResult| {
        let optional = if policy.required { "" } else { " (optional)" };
        let reason = if deciding == Some(policy) { "see above".into() } else { policy.reason() };
        wrapped(&format!("{}{optional} {}: {reason}", id(&policy.name), policy.decision))
    };
    policies.into_iter().map(line).collect()
}

fn result<C, O>(view: &View<'_, C, O>, figures: &Figures, format: NumberFormat) -> Vec<String> {
    let (View { run, scoring, .. }, total) = (view, figures.total);
    let seen = total
        .value()
        .map(|it| score_sentence(&scoring.quantity, format, total.tally, total.left_out, it));
    let mut lines = Vec::from_iter(seen);
    if let Some(item) = run.items.iter().find(|&item| scoring.score([item]).unknown > 0) {
        let fate = if total.left_out == 0 { "counted as failed" } else { "left out" };
        lines.push(format!("{} could not be scored ({fate})", counted(total.unknown, "trial")));
        let why = headline(scoring.why(item).unwrap_or("the metric has no usable value"));
        lines.push(format!("  such as {}: {}", id(&item.case().id), printable(why, MESSAGE)));
    }
    let mut note = format!(" (each end at {} confidence)", percent(figures.confidence));
    if let Some(interval) = figures.these_cases {
        lines.push(format!("on these cases: {}{note}", format.span(interval)));
        note.clear();
    }
    if let Some(interval) = figures.other_cases {
        lines.push(format!("on other cases like these: {}{note}", format.span(interval)));
    }
    lines.extend(run.stopped.map(|_| "the plain rate of a run that stops early is biased".into()));
    lines
}

fn reliability(figures: &Figures, format: NumberFormat) -> impl Iterator<Item = String> {
    let kinds = figures.reliability.as_ref().map(|cases| {
        let (always, flaky, never) = (cases.always_pass, cases.flaky, cases.always_fail);
        format!("{always} always passed, {flaky} flaky, {never} always failed")
    });
    let repeats = figures.repeats.map(|(k, all, any)| {
        let (all, any) = (format.show(all), format.show(any));
        format!("pass^{k} {all} (all {k} trials pass), pass@{k} {any} (at least one does)")
    });
    kinds.into_iter().chain(repeats)
}

fn other_metrics<C, O>(view: &View<'_, C, O>) -> impl ExactSizeIterator<Item = String> {
    let mut scores = measure::by_metric(&view.run.items);
    scores.retain(|&name, _| Some(name) != view.scoring.quantity.metric());
    scores.into_iter().map(|(name, score)| {
        let format = NumberFormat::new(!score.is_mean, None);
        let detail = match score.value() {
            None => String::new(),
            Some(_) if score.left_out > 0 => String::new(),
            Some(_) if score.is_mean => format!(" in {}", counted(score.tally.samples(), "trial")),
            Some(rate) => format!(" ({})", format.show(rate)),
        };
        format!("{}: {}{detail}", id(name), short_score(score, format))
    })
}

/// `3 of 5`, `3 of 5 with 1 unknown`, `mean 4.2` or `unknown`.
pub(super) fn short_score(score: Score, format: NumberFormat) -> String {
    let known = match score.value() {
        None => return "unknown".into(),
        Some(mean) if score.is_mean => format!("mean {}", format.show(mean)),
        Some(_) => {
            format!("{} of {}", score.tally.successes, score.tally.samples() + score.left_out)
        }
    };
    if score.left_out > 0 { format!("{known} with {} unknown", score.left_out) } else { known }
}

fn worst_cases<C, O>(
    view: &View<'_, C, O>,
    format: NumberFormat,
    render: RenderOutput<'_, O>,
) -> Vec<String> {
    let (worst, mut lines) = (view.worst_cases(LISTED), Vec::new());
    for case in &worst.first {
        let example = view.scoring.example(case.items);
        let why = example.and_then(|item| view.scoring.why(item)).map(headline);
        let why = why.map(|why| format!(": {}", printable(why, MESSAGE))).unwrap_or_default();
        lines.push(format!("{} ({}){why}", id(case.id), short_score(case.score, format)));
        if let Some((render, output)) = render.zip(example.and_then(Item::output)) {
            lines.push(format!("  output: {}", printable(&render(output), OUTPUT)));
        }
    }
    lines.extend(more(worst.total - worst.first.len(), "case"));
    lines
}

pub(super) fn errors(mut groups: Vec<ErrorGroup>) -> impl Iterator<Item = String> {
    groups.retain(|group| group.ended > 0);
    let line = |it: ErrorGroup| format!("{} × {}", it.ended, printable(&it.message, MESSAGE));
    limited(groups.into_iter().map(line), LISTED, "error")
}

fn retries<C, O>(view: &View<'_, C, O>, figures: &Figures) -> Vec<String> {
    let mut lines = Vec::new();
    if figures.retried > 0 {
        let first = figures.first_attempt.and_then(|first| {
            let (quantity, format) = (&view.scoring.quantity, NumberFormat::new(true, None));
            let passed =
                score_sentence(quantity, format, first.tally, first.left_out, first.value()?);
            Some(format!("; {passed} at the first attempt"))
        });
        let trials = counted(figures.retried, "trial");
        lines.push(format!("{trials} needed a retry{}", first.unwrap_or_default()));
    }
    let attempts = view.run.items.iter().flat_map(Item::attempts);
    if let throttled @ 1.. = attempts.filter(Attempt::is_throttled).count() {
        let attempts = counted(throttled, "attempt");
        lines.push(format!("{attempts} waited out a rate limit or an outage, which is no failure"));
    }
    lines
}

fn latency(Latency { p50, p90, p99, max }: Latency) -> String {
    let [p50, p90, p99, max] = [p50, p90, p99, max].map(duration);
    format!("median {p50}, p90 {p90}, p99 {p99}, longest {max}")
}

pub(super) fn usage<C, O>(outcome: &Outcome<C, O>) -> Option<String> {
    let [target, judges] = outcome.usage_of_target_and_judges();
    let Usage { input_tokens: sent, output_tokens: received, cost, replayed } =
        [target, judges].into_iter().sum();
    let [all, target, judges] =
        [cost, target.cost, judges.cost].map(|it| NumberFormat::PLAIN.show(it));
    let shares =
        if all == target { String::new() } else { format!(" (target {target}, judges {judges})") };
    let parts = [
        (sent.max(received) > 0).then(|| format!("{sent} tokens in, {received} out")),
        (cost != 0.0).then(|| format!("cost {all}{shares}")),
        (replayed > 0).then(|| counted(replayed, "response") + " replayed from the cache"),
    ];
    parts.into_iter().flatten().reduce(|all, part| format!("{all}; {part}"))
}

fn publication<C, O>(outcome: &Outcome<C, O>) -> Vec<String> {
    let status = match outcome.publication_status() {
        PublicationStatus::NotRequested => return Vec::new(),
        PublicationStatus::Succeeded => "everything arrived",
        PublicationStatus::PartiallyFailed => "an optional publication failed",
        PublicationStatus::Failed => "a required publication FAILED",
    };
    let failures = outcome.publications().filter_map(|publication| match &publication.delivery {
        Delivery::Failed(failure) => Some((Some(&*publication.name), failure)),
        _ => None,
    });
    [status.into()].into_iter().chain(errors(group_errors(failures, []))).collect()
}
