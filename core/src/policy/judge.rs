//! How each kind of gate decides.

use alloc::vec::Vec;

use super::{
    CaseEvidence, Counts, Detail, GateEvidence, Measured, Method, Missing, Over, Rule, Step, order,
};
use crate::{
    Decision,
    measure::{Score, Top, same_case},
    record::Item,
    stats::{self, Interval, Moments, Sequential, Tally},
};

const WEAKEST_CASES: usize = 10;
const STEPS: usize = 64;

/// Applies a valid rule.
pub(super) fn judge<C, O>(rule: &Rule, run: &Measured<'_, C, O>) -> (Decision, GateEvidence) {
    let (decision, evidence) = match rule.sequential() {
        Some(test) => sequential(rule, test, run),
        None => fixed_size(rule, run),
    };
    let decision = match evidence.missing() {
        None => decision,
        Some(Missing::Scores(_)) => rule.unknown.decision(),
        Some(Missing::Trials | Missing::Samples) => Decision::Inconclusive,
    };
    (decision, evidence)
}

/// The evidence that every gate has: all but the interval and the detail.
fn count_trials<C, O>(rule: &Rule, items: &[&Item<C, O>]) -> GateEvidence {
    let (score, mut counts) = (rule.scoring().score(items.iter().copied()), Counts::default());
    for item in items {
        counts.statuses[item.status() as usize] += 1;
        counts.attempts += u64::from(item.attempt_count());
    }
    GateEvidence {
        rule: rule.clone(),
        counts: Counts { tally: score.tally, unknown: score.unknown, ..counts },
        samples: score.tally.samples(),
        estimate: score.value(),
        interval: None,
        partial: false,
        detail: None,
    }
}

fn fixed_size<C, O>(rule: &Rule, run: &Measured<'_, C, O>) -> (Decision, GateEvidence) {
    let items = match run.stopped.and_then(|stopped| stopped.decided_at) {
        Some(_) => order::pick(run.items, &order::up_to_decision(run)),
        None => run.items.iter().collect(),
    };
    let mut evidence = GateEvidence { partial: run.is_partial(), ..count_trials(rule, &items) };
    let cases = items.chunk_by(|a, b| same_case(a, b));
    let decision = match rule.over {
        Over::EachCase => each_case(&mut evidence, cases),
        Over::Cases => mean_of(&mut evidence, cases),
        Over::Trials if rule.quantity.is_rate() => {
            let wilson = evidence.counts.tally.wilson(rule.confidence);
            evidence.interval = wilson.filter(|_| rule.method == Method::Wilson);
            against_bound(&evidence)
        }
        Over::Trials => mean_of(&mut evidence, items.chunks(1)),
    };
    evidence.interval.take_if(|_| run.is_partial());
    (decision, evidence)
}

/// Takes each group of items as one sample.
fn mean_of<'a, C: 'a, O: 'a>(
    evidence: &mut GateEvidence,
    groups: impl Iterator<Item = &'a [&'a Item<C, O>]>,
) -> Decision {
    let (rule, scoring) = (&evidence.rule, evidence.rule.scoring());
    let values = groups.filter_map(|items| scoring.score(items.iter().copied()).value());
    let moments: Moments = values.collect();
    evidence.samples = moments.count();
    evidence.estimate = moments.mean().map(|mean| snap_to_bound(rule, mean));
    if let (Method::Wilson, Some(range)) = (rule.method, rule.quantity.range()) {
        evidence.interval = moments.bounded(range, rule.confidence);
        evidence.detail = moments.variance().map(|variance| Detail::Spread { variance });
    }
    against_bound(evidence)
}

/// The mean of 0.7, 0.8 and 0.9 must meet a bound of 0.8, whichever way the arithmetic rounded.
fn snap_to_bound(rule: &Rule, mean: f64) -> f64 {
    let bound = rule.bound.value();
    if (mean - bound).abs() <= bound.abs() * 1e-13 { bound } else { mean }
}

fn against_bound(evidence: &GateEvidence) -> Decision {
    let claim = match evidence.rule.method {
        Method::Wilson => evidence.interval,
        Method::Observed => evidence.estimate.map(Interval::point),
    };
    claim.map_or(Decision::Inconclusive, |claim| evidence.rule.bound.decide(claim))
}

/// The Wilson test of one case among many.
pub(super) struct CaseTest {
    rate: f64,
    z: f64,
    /// This case's share of the allowed error. The cases share it because any one can fail the gate.
    error: f64,
}

impl CaseTest {
    pub(super) fn new(rule: &Rule, cases: u32) -> Self {
        let (z, error) = (stats::normal_quantile(rule.confidence), 1.0 - rule.confidence);
        Self { rate: rule.bound.value(), z, error: error / f64::from(cases) }
    }

