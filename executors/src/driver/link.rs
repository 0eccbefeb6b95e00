//! The link between a worker and the [`Trial`](crate::Trial) that it hands to user code.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering},
};

use parking_lot::{Mutex, MutexGuard};
use trialrun_core::{
    machine::Action,
    plan::{Place, Plan},
    time::Instant,
};

use super::{clock::Clock, queueing::Queueing};
use crate::{Features, RunContext, Trial, Usage, cancel::Signal};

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
    pub(super) queueing: Arc<Queueing>,
    pub features: OnceLock<Arc<Features>>,
    /// The step: its item's sequence, case and trial, and its attempt. They are here, and not in the
    /// `Trial`, because a task's future is quicker to make and smaller if that is one pointer.
    step: [AtomicU32; 4],
    /// By the clock that stands still during stalls.
    deadline: AtomicU64,
    touched: AtomicBool,
    notes: Mutex<Notes>,
}

#[derive(Default)]
pub(super) struct Notes {
    pub abandoned: bool,
    pub usage: Usage,
    waits: Waits,
}

/// The untimed waits of a step.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Waits {
    pub underway: u32,
    /// When the last one ended.
    pub restarted_at: Option<Instant>,
}

impl<C> Link<C> {
    pub(super) fn new(run: Arc<RunInfo<C>>, queueing: Arc<Queueing>) -> Arc<Self> {
        let (signal, features, step, deadline, touched, notes) = Default::default();
        Arc::new(Self { run, signal, queueing, features, step, deadline, touched, notes })
    }

    /// The trial of a step that is starting. No earlier one is left to see these stores.
    #[inline(always)]
    pub(super) fn trial(self: &Arc<Self>, place: &Place, action: &Action) -> Trial<C> {
        let parts = [place.sequence, place.case, place.trial, action.attempt];
        self.step.iter().zip(parts).for_each(|(cell, part)| cell.store(part, Ordering::Relaxed));
        self.set_deadline(action.deadline);
        self.queueing.reset();
        Trial(self.clone())
    }

    #[inline]
    pub(super) fn set_deadline(&self, deadline: Instant) {
        self.deadline.store(self.run.clock.less_stalls(deadline).0, Ordering::Relaxed);
    }

    /// Lets the trial of this step get at the features of its scopes.
    pub(super) fn offer(&self, features: Option<&Arc<Features>>) {
        if let Some(features) = features.filter(|features| !features.is_empty()) {
            self.features.get_or_init(|| features.clone());
            self.touched.store(true, Ordering::Release);
        }
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        let part = |index: usize| self.step[index].load(Ordering::Relaxed);
        Place { sequence: part(0), case: part(1), trial: part(2) }
    }

    #[inline]
    pub(crate) fn attempt(&self) -> u32 {
        self.step[3].load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn is_touched(&self) -> bool {
        self.touched.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn is_abandoned(&self) -> bool {
        self.is_touched() && self.notes().abandoned
    }

    pub(super) fn notes(&self) -> MutexGuard<'_, Notes> {
        let notes = self.notes.lock();
        self.touched.store(true, Ordering::Release);
        notes
    }

    pub(crate) fn spend(&self, usage: Usage) {
        self.notes().usage += usage;
    }

    pub(super) fn waits(&self) -> Waits {
        self.notes.lock().waits
    }

    /// Whether the deadline has passed, outside an untimed wait.
    pub(crate) fn is_overdue(&self) -> bool {
        let (clock, deadline) = (&self.run.clock, Instant(self.deadline.load(Ordering::Relaxed)));
        self.waits().underway == 0 && clock.fair_now() >= deadline + self.queueing.so_far()
    }

    pub(crate) fn suspend(&self) -> Suspended<'_, C> {
        self.notes().waits.underway += 1;
        Suspended(self)
    }
}

/// An untimed wait, which ends when this is dropped.
pub(crate) struct Suspended<'a, C>(&'a Link<C>);

impl<C> Drop for Suspended<'_, C> {
    fn drop(&mut self) {
        let mut notes = self.0.notes();
        notes.waits.underway -= 1;
        notes.waits.restarted_at = Some(self.0.run.clock.now());
    }
}
