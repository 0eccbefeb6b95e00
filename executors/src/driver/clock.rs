//! The clock of one run.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use trialrun_core::{machine::Stalls, time::Instant};

use crate::{Runtime, Timestamp, runtime::BoxFuture};

/// The runtime's clock, counted from the start of the run.
pub(super) struct Clock {
    runtime: Arc<dyn Runtime>,
    origin: Instant,
    /// The wall clock at `origin`. Timestamps derive from it, so setting the system's clock back
    /// does not change them.
    started_at: Timestamp,
    last_reading: AtomicU64,
    /// All stalls so far, in nanoseconds.
    stalled: AtomicU64,
}

impl Clock {
    pub(super) fn start(runtime: Arc<dyn Runtime>) -> Self {
        let since_1970 = runtime.wall_clock().duration_since(SystemTime::UNIX_EPOCH);
        Self {
            started_at: Timestamp(0) + since_1970.unwrap_or_default(),
            origin: Instant(0) + runtime.now(),
            runtime,
            last_reading: AtomicU64::new(0),
            stalled: AtomicU64::new(0),
        }
    }

    pub(super) fn started_at(&self) -> Timestamp {
        self.started_at
    }

    #[inline]
    pub(super) fn timestamp(&self, instant: Instant) -> Timestamp {
        Timestamp(self.started_at.0.saturating_add(instant.0))
    }

    #[inline]
    pub(super) fn now(&self) -> Instant {
        Instant((Instant(0) + self.runtime.now()).0.saturating_sub(self.origin.0))
    }

    pub(super) fn sleep_until(&self, deadline: Instant) -> BoxFuture<'static, ()> {
        self.runtime.sleep_until(Duration::from_nanos(deadline.0.saturating_add(self.origin.0)))
    }

    /// Reads the clock, and keeps that as the [last reading](Self::last_reading).
    #[inline]
    pub(super) fn read(&self) -> Instant {
        let now = self.now();
        self.last_reading.store(now.0, Relaxed);
        now
    }

    /// When the code that now has the run's thread started.
    #[inline]
    pub(super) fn last_reading(&self) -> Instant {
        Instant(self.last_reading.load(Relaxed))
    }

    /// Reads the clock after code that has kept all workers waiting `since` then. Also gives the
    /// stall, if that was long enough to be one.
    #[inline]
    pub(super) fn read_after(&self, since: Instant) -> (Instant, Option<Duration>) {
        let now = self.read();
        let stall = Stalls::between(since, now);
        if let Some(stall) = stall {
            self.add_stall(stall);
        }
        (now, stall)
    }

    pub(super) fn add_stall(&self, stall: Duration) {
        self.stalled.fetch_add((Instant(0) + stall).0, Relaxed);
    }

    /// The time by a clock that stands still during stalls.
    #[inline]
    pub(super) fn now_without_stalls(&self) -> Instant {
        self.without_stalls(self.now())
    }

    /// `instant` by that clock.
    #[inline]
    pub(super) fn without_stalls(&self, instant: Instant) -> Instant {
        Instant(instant.0.saturating_sub(self.stalled.load(Relaxed)))
    }
}
