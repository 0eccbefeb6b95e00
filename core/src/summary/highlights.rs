//! Which figures an account of a run may give.

use crate::{
    measure::{Consistency, Score, Scores, retried},
    policy::GateEvidence,
    record::RunResult,
    stats::{DEFAULT_CONFIDENCE, Interval},
};

/// The `k` of pass^k, where every case has that many trials.
const REPEATS: u32 = 5;

/// The headline figures of a run. One that would mislead, or add nothing, is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Highlights {
    /// The score of all trials.
    pub total: Score,
    /// The one-sided confidence level of the intervals.
    pub confidence: f64,
    /// Where the true rate on these cases plausibly lies.
    pub these_cases: Option<Interval>,
    /// Where the rate or mean on other cases like these does.
    pub other_cases: Option<Interval>,
    /// How repeatable the cases are.
    pub consistency: Option<Consistency>,
    /// A `k`, with pass^k and pass@k.
    pub repeats: Option<(u32, f64, f64)>,
    /// How many trials needed a retry.
    pub retried: usize,
    /// The score as it would be without those retries.
    pub first_attempt: Option<Score>,
}

impl Highlights {
    /// `scores` are those of the items of `run`, by its [leading gate](RunResult::leading_gate) if it has one.
    pub fn of<C, O>(run: &RunResult<C, O>, scores: &Scores<'_, C, O>) -> Self {
        let (gate, total) = (run.leading_gate(), scores.total());
        let (is_whole, is_rate) = (run.stopped.is_none(), scores.scale.quantity.is_rate());
        let confidence = gate.map_or(DEFAULT_CONFIDENCE, |gate| gate.rule.confidence);
        // A gate that decided early in a run that went on has seen less than there is to show.
        let saw_all = |gate: &GateEvidence| gate.counts.trials() as usize == run.items.len();
        let these_cases = match gate.filter(|it| it.rule.stop_early && (!is_whole || saw_all(it))) {
            Some(gate) => gate.interval,
            None => total.tally.wilson(confidence).filter(|_| is_whole && is_rate),
        };
        let k = scores.fewest_samples().min(REPEATS);
        let repeats = scores.pass_all(k).zip(scores.pass_any(k)).filter(|_| is_whole && k > 1);
        let retried = run.items.iter().filter(|item| retried(item)).count();
        // If nothing passed at all, as when the metric is missing, retries hid nothing.
        let may_hide = retried > 0 && is_rate && total.tally.successes > 0;
        Self {
            total,
            confidence,
            these_cases,
            other_cases: scores.across_cases(confidence).filter(|_| is_whole),
            consistency: (is_rate && scores.has_repeats()).then(|| scores.consistency()),
            repeats: repeats.map(|(all, any)| (k, all, any)),
            retried,
            first_attempt: may_hide.then(|| scores.first_attempt()),
        }
    }
}
