//! A worker: does a step, gives the result to the scheduler, and takes the next step.

use std::{
    mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use trialrun_core::{
    machine::{Action, Adjustment},
    time::Instant,
};

use super::{
    items::LiveItem,
    scheduler::{Assignment, CompletedStep, Scheduler},
    steps::{StepCallbacks, StepOutput},
    trial_state::{TrialState, WaitsOutsideTimeout},
};
use crate::{Error, Trial};

/// Access to the scheduler: direct on one thread, and under a lock on several.
pub(super) trait SchedulerAccess<'a, C, O> {
    /// Whether all workers are on one thread, so that one of them can stall the others.
    const IS_LOCAL: bool;

    /// Whether the run still exists. Another thread can drop it while a worker is busy.
    fn is_running(&self) -> bool {
        true
    }

    fn with<R>(&mut self, call: impl FnOnce(&mut Scheduler<'a, C, O>) -> R) -> R;
}

/// How much longer a worker or a pool may keep its thread. Steps that are always ready would
/// otherwise starve the timer and the rest of the program.
pub(super) struct TimeSlice {
    until: Instant,
    /// A virtual clock does not move while anything is ready, so the uses are counted too.
    uses_left: u32,
}

impl TimeSlice {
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

/// A [`Worker`], without the type of its futures.
pub(super) trait AnyWorker<'a, C, O> {
    /// Does steps until one has to wait, which then wakes `cx`, or until the worker is idle.
    fn poll(&mut self, scheduler: &mut impl SchedulerAccess<'a, C, O>, cx: &mut Context<'_>);
}

/// The worker that has this ID and this state in the worker list.
pub(super) fn new_worker<'a, C, O, Fut: Future<Output = Result<O, Error>>>(
    callbacks: &StepCallbacks<'a, C, O>,
    task: &impl Fn(Trial<C>) -> Fut,
    id: u32,
    trial: Arc<TrialState<C>>,
) -> impl AnyWorker<'a, C, O> {
    Worker {
        id,
        trial,
        reported_waits: WaitsOutsideTimeout::default(),
        current: None,
        run_step: move |action, trial, live| callbacks.run_step(task, action, trial, live),
        step: Box::pin(None),
    }
}

struct Worker<C, Run, Step> {
    id: u32,
    trial: Arc<TrialState<C>>,
    /// What the machine has been told of the step's untimed waits.
    reported_waits: WaitsOutsideTimeout,
    /// The step under way, and when it started.
    current: Option<(Action, Instant)>,
    run_step: Run,
    /// The future of that step. Each takes the place of the last, so it needs no allocation.
    step: Pin<Box<Option<Step>>>,
}

impl<'a, C, O, Run, Step> AnyWorker<'a, C, O> for Worker<C, Run, Step>
where
    Run: Fn(Action, Arc<TrialState<C>>, Box<LiveItem<C, O>>) -> Step,
    Step: Future<Output = StepOutput<C, O>>,
{
    fn poll(&mut self, scheduler: &mut impl SchedulerAccess<'a, C, O>, cx: &mut Context<'_>) {
        if self.current.is_none() {
            scheduler.with(|scheduler| {
                if scheduler.workers.accept_wake_up(self.id) {
                    self.take_waiting_item(scheduler, self.trial.run.clock.now());
                }
            });
        }
        let mut slice = None;
        while scheduler.is_running()
            && let Some((action, started)) = self.current
            && let Some(step) = self.step.as_mut().as_pin_mut()
            && let Poll::Ready((live, result)) = step.poll(cx)
        {
            let (mut usage, mut annotations) = (None, Vec::new());
            if self.trial.is_changed() {
                self.report_untimed_waits(scheduler);
                let mut changes = self.trial.changes();
                usage = Some(changes.usage).filter(|usage| !usage.is_empty()).map(Box::new);
                annotations = mem::take(&mut changes.annotations);
            }
            let started = self.reported_waits.last_ended_at.unwrap_or(started);
            let ended = self.read_clock(scheduler);
            let slice = slice.get_or_insert_with(|| TimeSlice::starting(ended));
            let may_continue = !slice.is_over_after_use(ended);
            let done = CompletedStep { action, live, started, ended, result, usage, annotations };
            self.finish_step(scheduler, done, may_continue);
        }
        if self.trial.is_changed() {
            self.report_untimed_waits(scheduler);
        }
    }
}

