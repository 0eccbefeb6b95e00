//! The quality gate: thresholds on metrics that are found by name.

use alloc::{
    format,
    string::{String, ToString},
    vec::Vec,
};
use core::fmt;

use super::{Expect, Reading, Status, evaluate};
use crate::{Decision, Invalid, Unknown, record::Metric, stats::Bound, text::printable};

/// A list of thresholds. It serves alone, or in a run as [`Thresholds`](crate::policy::Thresholds).
///
/// ```
/// use trialrun_core::{record::Metric, threshold::{Expect, QualityGate}};
///
/// let gate = QualityGate::new()
///     .require("completion_rate", Expect::AtLeast(0.95))
///     .if_present("safe", Expect::Is(true));
/// gate.assert(&[Metric::new("completion_rate", 0.97)]);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct QualityGate {
    thresholds: Vec<Threshold>,
    pub(crate) unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq)]
struct Threshold {
    metric: String,
    expect: Expect,
    required: bool,
}

impl QualityGate {
    /// A gate with no thresholds, which passes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a threshold on a metric that must be there.
    pub fn require(mut self, metric: impl Into<String>, expect: Expect) -> Self {
        self.thresholds.push(Threshold { metric: metric.into(), expect, required: true });
        self
    }

    /// Adds a threshold on a metric that may be absent. If present it counts like any other.
    pub fn if_present(mut self, metric: impl Into<String>, expect: Expect) -> Self {
        self.thresholds.push(Threshold { metric: metric.into(), expect, required: false });
        self
    }

    /// Says what a missing or invalid metric means. By default the gate is inconclusive.
    pub fn unknown(self, unknown: Unknown) -> Self {
        Self { unknown, ..self }
    }

    /// Refuses a blank metric name or a bound that is not finite.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.thresholds.iter().try_for_each(|threshold| {
            Invalid::check_name("metric name", &threshold.metric)?;
            match threshold.expect {
                Expect::AtLeast(value) | Expect::AtMost(value) if !value.is_finite() => {
                    Err(Invalid::Number { what: "threshold", expected: "finite", value })
                }
                _ => Ok(()),
            }
        })
    }

    /// Compares `metrics` with every threshold, or refuses a gate that is not valid.
    pub fn evaluate(&self, metrics: &[Metric]) -> Result<Report, Invalid> {
        self.validate()?;
        let checks: Vec<_> = self.thresholds.iter().map(|each| each.check(metrics)).collect();
        let statuses = checks.iter().map(|check| (check.status, check.is_required));
        Ok(Report { decision: evaluate(statuses, self.unknown), checks })
    }

    /// For tests.
    ///
    /// # Panics
    ///
    /// Unless the gate is valid and passes. The message lists the thresholds that were not met.
    #[track_caller]
    pub fn assert(&self, metrics: &[Metric]) {
        match self.evaluate(metrics) {
            Ok(Report { decision: Decision::Passed, .. }) => {}
            Ok(report) => panic!("quality gate {}: {report}", report.decision),
            Err(invalid) => panic!("quality gate invalid: {invalid}"),
        }
    }
}

impl Threshold {
    fn check(&self, metrics: &[Metric]) -> Check {
        let Self { metric: name, expect, required } = self;
        let (kind, bound, boolean_expected) = match *expect {
            Expect::AtLeast(least) => (Kind::NumericMinimum, Some(Bound::AtLeast(least)), None),
            Expect::AtMost(most) => (Kind::NumericMaximum, Some(Bound::AtMost(most)), None),
            Expect::Is(expected) => (Kind::Boolean, None, Some(expected)),
        };
        let metric = metrics.iter().find(|metric| metric.name() == name);
        let number = bound.zip(metric.and_then(Metric::as_number));
        let boolean = boolean_expected.zip(metric.and_then(Metric::as_bool));
        let value =
            number.map(|it| Reading::Number(it.1)).or(boolean.map(|it| Reading::Boolean(it.1)));
        let status = expect
            .status_of(value.unwrap_or(metric.map_or(Reading::Missing, |_| Reading::Invalid)));
        let shown = number
            .map(|it| it.1.to_string())
            .or(boolean.map(|it| it.1.to_string()))
            .unwrap_or_default();
        let message = match status {
            Status::Passed => format!("{name} is {shown}, as required"),
            Status::Failed => format!("{name} is {shown} but must be {expect}"),
            Status::Invalid => format!("{name} has no value that can be {expect}"),
            Status::Missing => format!("{name} was not measured"),
        };
        Check {
            metric_name: name.clone(),
            kind,
            status,
            is_required: *required,
            numeric_threshold: metric.and(bound).map(Bound::value),
            boolean_expected: metric.and(boolean_expected),
            numeric_value: number.map(|(_, value)| value),
            boolean_value: boolean.map(|(_, value)| value),
            message,
        }
    }
}

/// What a [`QualityGate`] found. It prints the thresholds that were not met.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Report {
    /// The decision.
    pub decision: Decision,
    /// One for each threshold, in the order added.
    #[cfg_attr(feature = "serde", serde(rename = "outcomes"))]
    pub checks: Vec<Check>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut unmet = self.checks.iter().filter(|check| !check.status.is_met(check.is_required));
        let Some(first) = unmet.next() else { return f.write_str("every threshold is met") };
        write!(f, "{}", printable(&first.message, 200))?;
        unmet.try_for_each(|check| write!(f, "; {}", printable(&check.message, 200)))
    }
}

/// One metric compared with one threshold.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Check {
    /// The metric.
    pub metric_name: String,
    /// The kind of threshold.
    pub kind: Kind,
    /// How the metric fared.
    pub status: Status,
    /// Whether the metric had to be there.
    pub is_required: bool,
    /// The bound of a numeric threshold, unless the metric is missing.
    pub numeric_threshold: Option<f64>,
    /// What a boolean threshold expects, unless the metric is missing.
    pub boolean_expected: Option<bool>,
    /// The number that was compared.
    pub numeric_value: Option<f64>,
    /// The boolean that was compared.
    pub boolean_value: Option<bool>,
    /// The same in words.
    pub message: String,
}

/// The kind of a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Kind {
    /// [`Expect::AtMost`].
    NumericMaximum,
    /// [`Expect::AtLeast`].
    NumericMinimum,
    /// [`Expect::Is`].
    Boolean,
}
