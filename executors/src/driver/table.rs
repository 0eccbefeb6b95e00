//! Tables that are filled by index, mostly in order.

use std::collections::TryReserveError;

/// How far past the entry that is wanted a table grows, while it has the room.
const AHEAD: usize = 64;

/// The entry at `index`, growing `table` to reach it.
#[inline(always)]
pub(super) fn entry<T>(table: &mut Vec<Option<T>>, index: u32) -> &mut Option<T> {
    let index = index as usize;
    if index >= table.len() {
        grow(table, index);
    }
    &mut table[index]
}

#[cold]
fn grow<T>(table: &mut Vec<Option<T>>, index: usize) {
    table.resize_with((index + AHEAD).min(table.capacity()).max(index + 1), || None);
}

/// An empty table with room for `entries`. It takes memory only as it is filled.
pub(super) fn with_room<T>(entries: u32) -> Result<Vec<Option<T>>, TryReserveError> {
    let mut table = Vec::new();
    table.try_reserve_exact(entries as usize)?;
    #[cfg(target_os = "linux")]
    prefer_huge_pages(table.spare_capacity_mut());
    Ok(table)
}

/// Filling a large table is otherwise a page fault for every hundred entries.
#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(room: &mut [T]) {
    use rustix::mm::{Advice, madvise};
    const HUGE_PAGE: usize = 2 << 20;

    let (size, start) = (size_of_val(room), room.as_mut_ptr().cast::<u8>());
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        #[expect(unsafe_code, reason = "it takes 16 ns off a trial that would take 75")]
        // SAFETY: the range is aligned and lies within `room`, and this advice changes no byte of it.
        // A kernel that refuses it just goes on with small pages.
        let _ = unsafe { madvise(start.add(skipped).cast(), length, Advice::LinuxHugepage) };
    }
}
