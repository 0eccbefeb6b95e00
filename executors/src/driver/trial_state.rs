//! What a worker shares with the [`Trial`](crate::Trial) that it gives to user code.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering, fence},
    },
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use trialrun_core::{internal::Reports, machine::Action, plan::TrialKey, time::Instant};

use super::{clock::Clock, scheduling_delay::SchedulingDelay, simulation::SimulatedRun};
use crate::{
    Cancel, Case, Features, Plan, RunContext, Usage,
    runtime::{DriverHooks, StepInfo},
};

/// What is fixed for a whole run.
pub(crate) struct SharedRunState<C> {
    pub context: RunContext,
    /// One for each variant, if there are any.
    pub variants: Vec<RunContext>,
    pub plan: Plan<C>,
    pub(super) clock: Clock,
    pub(super) hooks: Arc<dyn DriverHooks>,
    pub(super) simulation: Option<Arc<dyn SimulatedRun>>,
}

impl<C> SharedRunState<C> {
    /// The run as the item with this sequence sees it.
    pub(crate) fn context_of(&self, sequence: u32) -> &RunContext {
        self.variants.get((sequence / self.plan.len()) as usize).unwrap_or(&self.context)
    }

    /// The name of the variant of the item with this sequence. It is empty if there are none.
    pub(super) fn variant_of(&self, sequence: u32) -> &str {
        self.context_of(sequence).variant().unwrap_or_default()
    }

    /// The case ID and the trial number of the item with this sequence.
    pub(super) fn name_of(&self, sequence: u32) -> (&str, u32) {
        let key = self.plan.key(sequence);
        (&self.plan.cases()[key.case as usize].id, key.trial)
    }

    pub(super) fn describe(&self, action: Action) -> StepInfo<'_> {
        let (case_id, trial) = self.name_of(action.sequence);
        StepInfo { case_id, trial, variant: self.variant_of(action.sequence), action }
    }
}

/// Carries interrupts to the step under way, and its usage and untimed waits back.
///
/// A worker reuses it for the next step only if it is unchanged and no `Trial` is left that has it.
/// So most steps allocate nothing, and nothing can leak from one step into the next.
pub(crate) struct TrialState<C> {
    pub run: Arc<SharedRunState<C>>,
    pub signal: Cancel,
    pub features: OnceLock<Arc<Features>>,
    pub(super) scheduling_delay: Arc<SchedulingDelay>,
    sequence: AtomicU32,
    /// The position of the case in the plan.
    case: AtomicU32,
    attempt: AtomicU32,
    /// By the clock that leaves out stalls.
    deadline: AtomicU64,
    is_changed: AtomicBool,
    changes: Mutex<StepUpdates>,
}

/// What has happened to a step since it started.
#[derive(Default)]
pub(super) struct StepUpdates {
    pub is_abandoned: bool,
    reports: Option<Box<Reports>>,
    untimed: WaitsOutsideTimeout,
}

/// The waits of a step that [`Trial::untimed`](crate::Trial::untimed) keeps out of its timeout.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct WaitsOutsideTimeout {
    pub under_way: u32,
    pub last_ended_at: Option<Instant>,
}

impl<C> TrialState<C> {
    pub(super) fn new(
        run: Arc<SharedRunState<C>>,
        scheduling_delay: Arc<SchedulingDelay>,
    ) -> Arc<Self> {
        let (signal, features, sequence, case, attempt, deadline, is_changed, changes) =
            Default::default();
        Arc::new(Self {
            run,
            signal,
            features,
            scheduling_delay,
            sequence,
            case,
            attempt,
            deadline,
            is_changed,
            changes,
        })
    }

    /// Sets it up for a step that is starting.
    #[inline]
    pub(super) fn start(&self, action: &Action, case: u32) {
        self.case.store(case, Ordering::Relaxed);
        self.sequence.store(action.sequence, Ordering::Relaxed);
        self.attempt.store(action.attempt, Ordering::Relaxed);
        self.set_deadline(action.deadline);
        self.scheduling_delay.reset();
    }

    /// Whether the next step can have it. The worker and the worker list each hold it once, and any
    /// other holder is a `Trial` that user code has kept.
    pub(super) fn is_reusable(self: &Arc<Self>) -> bool {
        let is_kept = Arc::strong_count(self) > 2;
        // Makes visible whatever the last `Trial` did before it was dropped.
        fence(Ordering::Acquire);
        !is_kept && !self.is_changed()
    }

    pub(super) fn set_deadline(&self, deadline: Instant) {
        self.deadline.store(self.run.clock.without_stalls(deadline).0, Ordering::Relaxed);
    }

    /// Lets this step use the features of its item's scopes.
    pub(super) fn set_features(&self, features: Option<&Arc<Features>>) {
        if let Some(features) = features.filter(|features| !features.is_empty()) {
            self.features.get_or_init(|| features.clone());
            self.is_changed.store(true, Ordering::Release);
        }
    }

    pub(crate) fn sequence(&self) -> u32 {
        self.sequence.load(Ordering::Relaxed)
    }

    pub(crate) fn case(&self) -> &Case<C> {
        &self.run.plan.cases()[self.case.load(Ordering::Relaxed) as usize]
    }

    pub(crate) fn key(&self) -> TrialKey {
        self.run.plan.key(self.sequence())
    }

    pub(crate) fn attempt(&self) -> u32 {
        self.attempt.load(Ordering::Relaxed)
    }

    pub(super) fn is_changed(&self) -> bool {
        self.is_changed.load(Ordering::Acquire)
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.is_changed() && self.changes().is_abandoned
    }

    /// Gives access to the changes, and marks this state as changed.
    pub(super) fn changes(&self) -> MutexGuard<'_, StepUpdates> {
        let changes = self.changes.lock();
        self.is_changed.store(true, Ordering::Release);
        changes
    }

    /// Takes the usage and the annotations that the step has reported.
    #[inline]
    pub(super) fn take_reports(&self) -> Option<Box<Reports>> {
        if self.is_changed() { self.changes().reports.take() } else { None }
    }

    pub(crate) fn add_usage(&self, usage: Usage) {
        self.changes().reports.get_or_insert_default().usage += usage;
    }

    pub(crate) fn annotate(&self, name: String, text: String) {
        self.changes().reports.get_or_insert_default().annotations.push((name, text));
    }

    pub(super) fn untimed_waits(&self) -> WaitsOutsideTimeout {
        self.changes.lock().untimed
    }

    pub(crate) fn extend_timeout(&self, time: Duration) {
        self.scheduling_delay.add(time);
    }

    /// Whether the deadline has passed, outside an untimed wait.
    pub(crate) fn is_overdue(&self) -> bool {
        let deadline =
            Instant(self.deadline.load(Ordering::Relaxed)) + self.scheduling_delay.so_far();
        self.untimed_waits().under_way == 0 && self.run.clock.now_without_stalls() >= deadline
    }

    pub(crate) fn start_untimed_wait(&self) -> WaitOutsideTimeoutGuard<'_, C> {
        self.changes().untimed.under_way += 1;
        WaitOutsideTimeoutGuard(self)
    }
}

/// Ends an untimed wait when it is dropped.
pub(crate) struct WaitOutsideTimeoutGuard<'a, C>(&'a TrialState<C>);

impl<C> Drop for WaitOutsideTimeoutGuard<'_, C> {
    fn drop(&mut self) {
        let untimed = &mut self.0.changes().untimed;
        untimed.under_way -= 1;
        untimed.last_ended_at = Some(self.0.run.clock.now());
    }
}
