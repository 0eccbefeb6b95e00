//! How each kind of gate decides.

use alloc::vec::Vec;

use super::{
    Counts, Detail, GateEvidence, GateSetting, Measured, Method, Missing, Over, Rule,
    SequentialTest, Step, each_case, order,
};
use crate::{
    Decision,
    measure::{Scoring, same_case},
    plan::Plan,
    record::Item,
    stats::{Guesses, Interval, Moments, Risk, Strata, Tally},
};

const STEPS: usize = 64;

/// Applies a valid rule, as one of so many required `decisions`.
pub(super) fn judge<C, O>(
    rule: &Rule,
    run: &Measured<'_, C, O>,
    decisions: u32,
) -> (Decision, GateEvidence) {
    let setting = GateSetting { decisions, ..run.setting };
    let (decision, evidence) = match rule.sequential_test(run.plan, setting) {
        Some(test) => sequential(rule, test, run, decisions),
        None if rule.stops_each_case() => each_case::with_early_stops(rule, run, decisions),
        None => fixed_size(rule, run, decisions),
    };
    let decision = match evidence.missing() {
        None if decision == Decision::Passed && evidence.outweighed_mean().is_some() => {
            Decision::Inconclusive
        }
        None => decision,
        Some(Missing::Scores) => rule.unknown.decision(),
        Some(Missing::Trials | Missing::Samples) => Decision::Inconclusive,
    };
    (decision, evidence)
}

/// The evidence that every gate has: all but the interval and the detail.
pub(super) fn count_trials<C, O>(
    rule: &Rule,
    items: &[&Item<C, O>],
    decisions: u32,
) -> GateEvidence {
    let (score, mut counts) = (rule.scoring().score(items.iter().copied()), Counts::default());
    for item in items {
        counts.statuses[item.status() as usize] += 1;
        counts.attempts += u64::from(item.attempt_count());
    }
    GateEvidence {
        rule: rule.clone(),
        counts: Counts { tally: score.tally, unknown: score.unknown, ..counts },
        samples: score.tally.samples(),
        estimate: score.value().map(|value| rule.snap_to_bound(value)),
        interval: None,
        partial: false,
        detail: None,
        strata: None,
        shared_by: Some(decisions).filter(|&count| count > 1 && rule.shares_risk()),
    }
}

fn fixed_size<C, O>(
    rule: &Rule,
    run: &Measured<'_, C, O>,
    decisions: u32,
) -> (Decision, GateEvidence) {
    let items = match run.stopped.and_then(|stopped| stopped.decided_at) {
        Some(_) => order::pick(run.items, &order::up_to_decision(run)),
        None => run.items.iter().collect(),
    };
    let partial = run.is_partial();
    let mut evidence = GateEvidence { partial, ..count_trials(rule, &items, decisions) };
    let decision = match rule.over {
        Over::EachCase => each_case::decide(&mut evidence, &items, &[]),
        Over::Cases | Over::Trials => all_cases(&mut evidence, &items),
    };
    evidence.interval.take_if(|_| partial || rule.method == Method::Observed);
    (decision, evidence)
}

/// The values of some trials, with those that could not be scored at the lowest that they might have
/// been, and at the highest. They are left out if the rule cannot allow for them.
pub(super) fn lowest_and_highest<C, O>(
    rule: &Rule,
    scoring: &Scoring,
    items: &[&Item<C, O>],
) -> [Moments; 2] {
    let [mut lowest, mut highest] = [Moments::default(); 2];
    for value in items.iter().map(|item| scoring.value(item)) {
        if value.known().is_some() || rule.allows_for_unknown() {
            lowest.add(value.bounds.lower);
            highest.add(value.bounds.upper);
        }
    }
    [lowest, highest]
}

/// What the rule claims, whatever the unknown trials were.
pub(super) fn widest_claim(
    rule: &Rule,
    [lowest, highest]: [Strata; 2],
    risk: Risk,
) -> Option<Interval> {
    let low = rule.claim(lowest, risk)?;
    let high = if highest == lowest { low } else { rule.claim(highest, risk)? };
    Some(Interval { lower: low.lower, upper: high.upper })
}

