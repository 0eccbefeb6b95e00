//! Gates on what the items scored.

use alloc::string::String;
use core::ops::RangeInclusive;

use super::{Method, Over, Rule};
use crate::{
    Invalid, Unknown,
    measure::{Quantity, Scoring},
    stats::{Bound, DEFAULT_CONFIDENCE},
};

/// The start of a [`Gate`] on how often trials succeed.
#[derive(Clone, Debug)]
#[must_use]
pub struct SuccessRate(Quantity);

impl SuccessRate {
    /// The rate at which this metric is true. A trial that fails or times out counts as false.
    pub fn of(metric: impl Into<String>) -> Self {
        Self(Quantity::Rate { metric: metric.into() })
    }

    /// The rate at which the task gives an output, for an experiment with no metric. Its gate is
    /// named `task`.
    pub fn of_task() -> Self {
        Self(Quantity::Task)
    }

    /// Requires this rate, from 0 to 1, over trials.
    pub fn at_least(self, rate: f64) -> Gate {
        Gate::new(self.0, Bound::AtLeast(rate), Over::Trials)
    }

    /// Requires every trial to succeed: an observed rate of 1.
    pub fn every_trial(self) -> Gate {
        self.at_least(1.0).method(Method::Observed)
    }
}

impl From<SuccessRate> for Quantity {
    fn from(rate: SuccessRate) -> Self {
        rate.0
    }
}

/// The start of a [`Gate`] on the mean of a numeric metric.
#[derive(Clone, Debug)]
#[must_use]
pub struct Mean {
    metric: String,
    range: Option<[f64; 2]>,
}

impl Mean {
    /// The mean of this metric.
    pub fn of(metric: impl Into<String>) -> Self {
        Self { metric: metric.into(), range: None }
    }

    /// Declares the values that the metric can take. Only an observed gate can do without.
    ///
    /// A trial that fails or times out scores the worse end, and a value outside is unknown.
    pub fn within(self, range: RangeInclusive<f64>) -> Self {
        Self { range: Some(range.into_inner().into()), ..self }
    }

    /// Requires this mean or more, across cases.
    pub fn at_least(self, mean: f64) -> Gate {
        Gate::new(self.into(), Bound::AtLeast(mean), Over::Cases)
    }

    /// Requires this mean or less, across cases.
    pub fn at_most(self, mean: f64) -> Gate {
        Gate::new(self.into(), Bound::AtMost(mean), Over::Cases)
    }
}

impl From<Mean> for Quantity {
    fn from(Mean { metric, range }: Mean) -> Self {
        Self::Mean { metric, range }
    }
}

/// A policy on what the items scored. It starts as a [`SuccessRate`] or a [`Mean`], is named after
/// its metric, and is required.
///
/// ```
/// use trialrun_core::policy::{Mean, Over, SuccessRate};
///
/// let overall = SuccessRate::of("correct").at_least(0.9).stop_early();
/// let floor = SuccessRate::of("correct").at_least(0.5).over(Over::EachCase).named("floor");
/// let style = Mean::of("style").within(1.0..=5.0).at_least(4.0).optional();
/// # for gate in [overall, floor, style] { gate.validate().unwrap() }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Gate {
    pub(crate) name: String,
    pub(crate) required: bool,
    pub(crate) rule: Rule,
    /// Whether the caller has said what the claim is about.
    is_over_given: bool,
}

impl Gate {
    fn new(quantity: Quantity, bound: Bound, over: Over) -> Self {
        let name = quantity.metric().unwrap_or("task").into();
        let rule = Rule {
            quantity,
            bound,
            over,
            method: Method::default(),
            confidence: DEFAULT_CONFIDENCE,
            min_samples: 1,
            unknown: Unknown::Inconclusive,
            stop_early: false,
        };
        Self { name, required: true, rule, is_over_given: false }
    }

    /// Names the policy.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Reports the decision without letting it count toward that of the run.
    pub fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    /// Says what the claim is about.
    pub fn over(mut self, over: Over) -> Self {
        (self.rule.over, self.is_over_given) = (over, true);
        self
    }

    /// Says whether the claim allows for chance. By default it does.
    pub fn method(mut self, method: Method) -> Self {
        self.rule.method = method;
        self
    }

    /// Sets the one-sided confidence level. The default is 0.95.
    pub fn confidence(mut self, confidence: f64) -> Self {
        self.rule.confidence = confidence;
        self
    }

    /// Makes fewer samples than this inconclusive. The default is 1. [`Over`] says what a sample is.
    pub fn min_samples(mut self, samples: u32) -> Self {
        self.rule.min_samples = samples;
        self
    }

    /// Says what a trial that could not be scored means. By default the gate decides only if it
    /// would whatever that trial had scored.
    pub fn unknown(mut self, unknown: Unknown) -> Self {
        self.rule.unknown = unknown;
        self
    }

    /// Treats the plan as a budget, and decides as soon as the evidence allows. The run stops once
    /// its own decision can no longer change.
    ///
    /// The claim is then about these cases, for a mean too. The bound must not be an end of the range.
    ///
    /// A gate on [each case](Over::EachCase) instead stops each case once that case has passed or
    /// failed. It may be observed, and must be all that decides the run.
    pub fn stop_early(mut self) -> Self {
        if !self.is_over_given {
            self.rule.over = Over::Trials;
        }
        self.rule.stop_early = true;
        self
    }

    /// How it scores trials.
    pub fn scoring(&self) -> Scoring {
        self.rule.scoring()
    }

    /// Refuses bad settings.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.rule.validate()?;
        Invalid::check_name("policy name", &self.name)
    }
}