impl<C, O, Run, Step> Worker<C, Run, Step>
where
    Run: Fn(Action, Arc<TrialState<C>>, Box<LiveItem<C, O>>) -> Step,
    Step: Future<Output = StepOutput<C, O>>,
{
    /// Reports `done`, and takes the next step of the same item. If there is none, it takes another
    /// item if it `may_continue`. One clock reading serves as the end of one step and the start of
    /// the next.
    fn finish_step<'a, S: SchedulerAccess<'a, C, O>>(
        &mut self,
        scheduler: &mut S,
        done: CompletedStep<C, O>,
        may_continue: bool,
    ) {
        self.current = None;
        scheduler.with(|scheduler| {
            // On several threads, the wait for the lock is not this worker's doing.
            let has_waited = !S::IS_LOCAL && scheduler.may_block();
            let since = if has_waited { self.trial.run.clock.now() } else { done.ended };
            if done.ended >= done.action.deadline {
                scheduler.extend_by_scheduling_delay(done.ended, &done.action);
            }
            let next = scheduler.finish_step(done);
            if !self.trial.is_reusable() {
                self.trial =
                    TrialState::new(self.trial.run.clone(), self.trial.scheduling_delay.clone());
                self.reported_waits = WaitsOutsideTimeout::default();
                scheduler.workers.get(self.id).trial = self.trial.clone();
            }
            match self.start_step(scheduler, next, since) {
                _ if self.current.is_some() => {}
                now if may_continue => self.take_waiting_item(scheduler, now),
                _ => scheduler.workers.assign(self.id, None),
            }
        });
    }

    fn take_waiting_item(&mut self, scheduler: &mut Scheduler<'_, C, O>, now: Instant) {
        let next = scheduler.next_step(now);
        scheduler.workers.assign(self.id, next.as_ref().map(|(action, _)| action.ticket.slot));
        self.start_step(scheduler, next, now);
    }

    /// Starts `next`, if there is such a step, and gives the time. Observers and the journal hold
    /// up every worker, so the time that they have taken `since` counts toward no timeout.
    fn start_step(
        &mut self,
        scheduler: &mut Scheduler<'_, C, O>,
        next: Option<Assignment<C, O>>,
        since: Instant,
    ) -> Instant {
        let clock = &self.trial.run.clock;
        let (now, stall) =
            if scheduler.may_block() { clock.read_after(since) } else { (since, None) };
        if let Some(stall) = stall {
            scheduler.excuse_stall(stall, None);
        }
        if let Some((mut action, live)) = next {
            action.deadline = action.deadline + stall.unwrap_or_default();
            self.current = Some((action, now));
            self.trial.start(&action);
            self.step.set(Some((self.run_step)(action, self.trial.clone(), live)));
        }
        now
    }

    /// Reads the clock after user code has run, which on a shared thread may have been a stall.
    fn read_clock<'a, S: SchedulerAccess<'a, C, O>>(&self, scheduler: &mut S) -> Instant {
        let clock = &self.trial.run.clock;
        if !S::IS_LOCAL {
            return clock.now();
        }
        let (now, stall) = clock.read_after(clock.last_reading());
        if let Some(stall) = stall {
            scheduler.with(|scheduler| scheduler.excuse_stall(stall, Some(self.id)));
        }
        now
    }

    /// Tells the machine of untimed waits that have begun or ended.
    fn report_untimed_waits<'a>(&mut self, scheduler: &mut impl SchedulerAccess<'a, C, O>) {
        let waits = self.trial.untimed_waits();
        if mem::replace(&mut self.reported_waits, waits) != waits
            && let Some((action, _)) = self.current
        {
            let now = self.read_clock(scheduler);
            let change =
                if waits.under_way > 0 { Adjustment::Suspend } else { Adjustment::Restart };
            self.trial.scheduling_delay.reset();
            scheduler.with(|scheduler| scheduler.adjust_timeout(now, &action, change));
        }
    }
}
