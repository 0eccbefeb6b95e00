//! One trial as a number, with room for what is not known about it.

use super::scoring::{Scoring, task_failed};
use crate::{record::Item, stats::Interval};

/// What one trial scored, or the difference between two.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    /// A point, or for a trial that could not be scored, all that it might have been.
    pub bounds: Interval,
    /// Whether the task failed.
    pub is_error: bool,
    /// Whether the output came from a cache.
    pub is_replayed: bool,
}

impl Value {
    pub(crate) fn known(self) -> Option<f64> {
        Some(self.bounds.lower).filter(|&lower| lower == self.bounds.upper)
    }

    pub(crate) fn minus(self, base: Self) -> Self {
        let (new, old) = (self.bounds, base.bounds);
        let change = Interval { lower: new.lower - old.upper, upper: new.upper - old.lower };
        Self {
            bounds: if self.is_error && base.is_error { Interval::point(0.0) } else { change },
            is_error: self.is_error || base.is_error,
            is_replayed: self.is_replayed || base.is_replayed,
        }
    }
}

impl Scoring {
    pub(crate) fn value<C, O>(&self, item: &Item<C, O>) -> Value {
        let [lower, upper] = self.quantity.range().unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
        Value {
            bounds: self.score([item]).value().map_or(Interval { lower, upper }, Interval::point),
            is_error: task_failed(item),
            is_replayed: item.is_replayed(),
        }
    }
}
