//! Which cases need no more trials, under a gate on each case that stops early.

use alloc::{collections::BTreeMap, vec::Vec};
use core::ops::Range;

use super::Criteria;
use crate::{
    measure::{Scoring, Value},
    plan::Plan,
    policy::{CaseTest, Rule},
    record::Item,
};

/// Tells a driver which cases to stop. It reads each case's trials in their order, so the trial at
/// which a case is decided does not depend on the schedule.
#[derive(Clone, Debug)]
pub struct CaseStops {
    rule: Rule,
    scoring: Scoring,
    /// By the position of each case that has a finished trial.
    tests: BTreeMap<u32, CaseTest>,
    /// By sequence, the values that wait for an earlier trial of their case.
    unread: BTreeMap<u32, Value>,
    /// The sequences of the decided cases that the driver has not been told of.
    untold: Vec<Range<u32>>,
}

impl CaseStops {
    /// `None` unless the run has such a gate.
    pub fn new<C>(criteria: &Criteria<C>) -> Option<Self> {
        let rule = criteria.gate_that_stops_cases()?.rule.clone();
        let (tests, unread, untold) = Default::default();
        Some(Self { scoring: rule.scoring(), rule, tests, unread, untold })
    }

    /// Takes in an item to which nothing more will happen.
    pub fn add<C, O>(&mut self, plan: &Plan<C>, item: &Item<C, O>) {
        let (case, first) = (plan.key(item.sequence()).case, item.sequence() + 1 - item.trial());
        let test =
            self.tests.entry(case).or_insert_with(|| CaseTest::new(&self.rule, plan, case, 1));
        if test.decision().is_some() {
            return;
        }
        self.unread.insert(item.sequence(), self.scoring.value(item));
        while test.wants_more()
            && let Some(value) = self.unread.remove(&(first + test.read))
        {
            test.add(value);
        }
        if test.decision().is_some() {
            self.untold.push(first..first + test.planned);
        }
    }

    /// The sequences of a case that is to get no more trials. Each is given once.
    pub fn next_to_stop(&mut self) -> Option<Range<u32>> {
        self.untold.pop()
    }
}
