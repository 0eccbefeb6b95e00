//! The items that a run has to launch.

use alloc::{collections::BTreeMap, vec, vec::Vec};
use core::ops::Range;

use super::{LaunchOrder, Plan, Shard};
use crate::{machine::Pending, record::RecordedItem};

/// The items that a run has to launch, in order. Every variant does a trial before any does the next.
#[derive(Clone, Debug)]
pub struct PendingItems {
    /// The items of each variant.
    trials: u32,
    /// The positions in the launch order that are left.
    ranks: Range<u32>,
    /// `None` stands for sequence order.
    order: Option<LaunchOrder>,
    /// The trial that the variants are taking their turns at, and the next of them.
    turn: (u32, u32),
    shard: Option<Shard>,
    /// The items that an earlier run started, by sequence. `None` is a finished one.
    earlier: BTreeMap<u32, Option<Pending>>,
    /// How many of those are still to be launched.
    unfinished: u32,
    /// For each variant, whether its items that no run has started are launched.
    launches_fresh: Vec<bool>,
    /// The first sequence of each case that gets no more trials, and the one after its last.
    stopped_cases: BTreeMap<u32, u32>,
    /// How many items those cases have.
    stopped_items: u32,
}

impl PendingItems {
    /// All of `plan`, or one `shard` of it, in `order` or else in sequence order.
    pub fn new<C>(plan: &Plan<C>, order: Option<LaunchOrder>, shard: Option<Shard>) -> Self {
        Self {
            trials: plan.len(),
            ranks: 0..plan.total(),
            order,
            turn: (0, plan.tasks()),
            shard,
            earlier: BTreeMap::new(),
            unfinished: 0,
            launches_fresh: vec![true; plan.tasks() as usize],
            stopped_cases: BTreeMap::new(),
            stopped_items: 0,
        }
    }

    /// The one item of `plan` that has this sequence.
    pub fn only<C>(plan: &Plan<C>, sequence: u32) -> Self {
        Self {
            earlier: [(sequence, Some(sequence.into()))].into(),
            unfinished: 1,
            launches_fresh: vec![false; plan.tasks() as usize],
            ..Self::new(plan, None, None)
        }
    }

    /// Skips what an earlier run finished, and continues what it left unfinished. Items that it
    /// never started are launched only if `launches_fresh`.
    #[must_use]
    pub fn after<'a, C: 'a, O: 'a>(
        mut self,
        earlier: impl IntoIterator<Item = &'a RecordedItem<C, O>>,
        launches_fresh: bool,
    ) -> Self {
        self.earlier = earlier.into_iter().map(|it| (it.item.sequence(), it.pending())).collect();
        self.unfinished = self.earlier.values().flatten().count() as u32;
        self.launches_fresh.fill(launches_fresh);
        self
    }

    /// How many items the run covers, with those that are finished already.
    pub fn planned(&self) -> u32 {
        let of_variant = self.shard.map_or(self.trials, |shard| shard.share_of(self.trials));
        match self.launches_fresh.contains(&true) {
            true => of_variant * self.launches_fresh.len() as u32,
            false => self.earlier.len() as u32,
        }
    }

    /// Starts no more items of `variant`, and says whether `next` is still to be launched. What an
    /// earlier run left unfinished is, so that no record stays half done.
    pub fn stop_variant(&mut self, variant: u32, next: Pending) -> bool {
        if let Some(launches) = self.launches_fresh.get_mut(variant as usize) {
            *launches = false;
        }
        next.sequence / self.trials != variant || self.earlier.contains_key(&next.sequence)
    }

    /// The same for the case that has these `sequences`, in a run with no variants.
    pub fn stop_case(&mut self, sequences: Range<u32>, next: Pending) -> bool {
        if self.stopped_cases.insert(sequences.start, sequences.end).is_none() {
            self.stopped_items = self.stopped_items.saturating_add(sequences.len() as u32);
        }
        if self.stopped_items >= self.trials {
            self.launches_fresh.fill(false);
        }
        !sequences.contains(&next.sequence) || self.earlier.contains_key(&next.sequence)
    }

    fn is_stopped(&self, trial: u32) -> bool {
        self.stopped_cases.range(..=trial).next_back().is_some_and(|(_, &end)| trial < end)
    }
}

impl Iterator for PendingItems {
    type Item = Pending;

    #[inline(always)]
    fn next(&mut self) -> Option<Pending> {
        while self.unfinished > 0 || self.launches_fresh.contains(&true) {
            let (rank, variants) = (self.ranks.next()?, self.launches_fresh.len() as u32);
            if self.turn.1 == variants {
                self.turn = (self.order.as_mut().map_or(Some(rank / variants), Iterator::next)?, 0);
            }
            let (trial, variant) = self.turn;
            self.turn.1 += 1;
            let sequence = variant * self.trials + trial;
            let is_ours = self.shard.is_none_or(|shard| shard.contains(trial));
            match self.earlier.get(&sequence) {
                Some(&Some(pending)) => {
                    self.unfinished -= 1;
                    return Some(Pending { rank, ..pending });
                }
                None if is_ours
                    && self.launches_fresh[variant as usize]
                    && !self.is_stopped(trial) =>
                {
                    return Some(Pending { rank, ..sequence.into() });
                }
                _ => {}
            }
        }
        None
    }
}
