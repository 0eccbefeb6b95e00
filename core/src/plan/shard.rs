//! Splitting a plan among several machines.

use crate::Invalid;

/// One of the equal parts into which a plan is split, so that several machines can share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Shard {
    /// Which part this is, from 1.
    pub index: u32,
    /// How many parts there are.
    pub count: u32,
}

impl Shard {
    /// Refuses a part that does not exist.
    pub fn validate(self) -> Result<(), Invalid> {
        if (1..=self.count).contains(&self.index) {
            return Ok(());
        }
        let expected = "between 1 and the number of shards";
        Err(Invalid::Number { what: "shard index", expected, value: self.index.into() })
    }

    /// How many of a plan's `items` belong to this part.
    pub fn share_of(self, items: u32) -> u32 {
        items.saturating_sub(self.index.saturating_sub(1)).div_ceil(self.count.max(1))
    }

    /// Whether the item with this sequence belongs to this part. The parts take items in turn.
    #[inline]
    pub fn contains(self, sequence: u32) -> bool {
        sequence.checked_rem(self.count).is_some_and(|part| part + 1 == self.index)
    }
}

impl core::fmt::Display for Shard {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
