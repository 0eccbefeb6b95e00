//! Finding the items of a run in the order in which they were launched.
//!
//! That order is a shuffle, and reading items in it would miss the cache. So only their positions
//! are put in that order, and the items are read in sequence order.

use alloc::{vec, vec::Vec};

use super::Measured;
use crate::{plan::LaunchOrder, record::Item};

/// The positions among the run's items of its trials in launch order, up to the run's decision or
/// to the first trial that is missing.
pub(super) fn up_to_decision<C, O>(run: &Measured<'_, C, O>) -> Vec<u32> {
    let decided_at = run.stopped.and_then(|it| it.decided_at).unwrap_or(u32::MAX);
    let order = LaunchOrder::new(run.plan, run.seed).take(decided_at as usize);
    let sequences = Vec::from_iter(run.items.iter().map(Item::sequence));
    order.map_while(|next| sequences.binary_search(&next).ok().map(|at| at as u32)).collect()
}

/// The items at `positions`, in sequence order.
pub(super) fn pick<'a, C, O>(items: &'a [Item<C, O>], positions: &[u32]) -> Vec<&'a Item<C, O>> {
    let mut is_picked = vec![false; items.len()];
    positions.iter().for_each(|&at| is_picked[at as usize] = true);
    let mut picked = Vec::with_capacity(positions.len());
    picked.extend(items.iter().zip(is_picked).filter_map(|(item, is)| is.then_some(item)));
    picked
}
