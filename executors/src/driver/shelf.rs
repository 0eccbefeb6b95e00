//! Where an item's record is kept while no worker has it.

use std::{
    collections::{HashMap, TryReserveError},
    mem,
};

use trialrun_core::plan::{Place, Plan};

use super::{
    job::Dossier,
    table::{entry, with_room},
};
use crate::Item;

pub(super) struct Shelf<C, O> {
    /// The finished items, by sequence.
    finished: Vec<Option<Item<C, O>>>,
    /// The live items that wait their turn, by slot.
    waiting: Vec<Option<Box<Dossier<C, O>>>>,
    /// The items that an earlier run left unfinished, by sequence, until they are launched.
    pub resumed: HashMap<u32, Item<C, O>>,
    /// The case of the item that was launched last, which is where the next is looked for first.
    last_case: u32,
}

impl<C, O> Shelf<C, O> {
    pub(super) fn new(items: u32) -> Result<Self, TryReserveError> {
        let (waiting, resumed, last_case) = Default::default();
        Ok(Self { finished: with_room(items)?, waiting, resumed, last_case })
    }

    /// Finds an item that is being launched.
    #[inline(always)]
    pub(super) fn locate(&mut self, plan: &Plan<C>, sequence: u32) -> Place {
        let place = plan.locate(sequence, Place { case: self.last_case, ..Place::default() });
        self.last_case = place.case;
        place
    }

    #[inline]
    pub(super) fn leave(&mut self, slot: u32, dossier: Box<Dossier<C, O>>) {
        *entry(&mut self.waiting, slot) = Some(dossier);
    }

    #[inline(always)]
    pub(super) fn collect(&mut self, slot: u32) -> Option<Box<Dossier<C, O>>> {
        self.waiting.get_mut(slot as usize)?.take()
    }

    /// Files a finished item, which is made where it will lie.
    #[inline(always)]
    pub(super) fn file(&mut self, sequence: u32, item: impl FnOnce() -> Item<C, O>) {
        let entry = entry(&mut self.finished, sequence);
        // An item finishes once, so this is `None`. Dropping it would cost the item two copies.
        mem::forget(entry.replace(item()));
    }

    pub(super) fn finished(&self, sequence: u32) -> Option<&Item<C, O>> {
        self.finished.get(sequence as usize)?.as_ref()
    }

    /// The finished items, in sequence order.
    pub(super) fn clear(&mut self) -> Vec<Item<C, O>> {
        #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
        mem::take(&mut self.finished).into_iter().filter_map(|item| item).collect()
    }
}
