//! The headline figures of a run.

use serde::Serialize;
use trialrun::{
    Usage,
    measure::Latency,
    summary::{NumberFormat, counted},
    view::{Figures, View},
};

use super::numbers::{count, duration};

/// A headline figure.
#[derive(Serialize)]
pub(super) struct Fact {
    pub label: String,
    pub value: String,
    pub notes: Vec<String>,
}

/// The rate or mean, flaky cases, retries, latency and usage, as far as the run has them.
pub(super) fn facts<C, O>(view: &View<'_, C, O>) -> Vec<Fact> {
    let (run, figures, format) = (view.run, view.figures(), NumberFormat::of(&view.scoring));
    let Figures { total, these_cases, other_cases, repeats, retried, .. } = figures;
    // A gate that may stop early has an interval of its own, which is drawn with it.
    let these_cases = these_cases.filter(|_| view.gate.is_none_or(|gate| !gate.rule.stop_early));
    let result = fact(
        if total.is_mean { "Mean" } else { "Pass rate" },
        total.value().map_or("unknown".into(), |value| format.show(value)),
        [
            these_cases.map(|it| format!("{} on these cases", format.span(it))),
            other_cases.map(|it| format!("{} on others like them", format.span(it))),
            run.stopped.map(|_| "biased, since the run stopped early".into()),
            (total.unknown > 0).then(|| counted(count(total.unknown), "trial") + " not scored"),
        ],
    );
    let flaky = figures.reliability.map(|cases| {
        let (always, never) = (count(cases.always_pass), count(cases.always_fail));
        let repeats = repeats.map(|(k, all, any)| {
            format!("pass^{k} {}, pass@{k} {}", format.show(all), format.show(any))
        });
        let steady = format!("{always} always pass, {never} always fail");
        fact("Flaky cases", count(cases.flaky), [Some(steady), repeats])
    });
    let first = figures.first_attempt.and_then(|score| score.value());
    let first = first.map(|rate| format.show(rate) + " pass at the first attempt");
    let retries = (retried > 0).then(|| fact("Trials retried", count(retried), [first]));
    let latency = Latency::of(&run.items).map(|Latency { p50, p90, p99, max, .. }| {
        let [p50, p90, p99, max] = [p50, p90, p99, max].map(duration);
        let notes = [format!("p90 {p90}, p99 {p99}"), format!("longest {max}")];
        fact("Median latency", p50, notes.map(Some))
    });
    [Some(result), flaky, retries, latency, usage(run.usage())].into_iter().flatten().collect()
}

fn usage(usage: Usage) -> Option<Fact> {
    let Usage { input_tokens: sent, output_tokens: received, cost, replayed, .. } = usage;
    let notes = [
        (sent.max(received) > 0)
            .then(|| format!("{} tokens in, {} out", count(sent), count(received))),
        (replayed > 0).then(|| counted(count(replayed), "response") + " from the cache"),
    ];
    (!usage.is_empty()).then(|| match cost {
        0.0 => fact("Tokens", count(sent.saturating_add(received)), notes),
        _ => fact("Cost", NumberFormat::PLAIN.show(cost), notes),
    })
}

fn fact(label: &str, value: String, notes: impl IntoIterator<Item = Option<String>>) -> Fact {
    Fact { label: label.into(), value, notes: notes.into_iter().flatten().collect() }
}
