//! The settings of a comparison.

use alloc::string::String;

use crate::{
    Invalid, Unknown,
    measure::{Quantity, Scoring},
    policy::Over,
    stats::{Bound, DEFAULT_CONFIDENCE, Risk, check_confidence},
};

/// How to compare two runs, or the variants of one. Cases are paired by ID.
///
/// ```
/// use trialrun_core::{compare::Compare, policy::SuccessRate};
///
/// let correct = || Compare::new(SuccessRate::of("correct")).margin(0.05);
/// let no_worse_than_main = correct().baseline("main").stop_early();
/// let find_the_best = correct().stop_early();
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[must_use]
pub struct Compare {
    pub(crate) scoring: Scoring,
    pub(crate) margin: Option<f64>,
    pub(crate) confidence: f64,
    pub(crate) over: Over,
    pub(crate) common_cases: bool,
    pub(crate) baseline: Option<String>,
    pub(crate) stop_early: bool,
}

impl Compare {
    /// Compares a [`SuccessRate`](crate::policy::SuccessRate) or a [`Mean`](crate::policy::Mean).
    /// A mean has an interval only if it has a range.
    pub fn new(quantity: impl Into<Quantity>) -> Self {
        Self {
            scoring: Scoring::new(quantity.into()),
            margin: None,
            confidence: DEFAULT_CONFIDENCE,
            over: Over::Trials,
            common_cases: false,
            baseline: None,
            stop_early: false,
        }
    }

    /// Makes it a regression gate, which passes if the new run is worse by no more than `margin`.
    /// When finding the best, a variant that close to the best is as good. In an experiment, the
    /// default is 0.
    pub fn margin(self, margin: f64) -> Self {
        Self { margin: Some(margin), ..self }
    }

    /// In an experiment, gates every other variant against this one. With no baseline and no
    /// recorded run, the comparison finds the best variant.
    pub fn baseline(self, variant: impl Into<String>) -> Self {
        Self { baseline: Some(variant.into()), ..self }
    }

    /// In an experiment, treats the plan as a budget. A variant gets no more trials once its part in
    /// the decision is known.
    pub fn stop_early(self) -> Self {
        Self { stop_early: true, ..self }
    }

    /// Says what the claim is about: these cases, which is the default, or others like them.
    pub fn over(self, over: Over) -> Self {
        Self { over, ..self }
    }

    /// Sets the one-sided confidence level. The default is 0.95.
    pub fn confidence(self, confidence: f64) -> Self {
        Self { confidence, ..self }
    }

    /// Says what a trial of the new run that could not be scored means. By default the gate decides
    /// only if it would whatever that trial had scored. That always holds for the base's trials,
    /// since counting those as failures makes the new run look better.
    pub fn unknown(self, unknown: Unknown) -> Self {
        Self { scoring: Scoring { unknown, ..self.scoring }, ..self }
    }

    /// For a mean such as a cost, where a rise is the regression.
    pub fn lower_is_better(self) -> Self {
        Self { scoring: Scoring { lower_is_better: true, ..self.scoring }, ..self }
    }

    /// Gives a verdict on the cases that the runs have in common. By default the gate is
    /// inconclusive if the new run lacks a case, or has edited one.
    pub fn common_cases(self) -> Self {
        Self { common_cases: true, ..self }
    }

    /// How it scores the trials of the new run.
    pub fn scoring(&self) -> &Scoring {
        &self.scoring
    }

    /// Refuses bad settings.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.scoring.quantity.validate()?;
        check_confidence(self.confidence)?;
        let (what, expected) = match self.scoring.quantity.is_rate() {
            true => ("margin", "at least 0 and below 1, such as 0.05 for five points"),
            false => ("margin", "at least 0 and less than the width of the range"),
        };
        Err(Invalid::Conflict(match (self.margin, self.width()) {
            _ if self.scoring.lower_is_better && self.scoring.quantity.is_rate() => {
                "a lower success rate cannot be the better one"
            }
            _ if self.over == Over::EachCase => "a comparison is over trials or over cases",
            _ if self.over == Over::Cases && self.stop_early => {
                "a comparison across cases cannot stop early, since only more cases help it"
            }
            (Some(_), None) => "a regression gate on a mean needs the range of the metric",
            (Some(value), Some(width)) if !(0.0..width).contains(&value) => {
                return Err(Invalid::Number { what, expected, value });
            }
            _ => return Ok(()),
        }))
    }

    pub(crate) fn base_scoring(&self) -> Scoring {
        Scoring { unknown: Unknown::Inconclusive, ..self.scoring.clone() }
    }

    /// The width of the metric's range, which is also the greatest possible change.
    pub(crate) fn width(&self) -> Option<f64> {
        self.scoring.quantity.range().map(|[least, most]| most - least)
    }

    /// What the change must be.
    pub(crate) fn bound(&self) -> Option<Bound> {
        self.margin.map(|margin| self.no_worse_than(margin))
    }

    /// The bound on a change that is worse by no more than `margin`.
    pub(crate) fn no_worse_than(&self, margin: f64) -> Bound {
        if self.scoring.lower_is_better { Bound::AtMost(margin) } else { Bound::AtLeast(-margin) }
    }

    /// The allowed chance that each end is wrong, if any of so many `decisions` can fail the run.
    pub(crate) fn risk(&self, decisions: u32) -> Risk {
        Risk::of(self.confidence).with_failing_shared(self.no_worse_than(0.0), decisions.into())
    }
}