    pub(super) fn decide(&self, tally: Tally) -> Decision {
        match self.lower(tally) {
            Some(lower) if lower >= self.rate => Decision::Passed,
            _ if tally.lower_tail(self.rate) <= self.error => Decision::Failed,
            _ => Decision::Inconclusive,
        }
    }

    fn interval(&self, tally: Tally) -> Option<Interval> {
        Some(Interval { lower: self.lower(tally)?, upper: tally.exact(self.error).upper })
    }

    fn lower(&self, tally: Tally) -> Option<f64> {
        Some(stats::wilson(tally.rate()?, tally.samples().into(), self.z).lower)
    }
}

fn each_case<'a, C: 'a, O: 'a>(
    evidence: &mut GateEvidence,
    groups: impl Iterator<Item = &'a [&'a Item<C, O>]> + Clone,
) -> Decision {
    let (rule, cases) = (&evidence.rule, groups.clone().count() as u32);
    let test = (rule.method == Method::Wilson).then(|| CaseTest::new(rule, cases));
    let (scoring, mut passed, mut failed, mut fewest) = (rule.scoring(), 0, 0, evidence.samples);
    let judged = groups.map(|items| {
        let score = scoring.score(items.iter().copied());
        let value = score.value().map(|value| snap_to_bound(rule, value));
        let decision = match (&test, value) {
            (_, None) => Decision::Inconclusive,
            (Some(test), _) => test.decide(score.tally),
            (None, Some(value)) => rule.bound.decide(Interval::point(value)),
        };
        passed += u32::from(decision == Decision::Passed);
        failed += u32::from(decision == Decision::Failed);
        fewest = fewest.min(score.tally.samples());
        (&items[0].case().id, decision, score, value)
    });
    let weakest = Top::smallest(judged, WEAKEST_CASES, |&(_, decision, _, value)| {
        (decision != Decision::Failed, decision == Decision::Passed, scoring.sort_key(value))
    });
    let weakest = Vec::from_iter(weakest.first.into_iter().map(
        |(id, decision, Score { tally, left_out, .. }, estimate)| {
            let test = test.as_ref().filter(|_| !evidence.partial);
            let interval = test.and_then(|test| test.interval(tally));
            CaseEvidence { id: id.clone(), decision, tally, left_out, estimate, interval }
        },
    ));
    let worst = weakest.first();
    let decision = worst.map_or(Decision::Inconclusive, |case| case.decision);
    evidence.samples = fewest;
    evidence.estimate = worst.and_then(|case| case.estimate);
    evidence.interval = worst.and_then(|case| case.interval);
    evidence.detail = Some(Detail::EachCase { cases, passed, failed, weakest });
    decision
}

fn sequential<C, O>(
    rule: &Rule,
    test: Sequential,
    run: &Measured<'_, C, O>,
) -> (Decision, GateEvidence) {
    let (prefix, scoring) = (order::up_to_decision(run), rule.scoring());
    let samples = Vec::from_iter(run.items.iter().map(|item| scoring.sample(item)));
    let (mut tally, mut tallies) = (Tally::default(), Vec::with_capacity(prefix.len()));
    let (mut all_scored, mut early) = (true, None);
    for &at in &prefix {
        match samples[at as usize] {
            Some(success) => tally.add(success),
            None => all_scored = false,
        }
        tallies.push(tally);
        // Trials after an unknown one cannot bring a decision, but they are still reported.
        early = test.early(tally).filter(|_| all_scored);
        if early.is_some() {
            break;
        }
    }
    let items = order::pick(run.items, &prefix[..tallies.len()]);

    let (mut evidence, budget) = (count_trials(rule, &items), run.plan.len());
    evidence.partial = early.is_none() && items.len() < budget as usize;
    let (decision, interval) = match early {
        Some(decision) => (decision, test.interval(tally)),
        None if evidence.partial => (Decision::Inconclusive, test.interval(tally)),
        None => (test.last(tally), test.last_interval(tally)),
    };
    evidence.interval = evidence.estimate.and(Some(interval));
    let (decisive, steps) = (test.decisive(), steps(&test, &tallies));
    evidence.detail = Some(Detail::Sequential { budget, early: early.is_some(), decisive, steps });
    (decision, evidence)
}

fn steps(test: &Sequential, tallies: &[Tally]) -> Vec<Step> {
    let mut trials = 0;
    let step = |stretch: &[Tally]| {
        trials += stretch.len();
        let tally = tallies[trials - 1];
        let (pass, fail) = test.evidence(tally);
        Step { trials: trials as u32, tally, pass, fail }
    };
    tallies.chunks(tallies.len().div_ceil(STEPS).max(1)).map(step).collect()
}
