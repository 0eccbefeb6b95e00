//! Success rates over independent trials.

use super::{
    Bound, DEFAULT_CONFIDENCE, Interval, Risk,
    distribution::{beta, boundary},
    normal_quantile,
};
use crate::{Decision, Invalid};

/// How many trials succeeded and how many failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Tally {
    /// Trials that succeeded.
    pub successes: u32,
    /// Trials that failed.
    pub failures: u32,
}

impl Tally {
    /// Counts one more trial.
    pub fn add(&mut self, success: bool) {
        let count = if success { &mut self.successes } else { &mut self.failures };
        *count = count.saturating_add(1);
    }

    /// Successes and failures together.
    pub fn samples(self) -> u32 {
        self.successes.saturating_add(self.failures)
    }

    /// The share that succeeded, if there are samples.
    pub fn rate(self) -> Option<f64> {
        let (successes, failures) = self.as_floats();
        (self.samples() > 0).then(|| successes / (successes + failures))
    }

    /// The Wilson score bounds on the true rate, if there are samples.
    pub fn wilson(self, confidence: f64) -> Option<Interval> {
        Some(wilson(self.rate()?, self.samples().into(), normal_quantile(confidence)))
    }

    /// The chance of this many successes or more, if the true rate is `rate`.
    pub fn upper_tail(self, rate: f64) -> f64 {
        self.tail(rate, 1.0 - rate)
    }

    /// The chance of this many successes or fewer, if the true rate is `rate`.
    pub fn lower_tail(self, rate: f64) -> f64 {
        self.swapped().tail(1.0 - rate, rate)
    }

    /// pass^k: the chance that `k` of these trials, drawn at random, are all successes. `None` if
    /// there are fewer than `k`.
    pub fn pass_all(self, k: u32) -> Option<f64> {
        let (successes, samples) = (self.successes, self.samples());
        let draws = (0..k).map(|i| f64::from(successes.saturating_sub(i)) / f64::from(samples - i));
        (k <= samples).then(|| draws.product())
    }

    /// pass@k: the chance that at least one of them is.
    pub fn pass_any(self, k: u32) -> Option<f64> {
        self.swapped().pass_all(k).map(|all_fail| 1.0 - all_fail)
    }

    fn swapped(self) -> Self {
        Self { successes: self.failures, failures: self.successes }
    }

    fn tail(self, rate: f64, complement: f64) -> f64 {
        let (successes, failures) = self.as_floats();
        if self.successes == 0 { 1.0 } else { beta(successes, failures + 1.0, rate, complement) }
    }

    pub(super) fn as_floats(self) -> (f64, f64) {
        (self.successes.into(), self.failures.into())
    }
}

/// Clopper and Pearson's bounds. For planning, the counts need not be whole.
pub(crate) fn exact(successes: f64, failures: f64, risk: Risk) -> Interval {
    let lower = |successes: f64, failures: f64, risk| match successes {
        0.0 => 0.0,
        _ => boundary(1.0, |rate| beta(successes, failures + 1.0, rate, 1.0 - rate) <= risk),
    };
    let upper = 1.0 - lower(failures, successes, risk.upper);
    Interval { lower: lower(successes, failures, risk.lower), upper }
}

/// The two-sided p-value of the exact McNemar test, given how many pairs differ in each direction.
pub fn mcnemar(one_way: u32, other_way: u32) -> f64 {
    let rarer = Tally { successes: one_way.min(other_way), failures: one_way.max(other_way) };
    (2.0 * rarer.lower_tail(0.5)).min(1.0)
}

/// The Wilson bounds for a rate `p` seen in `n` samples, `z` standard errors wide.
pub(crate) fn wilson(p: f64, n: f64, z: f64) -> Interval {
    let g = z * z / n;
    let spread = libm::sqrt(g * (p * (1.0 - p) + g / 4.0));
    // The textbook formula, rearranged to avoid a subtraction, so a rate of 0 gives exactly 0.
    let lower = |p: f64| if p == 0.0 { 0.0 } else { p * p / (p + g / 2.0 + spread) };
    Interval { lower: lower(p), upper: 1.0 - lower(1.0 - p) }
}

/// A success rate that must be shown at a stated confidence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Requirement {
    /// The least acceptable true rate, from 0 to 1.
    pub rate: f64,
    /// The one-sided confidence level, strictly between 0.5 and 1.
    pub confidence: f64,
    /// With fewer samples than this the decision is inconclusive.
    pub min_samples: u32,
}

impl Requirement {
    /// Requires `rate` at 95% confidence, from any number of samples.
    pub const fn at_least(rate: f64) -> Self {
        Self { rate, confidence: DEFAULT_CONFIDENCE, min_samples: 1 }
    }

    /// Refuses a setting outside its range.
    pub fn validate(self) -> Result<(), Invalid> {
        if !(0.0..=1.0).contains(&self.rate) {
            let (what, expected) = ("required success rate", "between 0 and 1");
            return Err(Invalid::Number { what, expected, value: self.rate });
        }
        check_confidence(self.confidence)?;
        Invalid::check_count("minimum sample count", self.min_samples)
    }

    /// Decides by the exact binomial test, as a gate on a single case does. The number of trials
    /// must have been fixed beforehand.
    pub fn exact(self, tally: Tally) -> Decision {
        let risk = 1.0 - self.confidence;
        if tally.samples() < self.min_samples.max(1) {
            Decision::Inconclusive
        } else if self.rate == 0.0 || tally.upper_tail(self.rate) <= risk {
            Decision::Passed
        } else if tally.lower_tail(self.rate) <= risk {
            Decision::Failed
        } else {
            Decision::Inconclusive
        }
    }

    /// Decides by the Wilson bounds. The number of trials must have been fixed beforehand.
    pub fn wilson(self, tally: Tally) -> Decision {
        let bounds = tally.wilson(self.confidence).filter(|_| tally.samples() >= self.min_samples);
        bounds.map_or(Decision::Inconclusive, |bounds| Bound::AtLeast(self.rate).decide(bounds))
    }
}

pub(crate) fn check_confidence(value: f64) -> Result<(), Invalid> {
    if value > 0.5 && value < 1.0 {
        return Ok(());
    }
    Err(Invalid::Number { what: "confidence", expected: "above 0.5 and below 1", value })
}
