//! Ready-made measures of a run. They describe; [policies](crate::policy) decide.
//!
//! A [`Scoring`] scores trials by one [`Quantity`], [`by_metric`] covers every metric at once, and
//! [`metrics`] gives all the measures in the form of a run evaluator.

mod quantity;
mod scoring;
mod value;

use alloc::{collections::BTreeMap, format, vec::Vec};
use core::time::Duration;

pub(crate) use quantity::metric_error;
pub use quantity::{PASSED, Quantity, metric_passed};
pub use scoring::{Reliability, Score, ScoredCase, Scoring, Top, retried};
pub(crate) use scoring::{same_case, task_failed};
pub(crate) use value::Value;

use crate::{
    record::{Attempt, Item, Metric, MetricValue, Usage},
    text::counted,
    time::nanos,
};

/// The rate of every boolean metric and the mean of every numeric one.
pub fn by_metric<C, O>(items: &[Item<C, O>]) -> BTreeMap<&str, Score> {
    let (mut scores, mut given, mut task_failures) = (BTreeMap::new(), BTreeMap::new(), 0);
    for item in items {
        task_failures += u32::from(task_failed(item));
        for metric in item.metrics() {
            *given.entry(metric.name()).or_insert(0) += 1;
            let is_mean = match metric.value() {
                MetricValue::Boolean(_) => false,
                MetricValue::Numeric(_) => true,
                _ => continue,
            };
            // A metric keeps the kind that it had first.
            let score = scores.entry(metric.name()).or_insert(Score::empty(is_mean));
            score.add(scoring::Sample::of(metric, score.is_mean, None));
        }
    }
    // An output that was checked and has no such metric is of a case that does not have that check.
    let unchecked = items.iter().filter(|item| item.metrics().is_empty()).count() as u32;
    for (name, score) in &mut scores {
        score.tally.failures += if score.is_mean { 0 } else { task_failures };
        score.unknown = (given[name] + unchecked).saturating_sub(score.tally.samples());
        score.left_out = score.unknown;
    }
    scores
}

/// How long the last attempt of each trial took, failures and timeouts included. Each percentile is
/// a duration that was seen (the nearest rank).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
        // Percentiles are asked for in rising order, so each search starts where the last ended.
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
        if unknown > 0 {
            let reason = format!("{} could not be scored", counted(unknown, "trial"));
            metrics.push(Metric::new(name, MetricValue::Numeric(None)).because(reason));
        } else if let Some(value) = value {
            metrics.push(Metric::new(name, without_rounding_error(value)));
        }
    };
    let scoring = Scoring::new(Quantity::success(items));
    let (total, cases) = (scoring.score(items), scoring.reliability(items));
    // With no boolean metric, an output whose evaluation failed must not count as a success.
    let unevaluated = match scoring.quantity {
        Quantity::Task => items.iter().filter(|it| quantity::evaluator_failed(it)).count() as u32,
        _ => 0,
    };
    let unknown = total.unknown + unevaluated;
    for (name, count, unknown) in [
        ("trials", items.len() as u32, 0),
        ("cases", cases.count, 0),
        ("retried_trials", items.iter().filter(|item| retried(item)).count() as u32, 0),
        ("unknown_trials", unknown, 0),
        ("always_pass_cases", cases.always_pass, unknown),
        ("flaky_cases", cases.flaky, unknown),
        ("always_fail_cases", cases.always_fail, unknown),
    ] {
        put(name, Some(count.into()), unknown);
    }
    let completion = Scoring::new(Quantity::Task).score(items);
    put("completion_rate", completion.value(), completion.unknown);
    put("success_rate", total.value(), unknown);
    put("first_attempt_success_rate", scoring.first_attempt(items).value(), unknown);
    for (tag, score) in scoring.by_tag(items) {
        put(&format!("success_rate.{tag}"), score.value(), score.unknown + unevaluated);
    }
    for (name, score) in by_metric(items) {
        let kind = if score.is_mean { "mean" } else { "rate" };
        put(&format!("{kind}.{name}"), score.value(), score.unknown);
    }
    let fewest_trials = items.chunk_by(same_case).map(<[_]>::len).min().unwrap_or_default();
    for k in 1..=fewest_trials.min(10) as u32 {
        put(&format!("pass@{k}"), cases.pass_any(k), unknown);
        put(&format!("pass^{k}"), cases.pass_all(k), unknown);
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

/// Three costs of 0.1 must meet a limit of 0.3, whichever way the arithmetic rounded.
fn without_rounding_error(value: f64) -> f64 {
    let short = format!("{value:.8e}").parse().unwrap_or(value);
    if (value - short).abs() <= value.abs() * 1e-13 { short } else { value }
}