/// Decides on `items` together, by an interval for a fixed number of trials.
fn all_cases<C, O>(evidence: &mut GateEvidence, items: &[&Item<C, O>]) -> Decision {
    let (rule, scoring) = (&evidence.rule, evidence.rule.scoring());
    let cases = items.chunk_by(|a, b| same_case(a, b));
    let ends = Vec::from_iter(cases.clone().map(|items| lowest_and_highest(rule, &scoring, items)));
    let strata = [0, 1].map(|end| rule.strata(ends.iter().map(|case| case[end])));
    if rule.over == Over::Cases {
        let means = cases.filter_map(|items| scoring.score(items.iter().copied()).value());
        let means = Moments::from_iter(means);
        evidence.samples = means.count();
        evidence.estimate = means.mean().map(|mean| rule.snap_to_bound(mean));
    }
    let worst = strata[usize::from(scoring.lower_is_better)];
    if rule.is_stratified() {
        evidence.strata = Some(worst).filter(|it| it.trials > 0);
    } else if rule.method != Method::Observed && !rule.is_wilson_rate() && worst.trials > 1 {
        evidence.detail = Some(Detail::Spread { variance: worst.variance });
    }
    evidence.interval = widest_claim(rule, strata, evidence.risk(1));
    rule.decide(evidence.interval)
}

impl Rule {
    /// The test of a valid gate that stops early on all cases together.
    pub(crate) fn sequential_test<C>(
        &self,
        plan: &Plan<C>,
        GateSetting { variant, decisions, history }: GateSetting<'_>,
    ) -> Option<SequentialTest> {
        let range = self.quantity.range().filter(|_| self.stop_early && !self.stops_each_case())?;
        let (cases, is_even) = (plan.cases().len() as u32, plan.is_even());
        let guesses = is_even
            .then(|| Guesses::new(cases, history.values(plan, &self.quantity, variant, None)));
        let (claims, risk) = ([self.bound, self.bound.opposite()], self.risk(decisions));
        let mut test = SequentialTest::new(range, claims, risk, self.min_samples, guesses);
        if !is_even {
            test.also_by_mean_of(cases);
        }
        Some(test)
    }
}

fn sequential<C, O>(
    rule: &Rule,
    mut test: SequentialTest,
    run: &Measured<'_, C, O>,
    decisions: u32,
) -> (Decision, GateEvidence) {
    let (prefix, scoring) = (order::up_to_decision(run), rule.scoring());
    let case_of = |item: &Item<C, O>| run.plan.key(item.sequence()).case;
    let values = Vec::from_iter(run.items.iter().map(|item| (case_of(item), scoring.value(item))));
    let (mut observations, mut steps) = (Vec::new(), Steps::new());
    for &at in prefix.iter() {
        let (case, value) = values[at as usize];
        observations.push(test.add(case, value));
        let is_success =
            |it: f64| if rule.quantity.is_rate() { it == 1.0 } else { !value.is_error };
        steps.add(value.known().map(is_success), &test);
        if test.decision(rule.bound).is_some() {
            break;
        }
    }
    let (items, early) =
        (order::pick(run.items, &prefix[..observations.len()]), test.decision(rule.bound));

    let (mut evidence, budget) = (count_trials(rule, &items, decisions), run.plan.len());
    let last = all_cases(&mut evidence, &items);
    evidence.partial = early.is_none() && items.len() < budget as usize;
    if early.is_some() || evidence.partial {
        evidence.interval = evidence.estimate.map(|_| test.interval(&observations));
    }
    // The first trials of an even plan may be uneven, and the test has allowed for an uneven plan.
    if let Some(strata) = evidence.strata.as_mut().filter(|_| run.plan.is_even()) {
        strata.mean_of_cases = None;
    }
    let ([_, decisive], steps) = (test.evidence(0), steps.finish(&test));
    evidence.detail = Some(Detail::Sequential { budget, early: early.is_some(), decisive, steps });
    (early.unwrap_or(last), evidence)
}

/// Keeps the evidence at evenly spaced points, further apart as the trials go on.
struct Steps {
    kept: Vec<Step>,
    spacing: u32,
    trials: u32,
    tally: Tally,
}

impl Steps {
    fn new() -> Self {
        Self { kept: Vec::new(), spacing: 1, trials: 0, tally: Tally::default() }
    }

    fn add(&mut self, sample: Option<bool>, test: &SequentialTest) {
        if self.kept.len() == STEPS {
            self.spacing *= 2;
            self.kept.retain(|step| step.trials.is_multiple_of(self.spacing));
        }
        self.trials += 1;
        if let Some(success) = sample {
            self.tally.add(success);
        }
        if self.trials.is_multiple_of(self.spacing) {
            self.keep(test);
        }
    }

    fn finish(mut self, test: &SequentialTest) -> Vec<Step> {
        if !self.trials.is_multiple_of(self.spacing) {
            self.keep(test);
        }
        self.kept
    }

    fn keep(&mut self, test: &SequentialTest) {
        let ([pass, to_pass], [fail, to_fail]) = (test.evidence(0), test.evidence(1));
        // Failing may need more evidence than passing. Scaled so, both are decisive at one value.
        let fail = fail * (to_pass / to_fail);
        self.kept.push(Step { trials: self.trials, tally: self.tally, pass, fail });
    }
}
