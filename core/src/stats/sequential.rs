//! A test of a success rate that stays valid when it is applied after every trial.

use super::{Interval, Requirement, Tally, distribution::boundary};
use crate::{Decision, Invalid};

/// The share of the allowed error that early decisions get. The final test gets the rest.
const EARLY_SHARE: f64 = 0.2;

/// How many true rates the evidence is averaged over, on each side of the required one.
const ALTERNATIVES: usize = 12;

/// A test of a success rate that stays valid when it is applied after every trial.
///
/// Call [`early`](Self::early) after each trial, in an order that was fixed beforehand, and stop at
/// its first answer. If the budget runs out first, call [`last`](Self::last), once.
#[derive(Clone, Debug, PartialEq)]
pub struct Sequential {
    requirement: Requirement,
    pass: Mixture,
    fail: Mixture,
    decisive: f64,
}

impl Sequential {
    /// Refuses an invalid requirement, and a rate of 0 or 1.
    pub fn new(requirement: Requirement) -> Result<Self, Invalid> {
        requirement.validate()?;
        let Requirement { rate, confidence, .. } = requirement;
        if [0.0, 1.0].contains(&rate) {
            let what = "required rate of a gate that stops early";
            return Err(Invalid::Number { what, expected: "above 0 and below 1", value: rate });
        }
        let decisive = -libm::log(EARLY_SHARE * (1.0 - confidence));
        Ok(Self {
            requirement,
            pass: Mixture::pass(rate),
            fail: Mixture::fail(1.0 - rate),
            decisive,
        })
    }

    /// The evidence for passing and for failing: natural logarithms of likelihood ratios.
    pub fn evidence(&self, tally: Tally) -> (f64, f64) {
        (self.pass.evidence(tally), self.fail.evidence(tally.swapped()))
    }

    /// The evidence at which it decides.
    pub fn decisive(&self) -> f64 {
        self.decisive
    }

    /// The decision, if the evidence is already decisive.
    pub fn early(&self, tally: Tally) -> Option<Decision> {
        let passes = self.pass.reaches(tally, self.decisive);
        self.decide(tally, passes, self.fail.reaches(tally.swapped(), self.decisive))
    }

    /// The decision once the whole budget has run with no early one.
    pub fn last(&self, tally: Tally) -> Decision {
        let (rate, error) = (self.requirement.rate, self.last_error());
        let (passes, fails) = (tally.upper_tail(rate) <= error, tally.lower_tail(rate) <= error);
        self.decide(tally, passes, fails).unwrap_or(Decision::Inconclusive)
    }

    /// Bounds on the true rate that hold no matter when the trials stopped: the rates against which
    /// the evidence is not decisive.
    pub fn interval(&self, tally: Tally) -> Interval {
        let bound = |side: fn(f64) -> Mixture, tally| {
            boundary(1.0, |rate| side(rate).reaches(tally, self.decisive))
        };
        let upper = 1.0 - bound(Mixture::fail, tally.swapped());
        Interval { lower: bound(Mixture::pass, tally), upper }
    }

    /// The narrower bounds that go with [`last`](Self::last).
    pub fn last_interval(&self, tally: Tally) -> Interval {
        tally.exact(self.last_error())
    }

    fn last_error(&self) -> f64 {
        (1.0 - EARLY_SHARE) * (1.0 - self.requirement.confidence)
    }

    fn decide(&self, tally: Tally, passes: bool, fails: bool) -> Option<Decision> {
        let decision = passes.then_some(Decision::Passed).or(fails.then_some(Decision::Failed));
        decision.filter(|_| tally.samples() >= self.requirement.min_samples)
    }
}

/// Alternative rates above a given one. Each is stored as the evidence for it that one success adds,
/// and the evidence that one failure adds.
#[derive(Clone, Debug, PartialEq)]
struct Mixture([(f64, f64); ALTERNATIVES]);

impl Mixture {
    /// Success rates spread evenly from `rate` to 1.
    fn pass(rate: f64) -> Self {
        Self::above(rate, |u| u)
    }

    /// Failure rates from `rate` to 1, closer together near `rate`, where regressions tend to be.
    fn fail(rate: f64) -> Self {
        Self::above(rate, |u| u * u)
    }

    fn above(rate: f64, spacing: fn(f64) -> f64) -> Self {
        let base = libm::log(rate);
        Self(core::array::from_fn(|i| {
            let way = spacing((i as f64 + 0.5) / ALTERNATIVES as f64);
            (libm::log(rate + (1.0 - rate) * way) - base, libm::log(1.0 - way))
        }))
    }

    fn each(&self, tally: Tally) -> impl Iterator<Item = f64> {
        let (successes, failures) = tally.as_floats();
        self.0.iter().map(move |(success, failure)| successes * success + failures * failure)
    }

    fn evidence(&self, tally: Tally) -> f64 {
        let most = self.each(tally).fold(f64::MIN, f64::max);
        let sum: f64 = self.each(tally).map(|ratio| libm::exp(ratio - most)).sum();
        most + libm::log(sum / ALTERNATIVES as f64)
    }

    fn reaches(&self, tally: Tally, level: f64) -> bool {
        // An average is no more than its largest term, so most calls can skip the exponentials.
        self.each(tally).any(|ratio| ratio >= level) && self.evidence(tally) >= level
    }
}
