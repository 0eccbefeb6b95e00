//! Where a machine keeps its live items: in place, or on the heap.

#[cfg(feature = "alloc")]
use alloc::{collections::BinaryHeap, vec::Vec};
use core::cmp::Reverse;

use heapless::binary_heap::Max;

use super::slot::Slot;
use crate::time::Instant;

/// Where a machine keeps its live items: [`Fixed`] or, with an allocator, `Growable`.
pub trait Storage: Backing {}

impl<S: Backing> Storage for S {}

/// A parked item. The order is that in which they come back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parked {
    pub(super) until: Instant,
    /// Breaks ties.
    pub(super) order: u32,
    pub(super) slot: u32,
}

/// The operations behind [`Storage`]. No other crate can name this trait, which seals that one.
pub trait Backing: Default {
    fn slots(&self) -> &[Slot];
    fn slots_mut(&mut self) -> &mut [Slot];
    fn is_full(&self) -> bool;
    /// Must not be called when the storage is full.
    fn add(&mut self, slot: Slot);
    /// Always has room, since a slot is parked once at most.
    fn park(&mut self, parked: Parked);
    fn first_parked(&self) -> Option<Parked>;
    fn unpark(&mut self) -> Option<Parked>;
}

/// Room for `N` live items, with no allocator. When it is full, fresh items wait.
#[derive(Clone, Debug)]
pub struct Fixed<const N: usize> {
    slots: heapless::Vec<Slot, N>,
    parked: heapless::BinaryHeap<Reverse<Parked>, Max, N>,
}

impl<const N: usize> Default for Fixed<N> {
    fn default() -> Self {
        const { assert!(N > 0, "a machine needs room for at least one item") };
        Self { slots: heapless::Vec::new(), parked: heapless::BinaryHeap::new() }
    }
}

/// Room for as many live items as the run comes to need.
#[cfg(feature = "alloc")]
#[derive(Clone, Debug, Default)]
pub struct Growable {
    slots: Vec<Slot>,
    parked: BinaryHeap<Reverse<Parked>>,
}

/// The methods that read the same on `heapless`'s collections as on `alloc`'s.
macro_rules! common_methods {
    () => {
        #[inline]
        fn slots(&self) -> &[Slot] {
            &self.slots
        }

        #[inline]
        fn slots_mut(&mut self) -> &mut [Slot] {
            &mut self.slots
        }

        #[inline]
        fn first_parked(&self) -> Option<Parked> {
            self.parked.peek().map(|first| first.0)
        }

        fn unpark(&mut self) -> Option<Parked> {
            self.parked.pop().map(|first| first.0)
        }
    };
}

impl<const N: usize> Backing for Fixed<N> {
    common_methods!();

    fn is_full(&self) -> bool {
        self.slots.is_full()
    }

    fn add(&mut self, slot: Slot) {
        assert!(self.slots.push(slot).is_ok());
    }

    fn park(&mut self, parked: Parked) {
        assert!(self.parked.push(Reverse(parked)).is_ok());
    }
}

#[cfg(feature = "alloc")]
impl Backing for Growable {
    common_methods!();

    #[inline]
    fn is_full(&self) -> bool {
        false
    }

    fn add(&mut self, slot: Slot) {
        self.slots.push(slot);
    }

    fn park(&mut self, parked: Parked) {
        self.parked.push(Reverse(parked));
    }
}
