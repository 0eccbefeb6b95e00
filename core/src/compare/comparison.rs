//! What a comparison found.

use alloc::{string::String, vec::Vec};

use super::{Compare, Differences};
use crate::{
    Decision,
    measure::Scoring,
    stats::{Bound, Interval, Risk, mcnemar},
};

/// How a new run differs from a base run. It prints as a summary.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub struct Comparison {
    /// The decision of the regression gate; not evaluated if there is no margin.
    pub decision: Decision,
    /// The cases that were scored in both runs.
    pub cases: u32,
    /// The mean of their values in the base run and in the new one.
    pub means: Option<(f64, f64)>,
    /// Where the true change from the base run plausibly lies: the one of the next two that decides.
    pub interval: Option<Interval>,
    /// The change on these cases. It needs a range, and no run that stopped early for another reason.
    pub these_cases: Option<Interval>,
    /// The change on other cases like these. It needs two cases, a range, and no early stop.
    pub other_cases: Option<Interval>,
    /// How many trials of the new run it took, if the comparison decided early.
    pub decided_after: Option<u32>,
    /// Which run passed which cases, if each has one trial and there is an interval.
    pub table: Option<Table>,
    /// The cases that scored differently, from the worst loss to the best gain.
    pub changes: Vec<Change>,
    /// The IDs of the cases that the new run lacks.
    pub only_in_base: Vec<String>,
    /// The IDs of the cases that the base run lacks.
    pub only_in_new: Vec<String>,
    /// The IDs of the cases whose own value differs between the runs. They are still paired, unless the
    /// comparison is of the [common cases](Compare::common_cases).
    pub edited: Vec<String>,
    /// The trials of paired cases that gave no sample.
    pub unscored: u32,
    /// What to say beside the decision, as sentences without their full stops: that a run was
    /// replayed from a cache, for example.
    pub notes: Vec<String>,
    /// How the systems under test differ, in words, if both runs recorded that.
    pub target_changes: Vec<String>,
    /// The names of the base and the new variant. A whole run has none.
    pub(super) variants: [Option<String>; 2],
    /// Why the interval alone does not decide.
    pub(super) doubt: Option<Doubt>,
    /// What an interval of a fixed size rests on, and its risk.
    pub(super) sample: Option<(Differences, Risk)>,
    pub(super) settings: Compare,
}

/// Why a comparison is inconclusive, whatever its interval says.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub(super) enum Doubt {
    StoppedEarly,
    /// A run was scored again against itself.
    SameRun,
    /// The new run lacks cases of the base run, or has edited them.
    OtherCases,
    /// Outputs of the new run came from a cache.
    Replayed,
    /// It would pass only because trials of the base run ended in errors.
    Errors,
    /// It would pass although no trial of the new run did.
    NothingPassed,
}

impl Comparison {
    /// The mean change of a case from the base run to the new one.
    pub fn difference(&self) -> Option<f64> {
        mean_change(self.changes.iter().map(|change| change.new - change.base), self.cases)
    }

    /// What the regression gate requires of the difference.
    pub fn bound(&self) -> Option<Bound> {
        self.settings.bound()
    }

    /// How the trials of the new run were scored.
    pub fn scoring(&self) -> &Scoring {
        &self.settings.scoring
    }

    /// The [`changes`](Self::changes) for the worse, and those for the better.
    pub fn worse_and_better(&self) -> (&[Change], &[Change]) {
        let is_worse = |it: &Change| self.scoring().sort_key(Some(it.new - it.base)) < 0.0;
        self.changes.split_at(self.changes.partition_point(is_worse))
    }
}

/// The mean of `changes` over so many `cases`, of which the others did not change.
pub(crate) fn mean_change(changes: impl Iterator<Item = f64>, cases: u32) -> Option<f64> {
    let (total, size) = changes.fold((0.0, 0.0), |(total, size), it| (total + it, size + it.abs()));
    // Gains and losses that cancel must give 0, whichever way the arithmetic rounded.
    let total = if f64::abs(total) <= size * 1e-13 { 0.0 } else { total };
    (cases > 0).then(|| total / f64::from(cases))
}

/// A case that scored differently in the two runs.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Change {
    /// The ID of the case.
    pub id: String,
    /// Its rate or mean in the base run.
    pub base: f64,
    /// Its rate or mean in the new run.
    pub new: f64,
}

/// How many cases passed in which run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub struct Table {
    /// In both.
    pub both: u32,
    /// In the base run alone.
    pub base_only: u32,
    /// In the new run alone.
    pub new_only: u32,
    /// In neither.
    pub neither: u32,
}

impl Table {
    /// The two-sided p-value of the exact McNemar test.
    pub fn p_value(self) -> f64 {
        mcnemar(self.base_only, self.new_only)
    }

    pub(super) fn add(&mut self, base_passed: bool, new_passed: bool) {
        match (base_passed, new_passed) {
            (true, true) => self.both += 1,
            (true, false) => self.base_only += 1,
            (false, true) => self.new_only += 1,
            (false, false) => self.neither += 1,
        }
    }
}
