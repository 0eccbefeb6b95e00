//! What a policy decides on.

use super::{History, Stopped};
use crate::{
    plan::Plan,
    record::{Item, RunEvaluation},
};

/// What a policy decides on: a whole run, or one variant of it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Measured<'a, C, O> {
    /// What was planned.
    pub plan: &'a Plan<C>,
    /// The seed of the run.
    pub seed: u64,
    /// The items in sequence order, failures included.
    pub items: &'a [Item<C, O>],
    /// What the run evaluators measured.
    pub evaluations: &'a [RunEvaluation],
    /// If it is set, `items` lacks the trials that were never launched, and holds a few that were
    /// launched before the decision was known.
    pub stopped: Option<Stopped>,
    pub(crate) setting: GateSetting<'a>,
}

/// What a gate needs to know about the rest of its run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GateSetting<'a> {
    pub variant: u32,
    /// How many required decisions share the allowed chance of a wrong fail.
    pub decisions: u32,
    pub history: &'a History,
}

impl<'a, C, O> Measured<'a, C, O> {
    /// The items of `plan`, for a policy that is the only one of its run.
    pub fn new(plan: &'a Plan<C>, seed: u64, items: &'a [Item<C, O>]) -> Self {
        let setting = GateSetting { variant: 0, decisions: 1, history: History::EMPTY };
        Self { plan, seed, items, evaluations: &[], stopped: None, setting }
    }

    /// Whether the run stopped before the end of its plan. A test that assumes a fixed number of
    /// trials is then not valid.
    pub fn is_partial(&self) -> bool {
        self.stopped.is_some() || self.items.len() < self.plan.len() as usize
    }
}
