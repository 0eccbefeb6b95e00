//! An item of an earlier run, and what it needs next when that run is resumed.

use alloc::sync::Arc;

use super::{BuildItem, Case, Fact, Item, Usage, item::Success};
use crate::{
    ItemStatus,
    machine::{Goal, Pending},
};

/// An item of an earlier run. What it needs next follows from its facts alone.
#[derive(Debug, PartialEq)]
pub struct RecordedItem<C, O> {
    /// The record so far.
    pub item: Item<C, O>,
    /// Whether nothing more is to happen to it.
    pub finished: bool,
    goal: Goal,
    /// The attempts that have used up a retry.
    counted: u32,
    /// Whether an evaluation of its output has ever ended, even if it was reopened since.
    was_evaluated: bool,
}

impl<C, O> RecordedItem<C, O> {
    /// An item to which nothing has happened yet.
    pub fn new(item: Item<C, O>) -> Self {
        Self { item, finished: false, goal: Goal::Attempt, counted: 0, was_evaluated: false }
    }

    /// Adds a fact, unless it cannot follow those before it.
    pub fn record(&mut self, fact: Fact<O>) -> Result<(), &'static str> {
        let has_output = self.item.output().is_some();
        let mut ends_it = false;
        match &fact {
            Fact::Reopened => {
                (self.finished, self.counted) = (false, 0);
                self.goal = if has_output { Goal::Evaluate } else { Goal::Attempt };
            }
            _ if self.finished => return Err("the item was finished already"),
            Fact::Attempted(..) | Fact::Retrying(_) if has_output => {
                return Err("the item had an output already");
            }
            Fact::Attempted(attempt, output) if attempt.failure.is_some() == output.is_some() => {
                return Err("an attempt must have either an output or a failure");
            }
            Fact::Attempted(attempt, output) => {
                self.counted = self.counted.saturating_add(attempt.counts().into());
                self.goal = match output {
                    Some(_) => Goal::Evaluate,
                    None if attempt.counts() => Goal::Retry(attempt.status()),
                    None => Goal::Attempt,
                };
            }
            Fact::Retrying(_) => self.goal = Goal::Attempt,
            Fact::Discarded if !self.has_unevaluated_output() => {
                return Err("the item had no output that could be discarded");
            }
            Fact::Discarded => {
                (self.goal, self.counted) = (Goal::Attempt, self.counted.saturating_sub(1))
            }
            Fact::Evaluated(_) if !has_output => return Err("the item had no output to evaluate"),
            Fact::Evaluated(_) | Fact::Failed(_) => ends_it = true,
            Fact::Spent(_) | Fact::Published(_) => {}
        }
        self.item.record(fact);
        if ends_it {
            self.was_evaluated |= has_output;
            self.goal = Goal::Close(self.item.status());
        }
        Ok(())
    }

    /// Reopens an item that has an output for other evaluators. What the old ones spent is dropped.
    pub fn score_again(&mut self) {
        if self.item.output().is_some() {
            self.record(Fact::Reopened).expect("any item can be reopened");
            if let Some(details) = &mut self.item.details {
                details.evaluation_usage = Usage::default();
            }
        }
    }

    /// The same, with a case and an output of other types.
    pub fn convert<D, P, E>(
        self,
        case: Arc<Case<D>>,
        convert: impl FnOnce(O) -> Result<P, E>,
    ) -> Result<RecordedItem<D, P>, E> {
        let Self { item, finished, goal, counted, was_evaluated } = self;
        let Item { sequence, trial, variant, success, metrics, details, .. } = item;
        let success = success.map(|Success { output, started_at, duration }| {
            Ok(Success { output: convert(output)?, started_at, duration })
        });
        let success = success.transpose()?;
        let item = Item { case, sequence, trial, variant, success, metrics, details };
        Ok(RecordedItem { item, finished, goal, counted, was_evaluated })
    }

    /// Whether it has an output that still waits for its first evaluation.
    pub fn has_unevaluated_output(&self) -> bool {
        self.item.output().is_some() && !self.was_evaluated && !self.finished
    }

    /// Whether it ended in an error, which more attempts or another evaluation might fix.
    pub fn ended_in_error(&self) -> bool {
        self.finished && self.item.status() != ItemStatus::Succeeded
    }

    /// How to launch it again, unless it is finished.
    pub fn pending(&self) -> Option<Pending> {
        let Self { goal, counted, .. } = *self;
        let attempts = self.item.attempt_count();
        (!self.finished).then(|| Pending { attempts, counted, goal, ..self.item.sequence().into() })
    }
}
