//! The scheduler: makes every call to the machine, and keeps the records, the journal and the
//! observers in step with its answers.

use std::{mem, ops::Range, sync::Arc, time::Duration};

use trialrun_core::{
    internal::{
        BuildItem, CaseStops, CostCap, EarlyStop, EndedStep, Fact, PendingItems, RecordFact,
        RecordedItem, Recorder, StepResult,
    },
    machine::{
        Action, Adjustment, Config, Growable, Interrupt, Machine, Next, Phase, Ruling, Stalls,
        Step, Stop,
    },
    time::Instant,
};

use super::{
    items::{HAS_ITEM, Items, LiveItem},
    observers::Observers,
    panics::{catch, drop_with},
    trial_state::{SharedRunState, TrialState},
    worker_list::WorkerList,
};
use crate::{
    Error, Event, Invalid, Item, Notice, Progress, RunError, Timestamp,
    journal::{JournalWriter, StateMachineCall, StoredItemFact},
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

/// Adds each fact of a step to the journal, if there is one, and to its item.
struct JournalAndItem<'s, C, O> {
    writer: Option<&'s mut JournalWriter<O>>,
    item: &'s mut Item<C, O>,
}

impl<C, O> RecordFact<O> for JournalAndItem<'_, C, O> {
    #[inline(always)]
    fn add(&mut self, fact: Fact<O>) {
        if let Some(writer) = &mut self.writer {
            writer.add_fact(StoredItemFact::of(&fact));
        }
        self.item.record(fact);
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

    /// Puts a waiting item and its first step in `live`, if the machine allows one.
    #[inline]
    pub(super) fn next_step(&mut self, now: Instant, live: &mut Box<LiveItem<C, O>>) -> bool {
        let now = self.advance_to(now);
        let Some(action) = self.machine.poll(now) else { return false };
        self.items.take(&self.run.plan, action, live);
        self.write_call(Some(action.sequence), StateMachineCall::Poll(action.step));
        if action.step == Step::Attempt && !self.observers.is_empty() {
            self.emit(Event::AttemptStarted(live.item.as_ref().expect(HAS_ITEM)));
        }
        true
    }

    /// Records the step in `live`, which ran for this `time`. If the next step of its item follows at
    /// once, it puts that there and says so. Otherwise it leaves `live` empty.
    ///
    /// Observers are told only once the journal has the step.
    #[inline]
    pub(super) fn finish_step(
        &mut self,
        live: &mut Box<LiveItem<C, O>>,
        time: Range<Instant>,
        trial: &TrialState<C>,
    ) -> bool {
        if self.run.context.has_new_notices() {
            self.take_notices();
        }
        let LiveItem { action, result, item, publications, .. } = &mut **live;
        let (step, item, reports) =
            (action.step, item.as_mut().expect(HAS_ITEM), trial.take_reports());
        self.prepare_output(result);
        let (now, input) = (self.advance_to(time.end), result.input());
        if let Some(cap) = &mut self.limits.cost_cap {
            cap.add_step(step, reports.as_ref().map(|it| it.usage).unwrap_or_default());
            self.hold_if_spent();
        }
        let reply = self.machine.handle(now, action.ticket, input).expect("a step ends once");
        let throttled =
            if reply.ruling == Ruling::Accepted { None } else { refuse(result, reply.ruling) };
        self.note_stop();

        let ended = EndedStep {
            step,
            started_at: self.run.clock.timestamp(time.start),
            duration: time.end.since(time.start),
            reports,
            result: mem::replace(result, StepResult::Done),
            reply: &reply,
            run_stopped_at: self.stopped_at,
        };
        let mut record = JournalAndItem { writer: self.writer.as_mut(), item };
        self.recorder.add(ended, publications, &mut record);
        let is_finished = matches!(reply.next, Next::Finished(_));
        let is_written = self.writer.as_mut().is_none_or(|writer| {
            let call = StateMachineCall::handle(step, input, reply);
            writer.step(time.start..now, call, item, is_finished)
                && (self.observers.is_empty() || writer.write_steps())
        });

        if is_written {
            if is_finished {
                self.count_finished(item);
            }
            if !self.observers.is_empty() {
                self.emit_end_of_step(item, step, throttled, reply.next);
            }
        } else {
            self.machine.cancel(now);
        }
        match reply.next {
            Next::Action(next) => {
                *action = next;
                return true;
            }
            Next::Parked(_) | Next::Queued => self.items.keep_waiting(live),
            Next::Finished(_) => {
                self.limits.cost_cap.iter_mut().for_each(|cap| cap.add_finished(item));
                self.items.finish(live);
                self.limit_launches();
            }
            Next::Dropped => *live = LiveItem::empty(),
        }
        self.hold_if_spent();
        false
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

    fn take_notices(&mut self) {
        for text in self.run.context.take_notices() {
            self.observers.add_notice(Notice::Other(text), self.progress());
        }
    }

    /// Turns an output into JSON for the journal. One that the journal refuses stops the run, since
    /// that is a fault of the output's type and says nothing about quality.
    #[inline(always)]
    fn prepare_output(&mut self, result: &mut StepResult<O>) {
        if let (Some(writer), StepResult::Output(output)) = (&mut self.writer, &*result)
            && let Err(error) = catch(|| writer.prepare_output(output))
        {
            let message = format!("an output does not fit the journal: {}", error.message());
            let refused = mem::replace(result, StepResult::Failed(Error::fatal(message)));
            let _ = drop_with(|| drop(refused));
        }
    }

    fn emit_end_of_step(
        &mut self,
        item: &Item<C, O>,
        step: Step,
        throttled: Option<(Duration, Error)>,
        next: Next,
    ) {
        if step == Step::Attempt {
            self.emit(Event::AttemptEnded(item));
        }
        if let Some((wait, cause)) = throttled {
            self.emit(Event::Throttled(item, wait, &cause));
        }
        match next {
            Next::Action(Action { step: Step::Attempt, .. }) => {
                self.emit(Event::AttemptStarted(item))
            }
            Next::Parked(delay) => self.emit(Event::Parked(item, delay)),
            Next::Finished(_) => self.emit(Event::Finished(item)),
            Next::Action(_) | Next::Queued | Next::Dropped => {}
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

    /// The next step whose time is up.
    pub(super) fn next_interrupt(&mut self, now: Instant) -> Option<Interrupt> {
        let now = self.advance_to(now);
        let interrupt = self.machine.poll_interrupt(now)?;
        let (ticket, call) = match interrupt {
            Interrupt::Signal(ticket) => (ticket, StateMachineCall::Signal),
            Interrupt::Abandon(ticket) => (ticket, StateMachineCall::Abandon),
        };
        self.write_call(self.machine.action_in(ticket.slot).map(|action| action.sequence), call);
        Some(interrupt)
    }

    /// Changes the timeout of the step that this `worker` is doing.
    pub(super) fn adjust_timeout_of(&mut self, worker: u32, now: Instant, change: Adjustment) {
        if let Some(action) = self.action_of(worker) {
            self.adjust_timeout(now, &action, change);
        }
    }

    fn action_of(&self, worker: u32) -> Option<Action> {
        self.machine.action_in(self.workers.slot_of(worker)?)
    }

    /// Changes the timeout of `action`, and tells its trial the new deadline.
    fn adjust_timeout(&mut self, now: Instant, action: &Action, change: Adjustment) {
        let now = self.advance_to(now);
        self.machine.adjust(now, action.ticket, change).expect("the step is under way");
        self.write_call(Some(action.sequence), StateMachineCall::Adjust(change));
        let deadline = self.machine.action_in(action.ticket.slot).map(|action| action.deadline);
        self.workers.doing(action.ticket).trial.set_deadline(deadline.unwrap_or(Instant::NEVER));
    }

    /// Extends the timeout of `action` by the time that it has waited for a thread, or that a
    /// simulation has held it back. Says whether there was any.
    pub(super) fn extend_by_scheduling_delay(&mut self, now: Instant, action: &Action) -> bool {
        let scheduling_delay = &self.workers.doing(action.ticket).trial.scheduling_delay;
        let mut waited = Duration::ZERO;
        if let Some(simulation) = &self.run.simulation {
            waited = scheduling_delay.take_held() + simulation.take_held_time(action.ticket.slot);
        }
        if !self.run.simulation.as_ref().is_some_and(|it| it.has_skipped_a_spin()) {
            waited += scheduling_delay.take(self.run.clock.without_stalls(now));
        }
        if !waited.is_zero() {
            self.adjust_timeout(now, action, Adjustment::Extend(waited));
        }
        !waited.is_zero()
    }

    /// The same for each step that is about to time out.
    pub(super) fn extend_overdue_steps(&mut self, now: Instant) {
        while self.machine.overdue(now).is_some_and(|it| self.extend_by_scheduling_delay(now, &it))
        {
        }
    }

    /// Gives a stall back to every step but that of the `worker` which caused it, if one did.
    pub(super) fn excuse_stall(&mut self, stall: Duration, worker: Option<u32>) {
        let blocker = worker.and_then(|id| self.action_of(id));
        self.machine.excuse(stall, blocker.map(|it| it.ticket)).expect("the step is under way");
        self.write_call(blocker.map(|it| it.sequence), StateMachineCall::Excuse(stall));
        if let Some(blocker) = blocker.filter(|_| self.machine.load().live > 1) {
            self.stalls.add(stall, blocker.sequence);
        }
    }

    /// Observers and the journal hold up every worker, so the time that they have taken `since`
    /// counts toward no timeout. Gives the time now, and how much was given back.
    pub(super) fn excuse_own_time(&mut self, since: Instant) -> (Instant, Duration) {
        let (now, stall) = self.run.clock.read_after(since);
        if let Some(stall) = stall {
            self.excuse_stall(stall, None);
        }
        (now, stall.unwrap_or_default())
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

/// Drops an output that `ruling` has not accepted. If that is a pause, gives its length and cause.
fn refuse<O>(result: &mut StepResult<O>, ruling: Ruling) -> Option<(Duration, Error)> {
    match (&*result, ruling) {
        (StepResult::Failed(cause), Ruling::Throttled(wait)) => return Some((wait, cause.clone())),
        (StepResult::Output(_), _) => {
            let _ = drop_with(|| drop(mem::replace(result, StepResult::Done)));
        }
        _ => {}
    }
    None
}
