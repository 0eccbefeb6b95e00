//! The time that a step has spent ready to go on, and waiting for a thread.
//!
//! Other steps cause that wait, so it does not count toward this one's timeout. It is added up as
//! the step goes, and the machine is told of it only if the deadline comes.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use trialrun_core::time::Instant;

/// The wait of one worker. Its instants leave out stalls, which the machine is told of separately.
pub(super) struct SchedulingDelay {
    /// When the worker was woken, or [`Instant::NEVER`] while it sleeps.
    woken_at: AtomicU64,
    is_running: AtomicBool,
    /// The waits that have ended, in nanoseconds.
    total: AtomicU64,
    /// The time for which a simulation has held the step back, in nanoseconds.
    held: AtomicU64,
}

impl SchedulingDelay {
    pub(super) fn new() -> Self {
        let (is_running, total, held) = Default::default();
        Self { woken_at: Instant::NEVER.0.into(), is_running, total, held }
    }

    /// The worker has been woken. Only the first wake-up before a poll counts.
    #[inline]
    pub(super) fn woken(&self, now: Instant) {
        self.woken_at.store(self.woken_at.load(Relaxed).min(now.0), Relaxed);
    }

    /// The worker is about to be polled.
    #[inline]
    pub(super) fn poll_starts(&self, now: Instant) {
        let waited = now.0.saturating_sub(self.woken_at.load(Relaxed));
        self.woken_at.store(Instant::NEVER.0, Relaxed);
        self.total.store(self.total.load(Relaxed).saturating_add(waited), Relaxed);
        self.is_running.store(true, Relaxed);
    }

    /// The poll is over. If the worker was woken during it, its wait begins only `now`.
    pub(super) fn poll_ends(&self, now: impl FnOnce() -> Instant) {
        if self.woken_at.load(Relaxed) != Instant::NEVER.0 {
            self.woken_at.store(now().0, Relaxed);
        }
        self.is_running.store(false, Relaxed);
    }

    /// A simulation has held the step back for this long.
    pub(super) fn add_held(&self, held: Duration) {
        self.held.store((Instant(self.held.load(Relaxed)) + held).0, Relaxed);
    }

    pub(super) fn take_held(&self) -> Duration {
        Duration::from_nanos(self.held.swap(0, Relaxed))
    }

    /// Starts again from zero, as a timeout begins.
    #[inline]
    pub(super) fn reset(&self) {
        self.total.store(0, Relaxed);
        self.held.store(0, Relaxed);
    }

    /// Adds a wait that the step itself knows of.
    pub(super) fn add(&self, wait: Duration) {
        let _ = self.total.fetch_update(Relaxed, Relaxed, |total| Some((Instant(total) + wait).0));
    }

    pub(super) fn so_far(&self) -> Duration {
        Duration::from_nanos(self.total.load(Relaxed).saturating_add(self.held.load(Relaxed)))
    }

    /// Takes all that the machine has not been told of, a wait that is under way included.
    pub(super) fn take(&self, now: Instant) -> Duration {
        let is_waiting = |since| since < now.0 && !self.is_running.load(Relaxed);
        let restart = |since| is_waiting(since).then_some(now.0);
        let under_way = self.woken_at.fetch_update(Relaxed, Relaxed, restart);
        Duration::from_nanos(
            self.total.swap(0, Relaxed) + under_way.map_or(0, |since| now.0 - since),
        )
    }
}
