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

/// The allowed chance that each end of an interval is wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Risk {
    pub lower: f64,
    pub upper: f64,
}

impl Risk {
    pub(crate) fn of(confidence: f64) -> Self {
        Self { lower: 1.0 - confidence, upper: 1.0 - confidence }
    }

    pub(crate) fn divided_by(self, parts: f64) -> Self {
        Self { lower: self.lower / parts, upper: self.upper / parts }
    }

    /// The share of early decisions, and also that of the last look.
    pub(crate) fn halved(self) -> Self {
        self.divided_by(2.0)
    }

    /// Divides the risk of the end that fails `bound` among so many tests, any of which fails a run.
    #[cfg(feature = "alloc")]
    pub(crate) fn with_failing_shared(self, bound: Bound, tests: f64) -> Self {
        match bound {
            Bound::AtLeast(_) => Self { upper: self.upper / tests.max(1.0), ..self },
            Bound::AtMost(_) => Self { lower: self.lower / tests.max(1.0), ..self },
        }
    }

    /// `of` the lower and the upper risk. It may be slow, so it is called once if they are equal.
    pub(super) fn map(self, of: impl Fn(f64) -> f64) -> [f64; 2] {
        let lower = of(self.lower);
        [lower, if self.upper == self.lower { lower } else { of(self.upper) }]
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

    /// The same number, as a bound from the other side.
    #[cfg(feature = "alloc")]
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::AtLeast(value) => Self::AtMost(value),
            Self::AtMost(value) => Self::AtLeast(value),
        }
    }

    /// The end of `interval` that is less likely to meet it.
    #[cfg(feature = "alloc")]
    pub(crate) fn worst(self, interval: Interval) -> f64 {
        match self {
            Self::AtLeast(_) => interval.lower,
            Self::AtMost(_) => interval.upper,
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
