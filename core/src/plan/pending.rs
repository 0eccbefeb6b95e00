//! The items that a run has to launch.

use alloc::collections::BTreeMap;
use core::ops::Range;

use super::{LaunchOrder, Shard};
use crate::{machine::Pending, record::RecordedItem};

/// The items that a run has to launch, in order.
#[derive(Clone, Debug)]
pub struct PendingItems {
    /// The positions in the launch order that are left.
    ranks: Range<u32>,
    /// `None` stands for sequence order.
    order: Option<LaunchOrder>,
    shard: Option<Shard>,
    /// The items that an earlier run started, by sequence. `None` is a finished one.
    earlier: BTreeMap<u32, Option<Pending>>,
    launches_fresh: bool,
}

impl PendingItems {
    /// A plan of this many items, or one `shard` of it, in `order` or else in sequence order.
    pub fn new(items: u32, order: Option<LaunchOrder>, shard: Option<Shard>) -> Self {
        Self { ranks: 0..items, order, shard, earlier: BTreeMap::new(), launches_fresh: true }
    }

    /// Skips what an earlier run finished, and continues what it left unfinished. Items that it
    /// never started are launched only if `launches_fresh`.
    #[must_use]
    pub fn after<'a, C: 'a, O: 'a>(
        self,
        earlier: impl IntoIterator<Item = &'a RecordedItem<C, O>>,
        launches_fresh: bool,
    ) -> Self {
        let earlier = earlier.into_iter().map(|it| (it.item.sequence(), it.pending())).collect();
        Self { earlier, launches_fresh, ..self }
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

impl Iterator for PendingItems {
    type Item = Pending;

    #[inline]
    fn next(&mut self) -> Option<Pending> {
        self.ranks.find_map(|rank| {
            let sequence = self.order.as_mut().map_or(Some(rank), Iterator::next)?;
            let is_ours = self.shard.is_none_or(|shard| shard.contains(sequence));
            let fresh = (self.launches_fresh && is_ours).then(|| sequence.into());
            let pending = self.earlier.get(&sequence).copied().unwrap_or(fresh)?;
            Some(Pending { rank, ..pending })
        })
    }
}
