//! The one rule for stopping early. It reads a series of values in launch order, and proves claims
//! about their mean.

use alloc::{collections::BTreeMap, vec::Vec};

use crate::{
    Decision,
    measure::Value,
    stats::{Bound, Guesses, Interval, Moments, Observation, Risk, Stakes, furthest_proved},
};

/// A series of values, part of the way through a run.
#[derive(Clone, Debug)]
pub(crate) struct SequentialTest {
    range: [f64; 2],
    /// Half of the allowed risk. The rest is for a last look when the budget ends.
    risk: Risk,
    min_samples: u32,
    /// `None` if the cases have unequal numbers of trials.
    guesses: Option<Guesses>,
    has_seen_replay: bool,
    claims: Vec<Claim>,
    /// The values so far that were known.
    samples: u32,
}

/// Something that the values may prove.
#[derive(Clone, Debug)]
struct Claim {
    stakes: Stakes,
    /// A second proof that it needs, from the values that no error gave.
    without_errors: Option<Stakes>,
    mean_of_cases: Option<MeanOfCases>,
    is_proved: bool,
}

/// The evidence for each claim of a test, with values that the test itself has not reached.
#[derive(Clone, Debug)]
pub(crate) struct EvidenceAhead {
    stakes: Vec<Stakes>,
    samples: u32,
}

impl SequentialTest {
    pub(crate) fn new(
        range: [f64; 2],
        claims: impl IntoIterator<Item = Bound>,
        risk: Risk,
        min_samples: u32,
        guesses: Option<Guesses>,
    ) -> Self {
        let claim = |claim| Claim {
            stakes: Stakes::new(claim, range),
            without_errors: None,
            mean_of_cases: None,
            is_proved: false,
        };
        let (claims, risk) = (claims.into_iter().map(claim).collect(), risk.halved());
        Self { range, risk, min_samples, guesses, has_seen_replay: false, claims, samples: 0 }
    }

    /// Makes the first claim also need proof from the values that no error gave.
    pub(crate) fn also_without_errors(&mut self) {
        self.claims[0].without_errors = Some(self.claims[0].stakes);
    }

    /// Makes the first claim also need to hold for the plain mean of the means of so many `cases`.
    pub(crate) fn also_by_mean_of(&mut self, cases: u32) {
        let worst = self.claims[0].stakes.claim.worst(ends(self.range));
        let (seen, sum) = (BTreeMap::new(), worst * f64::from(cases));
        self.claims[0].mean_of_cases = Some(MeanOfCases { cases, worst, seen, sum });
    }

    /// Takes in the next value, and gives it as it was corrected.
    pub(crate) fn add(&mut self, case: u32, value: Value) -> Observation {
        // A reply from a cache may be the very one that an earlier run had.
        if value.is_replayed && !self.has_seen_replay {
            self.has_seen_replay = true;
            self.guesses.iter_mut().for_each(Guesses::forget_history);
        }
        let observation = self.correct(case, value.bounds);
        if let Some(guesses) = &mut self.guesses {
            guesses.add(case, value.known());
        }
        self.samples += u32::from(value.known().is_some());
        for claim in &mut self.claims {
            claim.add(case, &observation, value.is_error);
            claim.is_proved |= self.samples >= self.min_samples && claim.holds(self.risk);
        }
        observation
    }

    pub(crate) fn proves(&self, claim: Bound) -> bool {
        self.claims.iter().any(|it| it.is_proved && it.stakes.claim == claim)
    }

    /// The decision on `bound`, if its claim or the opposite one has been proved.
    pub(crate) fn decision(&self, bound: Bound) -> Option<Decision> {
        let failed = self.proves(bound.opposite()).then_some(Decision::Failed);
        failed.or(self.proves(bound).then_some(Decision::Passed))
    }

    /// The natural logarithm of the evidence for the claim with this index, and the one that proves it.
    pub(crate) fn evidence(&self, index: usize) -> [f64; 2] {
        let stakes = &self.claims[index].stakes;
        [stakes.evidence(), needed(stakes.claim, self.risk)].map(libm::log)
    }

