//! The settings of a gate.

use alloc::string::String;

use crate::{
    Invalid, Unknown,
    measure::{Quantity, Scoring},
    stats::{Bound, Requirement, Sequential, check_confidence},
    text::counted,
};

/// The settings of a [`Gate`](super::Gate), whose methods explain them.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Rule {
    /// What is measured of each trial.
    pub quantity: Quantity,
    /// What its rate or mean must be.
    pub bound: Bound,
    /// What the claim is about.
    pub over: Over,
    /// Whether the claim allows for chance.
    pub method: Method,
    /// The one-sided confidence level.
    pub confidence: f64,
    /// Fewer samples than this are inconclusive.
    pub min_samples: u32,
    /// What a trial that could not be scored means.
    pub unknown: Unknown,
    /// Whether it decides as soon as it can.
    pub stop_early: bool,
}

/// What a gate's claim is about, and so what one sample is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Over {
    /// These cases together. A sample is a trial.
    Trials,
    /// Other cases like these. A sample is a case.
    Cases,
    /// Every one of these cases alone. A sample is a trial of that case.
    EachCase,
}

impl Over {
    /// A number of samples with its unit: `268 trials`.
    pub(crate) fn counted(self, samples: u32) -> String {
        match self {
            Self::Trials => counted(samples, "trial"),
            Self::Cases => counted(samples, "case"),
            Self::EachCase => counted(samples, "trial") + " of each case",
        }
    }
}

/// Whether a policy's decision allows for chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Kind {
    /// It is about this run alone.
    Deterministic,
    /// It is a claim at a stated confidence.
    Statistical,
}

/// Whether a gate's claim allows for chance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Method {
    /// A confidence interval must meet the bound. Over trials it is the
    /// [stratified](crate::stats::Strata) one, on each case Clopper and Pearson's, and across cases
    /// the [bounded](crate::stats::Moments::bounded) one.
    #[default]
    Stratified,
    /// The same with Wilson's interval for a rate, as Foundry specifies it, and the bounded one for a
    /// mean. Any trial that could not be scored makes it inconclusive.
    Wilson,
    /// What was seen must meet the bound. This claims nothing beyond the run.
    Observed,
}

impl Rule {
    /// How the gate scores trials.
    pub fn scoring(&self) -> Scoring {
        let Self { ref quantity, bound, unknown, .. } = *self;
        let lower_is_better = matches!(bound, Bound::AtMost(_));
        Scoring { quantity: quantity.clone(), bound: Some(bound), lower_is_better, unknown }
    }

    /// Whether each case stops by itself, once it is decided.
    pub(crate) fn stops_each_case(&self) -> bool {
        self.stop_early && self.over == Over::EachCase
    }

    /// Whether it is the plain Wilson test of a rate over trials.
    pub(crate) fn is_wilson_rate(&self) -> bool {
        self.quantity.is_rate() && self.over == Over::Trials && self.is_wilson()
    }

    /// Whether its interval of a fixed size is the stratified one.
    pub(crate) fn is_stratified(&self) -> bool {
        self.over == Over::Trials && self.shares_risk()
    }

    /// Whether it shares the chance of a wrong fail with the other required gates.
    pub(super) fn shares_risk(&self) -> bool {
        self.method != Method::Observed && !self.is_wilson()
    }

    /// Whether it can decide despite trials that could not be scored.
    pub(super) fn allows_for_unknown(&self) -> bool {
        self.quantity.range().is_some() && !self.is_wilson()
    }

    /// There is one rule for stopping early, whichever interval the gate names.
    fn is_wilson(&self) -> bool {
        self.method == Method::Wilson && !self.stop_early
    }

    pub(super) fn kind(&self) -> Kind {
        match self.method {
            Method::Stratified | Method::Wilson => Kind::Statistical,
            Method::Observed => Kind::Deterministic,
        }
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        self.quantity.validate()?;
        match self.quantity.is_rate() {
            true => self.requirement().validate()?,
            false => self.validate_mean()?,
        }
        if self.stop_early { self.validate_early_stop() } else { Ok(()) }
    }

    fn validate_early_stop(&self) -> Result<(), Invalid> {
        let value = self.bound.value();
        if self.stops_each_case() && self.quantity.is_rate() && self.method == Method::Observed {
            Ok(())
        } else if self.method == Method::Observed || self.over == Over::Cases {
            Err(Invalid::Conflict(
                "other than on the rate of each case, only a gate over trials that allows for chance can stop early",
            ))
        } else if self.quantity.is_rate() {
            Sequential::new(self.requirement()).map(drop)
        } else if self.quantity.range().is_some_and(|ends| ends.contains(&value)) {
            let what = "required mean of a gate that stops early";
            Err(Invalid::Number { what, expected: "between the ends of the range", value })
        } else {
            Ok(())
        }
    }

    fn validate_mean(&self) -> Result<(), Invalid> {
        check_confidence(self.confidence)?;
        Invalid::check_count("minimum sample count", self.min_samples)?;
        let (value, range) = (self.bound.value(), self.quantity.range());
        let [least, most] = range.unwrap_or([f64::MIN, f64::MAX]);
        if !(least..=most).contains(&value) {
            let expected = "finite and within the metric's range";
            return Err(Invalid::Number { what: "required mean", expected, value });
        }
        Err(Invalid::Conflict(match (self.method, range, self.over) {
            (Method::Observed, ..) => return Ok(()),
            (_, None, _) => {
                "a gate on a mean needs the range of the metric, unless its method is observed"
            }
            (.., Over::EachCase) => "a gate on the mean of each case must use the observed method",
            _ => return Ok(()),
        }))
    }

    fn requirement(&self) -> Requirement {
        let Self { bound, confidence, min_samples, .. } = *self;
        Requirement { rate: bound.value(), confidence, min_samples }
    }
}
