//! Which time does not count toward a timeout, because the steps could not run during it.

use core::time::Duration;

use crate::time::{Instant, millis};

/// A shorter gap between two clock readings is the ordinary cost of sharing a thread.
const SHORTEST_STALL: Duration = millis(1);

/// A busy machine may delay a timer or a step, but not by this much.
pub(crate) const LONGEST_ORDINARY_DELAY: Duration = millis(100);

/// The rules for a driver whose steps share a thread. It passes each length of time that they give
/// to [`Machine::excuse`](crate::machine::Machine::excuse).
#[derive(Clone, Debug, Default)]
pub struct Stalls {
    /// Whether the last wake-up was taken for the end of a suspension.
    was_suspended: bool,
    /// The longest stall that an item has caused, and the sequence of that item.
    longest: Option<(Duration, u32)>,
    total: Duration,
}

/// What a driver sees when its thread wakes up.
#[derive(Clone, Copy, Debug)]
pub struct WakeUp {
    /// The last clock reading before it slept.
    pub slept_at: Instant,
    /// The time for which it had set its timer, or [`Instant::NEVER`].
    pub timer: Instant,
    /// The time now.
    pub now: Instant,
    /// How far the wall clock has moved since the wake-up before.
    pub wall_time: Duration,
}

impl Stalls {
    /// How long the code that ran between two clock readings held up the other steps, if it did.
    #[inline]
    pub fn between(earlier: Instant, now: Instant) -> Option<Duration> {
        Some(now.since(earlier)).filter(|&gap| gap >= SHORTEST_STALL)
    }

    /// How long the thread slept, if it slept through its timer, as when the process is suspended.
    /// The steps may have ended at any time during that sleep, so none of it counts against them.
    pub fn suspension(&mut self, wake_up: WakeUp) -> Option<Duration> {
        let slept = wake_up.now.since(wake_up.slept_at);
        let is_late = wake_up.now.since(wake_up.timer) >= LONGEST_ORDINARY_DELAY;
        // A test that moves a virtual clock forward means its deadlines to pass.
        let is_real = wake_up.wall_time >= slept / 2;
        // Never twice in a row, or a host that is always late would time nothing out.
        self.was_suspended = is_late && is_real && !self.was_suspended;
        self.was_suspended.then_some(slept)
    }

    /// Counts a stall that the item with this sequence caused.
    pub fn add(&mut self, stall: Duration, sequence: u32) {
        self.longest = self.longest.max(Some((stall, sequence)));
        self.total = self.total.saturating_add(stall);
    }

    /// All the stalls that were counted, together.
    pub fn total(&self) -> Duration {
        self.total
    }

    /// The longest stall and the sequence of its item, if the stalls of a run that took `elapsed`
    /// were more than a busy machine causes on any thread.
    pub fn worth_reporting(&self, elapsed: Duration) -> Option<(Duration, u32)> {
        let is_large_share = self.total >= (elapsed / 4).max(millis(100));
        self.longest.filter(|&(longest, _)| is_large_share || longest >= millis(500))
    }
}
