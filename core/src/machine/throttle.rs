//! The response to a rate limit: pause, halve the concurrency, and raise it again step by step.

use core::time::Duration;

use crate::{backoff::PauseBudget, time::Instant};

/// Without a floor, a wait of zero would repeat forever and never use up the budget.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

/// Rate-limit state, kept apart for attempts and evaluations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Throttle {
    pauses: PauseBudget,
    /// The most steps at once, for now.
    allowed: u32,
    /// The most when there is no throttling.
    bound: u32,
    /// Steps that ended without being throttled since `allowed` last changed.
    streak: u32,
}

impl Throttle {
    pub(super) fn new(bound: u32) -> Self {
        Self { pauses: PauseBudget::default(), allowed: bound, bound, streak: 0 }
    }

    /// Whether one more step may join those `under_way`.
    #[inline]
    pub(super) fn admits(&self, now: Instant, under_way: u32) -> bool {
        under_way < self.allowed && !self.is_paused(now)
    }

    /// When the pause ends, if there is one.
    pub(super) fn reopens(&self, now: Instant) -> Option<Instant> {
        self.is_paused(now).then_some(self.pauses.paused_until())
    }

    #[inline]
    pub(super) fn is_paused(&self, now: Instant) -> bool {
        now < self.pauses.paused_until()
    }

    /// Pauses for `wait`, unless that would overrun `budget`. Returns the wait, raised to the
    /// minimum, and the end of the pause.
    pub(super) fn hit(
        &mut self,
        now: Instant,
        wait: Duration,
        budget: Duration,
    ) -> Option<(Duration, Instant)> {
        let wait = wait.max(SHORTEST_PAUSE);
        let was_paused = self.is_paused(now);
        if !self.pauses.try_spend(now, now + wait, budget) {
            return None;
        }
        // Steps that were in flight together report one overload, so it halves once a pause.
        if !was_paused {
            self.allowed = self.allowed.div_ceil(2);
        }
        self.streak = 0;
        Some((wait, self.pauses.paused_until()))
    }

    /// Counts a step that was not throttled. Each `allowed` of them in a row raise the concurrency.
    #[inline(always)]
    pub(super) fn pass(&mut self, succeeded: bool) {
        if succeeded {
            self.pauses.renew();
        }
        self.streak += 1;
        if self.streak >= self.allowed {
            self.streak = 0;
            self.allowed = self.allowed.saturating_add(self.bound.div_ceil(8)).min(self.bound);
        }
    }
}
