//! Numbers as the reports write them, and the intervals that they draw.

use std::time::Duration;

use serde::Serialize;
use trialrun::{
    Decision,
    measure::Quantity,
    stats::{Bound, Interval},
};

/// A number, to place it, and its text, to label it.
#[derive(Clone, Serialize)]
pub(super) struct Figure {
    value: f64,
    pub text: String,
}

/// What a number is of.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Axis {
    pub is_rate: bool,
    /// Whether it is a difference, which has a sign.
    pub is_change: bool,
    pub range: Option<[f64; 2]>,
    pub bound: Option<Bound>,
}

impl Axis {
    pub(super) const PLAIN: Self =
        Self { is_rate: false, is_change: false, range: None, bound: None };
    pub(super) const RATE: Self = Self { is_rate: true, ..Self::PLAIN };

    pub(super) fn of(quantity: &Quantity, bound: Option<Bound>) -> Self {
        Self { is_rate: quantity.is_rate(), is_change: false, range: quantity.range(), bound }
    }

    /// Three digits, or as many as keep the value on its own side of the bound and of 100%.
    pub(super) fn show(self, value: f64) -> String {
        let whole = if self.is_rate { 100.0 } else { 1.0 };
        let round = |x: f64, digits: usize| format!("{x:.*e}", digits - 1).parse().unwrap_or(x);
        let exact = round(value * whole, 13);
        let marks = [round(self.bound.map_or(0.0, Bound::value) * whole, 13), whole];
        let is_fair = |x: &f64| marks.iter().all(|at| x.total_cmp(at) == exact.total_cmp(at));
        let fewest = (exact.abs().log10() as usize).clamp(2, 12) + 1;
        let shown = (fewest..13).map(|digits| round(exact, digits)).find(is_fair).unwrap_or(exact);
        let sign = if self.is_change && shown > 0.0 { "+" } else { "" };
        let unit = if self.is_rate && !self.is_change { "%" } else { "" };
        match shown.abs() {
            0.0 => format!("0{unit}"),
            1e-6..1e15 => format!("{sign}{shown}{unit}"),
            _ => format!("{sign}{shown:e}{unit}"),
        }
    }

    /// A setting, such as a bound or a confidence level, in full.
    pub(super) fn setting(self, value: f64) -> String {
        Self { bound: Some(Bound::AtLeast(value)), ..self }.show(value)
    }

    pub(super) fn span(self, Interval { lower, upper }: Interval) -> String {
        format!("{} to {}", self.show(lower), self.show(upper))
    }

    pub(super) fn bar(self, decision: Decision, value: f64, interval: Option<Interval>) -> Bar {
        let figure = |value| Figure { value, text: self.show(value) };
        Bar {
            label: None,
            decision,
            axis: self,
            estimate: figure(value),
            interval: interval.map(|it| [it.lower, it.upper].map(figure)),
            bound: self.bound.map(|bound| figure(bound.value())),
        }
    }
}

/// An estimate and its interval, against a bound.
#[derive(Serialize)]
pub(super) struct Bar {
    pub label: Option<String>,
    decision: Decision,
    pub axis: Axis,
    pub estimate: Figure,
    pub interval: Option<[Figure; 2]>,
    pub bound: Option<Figure>,
}

/// `1,234`.
pub(super) fn count(number: impl Into<u64>) -> String {
    let mut digits = number.into().to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// `1 trial`, `2,000 trials`.
pub(super) fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as u64), if number == 1 { "" } else { "s" })
}

pub(super) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{time:.1?}").replace(".0", ""),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// Milliseconds, to the microsecond.
pub(super) fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
