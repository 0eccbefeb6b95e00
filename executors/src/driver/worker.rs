//! A worker: does a step, gives the result to the scheduler, and takes the next step.

use std::{future::poll_fn, mem, pin::pin, sync::Arc, time::Duration};

use trialrun_core::{machine::Adjustment, time::Instant};

use super::{
    items::LiveItem,
    scheduler::Scheduler,
    steps::StepCallbacks,
    trial_state::{TrialState, WaitsOutsideTimeout},
};
use crate::{Error, Trial};

/// Access to the scheduler, which is under a lock.
pub(super) trait SchedulerAccess<'a, C, O> {
    /// Whether all workers are on one thread, so that one of them can stall the others.
    const IS_LOCAL: bool;

    /// Whether the run still exists. Another thread can drop it while a worker is busy.
    fn is_running(&self) -> bool {
        true
    }

    fn with<R>(&self, call: impl FnOnce(&mut Scheduler<'a, C, O>) -> R) -> R;
}

/// How much longer a worker or a pool may keep its thread. Steps that are always ready would
/// otherwise starve the timer and the rest of the program.
pub(super) struct TimeSlice {
    until: Instant,
    /// A virtual clock does not move while anything is ready, so the uses are counted too.
    uses_left: u32,
}

impl TimeSlice {
    #[inline]
    pub(super) fn starting(now: Instant) -> Self {
        Self { until: now + Duration::from_micros(500), uses_left: 4096 }
    }

    /// Counts a step or a poll that has ended `now`, and says whether the slice is over.
    #[inline]
    pub(super) fn is_over_after_use(&mut self, now: Instant) -> bool {
        self.uses_left = self.uses_left.saturating_sub(1);
        self.uses_left == 0 || now >= self.until
    }
}

/// The worker that has this ID and this state in the worker list. It never ends: its pool drops it.
pub(super) async fn work<'a, C, O, Fut: Future<Output = Result<O, Error>>>(
    scheduler: &impl SchedulerAccess<'a, C, O>,
    callbacks: &StepCallbacks<'a, C, O>,
    task: &impl Fn(Trial<C>) -> Fut,
    id: u32,
    mut trial: Arc<TrialState<C>>,
) {
    let (mut worker, mut live) = (Worker::new(scheduler, callbacks, id), LiveItem::empty());
    loop {
        let mut has_step = worker.take_item_if_woken(&mut live);
        while has_step && scheduler.is_running() {
            trial.start(&live.action, live.case);
            {
                let mut step = pin!(callbacks.run_step(task, &trial, &mut live));
                poll_fn(|cx| {
                    let polled = step.as_mut().poll(cx);
                    worker.after_poll(&trial, polled.is_pending());
                    polled
                })
                .await;
            }
            has_step = worker.finish_step(&mut trial, &mut live);
        }
        // The pool wakes an idle worker when an item is waiting.
        worker.before_waiting();
        futures::pending!();
    }
}

struct Worker<'s, 'a, C, O, S> {
    scheduler: &'s S,
    callbacks: &'s StepCallbacks<'a, C, O>,
    id: u32,
    /// When the step under way started.
    started: Instant,
    /// What the machine has been told of that step's untimed waits.
    reported_waits: WaitsOutsideTimeout,
    /// From the end of the first step since it last gave the thread back.
    slice: Option<TimeSlice>,
    /// Whether the journal may have yet to write a step that it has reported.
    has_unwritten_steps: bool,
}

