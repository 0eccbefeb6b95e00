//! Intervals, and the bounds that they are compared with.

use crate::Decision;

/// The confidence level of a gate that names none.
pub const DEFAULT_CONFIDENCE: f64 = 0.95;

/// Where a true value plausibly lies.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Interval {
    /// The one-sided lower bound.
    pub lower: f64,
    /// The one-sided upper bound.
    pub upper: f64,
}

impl Interval {
    /// The interval that holds `value` alone.
    pub fn point(value: f64) -> Self {
        Self { lower: value, upper: value }
    }
}

/// What a number must be. Equality meets it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Bound {
    /// This or more.
    AtLeast(f64),
    /// This or less.
    AtMost(f64),
}

impl Bound {
    /// The number itself.
    pub fn value(self) -> f64 {
        let (Self::AtLeast(value) | Self::AtMost(value)) = self;
        value
    }

    /// Whether `value` meets it.
    pub fn holds(self, value: f64) -> bool {
        match self {
            Self::AtLeast(least) => value >= least,
            Self::AtMost(most) => value <= most,
        }
    }

    /// Passed if all of `interval` meets it, failed if none does, and otherwise inconclusive.
    pub fn decide(self, interval: Interval) -> Decision {
        match (self.holds(interval.lower), self.holds(interval.upper)) {
            (true, true) => Decision::Passed,
            (false, false) => Decision::Failed,
            _ => Decision::Inconclusive,
        }
    }
}
