//! How one trial went, and why.

use alloc::{format, string::String};

use crate::{
    ItemStatus,
    measure::{PASSED, Quantity, Scoring, metric_error},
    record::{Item, Metric, MetricValue},
    stats::Bound,
    summary::NumberFormat,
    text::{id, message},
};

/// How one trial went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialResult {
    /// Its metric is true, or its number meets the bound.
    Passed,
    /// It gave an output that fell short.
    Failed,
    /// Its task failed or was canceled.
    Error,
    /// Its last attempt timed out.
    TimedOut,
    /// It could not be scored, whether or not the gate then counts it as a failure.
    Unknown,
}

impl TrialResult {
    /// The one word that reports use for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::TimedOut => "timeout",
            Self::Unknown => "unknown",
        }
    }
}

impl Scoring {
    /// How `item` went.
    pub fn result<C, O>(&self, item: &Item<C, O>) -> TrialResult {
        let score = self.score([item]);
        let misses_bound =
            self.bound.zip(score.value()).is_some_and(|(bound, it)| !bound.holds(it));
        match item.status() {
            ItemStatus::TimedOut => TrialResult::TimedOut,
            ItemStatus::ExecutionFailed | ItemStatus::Canceled => TrialResult::Error,
            _ if score.unknown > 0 => TrialResult::Unknown,
            _ if score.tally.failures > 0 || misses_bound => TrialResult::Failed,
            _ => TrialResult::Passed,
        }
    }

    /// How `item` went by the one of `scorings` that it did worst by, and that scoring.
    pub fn worst_result<'a, C, O>(
        scorings: &'a [Self],
        item: &Item<C, O>,
    ) -> Option<(TrialResult, &'a Self)> {
        let results = scorings.iter().map(|scoring| (scoring.result(item), scoring));
        results.min_by_key(|&(it, _)| (it == TrialResult::Passed, it == TrialResult::Unknown))
    }

    /// What a trial's number must be for it to pass, as in `at least 3.5`. A rate has no such bound.
    pub fn requirement(&self) -> Option<String> {
        let bound = self.bound.filter(|_| !self.quantity.is_rate())?;
        let side = if matches!(bound, Bound::AtLeast(_)) { "least" } else { "most" };
        Some(format!("at {side} {}", NumberFormat::of(self).show(bound.value())))
    }

    /// That the number of `item` misses the bound of a gate on a mean, which none of its checks
    /// says: one sentence without its full stop.
    pub fn shortfall<C, O>(&self, item: &Item<C, O>) -> Option<String> {
        let (required, metric) = (self.requirement()?, id(self.quantity.metric()?));
        let value = self.score([item]).value().filter(|_| self.result(item) == TrialResult::Failed);
        let value = NumberFormat::of(self).show(value?);
        Some(format!("\"{metric}\" is {value}, and a gate requires a mean of {required}"))
    }

    /// Why `item` did not pass: what its failure says, else its metric, else another check. The
    /// metric `passed` only sums up the checks, so their reasons come before its own.
    pub fn why<'a, C, O>(&self, item: &'a Item<C, O>) -> Option<&'a str> {
        if let Some(failure) = item.failure() {
            return Some(message(failure));
        }
        let Some(own) = item.metric(self.quantity.metric()?) else {
            return Some("the metric is missing");
        };
        let is_sum = |metric: &Metric| metric.name() == PASSED;
        let is_cause = |check: &&Metric| match is_blank(own) {
            true => is_sum(own) && (is_blank(check) || metric_error(check).is_some()),
            false => {
                check.as_bool() == Some(false) || check.interpretation().is_some_and(|it| it.failed)
            }
        };
        let causes = [own].into_iter().chain(item.metrics().iter().filter(is_cause));
        let said = |it: &'a Metric| metric_error(it).or(it.reason()).filter(|it| !it.is_empty());
        let unusable = why_unusable(own, &self.quantity).filter(|_| metric_error(own).is_none());
        unusable.or_else(|| causes.filter(|it| !is_sum(it)).chain([own]).find_map(said))
    }

    /// The trial that best shows what went wrong: the first that did not pass and has an output, or
    /// else the first that did not pass.
    pub fn example<'a, C, O>(&self, items: &'a [Item<C, O>]) -> Option<&'a Item<C, O>> {
        let not_passed = items.iter().filter(|item| self.result(item) != TrialResult::Passed);
        not_passed.min_by_key(|item| item.output().is_none())
    }
}

/// Why `quantity` cannot use the value of `metric`, which the metric's own reason would not say.
fn why_unusable(metric: &Metric, quantity: &Quantity) -> Option<&'static str> {
    use {
        MetricValue::{Boolean, Numeric, Text},
        Quantity::{Mean, Rate},
    };

    let is_outside = |value| quantity.range().is_some_and(|[a, b]| !(a..=b).contains(value));
    Some(match (quantity, metric.value()) {
        (Rate { .. }, Numeric(Some(_))) => "the metric is a number, and a rate needs true or false",
        (Rate { .. }, Text(Some(_))) => "the metric is a text, and a rate needs true or false",
        (Mean { .. }, Boolean(Some(_)) | Text(Some(_))) => {
            "the metric is not a number, which a mean needs"
        }
        (Mean { .. }, Numeric(Some(value))) if !value.is_finite() => "the metric is not finite",
        (Mean { .. }, Numeric(Some(value))) if is_outside(value) => {
            "the metric is outside its range"
        }
        _ => return None,
    })
}

fn is_blank(metric: &Metric) -> bool {
    matches!(metric.value(), MetricValue::Boolean(None) | MetricValue::Numeric(None))
}
