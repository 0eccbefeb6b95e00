//! Taking a run up again from its facts: where each item stands, and what is left to launch.

use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::ops::Range;

use crate::{
    ItemStatus,
    machine::{Goal, Pending},
    plan::Shard,
    record::{Case, Fact, Item},
};

/// An item of an earlier run, and where its facts leave it. No scheduler comes into this.
#[derive(Debug, PartialEq)]
pub struct Standing<C, O> {
    /// The record so far.
    pub item: Item<C, O>,
    /// Whether nothing more is to happen to it.
    pub finished: bool,
    goal: Goal,
    counted: u32,
}

impl<C, O> Standing<C, O> {
    /// An item to which nothing has happened yet.
    pub fn new(item: Item<C, O>) -> Self {
        Self { item, finished: false, goal: Goal::Attempt, counted: 0 }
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
            Fact::Evaluated(_) if !has_output => return Err("the item had no output to evaluate"),
            Fact::Evaluated(_) | Fact::Failed(_) => ends_it = true,
            Fact::Spent(_) | Fact::Published(_) => {}
        }
        self.item.record(fact);
        if ends_it {
            self.goal = Goal::Close(self.item.status());
        }
        Ok(())
    }

    /// Reopens an item that has an output for other evaluators. What the old ones spent is not theirs.
    pub fn score_again(&mut self) {
        if self.item.output().is_some() {
            self.record(Fact::Reopened).expect("any item can be reopened");
            self.item.forget_evaluation_usage();
        }
    }

    /// The same, with a case and an output of other types.
    pub fn convert<D, P, E>(
        self,
        case: Arc<Case<D>>,
        output: impl FnOnce(O) -> Result<P, E>,
    ) -> Result<Standing<D, P>, E> {
        let Self { item, finished, goal, counted } = self;
        Ok(Standing { item: item.convert(case, output)?, finished, goal, counted })
    }

    /// Whether it ended in an error, which more attempts or another evaluation might mend.
    pub fn has_erred(&self) -> bool {
        self.finished && self.item.status() != ItemStatus::Succeeded
    }

    /// How to launch it again, unless it is finished.
    pub fn pending(&self) -> Option<Pending> {
        let Self { goal, counted, .. } = *self;
        let attempts = self.item.attempt_count();
        (!self.finished).then(|| Pending { attempts, counted, goal, ..self.item.sequence().into() })
    }
}

/// The items that a run has to launch, in order.
#[derive(Clone, Debug)]
pub struct Launches {
    ranks: Range<u32>,
    order: Option<Vec<u32>>,
    shard: Option<Shard>,
    /// The items that an earlier run got to. `None` is a finished one.
    earlier: BTreeMap<u32, Option<Pending>>,
    launches_fresh: bool,
    /// Whether none of the above makes a difference.
    is_plain: bool,
}

impl Launches {
    /// A plan of this many items, in sequence order.
    pub fn new(items: u32) -> Self {
        let earlier = BTreeMap::new();
        Self {
            ranks: 0..items,
            order: None,
            shard: None,
            earlier,
            launches_fresh: true,
            is_plain: true,
        }
    }

    /// In this order of sequences instead.
    #[must_use]
    pub fn in_order(self, order: Option<Vec<u32>>) -> Self {
        Self { is_plain: self.is_plain && order.is_none(), order, ..self }
    }

    /// Only this part of the plan.
    #[must_use]
    pub fn within(self, shard: Option<Shard>) -> Self {
        Self { is_plain: self.is_plain && shard.is_none(), shard, ..self }
    }

    /// Less what an earlier run finished, and from where it left the rest. Items that it never got
    /// to are launched only if `launches_fresh`.
    #[must_use]
    pub fn after<'a, C: 'a, O: 'a>(
        self,
        earlier: impl IntoIterator<Item = &'a Standing<C, O>>,
        launches_fresh: bool,
    ) -> Self {
        let earlier: BTreeMap<_, _> =
            earlier.into_iter().map(|it| (it.item.sequence(), it.pending())).collect();
        let is_plain = self.is_plain && earlier.is_empty() && launches_fresh;
        Self { earlier, launches_fresh, is_plain, ..self }
    }

    /// How many items the run covers, with those that are finished already.
    pub fn planned(&self) -> u32 {
        match (self.launches_fresh, self.shard) {
            (false, _) => self.earlier.len() as u32,
            (true, Some(shard)) => shard.share_of(self.ranks.end),
            (true, None) => self.ranks.end,
        }
    }
}

impl Iterator for Launches {
    type Item = Pending;

    #[inline(always)]
    fn next(&mut self) -> Option<Pending> {
        if self.is_plain { self.ranks.next().map(Pending::from) } else { self.find_next() }
    }
}

impl Launches {
    fn find_next(&mut self) -> Option<Pending> {
        self.ranks.find_map(|rank| {
            let sequence = self.order.as_ref().map_or(rank, |order| order[rank as usize]);
            let is_due = self.launches_fresh && self.shard.is_none_or(|s| s.contains(sequence));
            let fresh = || is_due.then(|| sequence.into());
            let pending = self.earlier.get(&sequence).map_or_else(fresh, |earlier| *earlier)?;
            Some(Pending { rank, ..pending })
        })
    }
}
