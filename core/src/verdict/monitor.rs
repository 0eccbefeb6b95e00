//! Feeds trials to the rule for stopping early, in launch order, and says which variants go on.
//!
//! A step is one trial of one case, for every variant that is still running. Evidence comes from
//! whole steps in order, since failures may finish sooner than successes. Where a run stops therefore
//! does not depend on the schedule.

use alloc::{boxed::Box, collections::BTreeMap, vec, vec::Vec};

use super::{Criteria, best::Contest};
use crate::{
    Decision,
    compare::Compare,
    measure::{Scoring, Value},
    plan::{LaunchOrder, Plan, TrialKey},
    policy::SequentialTest,
    record::Item,
    stats::{Bound, Guesses, Observation, Risk},
};

/// A run that may stop early, part of the way through.
#[derive(Clone, Debug)]
pub(super) struct Monitor {
    /// The trials of each variant.
    pub planned: u32,
    /// As much of the launch order as has been asked for, and the rest.
    order: (Vec<(u32, TrialKey)>, LaunchOrder),
    /// How each variant's trials are scored: for each gate, and then for the comparison.
    scorings: Vec<Vec<Scoring>>,
    /// What each finished trial scored, by its sequence and its variant, until it has been used.
    values: BTreeMap<(u32, u32), Box<[Value]>>,
    pub series: Vec<Series>,
    pub contest: Option<Contest>,
    /// Whether something needs all the trials of each variant, unless another test fails that.
    needs_all: bool,
    /// For each variant that has stopped, the steps that it took.
    pub stopped_at: Vec<Option<u32>>,
    /// The steps that have been read.
    pub steps: u32,
    baseline: Option<u32>,
    is_comparison_fixed: bool,
}

/// The values that one test reads: those of a variant, or its changes from a base.
#[derive(Clone, Debug)]
pub(super) struct Series {
    pub variant: u32,
    pub base: Base,
    /// Which of the variant's scorings it goes by.
    scoring: usize,
    /// Only this many trials of each case are read, so that all cases count alike.
    rounds: u32,
    /// What the variant must meet. A pair in a contest has no bound of its own.
    pub bound: Option<Bound>,
    pub test: SequentialTest,
    /// The case and the corrected value of all that it has read, if that is to be kept.
    pub kept: Option<Vec<(u32, Observation)>>,
}

#[derive(Clone, Debug)]
pub(super) enum Base {
    None,
    Variant(u32),
    /// The values of a recorded run, for each case of the plan.
    Recorded(Vec<Vec<Value>>),
}

impl Series {
    pub(super) fn decision(&self) -> Option<Decision> {
        self.test.decision(self.bound?)
    }

    pub(super) fn base_variant(&self) -> Option<u32> {
        if let Base::Variant(base) = self.base { Some(base) } else { None }
    }

    /// Whether it reads the trial `key`.
    pub(super) fn reads(&self, key: TrialKey) -> bool {
        let is_unpaired =
            matches!(&self.base, Base::Recorded(it) if it[key.case as usize].is_empty());
        key.trial <= self.rounds && !is_unpaired
    }
}

