//! The headline figures of a run.

use serde::Serialize;
use trialrun::{
    RunResult,
    measure::{self, Latency},
    stats::DEFAULT_CONFIDENCE,
};

use super::{
    figure::{Axis, count, counted, duration},
    focus::Focus,
};

/// The `k` of pass^k, where every case has that many trials.
const REPEATS: u32 = 5;

/// A headline figure.
#[derive(Serialize)]
pub(super) struct Fact {
    pub label: String,
    pub value: String,
    pub notes: Vec<String>,
}

/// Those that the run has.
pub(super) fn facts<C, O>(run: &RunResult<C, O>, focus: &Focus<'_>) -> Vec<Fact> {
    quality(run, focus).chain(effort(run, focus)).collect()
}

fn fact(label: &str, value: String, notes: impl IntoIterator<Item = Option<String>>) -> Fact {
    Fact { label: label.into(), value, notes: notes.into_iter().flatten().collect() }
}

/// The rate or mean with its two intervals, and how repeatable the cases are.
fn quality<C, O>(run: &RunResult<C, O>, focus: &Focus<'_>) -> impl Iterator<Item = Fact> {
    let (scores, axis, is_whole) = (focus.scores(&run.items), focus.axis(), run.stopped.is_none());
    let (total, confidence) =
        (scores.total(), focus.rule.map_or(DEFAULT_CONFIDENCE, |it| it.confidence));
    let these = total.tally.wilson(confidence).filter(|_| is_whole && axis.is_rate);
    // A gate that may stop early has an interval of its own, which is drawn with it.
    let these = these.filter(|_| focus.rule.is_none_or(|rule| !rule.stop_early));
    let others = scores.across_cases(confidence).filter(|_| is_whole);
    let result = fact(
        if axis.is_rate { "Pass rate" } else { "Mean" },
        total.value().map_or("unknown".into(), |value| axis.show(value)),
        [
            these.map(|it| format!("{} on these cases", axis.figures().span(it))),
            others.map(|it| format!("{} on others like them", axis.figures().span(it))),
            (!is_whole).then(|| "biased, since the run stopped early".into()),
            (total.unknown > 0)
                .then(|| format!("{} not scored", counted(total.unknown as usize, "trial"))),
        ],
    );

    let is_repeated = axis.is_rate && scores.by_case().any(|(items, _)| items.len() > 1);
    let flaky = is_repeated.then(|| {
        let cases = scores.consistency();
        let k = scores.by_case().map(|(_, score)| score.tally.samples()).fold(REPEATS, u32::min);
        let repeats = scores.pass_all(k).zip(scores.pass_any(k)).filter(|_| is_whole && k > 1);
        let (always, never) = (count(cases.always_pass), count(cases.always_fail));
        let repeats = repeats
            .map(|(all, any)| format!("pass^{k} {}, pass@{k} {}", axis.show(all), axis.show(any)));
        let steady = format!("{always} always pass, {never} always fail");
        fact("Flaky cases", count(cases.flaky), [Some(steady), repeats])
    });
    [result].into_iter().chain(flaky)
}

/// What the run took: retries, time, tokens and money.
fn effort<C, O>(run: &RunResult<C, O>, focus: &Focus<'_>) -> impl Iterator<Item = Fact> {
    let retried = run.items.iter().filter(|item| measure::retried(item)).count() as u64;
    let retries = (retried > 0).then(|| {
        let scores = focus.scores(&run.items);
        let first = scores.first_attempt().value().filter(|_| scores.total().tally.successes > 0);
        let first = first.filter(|_| focus.quantity.is_rate()).map(|rate| focus.axis().show(rate));
        fact(
            "Trials retried",
            count(retried),
            [first.map(|it| format!("{it} pass at the first attempt"))],
        )
    });
    let latency = Latency::of(&run.items).map(|Latency { p50, p90, p99, max }| {
        let [p50, p90, p99, max] = [p50, p90, p99, max].map(duration);
        fact(
            "Median latency",
            p50,
            [format!("p90 {p90}, p99 {p99}"), format!("longest {max}")].map(Some),
        )
    });
    let usage = run.usage();
    let spent = (!usage.is_empty()).then(|| {
        let (sent, received) = (usage.input_tokens, usage.output_tokens);
        let tokens = format!("{} tokens in, {} out", count(sent), count(received));
        let cached = (usage.replayed > 0)
            .then(|| format!("{} from the cache", counted(usage.replayed as usize, "response")));
        let notes = [(sent.max(received) > 0).then_some(tokens), cached];
        match usage.cost {
            0.0 => fact("Tokens", count(sent.saturating_add(received)), notes),
            cost => fact("Cost", Axis::PLAIN.show(cost), notes),
        }
    });
    [retries, latency, spent].into_iter().flatten()
}
