//! What a policy decides on.

use super::Stopped;
use crate::{
    plan::Plan,
    record::{Item, RunEvaluation},
};

/// What a policy decides on.
#[derive(Debug)]
pub struct Measured<'a, C, O> {
    /// What was planned.
    pub plan: &'a Plan<C>,
    /// The seed of the run.
    pub seed: u64,
    /// The items in sequence order, failures included.
    pub items: &'a [Item<C, O>],
    /// What the run evaluators measured.
    pub evaluations: &'a [RunEvaluation],
    /// From [`Stopped::find`]. If it is set, `items` lacks the trials that were never launched, and
    /// holds a few that were launched before the decision was known.
    pub stopped: Option<Stopped>,
}

impl<C, O> Measured<'_, C, O> {
    /// Whether the run stopped before the end of its plan. A test that assumes a fixed number of
    /// trials is then not valid.
    pub fn is_partial(&self) -> bool {
        self.stopped.is_some() || self.items.len() < self.plan.len() as usize
    }
}
