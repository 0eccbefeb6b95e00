//! Numbers that are short, and never misleading.

use alloc::{format, string::String};
use core::time::Duration;

use crate::{
    measure::Quantity,
    stats::{Bound, Interval},
};

/// Digits past this are the noise of the arithmetic.
const MOST_DIGITS: usize = 13;

/// Writes numbers to three digits, or as many more as it takes to keep each on its own side of the
/// bound: a rate of 89.996% against a required 90% must not read as 90%, nor 99.99% as 100%.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    is_rate: bool,
    bound: f64,
}

impl Figures {
    pub(crate) const PLAIN: Self = Self { is_rate: false, bound: 0.0 };
    pub(super) const RATE: Self = Self { is_rate: true, bound: 0.0 };

    /// For rates, which are written as percentages, or for plain numbers.
    pub fn new(is_rate: bool, bound: Option<Bound>) -> Self {
        Self { is_rate, bound: bound.map_or(0.0, Bound::value) }
    }

    pub(crate) fn of(quantity: &Quantity, bound: Option<Bound>) -> Self {
        Self::new(quantity.is_rate(), bound)
    }

    /// A value, with `%` if it is a rate.
    pub fn show(self, value: f64) -> String {
        self.digits(value) + if self.is_rate { "%" } else { "" }
    }

    /// A difference, with its sign and no unit.
    pub fn signed(self, value: f64) -> String {
        format!("{}{}", if value > 0.0 { "+" } else { "" }, self.digits(value))
    }

    pub(crate) fn change(self, value: f64) -> String {
        self.signed(value) + if self.is_rate { " points" } else { "" }
    }

    /// Both ends of an interval.
    pub fn span(self, Interval { lower, upper }: Interval) -> String {
        format!("{} to {}", self.show(lower), self.show(upper))
    }

    fn digits(self, value: f64) -> String {
        let whole = if self.is_rate { 100.0 } else { 1.0 };
        let [value, bound] = [value, self.bound].map(|x| rounded(x * whole, MOST_DIGITS));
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

/// A setting such as a confidence level, in full.
pub fn percent(share: f64) -> String {
    Figures { is_rate: true, bound: share }.show(share)
}

/// A length of time, such as `1.5s` or `3h 5m`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..60 => format!("{duration:.1?}"),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}
