//! The scheduler: makes every call to the machine, and keeps the records, the journal and the
//! observers in step with its answers.

mod steps;
mod timeouts;

use std::{mem, sync::Arc};

use trialrun_core::{
    internal::{CaseStops, CostCap, EarlyStop, PendingItems, RecordedItem, Recorder},
    machine::{Action, Config, Growable, Machine, Phase, Stalls, Stop},
    time::Instant,
};

use super::{
    items::Items, observers::Observers, trial_state::SharedRunState, worker_list::WorkerList,
};
use crate::{
    Event, Invalid, Item, Notice, Progress, RunError, Timestamp,
    journal::{JournalWriter, StateMachineCall},
};

/// All the state of a run that its workers change.
pub(super) struct Scheduler<'a, C, O> {
    run: Arc<SharedRunState<C>>,
    config: Config,
    machine: Machine<Growable, PendingItems>,
    /// The latest time that the machine has been told. Threads may bring theirs out of order.
    now: Instant,
    /// When the machine was first seen to be stopped.
    stopped_at: Option<Timestamp>,
    pub workers: WorkerList<C>,
    pub stalls: Stalls,
    limits: Limits,
    items: Items<C, O>,
    planned: u32,
    finished: u32,
    recorder: Recorder,
    pub writer: Option<JournalWriter<O>>,
    observers: Observers<'a, C, O>,
}

/// What may end a run before its last trial.
pub(super) struct Limits {
    pub early_stop: Option<EarlyStop>,
    pub case_stops: Option<CaseStops>,
    pub cost_cap: Option<CostCap>,
}

impl Limits {
    /// Whether the plan is only a budget.
    pub(super) fn may_stop_early(&self) -> bool {
        self.early_stop.is_some() || self.case_stops.is_some()
    }
}

/// What is left of a run when its last item has ended.
pub(super) struct EndOfItems<C, O> {
    /// The items in sequence order, or why the run has no outcome.
    pub items: Result<Vec<Item<C, O>>, RunError>,
    pub notices: Vec<Notice>,
    pub writer: Option<JournalWriter<O>>,
}

impl<'a, C, O> Scheduler<'a, C, O> {
    pub(super) fn new(
        run: Arc<SharedRunState<C>>,
        config: Config,
        pending: PendingItems,
        limits: Limits,
        writer: Option<JournalWriter<O>>,
        observers: Observers<'a, C, O>,
    ) -> Result<Self, Invalid> {
        let planned = pending.planned();
        Ok(Self {
            run,
            config,
            machine: Machine::new(config, pending)?,
            now: Instant(0),
            stopped_at: None,
            workers: WorkerList::new(),
            stalls: Stalls::default(),
            items: Items::with_room_for(if limits.may_stop_early() { 0 } else { planned })?,
            limits,
            planned,
            finished: 0,
            recorder: Recorder::new(config),
            writer,
            observers,
        })
    }

    /// Announces the run, and takes in the items of earlier runs.
    pub(super) fn start(&mut self, warnings: Vec<Notice>, earlier: Vec<RecordedItem<C, O>>) {
        self.emit(Event::Started);
        for warning in warnings {
            self.observers.add_notice(warning, self.progress());
        }
        for RecordedItem { item, finished, .. } in earlier {
            item.attempts().for_each(|attempt| self.recorder.note_duration(&attempt));
            self.limits.cost_cap.iter_mut().for_each(|cap| cap.add_earlier(&item));
            if finished {
                self.count_finished(&item);
                self.emit(Event::Restored(&item));
            }
            self.items.restore(item, finished);
        }
        self.limit_launches();
        self.hold_if_spent();
    }

    /// Whether an item could start or continue now.
    pub(super) fn has_work(&self) -> bool {
        self.machine.has_work()
    }

    pub(super) fn deadline(&self) -> Instant {
        self.machine.deadline().unwrap_or(Instant::NEVER)
    }

    pub(super) fn is_over(&self) -> bool {
        matches!(self.machine.phase(), Phase::Finished | Phase::Stopped(_))
    }

    pub(super) fn is_stopped(&self) -> bool {
        matches!(self.machine.phase(), Phase::Stopping(_) | Phase::Stopped(_))
    }

    /// Whether its calls may take long, because they write a journal or call observers.
    pub(super) fn may_block(&self) -> bool {
        self.writer.is_some() || !self.observers.is_empty()
    }

    /// Whether the journal has put off writing any steps.
    #[inline]
    pub(super) fn has_unwritten_steps(&self) -> bool {
        self.writer.as_ref().is_some_and(JournalWriter::has_unwritten_steps)
    }

    /// Writes those steps.
    pub(super) fn write_journal(&mut self) {
        if self.writer.as_mut().is_some_and(|writer| !writer.write_steps()) {
            self.machine.cancel(self.now);
        }
    }

