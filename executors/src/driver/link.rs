//! The link between a worker and the [`Trial`](crate::Trial) that it hands to user code.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::{Mutex, MutexGuard};
use trialrun_core::{plan::Plan, time::Instant};

use super::clock::Clock;
use crate::{RunContext, Usage, cancel::Signal};

/// What is fixed for a whole run.
pub(crate) struct RunInfo<C> {
    pub context: RunContext,
    pub plan: Plan<C>,
    pub clock: Clock,
}

/// Carries interrupts to the step under way, and its notes back.
///
/// A worker reuses its link for as long as nothing touches it, so a plain attempt allocates nothing.
/// Otherwise the next step gets a new one, and nothing can leak from one step into the next.
pub(crate) struct Link<C> {
    pub run: Arc<RunInfo<C>>,
    pub signal: Signal,
    touched: AtomicBool,
    notes: Mutex<Notes>,
}

#[derive(Default)]
pub(super) struct Notes {
    pub abandoned: bool,
    pub usage: Usage,
    /// How many untimed waits are under way.
    pub suspensions: u32,
    /// When the last of them ended.
    pub restarted_at: Option<Instant>,
    /// Where that has moved the deadline to, by the clock that stands still during stalls.
    pub moved_deadline: Option<Instant>,
}

impl<C> Link<C> {
    pub(super) fn new(run: Arc<RunInfo<C>>) -> Arc<Self> {
        let (signal, touched, notes) = Default::default();
        Arc::new(Self { run, signal, touched, notes })
    }

    #[inline]
    pub(super) fn is_touched(&self) -> bool {
        self.touched.load(Ordering::Acquire)
    }

    pub(super) fn notes(&self) -> MutexGuard<'_, Notes> {
        let notes = self.notes.lock();
        self.touched.store(true, Ordering::Release);
        notes
    }

    pub(crate) fn spend(&self, usage: Usage) {
        self.notes().usage += usage;
    }

    #[inline]
    pub(super) fn take_usage(&self) -> Option<Box<Usage>> {
        let usage = self.is_touched().then(|| mem::take(&mut self.notes().usage));
        usage.filter(|usage| !usage.is_empty()).map(Box::new)
    }

    /// Whether `deadline` has passed or, after an untimed wait, the one that took its place.
    pub(crate) fn is_past(&self, deadline: Instant) -> bool {
        let notes = self.notes.lock();
        let clock = &self.run.clock;
        let deadline = notes.restarted_at.map_or(Some(deadline), |_| notes.moved_deadline);
        notes.suspensions == 0 && deadline.is_some_and(|it| clock.less_stalls(clock.now()) >= it)
    }

    pub(crate) fn suspend(&self) -> Suspended<'_, C> {
        self.notes().suspensions += 1;
        Suspended(self)
    }
}

/// An untimed wait, which ends when this is dropped.
pub(crate) struct Suspended<'a, C>(&'a Link<C>);

impl<C> Drop for Suspended<'_, C> {
    fn drop(&mut self) {
        let mut notes = self.0.notes();
        notes.suspensions -= 1;
        (notes.restarted_at, notes.moved_deadline) = (Some(self.0.run.clock.now()), None);
    }
}
