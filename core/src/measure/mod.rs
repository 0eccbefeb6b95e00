//! Ready-made measures of a run. They describe; [policies](crate::policy) decide.
//!
//! [`Scores`] breaks one [`Quantity`] down by case and tag, [`by_metric`] covers every metric at
//! once, and [`metrics`] gives the lot as a run evaluator would.

mod score;
mod scores;

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use core::time::Duration;

pub(crate) use score::Scale;
pub use score::{PASSED, Quantity, Score};
pub(crate) use scores::same_case;
pub use scores::{Consistency, Scores};

use crate::{
    record::{Attempt, Item, Metric, MetricValue, Usage},
    summary::counted,
    time::nanos,
};

/// Whether the task had to be tried again. Throttled and interrupted attempts do not count.
pub fn retried<C, O>(item: &Item<C, O>) -> bool {
    item.attempt_count() > 1 && item.attempts().filter(Attempt::counts).nth(1).is_some()
}

/// The rate of every boolean metric and the mean of every numeric one.
pub fn by_metric<C, O>(items: &[Item<C, O>]) -> BTreeMap<&str, Score> {
    each_metric(items).map(|(name, _, score)| (name, score)).collect()
}

/// In order of name, with whether it is numeric.
fn each_metric<C, O>(items: &[Item<C, O>]) -> impl Iterator<Item = (&str, bool, Score)> {
    let is_numeric = |metric: &Metric| match metric.value() {
        MetricValue::Boolean(_) => Some(false),
        MetricValue::Numeric(_) => Some(true),
        _ => None,
    };
    let (mut scores, mut crashes) = (BTreeMap::new(), 0);
    for item in items {
        crashes += u32::from(score::crashed(item));
        for metric in item.metrics() {
            let Some(numeric) = is_numeric(metric) else { continue };
            // A metric is of the kind that it had first.
            let (kind, score) = scores.entry(metric.name()).or_insert((numeric, Score::default()));
            if numeric == *kind {
                score.add_metric(metric);
            }
        }
    }
    let complete = move |(name, (numeric, mut score)): (_, (bool, Score))| {
        score.tally.failures += if numeric { 0 } else { crashes };
        score.unknown = items.len() as u32 - score.tally.samples();
        (name, numeric, score)
    };
    scores.into_iter().map(complete)
}

/// How long the last attempt of each trial took, failures and timeouts included. Each percentile is
/// a duration that was seen (the nearest rank).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latency {
    /// The median.
    pub p50: Duration,
    /// The 90th percentile.
    pub p90: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// The longest.
    pub max: Duration,
}

impl Latency {
    /// `None` if no task ran.
    pub fn of<C, O>(items: &[Item<C, O>]) -> Option<Self> {
        let last_attempts = items.iter().filter_map(|item| item.attempts().rfind(Attempt::counts));
        let mut durations = Vec::with_capacity(items.len());
        durations.extend(last_attempts.map(|attempt| nanos(attempt.duration)));
        // Each percentile is above the one before, and so is found among what that one left.
        let mut below = 0;
        let mut at = |percent: u64| {
            let rank = (durations.len() as u64 * percent).div_ceil(100).checked_sub(1)? as usize;
            let found = *durations[below..].select_nth_unstable(rank - below).1;
            below = rank;
            Some(Duration::from_nanos(found))
        };
        Some(Self { p50: at(50)?, p90: at(90)?, p99: at(99)?, max: at(100)? })
    }
}

