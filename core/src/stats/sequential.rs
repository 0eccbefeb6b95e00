//! The rule for stopping early, for the plain counts of a single case.

use super::{
    Bound, Interval, Requirement, Risk, Tally,
    stakes::{Stakes, furthest_proved},
};
use crate::{Decision, Invalid};

/// A test of a success rate that stays valid when it is applied after every trial.
///
/// Call [`early`](Self::early) after each trial, in an order that was fixed beforehand, and stop at
/// its first answer. If the budget runs out first, call [`last`](Self::last), once.
#[derive(Clone, Debug, PartialEq)]
pub struct Sequential(Requirement);

impl Sequential {
    /// Refuses an invalid requirement, and a rate of 0 or 1.
    pub fn new(requirement: Requirement) -> Result<Self, Invalid> {
        requirement.validate()?;
        if [0.0, 1.0].contains(&requirement.rate) {
            let (what, value) = ("required rate of a gate that stops early", requirement.rate);
            return Err(Invalid::Number { what, expected: "above 0 and below 1", value });
        }
        Ok(Self(requirement))
    }

    /// The natural logarithms of the evidence for passing and for failing.
    pub fn evidence(&self, tally: Tally) -> (f64, f64) {
        let rate = self.0.rate;
        (evidence(Bound::AtLeast(rate), tally), evidence(Bound::AtMost(rate), tally))
    }

    /// The logarithm at which it decides.
    pub fn decisive(&self) -> f64 {
        -libm::log(self.risk().lower)
    }

    /// The decision, if the evidence is already decisive.
    pub fn early(&self, tally: Tally) -> Option<Decision> {
        let ((pass, fail), decisive) = (self.evidence(tally), self.decisive());
        self.decide(tally, pass >= decisive, fail >= decisive)
    }

    /// The decision once the whole budget has run with no early one.
    pub fn last(&self, tally: Tally) -> Decision {
        let (rate, risk) = (self.0.rate, self.risk().lower);
        let (passes, fails) = (tally.upper_tail(rate) <= risk, tally.lower_tail(rate) <= risk);
        self.decide(tally, passes, fails).unwrap_or(Decision::Inconclusive)
    }

    /// Bounds on the true rate that hold no matter when the trials stopped: the rates against which
    /// the evidence is not decisive.
    pub fn interval(&self, tally: Tally) -> Interval {
        let is_proved = |claim| evidence(claim, tally) >= self.decisive();
        Interval {
            lower: furthest_proved(0.0, 1.0, |rate| is_proved(Bound::AtLeast(rate))),
            upper: furthest_proved(1.0, 0.0, |rate| is_proved(Bound::AtMost(rate))),
        }
    }

    /// The narrower bounds that go with [`last`](Self::last).
    pub fn last_interval(&self, tally: Tally) -> Interval {
        let (successes, failures) = tally.as_floats();
        super::rate::exact(successes, failures, self.risk())
    }

    fn risk(&self) -> Risk {
        Risk::of(self.0.confidence).halved()
    }

    fn decide(&self, tally: Tally, passes: bool, fails: bool) -> Option<Decision> {
        let decision = passes.then_some(Decision::Passed).or(fails.then_some(Decision::Failed));
        decision.filter(|_| tally.samples() >= self.0.min_samples)
    }
}

fn evidence(claim: Bound, Tally { successes, failures }: Tally) -> f64 {
    let stakes = Stakes::new(claim, [0.0, 1.0]).of_counts([(1.0, successes), (0.0, failures)]);
    libm::log(stakes.evidence())
}
