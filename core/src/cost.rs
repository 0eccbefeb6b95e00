//! A cap on what a run may spend.

use alloc::{format, string::String};

use crate::{
    Invalid,
    machine::{Hold, Step},
    record::{Item, Usage},
    summary::NumberFormat,
};

/// Adds up what a run spends, and says when it must [hold](crate::machine::Machine::hold).
#[derive(Clone, Debug)]
pub struct CostCap {
    most: f64,
    spent: Usage,
    pays_for_attempts: bool,
    /// `None` until an evaluation has shown it.
    are_evaluations_paid: Option<bool>,
    /// Whether a trial has been done and evaluated with no cost reported so far.
    is_cost_missing: bool,
}

impl CostCap {
    /// Refuses a cap that is not a positive number.
    pub fn new(most: f64) -> Result<Self, Invalid> {
        if !(most.is_finite() && most > 0.0) {
            return Err(Invalid::Number { what: "maximum cost", expected: "above 0", value: most });
        }
        let spent = Usage::default();
        Ok(Self {
            most,
            spent,
            pays_for_attempts: true,
            are_evaluations_paid: None,
            is_cost_missing: false,
        })
    }

    /// The cap for a run that only evaluates the outputs which another run has paid for.
    pub fn for_evaluations(self) -> Self {
        Self { pays_for_attempts: false, ..self }
    }

    /// Takes in what an item spent in an earlier run.
    pub fn add_earlier<C, O>(&mut self, item: &Item<C, O>) {
        self.spent += if self.pays_for_attempts { item.usage() } else { item.evaluation_usage() };
    }

    /// Takes in what a step has spent.
    pub fn add_step(&mut self, step: Step, usage: Usage) {
        self.spent += usage;
        if step == Step::Evaluate {
            // A judge whose reply came from a cache may have to be paid next time.
            self.are_evaluations_paid = self.are_evaluations_paid.max(Some(!usage.is_empty()));
        }
    }

    /// Takes in an item of this run to which nothing more will happen.
    pub fn add_finished<C, O>(&mut self, item: &Item<C, O>) {
        let is_free = self.spent.cost == 0.0 && self.spent.replayed == 0;
        self.is_cost_missing |= self.pays_for_attempts && is_free && item.output().is_some();
    }

    /// What must not start any more.
    pub fn hold(&self) -> Option<Hold> {
        let hold =
            if self.are_evaluations_paid == Some(false) { Hold::Attempts } else { Hold::All };
        // Ten times 0.01 adds up to a little less than 0.1.
        let is_spent = self.spent.cost >= self.most * (1.0 - 1e-9);
        (is_spent || self.is_cost_missing).then_some(hold)
    }

    /// Whether a higher cap would let a held run go on.
    pub fn is_spent(&self) -> bool {
        !self.is_cost_missing
    }

    /// Why the run was held.
    pub fn cause(&self) -> String {
        let [spent, most] = [self.spent.cost, self.most].map(|it| NumberFormat::PLAIN.show(it));
        match self.is_cost_missing {
            true => format!(
                "a trial reported no cost, so a max_cost of {most} could never be reached; report \
                 the cost with the usage, or drop the cap"
            ),
            false => {
                format!("it has spent {spent}, and max_cost is {most}; resume with a higher one")
            }
        }
    }
}
