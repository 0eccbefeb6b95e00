//! The clock of one run.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use trialrun_core::time::Instant;

use crate::{Runtime, Timestamp, runtime::BoxFuture};

/// A shorter gap between two readings is the ordinary cost of sharing a thread.
const SHORTEST_STALL: Duration = Duration::from_millis(1);

/// The runtime's clock, counted from the start of the run.
pub(crate) struct Clock {
    runtime: Arc<dyn Runtime>,
    origin: Instant,
    /// The wall clock at `origin`. Timestamps derive from it, so a clock set back cannot bend them.
    anchor: Timestamp,
    last: AtomicU64,
    stalled: AtomicU64,
}

impl Clock {
    pub(super) fn start(runtime: Arc<dyn Runtime>) -> Self {
        let since_1970 = runtime.wall_clock().duration_since(SystemTime::UNIX_EPOCH);
        Self {
            anchor: Timestamp(0) + since_1970.unwrap_or_default(),
            origin: Instant(0) + runtime.now(),
            runtime,
            last: AtomicU64::new(0),
            stalled: AtomicU64::new(0),
        }
    }

    pub(super) fn anchor(&self) -> Timestamp {
        self.anchor
    }

    #[inline]
    pub(super) fn timestamp(&self, instant: Instant) -> Timestamp {
        Timestamp(self.anchor.0.saturating_add(instant.0))
    }

    #[inline]
    pub(super) fn now(&self) -> Instant {
        Instant((Instant(0) + self.runtime.now()).0.saturating_sub(self.origin.0))
    }

    pub(super) fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        self.runtime.sleep_until(Duration::from_nanos(deadline.0.saturating_add(self.origin.0)))
    }

    /// Reads the clock after user code has run on the thread that all workers share, and says for
    /// how long that stalled the others, if it did.
    #[inline]
    pub(super) fn lap(&self) -> (Instant, Option<Duration>) {
        self.lap_from(self.last())
    }

    /// The same for code that has held up all workers `since` then, on whichever thread.
    #[inline]
    pub(super) fn lap_from(&self, since: Instant) -> (Instant, Option<Duration>) {
        let now = self.now();
        self.last.store(now.0, Relaxed);
        if now < since + SHORTEST_STALL {
            return (now, None);
        }
        self.discount(since, now);
        (now, Some(now.since(since)))
    }

    /// Takes the time between two readings for a stall.
    pub(super) fn discount(&self, since: Instant, now: Instant) {
        self.stalled.fetch_add(now.0.saturating_sub(since.0), Relaxed);
    }

    /// Reads the clock after the run has been waiting, which is no stall.
    pub(super) fn wake(&self) -> Instant {
        let now = self.now();
        self.last.store(now.0, Relaxed);
        now
    }

    /// The latest reading on a shared thread.
    #[inline]
    pub(super) fn last(&self) -> Instant {
        Instant(self.last.load(Relaxed))
    }

    /// The time by a clock that stands still during stalls.
    #[inline]
    pub(super) fn fair_now(&self) -> Instant {
        self.less_stalls(self.now())
    }

    /// `instant` by that clock.
    #[inline]
    pub(super) fn less_stalls(&self, instant: Instant) -> Instant {
        Instant(instant.0.saturating_sub(self.stalled.load(Relaxed)))
    }
}
