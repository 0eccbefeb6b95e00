//! The search: what the later runs of a seed try, given the history of its first.
//!
//! Every length comes from that history, so the search fits any test, and a seed needs no other.

use std::sync::Arc;

use trialrun_core::seed;

use super::{
    choices::{Choices, Hold, Purpose, WaitLimit},
    history::History,
    source::Source,
};

/// A way to find other orders.
#[derive(Clone, Copy)]
pub(super) enum Strategy {
    /// One step at a time by priority, with two change points. A bug that needs three orderings
    /// among `n` steps with `k` wake-ups shows with a probability of at least `1 / (n k²)`.
    Priorities,
    /// Steps overlap as they do by themselves, and up to three turns come late.
    LateTurns,
}

/// The later runs of each seed. Priorities favour no step, so it takes three runs to try each order
/// as often as one run would that favoured that order.
pub(super) const STRATEGIES: [Strategy; 4] =
    [Strategy::Priorities, Strategy::LateTurns, Strategy::Priorities, Strategy::Priorities];

impl Strategy {
    /// The choices of run number `round` of a seed. `source` is what the run before has left.
    pub(super) fn choose(
        self,
        first: &Choices,
        history: &Arc<History>,
        round: usize,
        source: Source,
    ) -> Choices {
        let purpose = Purpose::Search(history.clone());
        let mut choices = Choices::of_seed(first.seed, first.host, purpose);
        choices.varies_trial_seeds = first.varies_trial_seeds;
        choices.source =
            source.reseeded(seed::derive(seed::named(first.seed, "search"), round as u64));
        choices.slow_steps = history.late_steps();
        match self {
            Self::Priorities => use_priorities(&mut choices, history),
            Self::LateTurns => hold_turns(&mut choices, history),
        }
        choices
    }
}

fn use_priorities(choices: &mut Choices, history: &History) {
    let wake_ups = history.wake_ups();
    let first = choices.source.below(wake_ups);
    let second = choices.source.below(wake_ups.saturating_sub(1));
    choices.change_points = Some(vec![first, second + usize::from(second >= first)]);
    // Another order may take a step down a longer path, so there is room to spare.
    choices.wait_limit = WaitLimit {
        time: history.longest_wait.saturating_mul(2),
        turns: history.most_turns_of_a_step().saturating_mul(2),
    };
}

fn hold_turns(choices: &mut Choices, history: &History) {
    let (turns, source) = (&history.turns, &mut choices.source);
    for _ in 0..=source.below(3) {
        let held = source.below(turns.len());
        // It lets some later turns go first: as often 1 or 2 of them as 100 to 200.
        let scale = 1 << source.below(turns.len().ilog2() as usize + 1);
        let until = match turns.get(held + scale + source.below(scale)) {
            Some(later) => later.at,
            None => history.duration() + history.longest_wait,
        };
        let time = until - turns[held].at;
        choices.holds.insert(turns[held].turn, Hold { after: None, time: Some(time) });
    }
    choices.wait_limit.turns = turns.len().try_into().unwrap_or(u32::MAX);
}
