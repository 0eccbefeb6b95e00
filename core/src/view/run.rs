//! A run's cases, from the worst, and how they are scored.

use alloc::vec::Vec;
use core::cmp::Reverse;

use super::TrialResult;
use crate::{
    measure::{Quantity, ScoredCase, Scoring, Top},
    policy::{Evidence, GateEvidence, PolicyResult},
    record::{Outcome, RunResult},
};

/// A finished run, read by one scoring. Each method takes time linear in the number of trials.
#[derive(Debug)]
#[non_exhaustive]
pub struct View<'a, C, O> {
    /// The run.
    pub run: &'a RunResult<C, O>,
    /// The gate on what `scoring` measures: the one that decided the run, or else the first.
    pub gate: Option<&'a GateEvidence>,
    /// The scoring of the gate or comparison that decided the run, or else of the first. With none,
    /// it is by [`Quantity::success`].
    pub scoring: Scoring,
}

impl<'a, C, O> View<'a, C, O> {
    /// The view of `run`.
    pub fn of(run: &'a RunResult<C, O>) -> Self {
        let policies = || run.deciding_policy().into_iter().chain(&run.policies);
        let scoring = policies().find_map(PolicyResult::scoring);
        let scoring = scoring.unwrap_or_else(|| Scoring::new(Quantity::success(&run.items)));
        let gate = policies().find_map(|policy| match &policy.evidence {
            Some(Evidence::Gate(gate)) if gate.rule.quantity == scoring.quantity => Some(&**gate),
            _ => None,
        });
        Self { run, gate, scoring }
    }

    /// The view's own scoring, and then that of each gate that may give a trial another result.
    pub fn scorings(&self) -> Vec<Scoring> {
        let mut scorings = Vec::from([self.scoring.clone()]);
        for next in self.run.policies.iter().filter_map(PolicyResult::scoring) {
            let is_alike = |it: &Scoring| {
                it.quantity == next.quantity && (it.quantity.is_rate() || it.bound == next.bound)
            };
            if !scorings.iter().any(is_alike) {
                scorings.push(next);
            }
        }
        scorings
    }

    /// Every case, in source order.
    pub fn cases(&self) -> impl Iterator<Item = ScoredCase<'a, C, O>> {
        self.scoring.by_case(&self.run.items)
    }

    /// The [worst](Self::rank) `limit` of the cases that have a trial that did not pass.
    pub fn worst_cases(&self, limit: usize) -> Top<ScoredCase<'a, C, O>> {
        self.rank(self.cases().filter(|case| self.scoring.example(case.items).is_some()), limit)
    }

    /// The worst `limit` of `cases`: those with no score, then the rest from the worst score. Among
    /// equals, a case with more unknown trials comes first.
    pub fn rank(
        &self,
        cases: impl Iterator<Item = ScoredCase<'a, C, O>>,
        limit: usize,
    ) -> Top<ScoredCase<'a, C, O>> {
        Top::smallest(cases, limit, |case| {
            (self.scoring.sort_key(case.score.value()), Reverse(case.score.unknown))
        })
    }
}

impl<C, O> RunResult<C, O> {
    /// A required policy whose decision is that of the run: the comparison, or else the first.
    pub(crate) fn deciding_policy(&self) -> Option<&PolicyResult> {
        let decision = self.decision();
        let agreeing = self.policies.iter().filter(|it| it.required && it.decision == decision);
        agreeing.min_by_key(|policy| !matches!(policy.evidence, Some(Evidence::Comparison(_))))
    }
}

impl PolicyResult {
    /// How it scored the trials, if it is a gate or a comparison.
    pub fn scoring(&self) -> Option<Scoring> {
        match self.evidence.as_ref()? {
            Evidence::Gate(gate) => Some(gate.rule.scoring()),
            Evidence::Comparison(comparison) => Some(comparison.scoring().clone()),
            _ => None,
        }
    }
}

impl<C, O> Outcome<C, O> {
    /// The ID of the case of each trial that did not pass, by any of the run's gates and in any variant.
    pub fn cases_not_passed(&self) -> impl Iterator<Item = &str> {
        self.parts().iter().flat_map(|part| {
            let of_policies = part.result.policies.iter().filter_map(PolicyResult::scoring);
            let scorings = Vec::from_iter(of_policies.chain([self.scoring()]));
            let has_failed =
                move |item: &&_| scorings.iter().any(|it| it.result(item) != TrialResult::Passed);
            part.items().iter().filter(has_failed).map(|item| &*item.case().id)
        })
    }

    /// How its trials are scored. Those of all variants are scored alike, so that they compare.
    pub fn scoring(&self) -> Scoring {
        match self.result.ranking() {
            Some(ranking) => ranking.scoring.clone(),
            None if self.variants.is_empty() => View::of(&self.result).scoring,
            None => Scoring::new(Quantity::success(self.variants.iter().flat_map(Self::items))),
        }
    }
}
