//! How much time holding back has cost a step, which its timeout must not count.
//!
//! A step may be waiting for one that is held back, through a lock or in any other way, so it gets
//! all the time during which any step was held. The exception is a step that runs out of time even
//! when nothing is held. It gets only the time that it was held itself, so that it still does.

use std::time::Duration;

/// Adds up the time during which at least one of some steps is held.
#[derive(Default)]
pub(super) struct HeldTime {
    held: u32,
    since: Duration,
    total: Duration,
}

impl HeldTime {
    pub(super) fn hold(&mut self, now: Duration) {
        (self.total, self.since) = (self.total(now), now);
        self.held += 1;
    }

    pub(super) fn release(&mut self, now: Duration) {
        (self.total, self.since) = (self.total(now), now);
        self.held -= 1;
    }

    pub(super) fn is_any_held(&self) -> bool {
        self.held > 0
    }

    pub(super) fn total(&self, now: Duration) -> Duration {
        if self.is_any_held() { self.total + (now - self.since) } else { self.total }
    }
}

/// The time that one step is owed.
pub(super) struct TimeOwed {
    pub own: HeldTime,
    is_slow: bool,
    given: Duration,
}

impl TimeOwed {
    /// For a step that starts `now`. `all` is the time of all steps.
    pub(super) fn new(is_slow: bool, all: &HeldTime, now: Duration) -> Self {
        let given = if is_slow { Duration::ZERO } else { all.total(now) };
        Self { own: HeldTime::default(), is_slow, given }
    }

    /// What has been added since the last call.
    pub(super) fn take(&mut self, all: &HeldTime, now: Duration) -> Duration {
        let total = self.total(all, now);
        total - std::mem::replace(&mut self.given, total)
    }

    /// A sum that grows by the time that the step is owed.
    pub(super) fn total(&self, all: &HeldTime, now: Duration) -> Duration {
        if self.is_slow { &self.own } else { all }.total(now)
    }
}
