//! The statistics behind the verdicts, on plain counts. Nothing here allocates.
//!
//! ```
//! use trialrun_core::{Decision, stats::{Requirement, Tally}};
//!
//! let seen = Tally { successes: 97, failures: 3 };
//! assert_eq!(Requirement::at_least(0.9).wilson(seen), Decision::Passed);
//! ```
//!
//! Every confidence level is one-sided: each end of an [`Interval`] holds with that probability.

mod distribution;
mod mean;
mod rate;
mod sequential;

pub use distribution::{normal_quantile, t_quantile};
pub use mean::Moments;
pub use rate::{Requirement, Tally, mcnemar};
pub use sequential::Sequential;
#[cfg(feature = "alloc")]
pub(crate) use {
    mean::bounded,
    rate::{check_confidence, wilson},
};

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
