//! The items that have been read from a journal, where they are nearly in order.

use std::collections::BTreeMap;

use trialrun_core::internal::RecordedItem;

use crate::Json;

pub(super) type Recorded = RecordedItem<Json, Json>;

/// Items by their position in the run. Memory follows the items, however far apart they are.
#[derive(Debug, Default)]
pub(super) struct RecordedItems {
    /// Those before the first gap.
    first: Vec<Recorded>,
    later: BTreeMap<usize, Recorded>,
}

impl RecordedItems {
    /// The item at `position`, which `fresh` makes if it is new.
    pub(super) fn get_or_insert(
        &mut self,
        position: usize,
        fresh: impl FnOnce() -> Recorded,
    ) -> &mut Recorded {
        if position > self.first.len() {
            return self.later.entry(position).or_insert_with(fresh);
        }
        if position == self.first.len() {
            self.first.push(fresh());
            while let Some(next) = self.later.remove(&self.first.len()) {
                self.first.push(next);
            }
        }
        &mut self.first[position]
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Recorded> {
        self.first.iter().chain(self.later.values())
    }

    pub(super) fn into_vec(mut self) -> Vec<Recorded> {
        self.first.extend(self.later.into_values());
        self.first
    }
}
