//! What a report scores the trials by, and which cases that makes the worst.

use std::slice;

use trialrun::{
    Item, ItemStatus, RunResult,
    measure::{Quantity, Score, Scores},
    policy::Rule,
    stats::Bound,
    summary,
};

use super::figure::{Axis, count};

/// The quantity that a report is about.
pub(super) struct Focus<'a> {
    pub quantity: Quantity,
    pub rule: Option<&'a Rule>,
    pub lower_is_better: bool,
}

/// How one trial went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Passed,
    /// It gave an output that fell short.
    Failed,
    Error,
    Timeout,
    /// It could not be scored.
    Unknown,
}

impl Mark {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Timeout => "timeout",
            Self::Unknown => "unknown",
        }
    }
}

/// A case with its score.
pub(super) struct Scored<'a, C, O> {
    pub items: &'a [Item<C, O>],
    pub score: Score,
}

impl<'a> Focus<'a> {
    /// That of the gate which decided, else of the first gate, else what success seems to mean.
    pub(super) fn of<C, O>(run: &'a RunResult<C, O>) -> Self {
        let rule = run.leading_gate().map(|gate| &gate.rule);
        Self {
            quantity: rule.map_or_else(|| Quantity::success(&run.items), |it| it.quantity.clone()),
            rule,
            lower_is_better: rule.is_some_and(|rule| matches!(rule.bound, Bound::AtMost(_))),
        }
    }

    pub(super) fn axis(&self) -> Axis {
        Axis::of(&self.quantity, self.rule.map(|rule| rule.bound))
    }

    pub(super) fn scores<'s, C, O>(&'s self, items: &'s [Item<C, O>]) -> Scores<'s, C, O> {
        self.rule.map_or_else(|| Scores::new(items, &self.quantity), |rule| rule.scores(items))
    }

    pub(super) fn score<C, O>(&self, item: &Item<C, O>) -> Score {
        self.scores(slice::from_ref(item)).total()
    }

    pub(super) fn mark<C, O>(&self, item: &Item<C, O>) -> Mark {
        let score = self.score(item);
        let misses = |rule: &Rule| score.value().is_some_and(|value| !rule.bound.holds(value));
        match item.status() {
            ItemStatus::TimedOut => Mark::Timeout,
            ItemStatus::ExecutionFailed | ItemStatus::Canceled => Mark::Error,
            _ if score.unknown > 0 => Mark::Unknown,
            _ if score.tally.failures > 0 => Mark::Failed,
            _ if score.is_mean() && self.rule.is_some_and(misses) => Mark::Failed,
            _ => Mark::Passed,
        }
    }

    /// More is better, and having no value is worst.
    pub(super) fn merit(&self, score: Score) -> f64 {
        let sign = if self.lower_is_better { -1.0 } else { 1.0 };
        score.value().map_or(f64::NEG_INFINITY, |value| sign * value)
    }

    /// The worst `kept` cases of those that `counts` picks, from the worst and among equals in source
    /// order, and how many it picked.
    pub(super) fn worst<'s, C, O>(
        &'s self,
        all: &'s [Item<C, O>],
        kept: usize,
        counts: impl Fn(&[Item<C, O>]) -> bool,
    ) -> (Vec<Scored<'s, C, O>>, usize) {
        let trim = |cases: &mut Vec<Scored<'s, C, O>>| {
            cases.sort_by(|Scored { score: a, .. }, Scored { score: b, .. }| {
                self.merit(*a).total_cmp(&self.merit(*b)).then(b.unknown.cmp(&a.unknown))
            });
            cases.truncate(kept);
        };
        let (mut cases, mut picked) = (Vec::new(), 0);
        for (items, score) in self.scores(all).by_case().filter(|(items, _)| counts(items)) {
            if cases.len() == 2 * kept {
                trim(&mut cases);
            }
            cases.push(Scored { items, score });
            picked += 1;
        }
        trim(&mut cases);
        (cases, picked)
    }

    /// The trial that best shows what went wrong, if anything did. One with an output tells more.
    pub(super) fn culprit<'i, C, O>(&self, items: &'i [Item<C, O>]) -> Option<&'i Item<C, O>> {
        let mut unsuccessful = items.iter().filter(|item| self.mark(item) != Mark::Passed);
        unsuccessful.clone().find(|item| item.output().is_some()).or_else(|| unsuccessful.next())
    }

    /// Why a trial did not pass.
    pub(super) fn why<'i, C, O>(&self, item: &'i Item<C, O>) -> Option<&'i str> {
        summary::why(item, &self.quantity)
    }

    /// `3/5`, or a mean.
    pub(super) fn result(&self, score: Score) -> String {
        match score.value() {
            None => "unknown".into(),
            Some(mean) if score.is_mean() => self.axis().show(mean),
            Some(_) => format!("{}/{}", count(score.tally.successes), count(score.tally.samples())),
        }
    }
}
