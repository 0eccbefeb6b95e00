//! The headline figures of a run.

use serde::Serialize;
use trialrun::{RunResult, measure::Latency, summary::Highlights};

use super::{
    figure::{Axis, count, counted, duration},
    focus::Focus,
};

/// A headline figure.
#[derive(Serialize)]
pub(super) struct Fact {
    pub label: String,
    pub value: String,
    pub notes: Vec<String>,
}

/// Those that the run has.
pub(super) fn facts<C, O>(run: &RunResult<C, O>, focus: &Focus<'_>) -> Vec<Fact> {
    let highlights = Highlights::of(run, &focus.scores(&run.items));
    quality(run, &highlights, focus).chain(effort(run)).collect()
}

fn fact(label: &str, value: String, notes: impl IntoIterator<Item = Option<String>>) -> Fact {
    Fact { label: label.into(), value, notes: notes.into_iter().flatten().collect() }
}

/// The rate or mean with its two intervals, how repeatable the cases are, and what retries hid.
fn quality<C, O>(
    run: &RunResult<C, O>,
    highlights: &Highlights,
    focus: &Focus<'_>,
) -> impl Iterator<Item = Fact> + use<C, O> {
    let Highlights { total, these_cases, other_cases, repeats, retried, .. } = *highlights;
    let axis = focus.axis();
    // A gate that may stop early has an interval of its own, which is drawn with it.
    let these_cases = these_cases.filter(|_| focus.rule.is_none_or(|rule| !rule.stop_early));
    let result = fact(
        if axis.is_rate { "Pass rate" } else { "Mean" },
        total.value().map_or("unknown".into(), |value| axis.show(value)),
        [
            these_cases.map(|it| format!("{} on these cases", axis.figures().span(it))),
            other_cases.map(|it| format!("{} on others like them", axis.figures().span(it))),
            run.stopped.map(|_| "biased, since the run stopped early".into()),
            (total.unknown > 0)
                .then(|| format!("{} not scored", counted(total.unknown as usize, "trial"))),
        ],
    );
    let flaky = highlights.consistency.map(|cases| {
        let (always, never) = (count(cases.always_pass), count(cases.always_fail));
        let repeats = repeats.map(|(k, all, any)| {
            format!("pass^{k} {}, pass@{k} {}", axis.show(all), axis.show(any))
        });
        let steady = format!("{always} always pass, {never} always fail");
        fact("Flaky cases", count(cases.flaky), [Some(steady), repeats])
    });
    let retries = (retried > 0).then(|| {
        let first = highlights.first_attempt.and_then(|score| score.value());
        let first = first.map(|rate| format!("{} pass at the first attempt", axis.show(rate)));
        fact("Trials retried", count(retried as u64), [first])
    });
    [Some(result), flaky, retries].into_iter().flatten()
}

/// What the run took: time, tokens and money.
fn effort<C, O>(run: &RunResult<C, O>) -> impl Iterator<Item = Fact> {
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
    [latency, spent].into_iter().flatten()
}
