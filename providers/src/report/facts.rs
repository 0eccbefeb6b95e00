//! The headline figures of a run.

use serde::Serialize;
use trialrun::{
    Item, Usage,
    measure::{Latency, PASSED, Score, Scoring},
    suite::Tests,
    summary::{NumberFormat, counted},
    view::{Figures, View},
};

use super::{
    numbers::{count, duration},
    text::{NAME, clipped},
};

/// How many metrics of further gates get a figure.
const OTHER_METRICS: usize = 3;

#[derive(Serialize)]
pub(super) struct Fact {
    pub label: &'static str,
    /// The metric that it is about, where the label leaves that open.
    pub metric: Option<String>,
    pub value: String,
    pub notes: Vec<String>,
}

impl Fact {
    pub(super) fn new(
        label: &'static str,
        value: String,
        notes: impl IntoIterator<Item = Option<String>>,
    ) -> Self {
        Self { label, metric: None, value, notes: notes.into_iter().flatten().collect() }
    }
}

/// The rate or mean of each gate, flaky cases, retries, latency and usage, as far as the run has them.
pub(super) fn facts<C, O>(view: &View<'_, C, O>, tests: Option<&Tests>) -> Vec<Fact> {
    let (run, figures, format) = (view.run, view.figures(), NumberFormat::of(&view.scoring));
    let (Figures { repeats, retried, .. }, scorings) = (&figures, view.scorings());
    let about = |scoring: &Scoring, fact| {
        let metric = scoring.quantity.metric().filter(|&it| it != PASSED || scorings.len() > 1);
        Fact { metric: metric.map(|name| clipped(name, NAME)), ..fact }
    };
    let mut facts = vec![about(&view.scoring, result(view, &figures))];
    // In a run that stopped, each gate has counted its own trials, and is drawn with its own figure.
    if run.stopped.is_none() {
        let others = scorings.iter().filter(|it| it.quantity != view.scoring.quantity);
        facts.extend(others.take(OTHER_METRICS).map(|scoring| {
            let total = scoring.score(&run.items);
            about(scoring, score(scoring, total.value(), [not_scored(total)]))
        }));
    }
    facts.extend(tests.map(|tests| {
        let (all, failed) = (count(tests.count), count(tests.always_failed.len()));
        let rest = format!("of {all}; {failed} always failed");
        Fact::new("Flaky tests", count(tests.flaky.len()), [Some(rest)])
    }));
    facts.extend(figures.reliability.as_ref().filter(|_| tests.is_none()).map(|cases| {
        let (always, never) = (count(cases.always_pass), count(cases.always_fail));
        let repeats = repeats.map(|(k, all, any)| {
            format!("pass^{k} {}, pass@{k} {}", format.show(all), format.show(any))
        });
        let steady = format!("{always} always pass, {never} always fail");
        about(&view.scoring, Fact::new("Flaky cases", count(cases.flaky), [Some(steady), repeats]))
    }));
    let first = figures.first_attempt.and_then(Score::value).filter(|_| run.stopped.is_none());
    let first = first.map(|rate| format.show(rate) + " pass at the first attempt");
    facts.extend((*retried > 0).then(|| Fact::new("Trials retried", count(retried), [first])));
    facts.extend(Latency::of(&run.items).map(|Latency { p50, p90, p99, max, .. }| {
        let [p50, p90, p99, max] = [p50, p90, p99, max].map(duration);
        let notes = [format!("p90 {p90}, p99 {p99}"), format!("longest {max}")];
        Fact::new("Median latency", p50, notes.map(Some))
    }));
    facts.extend(usage(run.items.iter()));
    facts
}

/// The rate or mean. That of a run that stopped is the one in its verdict.
fn result<C, O>(view: &View<'_, C, O>, figures: &Figures) -> Fact {
    let (run, total, format) = (view.run, figures.total, NumberFormat::of(&view.scoring));
    let (value, of) = match view.counted() {
        Some(first) if run.stopped.is_some() => (
            first.value,
            Some(format!("of the {} that counted", counted(count(first.trials), "trial"))),
        ),
        Some(_) => (total.value(), Some("of all trials, the later ones too".into())),
        None => (total.value(), run.unfinished.map(|_| "so far".into())),
    };
    // A gate that may stop early has an interval of its own, which is drawn with it.
    let these_cases =
        figures.these_cases.filter(|_| view.gate.is_none_or(|it| !it.rule.stop_early));
    let notes = [
        of,
        these_cases.map(|it| format!("{} on these cases", format.span(it))),
        figures.other_cases.map(|it| format!("{} on others like them", format.span(it))),
        run.stopped.map(|_| "biased, since the run stopped early".into()),
        not_scored(total),
    ];
    score(&view.scoring, value, notes)
}

fn score<const N: usize>(
    scoring: &Scoring,
    value: Option<f64>,
    notes: [Option<String>; N],
) -> Fact {
    let value = value.map_or("unknown".into(), |it| NumberFormat::of(scoring).show(it));
    Fact::new(if scoring.quantity.is_rate() { "Pass rate" } else { "Mean" }, value, notes)
}

fn not_scored(total: Score) -> Option<String> {
    (total.unknown > 0).then(|| counted(count(total.unknown), "trial") + " not scored")
}

/// What `items` spent.
pub(super) fn usage<'a, C: 'a, O: 'a>(
    items: impl Iterator<Item = &'a Item<C, O>> + Clone,
) -> Option<Fact> {
    let usage: Usage = items.clone().map(Item::usage).sum();
    let judges: f64 = items.map(|item| item.evaluation_usage().cost).sum();
    let Usage { input_tokens: sent, output_tokens: received, cost, replayed, .. } = usage;
    let notes = [
        (judges != 0.0).then(|| NumberFormat::PLAIN.show(judges) + " of it for judges"),
        (sent.max(received) > 0)
            .then(|| format!("{} tokens in, {} out", count(sent), count(received))),
        (replayed > 0).then(|| counted(count(replayed), "response") + " from the cache"),
    ];
    (!usage.is_empty()).then(|| match cost {
        0.0 => Fact::new("Tokens", count(sent.saturating_add(received)), notes),
        _ => Fact::new("Cost", NumberFormat::PLAIN.show(cost), notes),
    })
}
