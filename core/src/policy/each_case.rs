//! How a gate on each case decides.

use alloc::{collections::BTreeMap, vec::Vec};

use super::{
    CaseEvidence, Detail, GateEvidence, Measured, Method, Rule, SequentialTest,
    judge::{count_trials, lowest_and_highest, widest_claim},
};
use crate::{
    Decision,
    measure::{Score, Top, Value, same_case},
    plan::Plan,
    record::Item,
    stats::{Bound, Interval, Observation},
};

const WEAKEST_CASES: usize = 10;

/// Reads the trials of one case in order, until they decide it.
#[derive(Clone, Debug)]
pub(crate) struct CaseTest {
    pub planned: u32,
    pub read: u32,
    bound: Bound,
    min_samples: u32,
    kind: CaseTestKind,
}

#[derive(Clone, Debug)]
enum CaseTestKind {
    /// The least and the most successes that the case can still end with.
    Observed(Interval),
    Sequential(SequentialTest),
}

impl CaseTest {
    /// For the case at this position, under a rule that is one of so many required `decisions`.
    pub(crate) fn new<C>(rule: &Rule, plan: &Plan<C>, case: u32, decisions: u32) -> Self {
        let (&Rule { bound, min_samples, .. }, planned) = (rule, plan.trials_of(case));
        let kind = match rule.method {
            Method::Observed => {
                CaseTestKind::Observed(Interval { lower: 0.0, upper: planned.into() })
            }
            _ => {
                let risk =
                    rule.risk(decisions).with_failing_shared(bound, plan.cases().len() as f64);
                let claims = [bound, bound.opposite()];
                CaseTestKind::Sequential(SequentialTest::new(
                    [0.0, 1.0],
                    claims,
                    risk,
                    min_samples,
                    None,
                ))
            }
        };
        Self { planned, read: 0, bound, min_samples, kind }
    }

    pub(crate) fn wants_more(&self) -> bool {
        self.read < self.planned && self.decision().is_none()
    }

    pub(crate) fn add(&mut self, value: Value) -> Observation {
        self.read += 1;
        match &mut self.kind {
            CaseTestKind::Observed(successes) => {
                successes.lower += value.bounds.lower;
                successes.upper -= 1.0 - value.bounds.upper;
                Observation::without_shift(value.bounds)
            }
            CaseTestKind::Sequential(test) => test.add(0, value),
        }
    }

    pub(crate) fn decision(&self) -> Option<Decision> {
        match &self.kind {
            CaseTestKind::Observed(successes) => {
                let [lower, upper] =
                    [successes.lower, successes.upper].map(|it| it / f64::from(self.planned));
                let decision = self.bound.decide(Interval { lower, upper });
                (decision != Decision::Inconclusive && self.read >= self.min_samples)
                    .then_some(decision)
            }
            CaseTestKind::Sequential(test) => test.decision(self.bound),
        }
    }
}

/// What a case's own test made of it.
pub(super) struct EarlyEnd {
    test: CaseTest,
    observations: Vec<Observation>,
}

impl EarlyEnd {
    /// `None` if all its trials ran with no decision, so that the interval of that size decides.
    fn decision(&self) -> Option<Decision> {
        self.test.decision().or(self.test.wants_more().then_some(Decision::Inconclusive))
    }

    fn interval(&self) -> Option<Interval> {
        let CaseTestKind::Sequential(test) = &self.test.kind else { return None };
        self.decision().map(|_| test.interval(&self.observations))
    }
}

/// Decides on each case's trials up to the one that settled it.
pub(super) fn with_early_stops<C, O>(
    rule: &Rule,
    run: &Measured<'_, C, O>,
    decisions: u32,
) -> (Decision, GateEvidence) {
    let (scoring, mut read, mut ends) = (rule.scoring(), Vec::new(), Vec::new());
    for items in run.items.chunk_by(same_case).filter(|items| items[0].trial() == 1) {
        let case = run.plan.key(items[0].sequence()).case;
        let (mut test, mut observations) =
            (CaseTest::new(rule, run.plan, case, decisions), Vec::new());
        for item in items {
            if test.wants_more() && item.trial() == test.read + 1 {
                observations.push(test.add(scoring.value(item)));
                read.push(item);
            }
        }
        ends.push(EarlyEnd { test, observations });
    }
    let mut evidence = count_trials(rule, &read, decisions);
    let decision = decide(&mut evidence, &read, &ends);
    let lacks_trials =
        ends.len() < run.plan.cases().len() || ends.iter().any(|it| it.test.wants_more());
    evidence.partial = lacks_trials && decision != Decision::Failed;
    (decision, evidence)
}

/// Decides on each case of `items`. `ends` has one entry for each, if they could stop early.
pub(super) fn decide<C, O>(
    evidence: &mut GateEvidence,
    items: &[&Item<C, O>],
    ends: &[EarlyEnd],
) -> Decision {
    let groups = items.chunk_by(|a, b| same_case(a, b));
    let (rule, cases) = (&evidence.rule, groups.clone().count() as u32);
    let (scoring, mut passed, mut failed, mut fewest) = (rule.scoring(), 0, 0, evidence.samples);
    let (risk, mut claims) = (evidence.risk(cases), BTreeMap::new());
    let judged = groups.enumerate().map(|(position, items)| {
        let (score, end) = (scoring.score(items.iter().copied()), ends.get(position));
        let claim = || {
            let ends = lowest_and_highest(rule, &scoring, items);
            widest_claim(rule, ends.map(|values| rule.strata([values])), risk)
        };
        // Exact bounds take long to find, and few cases differ in their counts.
        let claim = match score.is_mean {
            true => claim(),
            false => *claims.entry((score.tally, score.left_out)).or_insert_with(claim),
        };
        let decision = end.and_then(EarlyEnd::decision).unwrap_or(rule.decide(claim));
        passed += u32::from(decision == Decision::Passed);
        failed += u32::from(decision == Decision::Failed);
        let allowed_for = if rule.allows_for_unknown() { score.left_out } else { 0 };
        fewest = fewest.min(score.tally.samples() + allowed_for);
        (&items[0].case().id, decision, score, claim, end)
    });
    let weakest = Top::smallest(judged, WEAKEST_CASES, |&(_, decision, score, ..)| {
        (
            decision != Decision::Failed,
            decision == Decision::Passed,
            scoring.sort_key(score.value()),
        )
    });
    let has_intervals = !evidence.partial && rule.method != Method::Observed;
    let weakest = weakest.first.into_iter().map(|(id, decision, score, claim, end)| {
        let Score { tally, left_out, .. } = score;
        let estimate = score.value().map(|value| rule.snap_to_bound(value));
        let interval = end.and_then(EarlyEnd::interval).or(claim).filter(|_| has_intervals);
        CaseEvidence { id: id.clone(), decision, tally, left_out, estimate, interval }
    });
    let weakest = Vec::from_iter(weakest);
    let worst = weakest.first();
    let decision = worst.map_or(Decision::Inconclusive, |case| case.decision);
    evidence.samples = fewest;
    evidence.estimate = worst.and_then(|case| case.estimate);
    evidence.interval = worst.and_then(|case| case.interval);
    evidence.detail = Some(Detail::EachCase { cases, passed, failed, weakest });
    decision
}