    #[inline(always)]
    fn count_finished(&mut self, item: &Item<C, O>) {
        self.finished += 1;
        self.limits.early_stop.iter_mut().for_each(|it| it.add(item));
        self.limits.case_stops.iter_mut().for_each(|it| it.add(&self.run.plan, item));
    }

    #[inline(always)]
    fn limit_launches(&mut self) {
        while let Some(case) = self.limits.case_stops.as_mut().and_then(CaseStops::next_to_stop) {
            self.write_call(None, StateMachineCall::StopCase(case.start, case.end));
            self.machine.retain_pending(|pending, next| pending.stop_case(case, next));
        }
        let Some(early_stop) = &mut self.limits.early_stop else { return };
        self.machine.launch_up_to(early_stop.launch_limit(&self.run.plan));
        while let Some(variant) = self.limits.early_stop.as_mut().and_then(EarlyStop::next_to_stop)
        {
            self.machine.retain_pending(|pending, next| pending.stop_variant(variant, next));
            self.write_call(None, StateMachineCall::StopVariant(variant));
        }
    }

    #[inline(always)]
    fn hold_if_spent(&mut self) {
        if let Some(hold) = self.limits.cost_cap.as_ref().and_then(CostCap::hold) {
            self.machine.hold(self.now, hold);
            self.write_call(None, StateMachineCall::Hold(hold));
        }
    }

    /// The steps that workers are doing.
    pub(super) fn steps_under_way(&self) -> impl Iterator<Item = Action> {
        self.workers.busy_slots().filter_map(|slot| self.machine.action_in(slot))
    }

    /// Comes before every call to the machine, so that a cancellation outranks any result that is
    /// reported after it.
    #[inline(always)]
    fn advance_to(&mut self, now: Instant) -> Instant {
        self.now = self.now.max(now);
        if self.run.context.caller_signal().is_canceled() && !self.is_stopped() {
            self.machine.cancel(self.now);
            self.write_call(None, StateMachineCall::Cancel);
        }
        self.note_stop();
        self.now
    }

    #[inline(always)]
    fn note_stop(&mut self) {
        if self.is_stopped() {
            self.stopped_at.get_or_insert(self.run.clock.timestamp(self.now));
        }
    }

    #[inline(always)]
    fn write_call(&mut self, sequence: Option<u32>, call: StateMachineCall) {
        if let Some(writer) = &mut self.writer {
            writer.call(self.now, sequence, call);
        }
    }

    #[inline(always)]
    fn emit(&mut self, event: Event<'_, C, O>) {
        if !self.observers.is_empty() {
            self.observers.emit(event, self.progress());
        }
    }

    fn progress(&self) -> Progress {
        let load = self.machine.load();
        let (running, evaluating) = (load.attempting, load.evaluating + load.backlog);
        let parked = load.live - running - evaluating - load.closing;
        Progress { planned: self.planned, finished: self.finished, running, parked, evaluating }
    }

    pub(super) fn end(&mut self) -> EndOfItems<C, O> {
        // On another thread, the last worker may not have got to this yet.
        self.write_journal();
        let items = self.take_items();
        EndOfItems {
            items,
            notices: mem::take(&mut self.observers.notices),
            writer: self.writer.take(),
        }
    }

    fn take_items(&mut self) -> Result<Vec<Item<C, O>>, RunError> {
        let cleanup = mem::take(&mut self.recorder.cleanup_failures);
        let cause = match (self.machine.phase(), self.recorder.fatal.take()) {
            (Phase::Finished, _) => {
                self.report_stalls();
                return Ok(self.items.take_finished());
            }
            (Phase::Stopped(Stop::Canceled), _) => return Err(RunError::Canceled { cleanup }),
            (Phase::Stopped(Stop::Throttled), Some(error)) => {
                let budget = self.config.throttle_budget;
                format!("throttling would last beyond its budget of {budget:?}: {error}")
            }
            (Phase::Stopped(Stop::Held), _) => {
                let cap = self.limits.cost_cap.as_ref().expect("only the cap holds a run");
                if cap.is_spent() {
                    return Err(RunError::CapSpent { cause: cap.cause(), cleanup });
                }
                cap.cause()
            }
            (_, error) => error.unwrap_or_else(|| "the runtime dropped a worker".into()),
        };
        Err(RunError::Fatal { cause, cleanup })
    }

    fn report_stalls(&mut self) {
        if let Some((longest, sequence)) = self.stalls.worth_reporting(self.now.since(Instant(0))) {
            let (case_id, trial) = self.run.name_of(sequence);
            let (case_id, total) = (case_id.into(), self.stalls.total());
            self.observers
                .add_notice(Notice::Stall { case_id, trial, longest, total }, self.progress());
        }
    }
}
