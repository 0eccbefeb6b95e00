//! What a reader must know beside a verdict: which trials it counted, and what left it open.

use super::{View, errors::final_error};
use crate::{Decision, compare::Comparison, policy::Over, record::Item};

/// The trials on which a verdict rests, if it was reached before all had run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Counted {
    /// How many they are. They are the first that were started.
    pub trials: u32,
    /// Their rate or mean.
    pub value: Option<f64>,
}

/// The trials that could not be scored, in a run that is inconclusive.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unscored<'a, C, O> {
    /// How many they are.
    pub trials: u32,
    /// One of them, with an error if any has one.
    pub example: &'a Item<C, O>,
    /// Why it could not be scored.
    pub why: &'a str,
    /// Whether that is an error, which may not happen again.
    pub is_error: bool,
}

/// Which way a new run differs from its base, whatever a margin would allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    /// It scored worse, and chance does not explain that.
    Worse,
    /// It scored worse, which may be chance.
    MaybeWorse,
    /// It scored the same.
    Same,
    /// It scored better, which may be chance.
    MaybeBetter,
    /// It scored better, and chance does not explain that.
    Better,
}

impl<'a, C, O> View<'a, C, O> {
    /// The trials that the verdict counted, unless those are all that ran.
    pub fn counted(&self) -> Option<Counted> {
        let compared = self.run.comparison().filter(|it| *it.scoring() == self.scoring);
        let (trials, value) = match compared {
            Some(found) => (found.decided_after?, found.means.map(|(_, new)| new)),
            // A gate on each case has no one count or rate.
            None => {
                let gate = self.gate.filter(|gate| gate.rule.over != Over::EachCase)?;
                (gate.counts.trials(), gate.estimate)
            }
        };
        ((trials as usize) < self.run.items.len()).then_some(Counted { trials, value })
    }

    /// The trials that were left out as unknown, if there are any and the run is inconclusive.
    pub fn unscored(&self) -> Option<Unscored<'a, C, O>> {
        let (items, scoring) = (&self.run.items, &self.scoring);
        let trials = scoring.score(items).left_out;
        if trials == 0 || self.run.decision() != Decision::Inconclusive {
            return None;
        }
        let left_out = items.iter().filter(|&item| scoring.score([item]).left_out > 0);
        let example = left_out.min_by_key(|item| final_error(item).is_none())?;
        let why = scoring.why(example).unwrap_or("the metric has no usable value");
        Some(Unscored { trials, example, why, is_error: final_error(example).is_some() })
    }
}

impl Comparison {
    /// Which way the new run differs, if any case was scored in both.
    pub fn trend(&self) -> Option<Trend> {
        let is_clear = self.interval.is_some_and(|it| it.lower > 0.0 || it.upper < 0.0);
        Some(match (self.scoring().sort_key(Some(self.difference()?)), is_clear) {
            (0.0, _) => Trend::Same,
            (..0.0, true) => Trend::Worse,
            (..0.0, false) => Trend::MaybeWorse,
            (_, false) => Trend::MaybeBetter,
            (_, true) => Trend::Better,
        })
    }
}
