//! Queues of slots, linked through the slots themselves so that they need no storage of their own.

use super::slot::{Queue, Slot};
use crate::time::Instant;

const END: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Ends {
    first: u32,
    last: u32,
    len: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Queues([Ends; 7]);

impl Queues {
    pub(super) const EMPTY: Self = Self([Ends { first: END, last: END, len: 0 }; 7]);

    #[inline]
    pub(super) fn len(&self, queue: Queue) -> u32 {
        self.0[queue as usize].len
    }

    #[inline]
    pub(super) fn first(&self, queue: Queue) -> Option<u32> {
        Some(self.0[queue as usize].first).filter(|&id| id != END)
    }

    /// Links `id` in behind every slot whose deadline is no later.
    #[inline(always)]
    pub(super) fn insert(&mut self, slots: &mut [Slot], queue: Queue, id: u32, deadline: Instant) {
        let ends = &mut self.0[queue as usize];
        let (mut previous, mut next) = (ends.last, END);
        while let Some(slot) = slots.get(previous as usize).filter(|s| s.deadline > deadline) {
            (previous, next) = (slot.previous, previous);
        }
        let slot = &mut slots[id as usize];
        (slot.queue, slot.previous, slot.next, slot.deadline) =
            (Some(queue), previous, next, deadline);
        *slots.get_mut(previous as usize).map_or(&mut ends.first, |slot| &mut slot.next) = id;
        *slots.get_mut(next as usize).map_or(&mut ends.last, |slot| &mut slot.previous) = id;
        ends.len += 1;
    }

    /// Links `id` in at the back of a queue that has no deadlines.
    #[inline]
    pub(super) fn push(&mut self, slots: &mut [Slot], queue: Queue, id: u32) {
        self.insert(slots, queue, id, Instant::NEVER);
    }

    /// Takes `id` out of whichever queue it is in, and says which that was.
    #[inline(always)]
    pub(super) fn remove(&mut self, slots: &mut [Slot], id: u32) -> Option<Queue> {
        let slot = &mut slots[id as usize];
        let (queue, previous, next) = (slot.queue.take()?, slot.previous, slot.next);
        let ends = &mut self.0[queue as usize];
        *slots.get_mut(previous as usize).map_or(&mut ends.first, |slot| &mut slot.next) = next;
        *slots.get_mut(next as usize).map_or(&mut ends.last, |slot| &mut slot.previous) = previous;
        ends.len -= 1;
        Some(queue)
    }

    #[inline]
    pub(super) fn pop(&mut self, slots: &mut [Slot], queue: Queue) -> Option<u32> {
        let id = self.first(queue)?;
        self.remove(slots, id);
        Some(id)
    }

    /// Calls `change` on each slot of `queue`. It must keep their deadlines in order.
    pub(super) fn for_each(&self, slots: &mut [Slot], queue: Queue, change: impl Fn(&mut Slot)) {
        let mut id = self.0[queue as usize].first;
        while let Some(slot) = slots.get_mut(id as usize) {
            change(slot);
            id = slot.next;
        }
    }
}
