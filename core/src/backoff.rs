//! How long to wait after a failure, and when to stop waiting.

use core::time::Duration;

use crate::time::{Instant, millis, seconds};

/// A delay that grows with each failure in a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backoff {
    pub(crate) first: Duration,
    pub(crate) factor: f64,
    pub(crate) longest: Duration,
}

impl Backoff {
    /// For a server that does not say how long to wait: doubles from half a second to eight.
    pub const SERVER: Self = Self { first: millis(500), factor: 2.0, longest: seconds(8) };

    /// The delay after this many failures, from 1.
    pub fn delay(&self, failures: u32) -> Duration {
        let first = self.first.min(self.longest);
        if self.factor == 1.0 || first.is_zero() {
            return first;
        }
        let grown = first.as_secs_f64() * libm::pow(self.factor, f64::from(failures) - 1.0);
        Duration::try_from_secs_f64(grown).unwrap_or(Duration::MAX).min(self.longest)
    }
}

/// Each pause costs at least this part of the limit. Otherwise brief pauses between slow attempts
/// could go on for days.
const MOST_PAUSES: u32 = 1000;

/// The time lost to pauses since the last success. Pauses that overlap count once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PauseBudget {
    spent: Duration,
    paused_until: Instant,
}

impl PauseBudget {
    /// Counts a pause from `start` to `end`. If the total would pass `limit`, it counts nothing and
    /// returns false.
    #[must_use]
    pub fn try_spend(&mut self, start: Instant, end: Instant, limit: Duration) -> bool {
        let least = if start < self.paused_until { Duration::ZERO } else { limit / MOST_PAUSES };
        let spent = self.spent.saturating_add(end.since(self.paused_until.max(start)).max(least));
        if spent <= limit {
            *self = Self { spent, paused_until: self.paused_until.max(end) };
        }
        spent <= limit
    }

    /// The latest end of a pause that was counted.
    #[inline]
    pub(crate) fn paused_until(&self) -> Instant {
        self.paused_until
    }

    /// Makes the whole limit available again, after a success.
    #[inline]
    pub fn renew(&mut self) {
        self.spent = Duration::ZERO;
    }
}
