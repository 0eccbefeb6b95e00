//! What a threshold expects of a reading, and the decision that follows.

use core::fmt;

use crate::{Decision, Unknown, stats::Bound};

/// The decision on some thresholds, each given as its status and whether it is required. With none
/// at all, it is passed.
pub fn evaluate(
    thresholds: impl IntoIterator<Item = (Status, bool)>,
    unknown: Unknown,
) -> Decision {
    let decisions = thresholds.into_iter().map(|(status, required)| match status {
        Status::Failed => Decision::Failed,
        _ if status.is_met(required) => Decision::Passed,
        _ => unknown.decision(),
    });
    Decision::reduce(decisions.chain([Decision::Passed]))
}

/// What a metric must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expect {
    /// A number, this or more.
    AtLeast(f64),
    /// A number, this or less.
    AtMost(f64),
    /// This boolean.
    Is(bool),
}

impl Expect {
    /// How `reading` fares against this.
    pub fn status_of(self, reading: Reading) -> Status {
        let holds = match (self, reading) {
            (_, Reading::Missing) => return Status::Missing,
            (_, Reading::Number(value)) if !value.is_finite() => return Status::Invalid,
            (Self::AtLeast(least), Reading::Number(value)) => Bound::AtLeast(least).holds(value),
            (Self::AtMost(most), Reading::Number(value)) => Bound::AtMost(most).holds(value),
            (Self::Is(expected), Reading::Boolean(value)) => value == expected,
            _ => return Status::Invalid,
        };
        if holds { Status::Passed } else { Status::Failed }
    }
}

impl fmt::Display for Expect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(least) => write!(f, "at least {least}"),
            Self::AtMost(most) => write!(f, "at most {most}"),
            Self::Is(expected) => write!(f, "{expected}"),
        }
    }
}

/// What was measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    /// A number.
    Number(f64),
    /// A yes or no.
    Boolean(bool),
    /// Something else, or a measurement that gave no value.
    Invalid,
    /// Nothing.
    Missing,
}

/// How a metric fared against a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Status {
    /// It meets the threshold.
    Passed,
    /// It does not.
    Failed,
    /// There is no such metric.
    Missing,
    /// It is of the wrong kind, has no value or is not finite.
    Invalid,
}

impl Status {
    pub(super) fn is_met(self, required: bool) -> bool {
        self == Self::Passed || (self == Self::Missing && !required)
    }
}