/// The measures as metrics, for use as a run evaluator. One that is unavailable is left out.
///
/// | Name | Value |
/// |---|---|
/// | `trials`, `cases`, `retried_trials` | counts |
/// | `completion_rate` | the share of trials whose task gave an output |
/// | `rate.NAME`, `mean.NAME` | of each boolean or numeric metric |
/// | `success_rate`, `first_attempt_success_rate`, `success_rate.TAG` | of [`Quantity::success`], like the next two rows |
/// | `pass@K`, `pass^K` | for K from 1 to 10 |
/// | `always_pass_cases`, `flaky_cases`, `always_fail_cases`, `unknown_trials` | counts |
/// | `latency_p50_ms`, `latency_p90_ms`, `latency_p99_ms`, `latency_max_ms` | see [`Latency`] |
/// | `input_tokens`, `output_tokens`, `cost`, `replayed_replies` | if any usage was reported |
///
/// A rate, a mean or a count of cases that passed or failed has no value if any of its trials could
/// not be scored, so that no threshold is met by the remaining trials alone.
pub fn metrics<C, O>(items: &[Item<C, O>]) -> Vec<Metric> {
    let mut metrics = Vec::new();
    let mut put = |name: &str, value: Option<f64>, unknown: u32| {
        metrics.extend(match unknown {
            0 => value.map(|value| Metric::new(name, without_rounding_error(value))),
            _ => Some(Metric::new(name, MetricValue::Numeric(None)).because(unscored(unknown))),
        });
    };
    let success = Quantity::success(items);
    let scores = Scores::new(items, &success);
    let (total, cases) = (scores.total(), scores.consistency());
    // With no boolean metric, an output whose evaluation failed would pass for a success.
    let unevaluated = || items.iter().filter(|item| score::is_unscored(item)).count() as u32;
    let hidden = if success == Quantity::Task { unevaluated() } else { 0 };
    let unknown = total.unknown + hidden;
    for (name, count, unknown) in [
        ("trials", items.len() as u32, 0),
        ("cases", items.chunk_by(same_case).count() as u32, 0),
        ("retried_trials", items.iter().filter(|item| retried(item)).count() as u32, 0),
        ("unknown_trials", unknown, 0),
        ("always_pass_cases", cases.always_pass, unknown),
        ("flaky_cases", cases.flaky, unknown),
        ("always_fail_cases", cases.always_fail, unknown),
    ] {
        put(name, Some(count.into()), unknown);
    }
    let completion = Scores::new(items, &Quantity::Task).total();
    put("completion_rate", completion.value(), completion.unknown);
    put("success_rate", total.value(), unknown);
    put("first_attempt_success_rate", scores.first_attempt().value(), unknown);
    for (tag, score) in scores.by_tag() {
        put(&format!("success_rate.{tag}"), score.value(), score.unknown + hidden);
    }
    for (name, is_numeric, score) in each_metric(items) {
        let kind = if is_numeric { "mean" } else { "rate" };
        put(&format!("{kind}.{name}"), score.value(), score.unknown);
    }
    let fewest_trials = items.chunk_by(same_case).map(<[_]>::len).min().unwrap_or_default();
    for k in 1..=fewest_trials.min(10) as u32 {
        put(&format!("pass@{k}"), scores.pass_any(k), unknown);
        put(&format!("pass^{k}"), scores.pass_all(k), unknown);
    }
    if let Some(Latency { p50, p90, p99, max }) = Latency::of(items) {
        for (name, duration) in [("p50", p50), ("p90", p90), ("p99", p99), ("max", max)] {
            put(&format!("latency_{name}_ms"), Some(duration.as_nanos() as f64 / 1e6), 0);
        }
    }
    let usage = Some(items.iter().map(Item::usage).sum::<Usage>()).filter(|it| !it.is_empty());
    put("input_tokens", usage.map(|usage| usage.input_tokens as f64), 0);
    put("output_tokens", usage.map(|usage| usage.output_tokens as f64), 0);
    put("cost", usage.map(|usage| usage.cost), 0);
    put("replayed_replies", usage.map(|usage| usage.replayed as f64), 0);
    metrics
}

fn unscored(trials: u32) -> String {
    format!("{} could not be scored", counted(trials, "trial"))
}

/// Three costs of 0.1 must meet a limit of 0.3, whichever way the arithmetic rounded.
fn without_rounding_error(value: f64) -> f64 {
    let short = format!("{value:.8e}").parse().unwrap_or(value);
    if (value - short).abs() <= value.abs() * 1e-13 { short } else { value }
}

/// The `count` smallest of `all` by `key`, in order. Of equals, the earlier comes first.
pub(crate) fn smallest<T, K: PartialOrd>(
    all: impl Iterator<Item = T>,
    count: usize,
    key: impl Fn(&T) -> K,
) -> Vec<T> {
    let mut kept = Vec::new();
    for next in all {
        let rank = key(&next);
        if kept.len() == count && kept.last().is_some_and(|last| key(last) <= rank) {
            continue;
        }
        kept.insert(kept.partition_point(|kept| key(kept) <= rank), next);
        kept.truncate(count);
    }
    kept
}
