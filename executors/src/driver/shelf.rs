//! Where items are kept.
//!
//! A record is written at its place among the results, so attempts alone never move it. For any other
//! step it goes into a dossier, which a worker can take away, and it comes back when it is finished.

use std::{collections::TryReserveError, mem};

use trialrun_core::{
    machine::Action,
    plan::{Place, Plan},
};

use super::{
    job::{Dossier, Job},
    table::entry,
};
use crate::Item;

pub(super) struct Shelf<C, O> {
    /// By sequence.
    records: Vec<Option<Item<C, O>>>,
    /// The live items that no worker has, by slot.
    waiting: Vec<Option<Waiting<C, O>>>,
    /// The case of the item that was launched last, which is where the next is looked for first.
    last_case: u32,
}

type Waiting<C, O> = (Place, Option<Box<Dossier<C, O>>>);

impl<C, O> Shelf<C, O> {
    /// It takes memory only as it is filled.
    pub(super) fn with_room(items: u32) -> Result<Self, TryReserveError> {
        let mut records = Vec::new();
        records.try_reserve_exact(items as usize)?;
        Ok(Self { records, waiting: Vec::new(), last_case: 0 })
    }

    /// Finds the item of `action`, which is either waiting or being launched, and gives `job` its
    /// dossier, if it has one.
    #[inline(always)]
    pub(super) fn collect(&mut self, plan: &Plan<C>, action: Action, job: &mut Job<C, O>) -> Place {
        let waiting = self.waiting.get_mut(action.ticket.slot as usize);
        if let Some((place, dossier)) = waiting.and_then(Option::take) {
            job.dossier = dossier;
            return place;
        }
        let place =
            plan.locate(action.sequence, Place { case: self.last_case, ..Place::default() });
        self.last_case = place.case;
        place
    }

    #[inline]
    pub(super) fn leave(&mut self, slot: u32, item: Waiting<C, O>) {
        *entry(&mut self.waiting, slot) = Some(item);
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

    /// Every record, in sequence order.
    pub(super) fn clear(&mut self) -> Vec<Item<C, O>> {
        #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
        mem::take(&mut self.records).into_iter().filter_map(|item| item).collect()
    }
}
