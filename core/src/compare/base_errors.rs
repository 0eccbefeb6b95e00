//! Errors in a base may be an outage, which must not make up for a regression.

use alloc::vec::Vec;

use super::{Compare, Differences, Pair};
use crate::{
    Decision,
    measure::{Quantity, Value},
    stats::{Interval, Risk},
};

/// What an interval of a fixed size is made from.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    pub pairs: &'a [Pair<'a>],
    /// The width of the metric's range.
    pub width: f64,
    pub share_seed: bool,
}

impl Compare {
    /// With no metric, whether a trial ends in an error is the very thing that is compared.
    pub(crate) fn doubts_errors(&self) -> bool {
        self.scoring.quantity != Quantity::Task
    }

    /// The values of one case in a recorded run. If all are errors, it might have scored anything.
    pub(crate) fn unknown_if_unanswered(&self, mut values: Vec<Value>) -> Vec<Value> {
        let range = self.scoring.quantity.range();
        if let Some([lower, upper]) = range.filter(|_| self.doubts_errors() && all_errors(&values))
        {
            values.iter_mut().for_each(|value| value.bounds = Interval { lower, upper });
        }
        values
    }

    /// Whether a pass on `sample` may be owed to errors in the base. A baseline variant runs at the
    /// same time as the others, so a case that it alone never answers is its own failure.
    pub(super) fn rests_on_errors(&self, sample: Sample<'_>, risk: Risk, is_variant: bool) -> bool {
        let Sample { pairs, width, share_seed } = sample;
        let has_errors = |pair: &Pair<'_>| pair.base.iter().any(|value| value.is_error);
        if !self.doubts_errors() || !pairs.iter().any(has_errors) {
            return false;
        }
        let bases =
            Vec::from_iter(pairs.iter().map(|pair| match is_variant || all_errors(pair.new) {
                true => pair.base.to_vec(),
                false => self.unknown_if_unanswered(pair.base.to_vec()),
            }));
        let doubted =
            Vec::from_iter(pairs.iter().zip(&bases).map(|(&it, base)| Pair { base, ..it }));
        let passes = |differences: Differences| {
            let interval = self.bound().zip(differences.interval(self.over, risk));
            interval.is_some_and(|(bound, it)| bound.decide(it) == Decision::Passed)
        };
        !passes(Differences::without_errors(pairs, width, share_seed))
            || !passes(Differences::of(&doubted, width, share_seed))
    }
}

fn all_errors(values: &[Value]) -> bool {
    values.iter().all(|value| value.is_error)
}
