//! What went wrong with a trial, in its own words.

use crate::{
    measure::{PASSED, Quantity},
    record::{Failure, Item, Metric, MetricValue, Severity},
};

/// The message of a failure, or its type if it has none.
pub fn message(failure: &Failure) -> &str {
    Some(failure.message()).filter(|text| !text.trim().is_empty()).unwrap_or(failure.type_name())
}

/// The first line of a message, by which like errors are grouped.
pub fn headline(message: &str) -> &str {
    message.trim_start().lines().next().unwrap_or_default().trim_end()
}

/// Why a trial fell short or could not be scored: what its failure says, else its metric, else a
/// check beside that. `passed` sums up the checks, so their own reasons come before its.
pub fn why<'a, C, O>(item: &'a Item<C, O>, quantity: &Quantity) -> Option<&'a str> {
    let own = quantity.metric().and_then(|name| item.metric(name));
    let is_sum = |metric: &Metric| metric.name() == PASSED;
    let is_cause = |check: &Metric| match own {
        Some(own) if is_blank(own) => is_sum(own) && (is_blank(check) || fault(check).is_some()),
        _ => check.as_bool() == Some(false) || check.interpretation().is_some_and(|it| it.failed),
    };
    let checks = item.metrics().iter().filter(|check| is_cause(check));
    let mut metrics = own.into_iter().chain(checks).filter(|it| !is_sum(it)).chain(own);
    let said = |metric: &'a Metric| fault(metric).or(metric.reason()).filter(|it| !it.is_empty());
    let misfit = own.filter(|own| fault(own).is_none()).and_then(|own| misfit(own, quantity));
    item.failure().map(message).or(misfit).or_else(|| metrics.find_map(said))
}

/// Why `quantity` cannot use a value that the metric does have. Its own reason would not tell.
fn misfit(metric: &Metric, quantity: &Quantity) -> Option<&'static str> {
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

fn fault(metric: &Metric) -> Option<&str> {
    let error = metric.diagnostics().iter().find(|it| it.severity == Severity::Error);
    error.map(|error| &*error.message)
}
