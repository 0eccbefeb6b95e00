//! How many items a plan has, and may have.

use crate::Invalid;

/// The most items that one run can hold.
pub const MAX_ITEMS: u32 = i32::MAX as u32 - 1;

/// The number of items in a plan whose cases have these trial counts.
pub fn count(trials: impl IntoIterator<Item = u32>) -> Result<u32, Invalid> {
    let items = trials.into_iter().try_fold(0u64, |items, trials| {
        Invalid::check_count("trial count", trials).map(|()| items.saturating_add(trials.into()))
    })?;
    u32::try_from(items)
        .ok()
        .filter(|&n| n <= MAX_ITEMS)
        .ok_or(Invalid::TooManyItems { items, limit: MAX_ITEMS })
}