impl Monitor {
    /// `None` if the run can never stop early as a whole.
    pub(super) fn new<C>(criteria: &Criteria<C>, plan: &Plan<C>, seed: u64) -> Option<Self> {
        if !criteria.may_stop_early() || criteria.gate_that_stops_cases().is_some() {
            return None;
        }
        let gates = Vec::from_iter(criteria.early_gates().filter(|gate| gate.required));
        let (compare, tasks) = (criteria.early_comparison(), plan.tasks());
        let (mut scorings, mut series) = (Vec::new(), Vec::new());
        for variant in 0..tasks {
            let is_baseline = criteria.baseline == Some(variant);
            let compared =
                compare.map(|it| if is_baseline { it.base_scoring() } else { it.scoring.clone() });
            scorings.push(gates.iter().map(|gate| gate.scoring()).chain(compared).collect());
            for (scoring, gate) in gates.iter().enumerate() {
                let test = gate.rule.sequential_test(plan, criteria.setting(variant))?;
                let (base, bound) = (Base::None, Some(gate.rule.bound));
                series.push(Series {
                    variant,
                    base,
                    scoring,
                    rounds: u32::MAX,
                    bound,
                    test,
                    kept: None,
                });
            }
            let Some(compare) = compare.filter(|_| !is_baseline) else { continue };
            let pairs = Pairs { criteria, plan, compare, variant, scoring: gates.len() };
            match (criteria.baseline, criteria.pairing(plan, variant)) {
                (Some(baseline), _) => series.push(pairs.regression(Base::Variant(baseline))),
                (_, Some(pairing)) => {
                    let cases =
                        pairing.base.into_iter().map(|it| compare.unknown_if_unanswered(it));
                    series.push(pairs.regression(Base::Recorded(cases.collect())));
                }
                _ => series.extend((0..variant).map(|other| pairs.contest(other))),
            }
        }
        let has_fixed_gate = criteria.gates.iter().any(|it| it.required && !it.rule.stop_early);
        Some(Self {
            planned: plan.len(),
            order: (Vec::new(), criteria.launch_order(plan, seed)),
            scorings,
            values: BTreeMap::new(),
            series,
            contest: criteria
                .contest()
                .filter(|it| it.stop_early)
                .map(|it| Contest::new(it, tasks)),
            needs_all: has_fixed_gate || criteria.has_other_required,
            stopped_at: vec![None; tasks as usize],
            steps: 0,
            baseline: criteria.baseline,
            is_comparison_fixed: criteria.comparing.compare.is_some() && compare.is_none(),
        })
    }

    /// Takes in a finished trial of `variant`.
    pub(super) fn add<C, O>(&mut self, variant: u32, item: &Item<C, O>) {
        if self.is_running(variant) {
            let values = self.scorings[variant as usize].iter().map(|it| it.value(item));
            self.values.insert((item.sequence() % self.planned, variant), values.collect());
        }
    }

    /// Reads every step that is whole, in order.
    pub(super) fn advance<C>(&mut self, plan: &Plan<C>) {
        while self.running().next().is_some()
            && let Some((trial, key)) = self.step(plan, self.steps)
            && self.is_finished(trial)
        {
            for index in 0..self.series.len() {
                let Some(value) = self.value(&self.series[index], trial, key) else { continue };
                let series = &mut self.series[index];
                let observation = series.test.add(key.case, value);
                series.kept.iter_mut().for_each(|kept| kept.push((key.case, observation)));
            }
            self.steps += 1;
            self.stop_variants();
            for variant in 0..self.stopped_at.len() as u32 {
                self.values.remove(&(trial, variant));
            }
        }
    }

    /// The sequence within a variant, and the key, of the trial with this rank in the launch order.
    pub(super) fn step<C>(&mut self, plan: &Plan<C>, rank: u32) -> Option<(u32, TrialKey)> {
        let (known, rest) = &mut self.order;
        while known.len() <= rank as usize {
            known.push(rest.next().map(|trial| (trial, plan.key(trial)))?);
        }
        Some(known[rank as usize])
    }

    /// Whether every running variant has finished `trial`.
    pub(super) fn is_finished(&self, trial: u32) -> bool {
        // The last variant is launched last, so it is the most likely to be missing.
        self.running().rev().all(|variant| self.values.contains_key(&(trial, variant)))
    }

    /// What `series` reads of a finished trial, if anything.
    pub(super) fn value(&self, series: &Series, trial: u32, key: TrialKey) -> Option<Value> {
        if !self.is_open(series) || !series.reads(key) {
            return None;
        }
        let of = |variant| Some(self.values.get(&(trial, variant))?[series.scoring]);
        match &series.base {
            Base::None => of(series.variant),
            Base::Variant(base) => Some(of(series.variant)?.minus(of(*base)?)),
            Base::Recorded(cases) => {
                Some(of(series.variant)?.minus(cases[key.case as usize][key.trial as usize - 1]))
            }
        }
    }

    /// Whether more trials may still bring `series` a decision.
    pub(super) fn is_open(&self, series: &Series) -> bool {
        match (&self.contest, series.bound) {
            (Some(contest), None) => [Some(series.variant), series.base_variant()]
                .into_iter()
                .flatten()
                .all(|it| contest.needs(it)),
            _ => self.is_running(series.variant) && series.decision().is_none(),
        }
    }

