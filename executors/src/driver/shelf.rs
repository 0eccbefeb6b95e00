//! Where items are kept.
//!
//! A record is written at its place among the results, so attempts alone never move it. For any other
//! step it goes into a dossier, which a worker can take away, and it comes back when it is finished.

use std::{collections::TryReserveError, mem};

use trialrun_core::{
    machine::Action,
    plan::{Place, Plan},
};

use super::{job::Dossier, table::entry};
use crate::Item;

pub(super) struct Shelf<C, O> {
    /// By sequence.
    records: Vec<Option<Item<C, O>>>,
    /// The dossiers that no worker has, by slot.
    dossiers: Vec<Option<Box<Dossier<C, O>>>>,
    /// Where to look first for a fresh item's case, and for a retried one's. Both come mostly in order.
    last_cases: [u32; 2],
}

impl<C, O> Shelf<C, O> {
    /// It takes memory only as it is filled.
    pub(super) fn with_room(items: u32) -> Result<Self, TryReserveError> {
        let mut records = Vec::new();
        records.try_reserve_exact(items as usize)?;
        Ok(Self { records, dossiers: Vec::new(), last_cases: [0; 2] })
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
        let entry = entry(&mut self.records, place.sequence);
        if entry.is_none() {
            // `get_or_insert` would build it on the stack, in case dropping that `None` panicked.
            mem::forget(entry.replace(plan.item(place)));
        }
        entry.as_mut().expect("it has been begun")
    }

    /// Moves the record of an item that has no dossier into one.
    pub(super) fn open(&mut self, plan: &Plan<C>, place: Place) -> Box<Dossier<C, O>> {
        let record = entry(&mut self.records, place.sequence).take();
        Dossier::of(record.unwrap_or_else(|| plan.item(place)))
    }

    pub(super) fn file(&mut self, item: Item<C, O>) {
        let sequence = item.sequence();
        *entry(&mut self.records, sequence) = Some(item);
    }

    pub(super) fn get(&self, sequence: u32) -> Option<&Item<C, O>> {
        self.records.get(sequence as usize)?.as_ref()
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, sequence: u32) -> Option<&mut Item<C, O>> {
        self.records.get_mut(sequence as usize)?.as_mut()
    }

    /// Every record, in sequence order.
    pub(super) fn clear(&mut self) -> Vec<Item<C, O>> {
        #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
        mem::take(&mut self.records).into_iter().filter_map(|item| item).collect()
    }
}
