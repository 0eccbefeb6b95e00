//! Checking and matching the IDs of cases. There may be millions, and a map of them is slow, so one
//! is built only when an ID may be repeated or two lists are in different orders.

use alloc::{collections::BTreeMap, vec::Vec};
use core::iter::Peekable;

use crate::{Invalid, seed};

/// Refuses a blank or repeated ID.
pub(super) fn check<'a>(
    ids: impl ExactSizeIterator<Item = &'a str> + Clone,
) -> Result<(), Invalid> {
    let (what, mut hashes) = ("case ID", Vec::with_capacity(ids.len()));
    for id in ids.clone() {
        Invalid::check_name(what, id)?;
        hashes.push(seed::named(0, id));
    }
    hashes.sort_unstable();
    let all_differ = hashes.windows(2).all(|pair| pair[0] != pair[1]);
    if all_differ { Ok(()) } else { Invalid::check_names(what, ids) }
}

/// Things of one list, to be paired by ID with those of another, mostly in the same order.
pub struct ById<'a, T, I: Iterator<Item = (&'a str, T)>> {
    in_order: Peekable<I>,
    /// What was left when the orders first differed, each with its position.
    indexed: BTreeMap<&'a str, (usize, T)>,
}

impl<'a, T, I: Iterator<Item = (&'a str, T)>> ById<'a, T, I> {
    /// `all` gives each thing after its ID, which is unique.
    pub fn new(all: I) -> Self {
        Self { in_order: all.peekable(), indexed: BTreeMap::new() }
    }

    /// Removes the thing with this ID.
    pub fn take(&mut self, id: &str) -> Option<T> {
        if let Some((_, thing)) = self.in_order.next_if(|(next, _)| *next == id) {
            return Some(thing);
        }
        if self.in_order.peek().is_some() {
            let rest = self.in_order.by_ref().enumerate();
            self.indexed = rest.map(|(at, (id, thing))| (id, (at, thing))).collect();
        }
        self.indexed.remove(id).map(|(_, thing)| thing)
    }

    /// The IDs that were not taken, in their order.
    pub fn rest(self) -> impl Iterator<Item = &'a str> {
        let mut indexed = Vec::from_iter(self.indexed.into_iter().map(|(id, (at, _))| (at, id)));
        indexed.sort_unstable();
        indexed.into_iter().map(|(_, id)| id).chain(self.in_order.map(|(id, _)| id))
    }
}