    /// The means against which neither side is decisive, given all that [`add`](Self::add) gave.
    /// It holds no matter when the values stopped.
    pub(crate) fn interval(&self, observations: &[Observation]) -> Interval {
        let is_proved = |claim| {
            let mut stakes = Stakes::new(claim, self.range);
            observations.iter().for_each(|observation| stakes.add(observation));
            stakes.evidence() >= needed(claim, self.risk)
        };
        // A claim stays proved, even if later values have weakened its evidence.
        let Interval { mut lower, mut upper } = ends(self.range);
        for claim in self.claims.iter().filter(|claim| claim.is_proved) {
            match claim.stakes.claim {
                Bound::AtLeast(bound) => lower = lower.max(bound),
                Bound::AtMost(bound) => upper = upper.min(bound),
            }
        }
        Interval {
            lower: furthest_proved(lower, upper, |mean| is_proved(Bound::AtLeast(mean))),
            upper: furthest_proved(upper, lower, |mean| is_proved(Bound::AtMost(mean))),
        }
    }

    pub(crate) fn ahead(&self) -> EvidenceAhead {
        let stakes = self.claims.iter().map(|claim| claim.stakes).collect();
        EvidenceAhead { stakes, samples: self.samples }
    }

    /// Adds a value to `ahead`, by the guesses as they are now.
    pub(crate) fn add_ahead(&self, ahead: &mut EvidenceAhead, case: u32, value: Value) {
        let observation = self.correct(case, value.bounds);
        ahead.stakes.iter_mut().for_each(|stakes| stakes.add(&observation));
        ahead.samples += u32::from(value.known().is_some());
    }

    /// Whether another claim could be proved by `ahead` and one more value of each of these cases.
    pub(crate) fn may_prove(&self, ahead: &EvidenceAhead, cases: &[u32]) -> bool {
        let could_hold = |(claim, &stakes): (&Claim, &Stakes)| {
            let (mut stakes, best) = (stakes, stakes.claim.opposite().worst(ends(self.range)));
            cases.iter().for_each(|&case| stakes.add(&self.correct(case, Interval::point(best))));
            !claim.is_proved && stakes.evidence() >= needed(stakes.claim, self.risk)
        };
        ahead.samples + cases.len() as u32 >= self.min_samples
            && self.claims.iter().zip(&ahead.stakes).any(could_hold)
    }

    fn correct(&self, case: u32, value: Interval) -> Observation {
        let corrected = self.guesses.as_ref().map(|guesses| guesses.correct(case, value));
        corrected.unwrap_or(Observation::without_shift(value))
    }
}

impl Claim {
    fn add(&mut self, case: u32, observation: &Observation, is_error: bool) {
        let claim = self.stakes.claim;
        self.stakes.add(observation);
        if let Some(stakes) = &mut self.without_errors {
            // A value at the bound says nothing, and keeps the shifts of a round in balance.
            let value = if is_error { Interval::point(claim.value()) } else { observation.value };
            stakes.add(&Observation { value, ..*observation });
        }
        if let Some(mean) = &mut self.mean_of_cases {
            mean.add(case, claim.worst(observation.value));
        }
    }

    fn holds(&self, risk: Risk) -> bool {
        let claim = self.stakes.claim;
        let is_enough = |stakes: &Stakes| stakes.evidence() >= needed(claim, risk);
        is_enough(&self.stakes)
            && self.without_errors.as_ref().is_none_or(is_enough)
            && self
                .mean_of_cases
                .as_ref()
                .is_none_or(|it| claim.holds(it.sum / f64::from(it.cases)))
    }
}

/// The plain mean of the cases' means. A case with no value yet counts as the worst.
#[derive(Clone, Debug)]
struct MeanOfCases {
    cases: u32,
    worst: f64,
    seen: BTreeMap<u32, Moments>,
    sum: f64,
}

impl MeanOfCases {
    fn add(&mut self, case: u32, value: f64) {
        let values = self.seen.entry(case).or_default();
        let before = values.mean().unwrap_or(self.worst);
        values.add(value);
        self.sum += values.mean().unwrap_or(value) - before;
    }
}

/// The evidence that proves `claim`.
fn needed(claim: Bound, risk: Risk) -> f64 {
    match claim {
        Bound::AtLeast(_) => 1.0 / risk.lower,
        Bound::AtMost(_) => 1.0 / risk.upper,
    }
}

fn ends([lower, upper]: [f64; 2]) -> Interval {
    Interval { lower, upper }
}
