//! Numbers that are short, and never misleading.

use alloc::{format, string::String};
use core::time::Duration;

use crate::{
    measure::Scoring,
    stats::{Bound, Interval},
};

/// Digits past this many are rounding error.
const MOST_DIGITS: usize = 13;

/// Writes numbers to three digits, or as many more as it takes to keep each on its own side of the
/// bound: a rate of 89.996% against a required 90% must not read as 90%, nor 99.99% as 100%.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct NumberFormat {
    /// Whether the numbers are rates, which are written as percentages.
    pub is_rate: bool,
    /// Whether they are differences, which are written with a sign and no `%`.
    pub is_change: bool,
    /// What they are required to be.
    pub bound: Option<Bound>,
}

impl NumberFormat {
    /// For plain numbers with no bound.
    pub const PLAIN: Self = Self::new(false, None);

    /// For rates or for plain numbers.
    pub const fn new(is_rate: bool, bound: Option<Bound>) -> Self {
        Self { is_rate, is_change: false, bound }
    }

    /// For the rates or means that `scoring` gives.
    pub fn of(scoring: &Scoring) -> Self {
        Self::new(scoring.quantity.is_rate(), scoring.bound)
    }

    /// For changes in those, which must meet `bound`.
    pub(crate) fn of_change(scoring: &Scoring, bound: Option<Bound>) -> Self {
        Self { is_change: true, bound, ..Self::of(scoring) }
    }

    /// One number.
    pub fn show(self, value: f64) -> String {
        let sign = if self.is_change && value > 0.0 { "+" } else { "" };
        let unit = if self.is_rate && !self.is_change { "%" } else { "" };
        format!("{sign}{}{unit}", self.digits(value))
    }

    /// Both ends of an interval.
    pub fn span(self, Interval { lower, upper }: Interval) -> String {
        format!("{} to {}", self.show(lower), self.show(upper))
    }

    fn digits(self, value: f64) -> String {
        let whole = if self.is_rate { 100.0 } else { 1.0 };
        let bound = self.bound.map_or(0.0, Bound::value);
        let [value, bound] = [value, bound].map(|x| rounded(x * whole, MOST_DIGITS));
        let sides = |x: f64| [bound, whole].map(|mark| x.partial_cmp(&mark));
        let fewest = (libm::log10(value.abs()) as usize).saturating_add(1).max(3);
        let mut candidates = (fewest..MOST_DIGITS).map(|digits| rounded(value, digits));
        match candidates.find(|&short| sides(short) == sides(value)).unwrap_or(value) {
            0.0 => "0".into(),
            shown if (1e-6..1e15).contains(&shown.abs()) => format!("{shown}"),
            shown => format!("{shown:e}"),
        }
    }
}

fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// A setting such as a confidence level, as a percentage that is not rounded.
pub fn percent(share: f64) -> String {
    NumberFormat::new(true, Some(Bound::AtLeast(share))).show(share)
}

/// A length of time, such as `1.5s` or `3h 5m`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..60 => format!("{duration:.1?}"),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}
