//! Giving way to a rate limit: the pause, its budget, and a concurrency that backs off.

use core::time::Duration;

use crate::time::Instant;

/// Without a floor, a wait of zero would repeat forever and never use up the budget.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

const MOST_PAUSES: u32 = 1000;

/// That of one kind of step: attempts, or evaluations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Throttle {
    /// Nothing is admitted before this.
    until: Instant,
    /// The most steps at once, for now.
    allowed: u32,
    /// The most when there is no throttling.
    bound: u32,
    /// How much of the budget the pauses since the last success have used.
    spent: Duration,
    /// Steps that got through since `allowed` last changed.
    streak: u32,
}

impl Throttle {
    pub(super) fn new(bound: u32) -> Self {
        Self { until: Instant(0), allowed: bound, bound, spent: Duration::ZERO, streak: 0 }
    }

    /// Whether one more step may join those `under_way`.
    #[inline]
    pub(super) fn admits(&self, now: Instant, under_way: u32) -> bool {
        under_way < self.allowed && !self.is_paused(now)
    }

    /// When the pause ends, if there is one.
    pub(super) fn reopens(&self, now: Instant) -> Option<Instant> {
        self.is_paused(now).then_some(self.until)
    }

    #[inline]
    pub(super) fn is_paused(&self, now: Instant) -> bool {
        now < self.until
    }

    /// Pauses for `wait`, unless that would overrun `budget`. Gives the wait as it was taken, and
    /// the end of the pause.
    pub(super) fn hit(
        &mut self,
        now: Instant,
        wait: Duration,
        budget: Duration,
    ) -> Option<(Duration, Instant)> {
        let wait = wait.max(SHORTEST_PAUSE);
        // A pause has a least cost, or brief ones between slow attempts could go on for days.
        let least = if self.is_paused(now) { Duration::ZERO } else { budget / MOST_PAUSES };
        self.spent = self.spent.saturating_add((now + wait).since(self.until.max(now)).max(least));
        if self.spent > budget {
            return None;
        }
        // Steps that were in flight together report one overload, so it halves once a pause.
        if !self.is_paused(now) {
            self.allowed = self.allowed.div_ceil(2);
        }
        self.streak = 0;
        self.until = self.until.max(now + wait);
        Some((wait, self.until))
    }

    /// A step got through. Each full round of those wins some concurrency back.
    #[inline(always)]
    pub(super) fn pass(&mut self, succeeded: bool) {
        if succeeded {
            self.spent = Duration::ZERO;
        }
        self.streak += 1;
        if self.streak >= self.allowed {
            self.streak = 0;
            self.allowed = self.allowed.saturating_add(self.bound.div_ceil(8)).min(self.bound);
        }
    }
}
