//! Success rates over independent trials.

use super::{Bound, DEFAULT_CONFIDENCE, Interval, normal_quantile};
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

    pub(super) fn as_floats(self) -> (f64, f64) {
        (self.successes.into(), self.failures.into())
    }
}

/// The Wilson bounds for a rate `p` seen in `n` samples, `z` standard errors wide.
pub(crate) fn wilson(p: f64, n: f64, z: f64) -> Interval {
    let g = z * z / n;
    let reach = libm::sqrt(g * (p * (1.0 - p) + g / 4.0));
    // The textbook form, times its conjugate: nothing cancels, so a rate of 0 gives exactly 0.
    let lower = |p: f64| if p == 0.0 { 0.0 } else { p * p / (p + g / 2.0 + reach) };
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
