//! The time that a step has spent ready to go on, and waiting for a thread.
//!
//! That time is its neighbours' doing, so it does not count against its timeout. It is only added
//! up as the step goes, and the machine hears of it if the deadline comes.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use trialrun_core::time::Instant;

/// That of one worker. Instants are by the clock that stands still during stalls, which are excused
/// already.
pub(super) struct Queueing {
    /// When it was woken, or [`Instant::NEVER`] while it sleeps.
    since: AtomicU64,
    is_running: AtomicBool,
    /// In nanoseconds, of the waits that have ended.
    total: AtomicU64,
}

impl Queueing {
    pub(super) fn new() -> Self {
        Self { since: Instant::NEVER.0.into(), is_running: false.into(), total: 0.into() }
    }

    /// The worker has been woken. Only the first wake-up before a poll counts.
    #[inline]
    pub(super) fn join(&self, now: Instant) {
        self.since.store(self.since.load(Relaxed).min(now.0), Relaxed);
    }

    /// The worker is about to be polled.
    #[inline]
    pub(super) fn leave(&self, now: Instant) {
        let waited = now.0.saturating_sub(self.since.load(Relaxed));
        self.since.store(Instant::NEVER.0, Relaxed);
        self.total.store(self.total.load(Relaxed).saturating_add(waited), Relaxed);
        self.is_running.store(true, Relaxed);
    }

    /// The poll is over. If the worker was woken during it, its wait begins only `now`.
    #[inline]
    pub(super) fn rest(&self, now: impl FnOnce() -> Instant) {
        if self.since.load(Relaxed) != Instant::NEVER.0 {
            self.since.store(now().0, Relaxed);
        }
        self.is_running.store(false, Relaxed);
    }

    /// A timeout begins.
    #[inline]
    pub(super) fn reset(&self) {
        self.total.store(0, Relaxed);
    }

    pub(super) fn so_far(&self) -> Duration {
        Duration::from_nanos(self.total.load(Relaxed))
    }

    /// All that the machine has not heard of yet, a wait that is under way included.
    pub(super) fn take(&self, now: Instant) -> Duration {
        let is_waiting = |since| since < now.0 && !self.is_running.load(Relaxed);
        let since = self.since.fetch_update(Relaxed, Relaxed, |it| is_waiting(it).then_some(now.0));
        Duration::from_nanos(self.total.swap(0, Relaxed) + since.map_or(0, |since| now.0 - since))
    }
}
