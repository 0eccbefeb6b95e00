//! The figures of a run as a whole.

use super::run::View;
use crate::{
    measure::{Reliability, Score, retried, same_case},
    policy::{GateEvidence, Over},
    stats::{DEFAULT_CONFIDENCE, Interval, Strata},
};

/// The `k` of pass^k, where every case has that many samples.
const REPEATS: u32 = 5;

/// The main figures of a run. One that would mislead, or add nothing, is `None`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Figures {
    /// The score of all trials.
    pub total: Score,
    /// The one-sided confidence level of the intervals.
    pub confidence: f64,
    /// Where the true rate or mean on these cases plausibly lies.
    pub these_cases: Option<Interval>,
    /// Where the rate or mean on other cases like these plausibly lies.
    pub other_cases: Option<Interval>,
    /// How repeatable the cases are.
    pub reliability: Option<Reliability>,
    /// A `k`, with pass^k and pass@k.
    pub repeats: Option<(u32, f64, f64)>,
    /// How many trials needed a retry.
    pub retried: usize,
    /// The score as it would be without those retries.
    pub first_attempt: Option<Score>,
}

impl<C, O> View<'_, C, O> {
    /// The main figures.
    pub fn figures(&self) -> Figures {
        let (items, scoring, gate) = (&self.run.items, &self.scoring, self.gate);
        let (total, cases) = (scoring.score(items), scoring.reliability(items));
        // The trials that finish first are no fair sample.
        let ran_all = self.run.stopped.is_none() && self.run.unfinished.is_none();
        let is_rate = !total.is_mean;
        let confidence = gate.map_or(DEFAULT_CONFIDENCE, |gate| gate.rule.confidence);
        // If a gate decided early and the run went on, the gate's interval omits the later trials.
        let saw_all = |gate: &GateEvidence| gate.counts.trials() as usize == items.len();
        // The interval of a gate on each case is that of its weakest case.
        let these_cases = match gate.filter(|gate| gate.rule.over != Over::EachCase) {
            Some(gate) if gate.rule.stop_early && (!ran_all || saw_all(gate)) => gate.interval,
            Some(gate) if gate.rule.is_stratified() && !gate.rule.stop_early => gate.interval,
            Some(gate) if gate.rule.is_wilson_rate() => {
                total.tally.wilson(confidence).filter(|_| ran_all)
            }
            _ => self.stratified(confidence).filter(|_| ran_all),
        };
        let range = scoring.quantity.range().filter(|_| ran_all);
        let repeats = |k| Some((k, cases.pass_all(k)?, cases.pass_any(k)?));
        let retried = items.iter().filter(|item| retried(item)).count();
        // If nothing passed at all, as when the metric is missing, retries hid nothing.
        let retries_matter = retried > 0 && is_rate && total.tally.successes > 0;
        Figures {
            total,
            confidence,
            these_cases,
            other_cases: range.and_then(|range| cases.values.bounded(range, confidence)),
            repeats: (2..=REPEATS).rev().find_map(repeats).filter(|_| ran_all),
            reliability: (is_rate && (cases.count as usize) < items.len()).then_some(cases),
            retried,
            first_attempt: retries_matter.then(|| scoring.first_attempt(items)),
        }
    }

    /// The interval on these cases, for the trials that could be scored.
    fn stratified(&self, confidence: f64) -> Option<Interval> {
        let values =
            |items: &[_]| items.iter().filter_map(|it| self.scoring.value(it).known()).collect();
        let strata = Strata::from_iter(self.run.items.chunk_by(same_case).map(values));
        match self.scoring.quantity.is_rate() {
            true => strata.rate_interval(confidence),
            false => strata.mean_interval(self.scoring.quantity.range()?, confidence),
        }
    }
}
