//! Numbers as the reports write them, and the intervals that they draw.

use std::time::Duration;

use serde::Serialize;
use trialrun::{
    Decision,
    measure::Quantity,
    stats::{Bound, Interval},
    summary::{self, Figures},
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

    pub(super) fn figures(self) -> Figures {
        Figures::new(self.is_rate, self.bound)
    }

    pub(super) fn show(self, value: f64) -> String {
        if self.is_change { self.figures().signed(value) } else { self.figures().show(value) }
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
    summary::duration(time).replace(".0", "")
}

/// Milliseconds, to the microsecond.
pub(super) fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
