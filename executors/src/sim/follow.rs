//! Turning a journal's order of starts and ends into holds.

use std::{collections::HashMap, time::Duration};

use super::{
    Point, Sim,
    choices::{Hold, Purpose, Turn, WaitLimit, step_key},
    executor::SPIN_LIMIT,
};
use crate::journal::Recording;

/// An attempt that has waited this long for its place in the order will not get it.
const LIMIT: WaitLimit = WaitLimit { time: Duration::from_secs(3600), turns: SPIN_LIMIT };

impl Sim {
    /// Makes the attempts of the next run start and end in the order that they had in `recording`,
    /// with the same trial seeds. Give that run the recorded concurrency.
    ///
    /// A journal does not say what happened between a start and an end, so call this in a
    /// [`sweep`](super::sweep), which searches those orders. Where the run cannot keep the recorded
    /// order, as when a fix has added a lock, it goes on in its own.
    pub fn follow(&self, recording: &Recording) {
        let mut state = self.0.state.lock();
        state.recorded_seed = Some(recording.seed());
        let turns: HashMap<_, _> = match &self.0.purpose {
            // Its holds have the whole order.
            Purpose::Replay => return,
            Purpose::Search(first) => first.steps.iter().map(|it| (it.key, it.turns)).collect(),
            Purpose::Alone | Purpose::First => HashMap::new(),
        };
        let (run, mut after) = (state.runs, None);
        for event in recording.attempt_events() {
            let step = step_key(Point::of_attempt(&event).seed(self.seed()), run);
            // What an attempt does last, it does in its last turn. Until it is known which that is,
            // the first wake-up waits, and all later ones with it.
            let last = turns.get(&step).map_or(1, |turns| turns.saturating_sub(1).max(1));
            let numbers: &[u32] = if event.is_end { &[last, Turn::END] } else { &[0] };
            for &number in numbers {
                let hold: &mut Hold =
                    state.schedule.holds.entry(Turn { step, number }).or_default();
                hold.after = after;
            }
            after = Some(Turn { step, number: if event.is_end { Turn::END } else { 0 } });
        }
        state.schedule.hold_limit = LIMIT;
    }
}
