//! Tables that are filled by index, mostly in order.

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
