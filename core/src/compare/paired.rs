//! Pairs the cases of two runs, and judges their differences.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

use crate::{
    Decision, Invalid, Unknown,
    measure::{Quantity, Scoring},
    record::Outcome,
    stats::{Bound, DEFAULT_CONFIDENCE, Interval, Moments, check_confidence, mcnemar},
};

/// How to compare two runs. Cases are paired by ID, and each pair is one sample.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Compare {
    scoring: Scoring,
    margin: Option<f64>,
    pub(super) confidence: f64,
}

impl Compare {
    /// Compares a [`SuccessRate`](crate::policy::SuccessRate) or a [`Mean`](crate::policy::Mean).
    /// A mean has an interval only if it has a range.
    pub fn new(quantity: impl Into<Quantity>) -> Self {
        Self {
            scoring: Scoring::new(quantity.into()),
            margin: None,
            confidence: DEFAULT_CONFIDENCE,
        }
    }

    /// Makes it a regression gate, which passes if the new run is worse by no more than `margin`.
    pub fn margin(self, margin: f64) -> Self {
        Self { margin: Some(margin), ..self }
    }

    /// Sets the one-sided confidence level. The default is 0.95.
    pub fn confidence(self, confidence: f64) -> Self {
        Self { confidence, ..self }
    }

    /// Says what a trial of the new run that could not be scored means. By default the gate is
    /// inconclusive. Such a trial in the base run always makes it so, since counting it as a
    /// failure would make the new run look better.
    pub fn unknown(self, unknown: Unknown) -> Self {
        Self { scoring: Scoring { unknown, ..self.scoring }, ..self }
    }

    /// For a mean such as a cost, where a rise is the regression.
    pub fn lower_is_better(self) -> Self {
        Self { scoring: Scoring { lower_is_better: true, ..self.scoring }, ..self }
    }

    /// Compares `new` with `base`, or refuses bad settings.
    pub fn between<C: PartialEq, A, B>(
        &self,
        base: &Outcome<C, A>,
        new: &Outcome<C, B>,
    ) -> Result<Comparison, Invalid> {
        self.validate()?;
        let scoring = &self.scoring;
        let base_scoring = Scoring { unknown: Unknown::Inconclusive, ..scoring.clone() };
        let mut unpaired =
            BTreeMap::from_iter(base_scoring.by_case(base.items()).map(|case| (case.id, case)));
        let [mut base_values, mut new_values, mut differences] = [Moments::default(); 3];
        let (mut only_in_new, mut edited, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut table, mut unscored, mut has_repeats) = (Table::default(), 0, false);
        for after in scoring.by_case(new.items()) {
            let Some(before) = unpaired.remove(after.id) else {
                only_in_new.push(after.id.into());
                continue;
            };
            if before.items[0].case().value != after.items[0].case().value {
                edited.push(after.id.into());
            }
            let trials = (before.items.len() + after.items.len()) as u32;
            unscored += trials - before.score.tally.samples() - after.score.tally.samples();
            has_repeats |= trials > 2;
            let Some((base, new)) = before.score.value().zip(after.score.value()) else { continue };
            base_values.add(base);
            new_values.add(new);
            differences.add(new - base);
            table.add(base == 1.0, new == 1.0);
            if base != new {
                changes.push(Change { id: after.id.into(), base, new });
            }
        }
        let gain = |change: &Change| scoring.sort_key(Some(change.new - change.base));
        changes.sort_by(|a, b| gain(a).total_cmp(&gain(b)));
        let stopped_early = base.result.stopped.or(new.result.stopped).is_some();
        let range = self.scoring.quantity.range().filter(|_| !stopped_early);
        let interval =
            range.and_then(|[a, b]| differences.bounded([a - b, b - a], self.confidence));
        let decision = match (self.bound(), interval) {
            (None, _) => Decision::NotEvaluated,
            (Some(bound), Some(interval)) if unscored == 0 => bound.decide(interval),
            _ => Decision::Inconclusive,
        };
        let has_table = self.scoring.quantity.is_rate() && !has_repeats && interval.is_some();
        let replays = [("base", base.result.replay_note()), ("new", new.result.replay_note())];
        let notes = replays
            .into_iter()
            .filter_map(|(run, note)| Some(format!("in the {run} run, {}", note?)));
        let mut only_in_base = Vec::from_iter(unpaired.into_values());
        only_in_base.sort_by_key(|case| case.items[0].sequence());
        Ok(Comparison {
            decision,
            cases: differences.count(),
            means: base_values.mean().zip(new_values.mean()),
            interval,
            table: has_table.then_some(table),
            changes,
            only_in_base: only_in_base.iter().map(|case| case.id.into()).collect(),
            only_in_new,
            edited,
            unscored,
            notes: notes.collect(),
            stopped_early,
            differences,
            settings: self.clone(),
        })
    }

    fn validate(&self) -> Result<(), Invalid> {
        self.scoring.quantity.validate()?;
        check_confidence(self.confidence)?;
        if self.scoring.lower_is_better && self.scoring.quantity.is_rate() {
            return Err(Invalid::Conflict("a lower success rate cannot be the better one"));
        }
        let (what, expected) = ("margin", "at least 0 and less than the width of the range");
        match (self.margin, self.scoring.quantity.range()) {
            (None, _) => Ok(()),
            (Some(value), Some([least, most])) if (0.0..most - least).contains(&value) => Ok(()),
            (Some(value), Some(_)) => Err(Invalid::Number { what, expected, value }),
            _ => {
                Err(Invalid::Conflict("a regression gate on a mean needs the range of the metric"))
            }
        }
    }

    /// What the difference must be.
    fn bound(&self) -> Option<Bound> {
        let margin = self.margin?;
        Some(if self.scoring.lower_is_better {
            Bound::AtMost(margin)
        } else {
            Bound::AtLeast(-margin)
        })
    }
}

/// How a new run differs from a base run. It prints as a summary.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// The decision of the regression gate; not evaluated if there is no margin.
    pub decision: Decision,
    /// The cases that were scored in both runs.
    pub cases: u32,
    /// The mean of their values in the base run and in the new one.
    pub means: Option<(f64, f64)>,
    /// Where the true change from the base run plausibly lies. It needs two cases, a range, and
    /// runs that did not stop early.
    pub interval: Option<Interval>,
    /// Which run passed which cases, if each has one trial and there is an interval.
    pub table: Option<Table>,
    /// The cases that scored differently, from the worst loss to the best gain.
    pub changes: Vec<Change>,
    /// The IDs of the cases that the new run lacks.
    pub only_in_base: Vec<String>,
    /// The IDs of the cases that the base run lacks.
    pub only_in_new: Vec<String>,
    /// The IDs of the cases whose own value differs between the runs. They are still paired.
    pub edited: Vec<String>,
    /// The trials of paired cases that gave no sample.
    pub unscored: u32,
    /// What to say beside the decision, as sentences without their full stops: that a run was
    /// replayed from a cache.
    pub notes: Vec<String>,
    pub(super) stopped_early: bool,
    pub(super) differences: Moments,
    pub(super) settings: Compare,
}

impl Comparison {
    /// The mean change of a case from the base run to the new one.
    pub fn difference(&self) -> Option<f64> {
        self.differences.mean()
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

/// A case that scored differently in the two runs.
#[derive(Clone, Debug, PartialEq)]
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

    fn add(&mut self, base_passed: bool, new_passed: bool) {
        match (base_passed, new_passed) {
            (true, true) => self.both += 1,
            (true, false) => self.base_only += 1,
            (false, true) => self.new_only += 1,
            (false, false) => self.neither += 1,
        }
    }
}
