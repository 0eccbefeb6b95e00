//! The order in which trials give their evidence.
//!
//! It is a shuffle, and items that are read in it miss the cache. So they are read in sequence
//! order, and only their positions and samples are shuffled.

use alloc::{vec, vec::Vec};

use super::Measured;
use crate::{plan::Plan, record::Item, seed};

/// The order in which a run that may stop early launches the sequences of `plan`.
///
/// Every prefix of this order is a fair sample of the plan. Source order is not, and nor is taking
/// the cases in turn when their trial counts differ.
pub fn launch_order<C>(plan: &Plan<C>, seed: u64) -> Vec<u32> {
    let seed = seed::named(seed, "launch order");
    let mut keyed = Vec::with_capacity(plan.len() as usize);
    for (case, sequences) in plan.cases().iter().zip(plan.sequences()) {
        let (stream, trials) = (seed::named(seed, &case.id), sequences.len() as f64);
        keyed.extend(sequences.zip(0..).map(|(sequence, trial)| {
            // Keys are not negative, so their bits sort as they do.
            (((trial as f64 + seed::uniform(stream, trial)) / trials).to_bits(), sequence)
        }));
    }
    keyed.sort_unstable();
    keyed.iter().map(|&(_, sequence)| sequence).collect()
}

/// The positions in `items` of the finished prefix of `order`.
pub(super) fn finished_prefix<C, O>(order: &[u32], items: &[Item<C, O>]) -> Vec<u32> {
    if items.len() == order.len() {
        return order.into();
    }
    let mut positions = vec![None; order.len()];
    for (item, at) in items.iter().zip(0..) {
        positions.get_mut(item.sequence() as usize).into_iter().for_each(|it| *it = Some(at));
    }
    order.iter().map_while(|&sequence| positions[sequence as usize]).collect()
}

/// The [finished prefix](finished_prefix) of the launch order, up to the decision of the run.
pub(super) fn up_to_decision<C, O>(run: &Measured<'_, C, O>) -> Vec<u32> {
    let mut prefix = finished_prefix(&launch_order(run.plan, run.seed), run.items);
    prefix.truncate(run.stopped.and_then(|it| it.decided_at).unwrap_or(u32::MAX) as usize);
    prefix
}

/// The items at `positions`, in sequence order.
pub(super) fn pick<'a, C, O>(items: &'a [Item<C, O>], positions: &[u32]) -> Vec<&'a Item<C, O>> {
    let mut is_picked = vec![false; items.len()];
    positions.iter().for_each(|&at| is_picked[at as usize] = true);
    let mut picked = Vec::with_capacity(positions.len());
    picked.extend(items.iter().zip(is_picked).filter_map(|(item, is)| is.then_some(item)));
    picked
}
