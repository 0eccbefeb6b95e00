//! What a gate can claim about a sample of a fixed size.

use super::{GateEvidence, Method, Over, Rule};
use crate::{
    Decision,
    stats::{self, Interval, Moments, Risk, Strata},
};

impl Rule {
    /// The samples of this rule, given the values of each case.
    pub(super) fn strata(&self, cases: impl IntoIterator<Item = Moments>) -> Strata {
        if self.over == Over::Cases {
            return cases.into_iter().map(|case| Moments::from_iter(case.mean())).collect();
        }
        let mut strata = Strata::from_iter(cases);
        if self.quantity.is_rate() && strata.trials > 0 {
            // A rate is a ratio of whole numbers, whatever rounding error its sum has.
            let trials = f64::from(strata.trials);
            strata.mean = libm::round(strata.mean * trials) / trials;
        }
        strata
    }

    /// Where the true value lies by this rule's method, if the sample is large enough to say.
    pub(crate) fn claim(&self, sample: Strata, risk: Risk) -> Option<Interval> {
        let is_rate = self.quantity.is_rate();
        let wilson = || {
            let z = stats::normal_quantile(self.confidence);
            stats::wilson(sample.mean, sample.trials.into(), z)
        };
        match (self.method, self.over) {
            _ if sample.trials == 0 => None,
            (Method::Observed, _) => Some(Interval::point(self.snap_to_bound(sample.mean))),
            _ if self.is_wilson_rate() => Some(wilson()),
            (Method::Wilson, Over::EachCase) => {
                Some(Interval { lower: wilson().lower, ..sample.rate_bounds(risk)? })
            }
            (_, Over::Trials | Over::EachCase) if is_rate => sample.rate_bounds(risk),
            _ if self.is_stratified() => sample.mean_bounds(self.quantity.range()?, risk),
            _ => sample.pooled_bounds(self.quantity.range()?, risk),
        }
    }

    pub(super) fn decide(&self, claim: Option<Interval>) -> Decision {
        claim.map_or(Decision::Inconclusive, |claim| self.bound.decide(claim))
    }

    /// The mean of 0.7, 0.8 and 0.9 must meet a bound of 0.8, whichever way the arithmetic rounded.
    pub(super) fn snap_to_bound(&self, mean: f64) -> f64 {
        let bound = self.bound.value();
        if (mean - bound).abs() <= bound.abs() * 1e-13 { bound } else { mean }
    }

    /// The allowed chance that each end is wrong, if any of so many `decisions` can fail the run.
    pub(super) fn risk(&self, decisions: u32) -> Risk {
        Risk::of(self.confidence).with_failing_shared(self.bound, decisions.into())
    }

    /// The same for an interval of a fixed size, on each of so many `cases`.
    pub(super) fn fixed_risk(&self, decisions: u32, cases: u32) -> Risk {
        let risk = self.risk(decisions).with_failing_shared(self.bound, cases.into());
        if self.stop_early { risk.halved() } else { risk }
    }
}

impl GateEvidence {
    pub(super) fn risk(&self, cases: u32) -> Risk {
        self.rule.fixed_risk(self.shared_by.unwrap_or(1), cases)
    }

    /// The plain mean of the cases, if it misses the bound and their trial counts are unequal.
    pub(crate) fn outweighed_mean(&self) -> Option<f64> {
        let mean = self.rule.snap_to_bound(self.strata?.mean_of_cases?);
        (!self.rule.bound.holds(mean)).then_some(mean)
    }
}