impl<'s, 'a, C, O, S: SchedulerAccess<'a, C, O>> Worker<'s, 'a, C, O, S> {
    fn new(scheduler: &'s S, callbacks: &'s StepCallbacks<'a, C, O>, id: u32) -> Self {
        let (started, reported_waits, slice, has_unwritten_steps) = Default::default();
        Self { scheduler, callbacks, id, started, reported_waits, slice, has_unwritten_steps }
    }

    fn take_item_if_woken(&mut self, live: &mut Box<LiveItem<C, O>>) -> bool {
        self.scheduler.with(|scheduler| {
            scheduler.workers.accept_wake_up(self.id)
                && self.take_waiting_item(scheduler, live, self.callbacks.run.clock.now())
        })
    }

    #[inline]
    fn after_poll(&mut self, trial: &TrialState<C>, is_pending: bool) {
        if trial.is_changed() {
            self.report_untimed_waits(trial);
        }
        if is_pending {
            self.before_waiting();
        }
    }

    /// It is about to give the thread back.
    fn before_waiting(&mut self) {
        self.slice = None;
        if mem::take(&mut self.has_unwritten_steps) {
            self.scheduler.with(|scheduler| {
                let since = self.callbacks.run.clock.now();
                scheduler.write_journal();
                scheduler.excuse_own_time(since);
            });
        }
    }

    /// Reports the step in `live`, and puts the next step of the same item there. If there is none, it
    /// takes another item unless its slice is over. Says whether it has a step.
    ///
    /// One clock reading serves as the end of one step and the start of the next.
    fn finish_step(
        &mut self,
        trial: &mut Arc<TrialState<C>>,
        live: &mut Box<LiveItem<C, O>>,
    ) -> bool {
        let started = self.reported_waits.last_ended_at.unwrap_or(self.started);
        let ended = self.read_clock();
        let slice = self.slice.get_or_insert_with(|| TimeSlice::starting(ended));
        let may_continue = !slice.is_over_after_use(ended);
        self.scheduler.with(|scheduler| {
            // On several threads, the wait for the lock is not this worker's doing.
            let has_waited = !S::IS_LOCAL && scheduler.may_block();
            let since = if has_waited { self.callbacks.run.clock.now() } else { ended };
            if ended >= live.action.deadline {
                scheduler.extend_by_scheduling_delay(ended, &live.action);
            }
            let goes_on = scheduler.finish_step(live, started..ended, trial);
            self.has_unwritten_steps = scheduler.has_unwritten_steps();
            if !trial.is_reusable() {
                self.replace_state(scheduler, trial);
            }
            self.start_step(scheduler, live, since);
            if !goes_on && !may_continue {
                scheduler.workers.assign(self.id, None);
            }
            goes_on || may_continue && self.take_waiting_item(scheduler, live, self.started)
        })
    }

    #[cold]
    fn replace_state(
        &mut self,
        scheduler: &mut Scheduler<'_, C, O>,
        trial: &mut Arc<TrialState<C>>,
    ) {
        *trial = TrialState::new(trial.run.clone(), trial.scheduling_delay.clone());
        self.reported_waits = WaitsOutsideTimeout::default();
        scheduler.workers.get(self.id).trial = trial.clone();
    }

    fn take_waiting_item(
        &mut self,
        scheduler: &mut Scheduler<'_, C, O>,
        live: &mut Box<LiveItem<C, O>>,
        now: Instant,
    ) -> bool {
        let has_step = scheduler.next_step(now, live);
        scheduler.workers.assign(self.id, has_step.then_some(live.action.ticket.slot));
        self.start_step(scheduler, live, now);
        has_step
    }

    /// Notes when the step in `live` starts. The scheduler has been busy `since` then.
    #[inline]
    fn start_step(
        &mut self,
        scheduler: &mut Scheduler<'_, C, O>,
        live: &mut LiveItem<C, O>,
        since: Instant,
    ) {
        self.started = since;
        if scheduler.may_block() {
            let (now, stall) = scheduler.excuse_own_time(since);
            (self.started, live.action.deadline) = (now, live.action.deadline + stall);
        }
    }

    /// Reads the clock after user code has run, which on a shared thread may have been a stall.
    #[inline]
    fn read_clock(&self) -> Instant {
        let clock = &self.callbacks.run.clock;
        if !S::IS_LOCAL {
            return clock.now();
        }
        let (now, stall) = clock.read_after(clock.last_reading());
        if let Some(stall) = stall {
            self.scheduler.with(|scheduler| scheduler.excuse_stall(stall, Some(self.id)));
        }
        now
    }

    /// Tells the machine of untimed waits that have begun or ended.
    fn report_untimed_waits(&mut self, trial: &TrialState<C>) {
        let waits = trial.untimed_waits();
        if mem::replace(&mut self.reported_waits, waits) != waits {
            let now = self.read_clock();
            let change =
                if waits.under_way > 0 { Adjustment::Suspend } else { Adjustment::Restart };
            trial.scheduling_delay.reset();
            self.scheduler.with(|scheduler| scheduler.adjust_timeout_of(self.id, now, change));
        }
    }
}
