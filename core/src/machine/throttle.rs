//! Giving way to a rate limit: the pause, its budget, and a concurrency that backs off.

use core::time::Duration;

use crate::time::Instant;

/// Without a floor, a wait of zero would repeat forever and never use up the budget.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

const MOST_PAUSES: u32 = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Throttle {
    /// Nothing is admitted before this.
    pub until: Instant,
    /// The most attempts at once, for now.
    pub allowed: u32,
    /// How much of the budget the pauses since the last success have used.
    spent: Duration,
    /// Attempts that got through since `allowed` last changed.
    streak: u32,
}

impl Throttle {
    pub(super) fn new(concurrency: u32) -> Self {
        Self { until: Instant(0), allowed: concurrency, spent: Duration::ZERO, streak: 0 }
    }

    #[inline]
    pub(super) fn is_paused(&self, now: Instant) -> bool {
        now < self.until
    }

    /// Pauses for `wait` and says for how long, unless that would overrun `budget`.
    pub(super) fn hit(
        &mut self,
        now: Instant,
        wait: Duration,
        budget: Duration,
    ) -> Option<Duration> {
        let wait = wait.max(SHORTEST_PAUSE);
        // A pause has a least cost, or brief ones between slow attempts could go on for days.
        let least = if self.is_paused(now) { Duration::ZERO } else { budget / MOST_PAUSES };
        self.spent = self.spent.saturating_add((now + wait).since(self.until.max(now)).max(least));
        if self.spent > budget {
            return None;
        }
        // Attempts that were in flight together report one overload, so it halves once a pause.
        if !self.is_paused(now) {
            self.allowed = self.allowed.div_ceil(2);
        }
        self.streak = 0;
        self.until = self.until.max(now + wait);
        Some(wait)
    }

    /// An attempt got through. Each full round of those wins some concurrency back.
    #[inline]
    pub(super) fn pass(&mut self, succeeded: bool, concurrency: u32) {
        if succeeded {
            self.spent = Duration::ZERO;
        }
        self.streak += 1;
        if self.streak >= self.allowed {
            self.streak = 0;
            self.allowed = self.allowed.saturating_add(concurrency.div_ceil(8)).min(concurrency);
        }
    }
}
