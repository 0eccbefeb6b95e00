//! Holding a run: it finishes the steps under way, starts no more that cost money, and then stops.

use super::{Machine, Pending, Phase, Stop, Storage, slot::Queue};
use crate::time::Instant;

/// Which steps a machine no longer starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Hold {
    /// Attempts. The outputs that exist are still evaluated.
    Attempts,
    /// Attempts and evaluations.
    All,
}

impl<S: Storage, Q: Iterator<Item: Into<Pending>>> Machine<S, Q> {
    /// Starts no more steps of this kind. Those under way go on, and count.
    ///
    /// Call it again after each step has ended. Once only held steps are left, it stops the run with
    /// [`Stop::Held`].
    pub fn hold(&mut self, now: Instant, hold: Hold) {
        self.advance_clock(now);
        self.hold = self.hold.max(Some(hold));
        let may_evaluate = !self.holds_evaluations() && self.queues.len(Queue::Backlog) > 0;
        if self.phase() == Phase::Running && self.steps_under_way == 0 && !may_evaluate {
            self.halt(Stop::Held);
        }
    }

    pub(super) fn holds_evaluations(&self) -> bool {
        self.hold == Some(Hold::All)
    }
}