    pub(super) fn running(&self) -> impl DoubleEndedIterator<Item = u32> {
        (0..self.stopped_at.len() as u32).filter(|&variant| self.is_running(variant))
    }

    fn is_running(&self, variant: u32) -> bool {
        self.stopped_at[variant as usize].is_none()
    }

    /// Stops each variant whose own verdict can no longer change, and that no other one needs.
    fn stop_variants(&mut self) {
        let count = self.stopped_at.len();
        let (mut has_failed, mut is_open) = (vec![false; count], vec![self.needs_all; count]);
        for series in self.series.iter().filter(|series| series.bound.is_some()) {
            has_failed[series.variant as usize] |= series.decision() == Some(Decision::Failed);
            is_open[series.variant as usize] |= series.decision().is_none();
        }
        let needs_itself = |variant: u32| {
            let is_compared = self.is_comparison_fixed && self.baseline != Some(variant);
            (is_open[variant as usize] || is_compared) && !has_failed[variant as usize]
        };
        let is_compared = |series: &Series| {
            series.base_variant() == self.baseline
                && series.decision().is_none()
                && needs_itself(series.variant)
        };
        let needs_baseline = self.baseline.is_some()
            && match self.is_comparison_fixed {
                true => self.running().any(|it| Some(it) != self.baseline && needs_itself(it)),
                false => self.series.iter().any(is_compared),
            };
        if let Some(contest) = &mut self.contest {
            let pairs = self.series.iter().filter(|series| series.bound.is_none());
            contest.update(pairs.filter_map(|it| Some((it.variant, it.base_variant()?, &it.test))));
        }
        for (variant, stopped_at) in (0..).zip(&mut self.stopped_at) {
            let is_needed = needs_itself(variant)
                || needs_baseline && self.baseline == Some(variant)
                || self.contest.as_ref().is_some_and(|contest| contest.needs(variant));
            *stopped_at = stopped_at.or((!is_needed).then_some(self.steps));
        }
    }
}

/// Makes the series of one variant's changes from its bases.
struct Pairs<'a, C> {
    criteria: &'a Criteria<C>,
    plan: &'a Plan<C>,
    compare: &'a Compare,
    variant: u32,
    scoring: usize,
}

impl<C> Pairs<'_, C> {
    fn regression(&self, base: Base) -> Series {
        let bound = self.compare.no_worse_than(self.compare.margin.unwrap_or_default());
        let risk = self.compare.risk(self.criteria.decisions);
        let mut series = self.series(base, &[bound, bound.opposite()], risk);
        if self.compare.doubts_errors() {
            series.test.also_without_errors();
        }
        Series { bound: Some(bound), ..series }
    }

    fn contest(&self, other: u32) -> Series {
        let risk = Contest::risk(self.compare, self.plan.tasks());
        self.series(Base::Variant(other), &Contest::claims(self.compare), risk)
    }

    fn series(&self, base: Base, claims: &[Bound], risk: Risk) -> Series {
        let Self { criteria, plan, compare, variant, scoring } = *self;
        let (mut cases, mut rounds) = (plan.cases().len() as u32, plan.fewest_trials());
        let mut history = Vec::new();
        match &base {
            Base::Recorded(values) => {
                let paired = values.iter().zip(plan.trial_counts()).filter(|it| !it.0.is_empty());
                let counts = paired.map(|(base, trials)| trials.min(base.len() as u32));
                (cases, rounds) = (counts.clone().count() as u32, counts.min().unwrap_or_default());
            }
            &Base::Variant(base) => {
                history =
                    criteria.history.values(plan, &compare.scoring.quantity, variant, Some(base));
            }
            Base::None => {}
        }
        let (width, guesses) = (compare.width().unwrap_or_default(), Guesses::new(cases, history));
        let test =
            SequentialTest::new([-width, width], claims.iter().copied(), risk, 1, Some(guesses));
        Series { variant, base, scoring, rounds, bound: None, test, kept: None }
    }
}
