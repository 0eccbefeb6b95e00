//! Numbers as the reports write them, and the intervals that they draw.

use std::time::Duration;

use serde::Serialize;
use trialrun::{
    Decision,
    measure::{Score, Scoring},
    stats::Interval,
    summary::{self, NumberFormat},
    view::Drawing,
};

use super::text::{NAME, clipped};

/// An estimate and its interval, against a bound.
#[derive(Serialize)]
pub(super) struct Bar {
    pub label: Option<String>,
    decision: Decision,
    axis: Axis,
    pub estimate: Figure,
    pub interval: Option<[Figure; 2]>,
    pub bound: Option<Figure>,
}

/// The line on which a [`Bar`] is drawn.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Axis {
    #[serde(flatten)]
    pub format: NumberFormat,
    pub range: Option<[f64; 2]>,
}

/// A number, to place it, and its text, to label it.
#[derive(Serialize)]
pub(super) struct Figure {
    pub value: f64,
    pub text: String,
}

impl Bar {
    pub(super) fn labelled(self, label: &str) -> Self {
        Self { label: Some(clipped(label, NAME)), ..self }
    }

    /// A bar of a change, for the formats that have only text.
    pub(super) fn drawing(&self) -> Drawing {
        let ends = self.interval.as_ref();
        let interval =
            ends.map(|[lower, upper]| Interval { lower: lower.value, upper: upper.value });
        Drawing { change: self.estimate.value, interval, format: self.axis.format }
    }

    /// Both ends of its interval.
    pub(super) fn span(&self) -> Option<String> {
        self.interval.as_ref().map(|[lower, upper]| format!("{} to {}", lower.text, upper.text))
    }
}

/// The drawing of each of `bars` in characters, all on one axis.
pub(super) fn drawings(bars: &[Bar]) -> Vec<String> {
    Drawing::texts(&Vec::from_iter(bars.iter().map(Bar::drawing)))
}

impl Axis {
    pub(super) fn bar(self, decision: Decision, value: f64, interval: Option<Interval>) -> Bar {
        let figure = |value| Figure { value, text: self.format.show(value) };
        Bar {
            label: None,
            decision,
            axis: self,
            estimate: figure(value),
            interval: interval.map(|it| [it.lower, it.upper].map(figure)),
            bound: self.format.bound.map(|bound| figure(bound.value())),
        }
    }
}

/// `3/5`, `3/5 with 1 unknown`, a mean, or `unknown`.
pub(super) fn short_score(scoring: &Scoring, score: Score) -> String {
    match score.value() {
        None => "unknown".into(),
        Some(mean) if score.is_mean => NumberFormat::of(scoring).show(mean) + &unknown_note(score),
        Some(_) => format!("{}/{}", count(score.tally.successes), trials(score)),
    }
}

/// How many trials a score is of, the unknown ones included: `5`, or `5 with 1 unknown`.
pub(super) fn trials(score: Score) -> String {
    count(score.tally.samples() + score.left_out) + &unknown_note(score)
}

fn unknown_note(score: Score) -> String {
    match score.left_out {
        0 => String::new(),
        left_out => format!(" with {} unknown", count(left_out)),
    }
}

/// A whole number with its thousands marked: `1,234`.
pub(super) fn count(number: impl ToString) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

pub(super) fn duration(time: Duration) -> String {
    summary::duration(time).replace(".0", "")
}

/// Milliseconds, to the microsecond.
pub(super) fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
