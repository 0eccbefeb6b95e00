//! Where items are kept.
//!
//! A record is written at its place among the results, so attempts alone never move it. For any other
//! step it goes into a dossier, which a worker can take away, and it comes back when it is finished.

use std::mem;

use trialrun_core::{
    machine::Action,
    plan::{Place, Plan},
};

use super::{job::Dossier, table::entry};
use crate::{Invalid, Item, Shard};

pub(super) struct Shelf<C, O> {
    /// By [position](Self::position).
    records: Vec<Option<Item<C, O>>>,
    /// How many shards the plan is dealt into.
    stride: u32,
    /// The dossiers that no worker has, by slot.
    dossiers: Vec<Option<Box<Dossier<C, O>>>>,
    /// Where to look first for a fresh item's case, and for a retried one's. Both come mostly in order.
    last_cases: [u32; 2],
}

impl<C, O> Shelf<C, O> {
    /// It takes memory only as it is filled.
    pub(super) fn with_room(plan: &Plan<C>, shard: Option<Shard>) -> Result<Self, Invalid> {
        let mut records = Vec::new();
        let stride = shard.map_or(1, |shard| shard.count);
        records.try_reserve_exact(plan.len().div_ceil(stride) as usize).map_err(|_| {
            Invalid::Number {
                what: "number of trials",
                expected: "small enough for their results to fit in memory",
                value: plan.len().into(),
            }
        })?;
        Ok(Self { records, stride, dossiers: Vec::new(), last_cases: [0; 2] })
    }

    #[inline(always)]
    pub(super) fn locate(&mut self, plan: &Plan<C>, action: Action) -> Place {
        let case = &mut self.last_cases[usize::from(action.attempt > 1)];
        let place = plan.locate(action.sequence, Place { case: *case, ..Place::default() });
        *case = place.case;
        place
    }

    pub(super) fn leave(&mut self, slot: u32, dossier: Box<Dossier<C, O>>) {
        *entry(&mut self.dossiers, slot) = Some(dossier);
    }

    #[inline(always)]
    pub(super) fn collect(&mut self, slot: u32) -> Option<Box<Dossier<C, O>>> {
        self.dossiers.get_mut(slot as usize)?.take()
    }

    /// The record of an item that has no dossier, begun if need be.
    #[inline(always)]
    pub(super) fn record(&mut self, plan: &Plan<C>, place: Place) -> &mut Item<C, O> {
        let entry = self.entry(place.sequence);
        if entry.is_none() {
            // `get_or_insert` would build it on the stack, in case dropping that `None` panicked.
            mem::forget(entry.replace(plan.item(place)));
        }
        entry.as_mut().expect("it has been begun")
    }

    /// Moves the record of an item that has no dossier into one.
    pub(super) fn open(&mut self, plan: &Plan<C>, place: Place) -> Box<Dossier<C, O>> {
        let record = self.entry(place.sequence).take();
        Dossier::of(record.unwrap_or_else(|| plan.item(place)))
    }

    pub(super) fn file(&mut self, item: Item<C, O>) {
        let sequence = item.sequence();
        *self.entry(sequence) = Some(item);
    }

    pub(super) fn get(&self, sequence: u32) -> Option<&Item<C, O>> {
        self.records.get(self.position(sequence) as usize)?.as_ref()
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, sequence: u32) -> Option<&mut Item<C, O>> {
        self.entry(sequence).as_mut()
    }

    /// Where an item is among those of this run, which for a shard are far apart in the plan.
    #[inline(always)]
    fn position(&self, sequence: u32) -> u32 {
        if self.stride > 1 { sequence / self.stride } else { sequence }
    }

    #[inline(always)]
    fn entry(&mut self, sequence: u32) -> &mut Option<Item<C, O>> {
        let position = self.position(sequence);
        entry(&mut self.records, position)
    }

    /// Every record, in sequence order.
    pub(super) fn clear(&mut self) -> Vec<Item<C, O>> {
        #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
        mem::take(&mut self.records).into_iter().filter_map(|item| item).collect()
    }
}
