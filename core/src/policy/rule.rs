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
    /// A confidence interval must meet the bound: Wilson's for a rate over trials, and
    /// [its generalisation](crate::stats::Moments::bounded) across cases and for a mean.
    #[default]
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

    /// The test of a gate that stops early, if it is one and is valid.
    pub fn sequential(&self) -> Option<Sequential> {
        Sequential::new(self.requirement()).ok().filter(|_| self.stop_early)
    }

    /// Whether it is the plain Wilson test of a rate over trials, or its sequential form.
    pub(crate) fn is_rate_over_trials(&self) -> bool {
        self.quantity.is_rate() && self.over == Over::Trials && self.method == Method::Wilson
    }

    pub(super) fn kind(&self) -> Kind {
        match self.method {
            Method::Wilson => Kind::Statistical,
            Method::Observed => Kind::Deterministic,
        }
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        self.quantity.validate()?;
        match self.quantity.is_rate() {
            true => self.requirement().validate()?,
            false => self.validate_mean()?,
        }
        match (self.stop_early, self.is_rate_over_trials()) {
            (false, _) => Ok(()),
            (true, true) => Sequential::new(self.requirement()).map(drop),
            (true, false) => Err(Invalid::Conflict(
                "only a Wilson gate on a success rate over trials can stop early",
            )),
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
            (Method::Wilson, None, _) => {
                "a gate on a mean needs the range of the metric, unless its method is observed"
            }
            (Method::Wilson, _, Over::EachCase) => {
                "a gate on the mean of each case must use the observed method"
            }
            _ => return Ok(()),
        }))
    }

    fn requirement(&self) -> Requirement {
        let Self { bound, confidence, min_samples, .. } = *self;
        Requirement { rate: bound.value(), confidence, min_samples }
    }
}
