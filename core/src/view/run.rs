//! A run's cases, from the worst, and its errors.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};
use core::cmp::Reverse;

use super::TrialResult;
use crate::{
    measure::{Quantity, ScoredCase, Scoring, Top},
    policy::{Evidence, GateEvidence, PolicyResult},
    record::{Attempt, Failure, Outcome, RunResult},
    text::{headline, id, message},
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

/// The errors whose messages have the same first line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ErrorGroup {
    /// That line. If it is not a trial's, the name of its source comes first.
    pub message: String,
    /// How often it ended a trial or a run evaluator.
    pub ended: u32,
    /// How often another attempt followed.
    pub retried: u32,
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

    /// The errors of the trials and the run evaluators, from the one that ended the most.
    pub fn errors(&self) -> Vec<ErrorGroup> {
        let RunResult { items, evaluations, .. } = self.run;
        let of_evaluators =
            evaluations.iter().filter_map(|it| Some((Some(&*it.name), it.metrics.as_ref().err()?)));
        let of_trials = items.iter().filter_map(|item| Some((None, item.failure()?)));
        let earlier = items.iter().flat_map(|item| item.attempts().rev().skip(1));
        let retried = earlier.filter(Attempt::counts).filter_map(|attempt| attempt.failure);
        group_errors(of_evaluators.chain(of_trials), retried)
    }
}

/// Groups the failures that were final, each with the name of its source, and those that were not.
pub(crate) fn group_errors<'a>(
    ended: impl Iterator<Item = (Option<&'a str>, &'a Failure)>,
    retried: impl IntoIterator<Item = Failure>,
) -> Vec<ErrorGroup> {
    let mut counts = BTreeMap::<String, (u32, u32)>::new();
    for (source, failure) in ended {
        let source = source.map(|name| format!("{}: ", id(name))).unwrap_or_default();
        counts.entry(source + headline(message(failure))).or_default().0 += 1;
    }
    for failure in retried {
        counts.entry(headline(message(&failure)).into()).or_default().1 += 1;
    }
    let group = |(message, (ended, retried))| ErrorGroup { message, ended, retried };
    let mut groups = Vec::from_iter(counts.into_iter().map(group));
    groups.sort_by_key(|group| Reverse((group.ended, group.retried)));
    groups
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
