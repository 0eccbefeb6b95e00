//! The paired comparison of two runs.
//!
//! ```
//! # use trialrun_core::{Decision, compare::Compare, policy::SuccessRate, record::Outcome};
//! fn holds_up(base: &Outcome<String, String>, new: &Outcome<String, String>) -> bool {
//!     let compare = Compare::new(SuccessRate::of("correct")).margin(0.05);
//!     compare.between(base, new).is_ok_and(|it| it.decision == Decision::Passed)
//! }
//! ```

mod words;

use alloc::{format, string::String, vec::Vec};

use crate::{
    Decision, Invalid,
    measure::{Quantity, Scale, Score, Scores},
    plan::ById,
    policy::Unknown,
    record::Outcome,
    stats::{Bound, DEFAULT_CONFIDENCE, Interval, Moments, check_confidence, mcnemar},
};

/// How to compare two runs. Cases are paired by ID, and each pair is one sample.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Compare {
    quantity: Quantity,
    margin: Option<f64>,
    confidence: f64,
    unknown: Unknown,
    lower_is_better: bool,
}

impl Compare {
    /// Compares a [`SuccessRate`](crate::policy::SuccessRate) or a [`Mean`](crate::policy::Mean).
    /// A mean has an interval only if it has a range.
    pub fn new(quantity: impl Into<Quantity>) -> Self {
        Self {
            quantity: quantity.into(),
            margin: None,
            confidence: DEFAULT_CONFIDENCE,
            unknown: Unknown::Inconclusive,
            lower_is_better: false,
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
    /// inconclusive. With one in the base run it always is: a failure there would flatter the new run.
    pub fn unknown(self, unknown: Unknown) -> Self {
        Self { unknown, ..self }
    }

    /// For a mean such as a cost, where a rise is the regression.
    pub fn lower_is_better(self) -> Self {
        Self { lower_is_better: true, ..self }
    }

    /// Compares `new` with `base`, or refuses bad settings.
    pub fn between<C: PartialEq, A, B>(
        &self,
        base: &Outcome<C, A>,
        new: &Outcome<C, B>,
    ) -> Result<Comparison, Invalid> {
        self.validate()?;
        let (scale, mut pairs) = (self.scale(), Pairs::default());
        let base_scale = Scale { unknown: Unknown::Inconclusive, ..scale };
        let before = Scores::on(base.items(), base_scale).by_case();
        let mut unpaired = ById::new(before.map(|case| (&*case.0[0].case().id, case)));
        let (mut only_in_new, mut edited) = (Vec::new(), Vec::new());
        for (items, score) in Scores::on(new.items(), scale).by_case() {
            let case = items[0].case();
            let Some((base_items, base_score)) = unpaired.take(&case.id) else {
                only_in_new.push(case.id.clone());
                continue;
            };
            if base_items[0].case().value != case.value {
                edited.push(case.id.clone());
            }
            pairs.add(&case.id, base_score, score, (base_items.len() + items.len()) as u32);
        }
        let only_in_base = unpaired.rest().map(String::from).collect();

        let Pairs { base: base_values, new: new_values, differences, unscored, .. } = pairs;
        let loss = |change: &Change| scale.merit(change.new - change.base);
        pairs.changes.sort_by(|a, b| loss(a).total_cmp(&loss(b)));
        let stopped_early = base.result.stopped.or(new.result.stopped).is_some();
        let range = self.quantity.range().filter(|_| !stopped_early);
        let interval =
            range.and_then(|[a, b]| differences.bounded([a - b, b - a], self.confidence));
        let decision = match (self.bound(), interval) {
            (None, _) => Decision::NotEvaluated,
            (Some(bound), Some(interval)) if unscored == 0 => bound.decide(interval),
            _ => Decision::Inconclusive,
        };
        let has_table = self.quantity.is_rate() && !pairs.repeated && interval.is_some();
        let replays = [("base", base.result.replay_note()), ("new", new.result.replay_note())];
        let notes = replays
            .into_iter()
            .filter_map(|(run, note)| Some(format!("in the {run} run, {}", note?)));
        Ok(Comparison {
            decision,
            cases: differences.count(),
            means: base_values.mean().zip(new_values.mean()),
            interval,
            table: has_table.then_some(pairs.table),
            changes: pairs.changes,
            only_in_base,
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
        self.quantity.validate()?;
        check_confidence(self.confidence)?;
        if self.lower_is_better && self.quantity.is_rate() {
            return Err(Invalid::Conflict("a lower success rate cannot be the better one"));
        }
        let (what, expected) = ("margin", "at least 0 and less than the width of the range");
        match (self.margin, self.quantity.range()) {
            (None, _) => Ok(()),
            (Some(value), Some([least, most])) if (0.0..most - least).contains(&value) => Ok(()),
            (Some(value), Some(_)) => Err(Invalid::Number { what, expected, value }),
            _ => {
                Err(Invalid::Conflict("a regression gate on a mean needs the range of the metric"))
            }
        }
    }

    fn scale(&self) -> Scale<'_> {
        let Self { ref quantity, lower_is_better, unknown, .. } = *self;
        Scale { quantity, lower_is_better, unknown }
    }

    /// What the difference must be.
    fn bound(&self) -> Option<Bound> {
        let margin = self.margin?;
        Some(if self.lower_is_better { Bound::AtMost(margin) } else { Bound::AtLeast(-margin) })
    }
}

/// The cases that are in both runs.
#[derive(Default)]
struct Pairs {
    base: Moments,
    new: Moments,
    differences: Moments,
    changes: Vec<Change>,
    table: Table,
    unscored: u32,
    /// Whether any has more than one trial in a run.
    repeated: bool,
}

impl Pairs {
    fn add(&mut self, id: &str, base: Score, new: Score, trials: u32) {
        self.unscored += trials - base.tally.samples() - new.tally.samples();
        self.repeated |= trials > 2;
        let (Some(base), Some(new)) = (base.value(), new.value()) else { return };
        self.base.add(base);
        self.new.add(new);
        self.differences.add(new - base);
        if base != new {
            self.changes.push(Change { id: id.into(), base, new });
        }
        *match (base == 1.0, new == 1.0) {
            (true, true) => &mut self.table.both,
            (true, false) => &mut self.table.base_only,
            (false, true) => &mut self.table.new_only,
            (false, false) => &mut self.table.neither,
        } += 1;
    }
}

/// How a new run differs from a base run. It prints as a summary.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// That of the regression gate; not evaluated if there is no margin.
    pub decision: Decision,
    /// The cases that were scored in both runs.
    pub cases: u32,
    /// The mean of their values in the base run and in the new one.
    pub means: Option<(f64, f64)>,
    /// Where the true difference, new less base, plausibly lies. It takes two cases, a range, and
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
    stopped_early: bool,
    differences: Moments,
    settings: Compare,
}

impl Comparison {
    /// The mean of the cases' differences, new less base.
    pub fn difference(&self) -> Option<f64> {
        self.differences.mean()
    }

    /// What the regression gate requires of the difference.
    pub fn bound(&self) -> Option<Bound> {
        self.settings.bound()
    }

    /// Whether a rise is the regression.
    pub fn is_lower_better(&self) -> bool {
        self.settings.lower_is_better
    }

    /// What was compared.
    pub fn quantity(&self) -> &Quantity {
        &self.settings.quantity
    }
}

/// A case that scored differently in the two runs.
#[derive(Clone, Debug, PartialEq)]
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
}
