//! Ranking the variants of a finished run, and giving the verdict of the whole.

use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::cmp::Ordering;

use super::{Review, best::Contest};
use crate::{
    Decision,
    compare::{Compare, InRun, RankedVariant, Ranking, Standing},
    measure::{Latency, Scoring},
    policy::{Evidence, Kind, PolicyResult},
    record::RunResult,
    text::{counted, id},
    view::View,
};

impl<C> Review<'_, C> {
    /// The result that decides a run with these variants: the worst of theirs, and of the contest.
    pub(super) fn rank<O>(&self, runs: &[RunResult<C, O>]) -> PolicyResult {
        let compare = self.criteria.comparing.compare.as_ref();
        let scoring = compare.map_or_else(|| View::of(&runs[0]).scoring, |it| it.scoring.clone());
        let mut rows = Vec::from_iter(runs.iter().map(|run| row(run, &scoring)));
        let mut verdicts = Vec::from_iter(runs.iter().map(|run| (run.decision(), reason_of(run))));
        let reference = match (self.criteria.contest(), compare) {
            (Some(compare), _) => {
                let (leader, verdict) = self.find_best(compare, runs, &mut rows);
                verdicts.insert(0, verdict);
                Some(leader)
            }
            (None, Some(_)) => {
                add_regressions(runs, &mut rows);
                self.criteria.baseline
            }
            (None, None) => {
                add_changes_from_first(&scoring, runs, &mut rows);
                Some(0)
            }
        };
        let decision = Decision::reduce(verdicts.iter().map(|verdict| verdict.0));
        let reference = reference.map(|variant| rows[variant as usize].name.clone());
        let bound = match self.criteria.contest() {
            Some(compare) => Some(Contest::lead_allowed(compare)),
            None => compare.and_then(Compare::bound),
        };
        let reason = self.reason(decision, verdicts);
        let mut ranking = Ranking { reason, scoring, reference, bound, variants: Vec::new() };
        let place = |row: &RankedVariant| {
            let gain = ranking.scoring.sort_key(ranking.change(row));
            (row.standing != Standing::Best, row.standing == Standing::Behind, -gain)
        };
        rows.sort_by(|a, b| place(a).partial_cmp(&place(b)).unwrap_or(Ordering::Equal));
        ranking.variants = rows;
        let required = decision != Decision::NotEvaluated;
        PolicyResult {
            name: "variants".into(),
            kind: Kind::Statistical,
            required,
            decision: if required { decision } else { Decision::Inconclusive },
            evidence: Some(Evidence::Ranking(Box::new(ranking))),
            failure: None,
        }
    }

    /// The first of the `verdicts` that gave the run its `decision`, and how many others agree.
    fn reason(&self, decision: Decision, mut verdicts: Vec<(Decision, String)>) -> String {
        if decision == Decision::NotEvaluated {
            return format!(
                "{} ran, and no policy is required",
                counted(verdicts.len(), "variant")
            );
        }
        if let Some(baseline) = self.criteria.baseline {
            // A comparison says more than the baseline's own gates.
            verdicts[baseline as usize..].rotate_left(1);
        }
        verdicts.retain(|verdict| verdict.0 == decision);
        let (others, (_, reason)) = (verdicts.len() - 1, verdicts.swap_remove(0));
        match (others, decision) {
            (0, _) => reason,
            _ if self.criteria.contest().is_some() => reason,
            (1, Decision::Inconclusive) => format!("{reason}; 1 more variant is inconclusive too"),
            (_, Decision::Inconclusive) => {
                format!("{reason}; {others} more variants are inconclusive too")
            }
            _ => format!("{reason}; {} {decision} too", counted(others, "more variant")),
        }
    }
}

/// The row of a variant, before it is compared with any other.
fn row<C, O>(run: &RunResult<C, O>, scoring: &Scoring) -> RankedVariant {
    let score = scoring.score(&run.items);
    RankedVariant {
        name: run.variant.clone().unwrap_or_default(),
        standing: Standing::Gated,
        decision: run.decision(),
        trials: run.items.len() as u32,
        unknown: score.unknown,
        estimate: score.value(),
        change: None,
        interval: None,
        cost: run.usage().cost,
        latency: Latency::of(&run.items).map(|latency| latency.p50),
    }
}

/// Why a variant has its decision, in a sentence that names it.
fn reason_of<C, O>(run: &RunResult<C, O>) -> String {
    let compared = run.comparison().filter(|found| found.decision == run.decision());
    compared.map(|found| found.reason()).unwrap_or_else(|| {
        let reason = run.deciding_policy().map(PolicyResult::reason).unwrap_or_default();
        format!("with \"{}\", {reason}", id(run.variant.as_deref().unwrap_or_default()))
    })
}

fn add_regressions<C, O>(runs: &[RunResult<C, O>], rows: &mut [RankedVariant]) {
    for (run, row) in runs.iter().zip(rows) {
        match run.comparison() {
            Some(found) => (row.change, row.interval) = (found.difference(), found.interval),
            None => row.standing = Standing::Baseline,
        }
    }
}

/// With no comparison to decide on, the table still says how the variants differ.
fn add_changes_from_first<C, O>(
    scoring: &Scoring,
    runs: &[RunResult<C, O>],
    rows: &mut [RankedVariant],
) {
    let compare = Compare { scoring: scoring.clone(), ..Compare::new(scoring.quantity.clone()) };
    for (run, row) in runs.iter().zip(rows).skip(1) {
        let in_run =
            InRun { plan: None, is_same: |_, _| true, decisions: 1, is_variant: true, early: None };
        let found = compare.judge(&runs[0], run, in_run);
        (row.change, row.interval) = (found.difference(), found.interval);
    }
}
