//! The machine, the records and the journal, kept in step: every call to the machine is made here.

use std::{mem, sync::Arc, time::Duration};

use trialrun_core::{
    machine::{
        Action, Adjustment, Config, Growable, Interrupt, Machine, Next, Phase, Reply, Ruling, Step,
        Stop,
    },
    plan::Place,
    policy::Launch,
    resume::{Launches, Standing},
    time::Instant,
};

use super::{
    audience::Audience,
    facts::{Minutes, Ruled, staged},
    job::{Assignment, Job, Report},
    link::RunInfo,
    shelf::Shelf,
    steering::Steering,
};
use crate::{
    Attempt, Error, Event, Invalid, Item, Notice, Progress, RunError, Usage,
    journal::{Call, Scribe},
};

pub(super) struct Ledger<'a, C, O> {
    info: Arc<RunInfo<C>>,
    config: Config,
    machine: Machine<Growable, Launches>,
    /// The latest time that the machine has been told. Threads may bring theirs out of order.
    now: Instant,
    steering: Option<Steering>,
    shelf: Shelf<C, O>,
    is_watched: bool,
    planned: u32,
    finished: u32,
    minutes: Minutes<O>,
    scribe: Option<Scribe<O>>,
    audience: Audience<'a, C, O>,
}

/// What a ledger holds at the end.
pub(super) struct Closed<C, O> {
    /// The items in sequence order, or why the run has no outcome.
    pub items: Result<Vec<Item<C, O>>, RunError>,
    pub notices: Vec<Notice>,
    pub scribe: Option<Scribe<O>>,
}

impl<'a, C, O> Ledger<'a, C, O> {
    pub(super) fn new(
        info: Arc<RunInfo<C>>,
        config: Config,
        launches: Launches,
        shelf: Shelf<C, O>,
        steering: Option<Steering>,
        scribe: Option<Scribe<O>>,
        audience: Audience<'a, C, O>,
    ) -> Result<Self, Invalid> {
        Ok(Self {
            planned: launches.planned(),
            machine: Machine::new(config, launches)?,
            info,
            config,
            now: Instant(0),
            steering,
            shelf,
            finished: 0,
            is_watched: audience.is_listening() || scribe.is_some(),
            minutes: Minutes::new(config, scribe.is_some()),
            scribe,
            audience,
        })
    }

    /// Announces the run, and takes in the items that earlier runs got to.
    pub(super) fn open(&mut self, warnings: Vec<Notice>, earlier: Vec<Standing<C, O>>) {
        self.emit(Event::Started);
        warnings.into_iter().for_each(|notice| self.audience.advise(notice, self.progress()));
        for Standing { item, finished, .. } in earlier {
            if finished {
                self.finished += 1;
                self.emit(Event::Restored(&item));
            }
            self.shelf.file(item);
        }
        self.steer(None);
    }

    #[inline]
    pub(super) fn has_work(&self) -> bool {
        self.machine.has_work()
    }

    #[inline]
    pub(super) fn deadline(&self) -> Instant {
        self.machine.deadline().unwrap_or(Instant::NEVER)
    }

    #[inline]
    pub(super) fn is_over(&self) -> bool {
        matches!(self.machine.phase(), Phase::Finished | Phase::Stopped(_))
    }

    pub(super) fn is_stopped(&self) -> bool {
        matches!(self.machine.phase(), Phase::Stopping(_) | Phase::Stopped(_))
    }

    /// Whether handing in a report takes time that should not be charged to the next step.
    #[inline]
    pub(super) fn is_watched(&self) -> bool {
        self.is_watched
    }

    /// Takes a waiting item up into the empty `job`, if the machine allows one, and gives its slot.
    #[inline(always)]
    pub(super) fn take_up(&mut self, now: Instant, job: &mut Job<C, O>) -> Option<u32> {
        let now = self.catch_up(now);
        let action = self.machine.poll(now)?;
        let place = self.shelf.locate(&self.info.plan, action);
        if let dossier @ Some(_) = self.shelf.collect(action.ticket.slot) {
            job.dossier = dossier;
        }
        if self.is_watched() {
            self.note_taken(job, place, action.step);
        }
        self.assign(job, Assignment { place, action, started: now });
        Some(action.ticket.slot)
    }

    #[inline(always)]
    fn assign(&mut self, job: &mut Job<C, O>, assignment: Assignment) {
        if assignment.action.step != Step::Attempt && job.dossier.is_none() {
            job.dossier = Some(self.shelf.open(&self.info.plan, assignment.place));
        }
        job.assignment = Some(assignment);
    }

    /// Observers and the journal are shown an item from its dossier.
    fn note_taken(&mut self, job: &mut Job<C, O>, place: Place, step: Step) {
        let dossier = job.dossier.get_or_insert_with(|| self.shelf.open(&self.info.plan, place));
        self.write(Some(place.sequence), Call::Poll(step));
        self.announce(&dossier.item, step);
    }

    /// What [`hand_in`](Self::hand_in) comes to for an attempt that gave `output`, less the detour
    /// if that is all there is to its item.
    #[inline(always)]
    pub(super) fn hand_in_output(&mut self, ended: Instant, job: &mut Job<C, O>, output: O) {
        let Some(Assignment { place, action, started }) = job.assignment else { return };
        let now = self.catch_up(ended);
        if job.dossier.is_some() || !self.machine.finish_if_plain(now, action.ticket) {
            return self.hand_in(ended, job, Report::Output(output), None);
        }
        let RunInfo { plan, clock, .. } = &*self.info;
        let span = clock.timestamp(started)..clock.timestamp(ended);
        // A retry's record lies far back. Read from a branch of its own, it is fetched in good time.
        match (action.attempt > 1).then(|| self.shelf.get_mut(place.sequence)).flatten() {
            Some(retried) => retried.succeed(span, output),
            None => self.shelf.record(plan, place).succeed(span, output),
        }
        job.assignment = None;
        self.steer(Some(place.sequence));
    }

    /// Takes the report of the step in `job`, and leaves the item's next step there, if it goes
    /// straight on.
    #[inline(never)]
    pub(super) fn hand_in(
        &mut self,
        ended: Instant,
        job: &mut Job<C, O>,
        report: Report<O>,
        usage: Option<Box<Usage>>,
    ) {
        let Some(Assignment { place, action, started }) = job.assignment.take() else { return };
        let report = staged(report, self.scribe.as_mut());
        let (now, step, input) = (self.catch_up(ended), action.step, report.input());
        let reply = self.machine.handle(now, action.ticket, input).expect("a step ends once");
        let is_stopped = self.is_stopped();
        let (item, scopes) = match &mut job.dossier {
            Some(dossier) => (&mut dossier.item, &mut dossier.scopes),
            None => (self.shelf.record(&self.info.plan, place), &mut Vec::new()),
        };
        let throttled_by = match (reply.ruling, &report) {
            (Ruling::Throttled(_), Report::Erred(error)) => Some(error.clone()),
            _ => None,
        };
        let ruled = Ruled { step, report, ruling: reply.ruling, usage };
        if step == Step::Attempt {
            let timed =
                Attempt::succeeded(self.info.clock.timestamp(started), ended.since(started));
            self.minutes.attempt(item, timed, ruled);
        } else {
            self.minutes.other(item, scopes, ruled, is_stopped);
        }
        self.minutes.next(item, scopes, reply.next);
        if let Some(dossier) = job.dossier.as_mut().filter(|_| self.is_watched()) {
            let call = Call::handle(step, input, reply);
            self.publish(&mut dossier.item, call, step, reply, throttled_by.as_ref());
        }

        if let Next::Action(action) = reply.next {
            return self.assign(job, Assignment { place, action, started: now });
        }
        match (job.dossier.take(), reply.next) {
            (Some(dossier), Next::Finished(_)) => self.shelf.file(dossier.item),
            (Some(dossier), Next::Parked(_) | Next::Queued) => {
                self.shelf.leave(action.ticket.slot, dossier)
            }
            _ => {}
        }
        if let Next::Finished(_) = reply.next {
            self.steer(Some(place.sequence));
        }
    }

    /// Writes the end of a step to the journal, and only then tells the observers.
    fn publish(
        &mut self,
        item: &mut Item<C, O>,
        call: Call,
        step: Step,
        reply: Reply,
        throttled_by: Option<&Error>,
    ) {
        let is_finished = matches!(reply.next, Next::Finished(_));
        if let (Some(scribe), Some(facts)) = (&mut self.scribe, &mut self.minutes.unwritten) {
            scribe.step((self.now, call), item, (facts, is_finished));
            facts.drain(..).for_each(|fact| item.record(fact));
            if scribe.has_failed() {
                return self.machine.cancel(self.now);
            }
        }
        self.finished += u32::from(is_finished);
        if step == Step::Attempt {
            self.emit(Event::AttemptEnded(item));
        }
        if let (Ruling::Throttled(wait), Some(cause)) = (reply.ruling, throttled_by) {
            self.emit(Event::Throttled(item, wait, cause));
        }
        match reply.next {
            Next::Action(action) => self.announce(item, action.step),
            Next::Parked(delay) => self.emit(Event::Parked(item, delay)),
            Next::Finished(_) => self.emit(Event::Finished(item)),
            Next::Queued | Next::Dropped => {}
        }
    }

    fn announce(&mut self, item: &Item<C, O>, step: Step) {
        if step == Step::Attempt {
            self.emit(Event::AttemptStarted(item));
        }
    }

    #[inline(always)]
    fn steer(&mut self, finished: Option<u32>) {
        let Some(steering) = &mut self.steering else { return };
        match steering.advance(&self.shelf, finished) {
            Launch::UpTo(horizon) => self.machine.launch_up_to(horizon),
            Launch::Stop => self.machine.stop_launching(),
        }
    }

    /// The step that is under way in `slot`.
    pub(super) fn action_in(&self, slot: u32) -> Option<Action> {
        self.machine.action_in(slot)
    }

    /// The step that is about to be timed out.
    pub(super) fn overdue(&self, now: Instant) -> Option<Action> {
        self.machine.overdue(now)
    }

    /// The next step whose time is up.
    pub(super) fn interrupt(&mut self, now: Instant) -> Option<Interrupt> {
        let now = self.catch_up(now);
        let interrupt = self.machine.poll_interrupt(now)?;
        let (ticket, call) = match interrupt {
            Interrupt::Signal(ticket) => (ticket, Call::Signal),
            Interrupt::Abandon(ticket) => (ticket, Call::Abandon),
        };
        self.write(self.action_in(ticket.slot).map(|action| action.sequence), call);
        Some(interrupt)
    }

    /// Gives the new deadline of `action`.
    pub(super) fn adjust(
        &mut self,
        now: Instant,
        action: Action,
        adjustment: Adjustment,
    ) -> Instant {
        let now = self.catch_up(now);
        self.machine.adjust(now, action.ticket, adjustment).expect("the step is under way");
        self.write(Some(action.sequence), Call::Adjust(adjustment));
        self.action_in(action.ticket.slot).map_or(Instant::NEVER, |action| action.deadline)
    }

    /// Notes that the thread was stalled: by the step `culprit`, or by an observer or the journal.
    #[cold]
    pub(super) fn stalled(&mut self, stall: Duration, culprit: Option<Action>) {
        let sequence = culprit.map(|action| action.sequence);
        self.machine.excuse(stall, culprit.map(|it| it.ticket)).expect("the step is under way");
        self.write(sequence, Call::Excuse(stall));
        if let Some(sequence) = sequence.filter(|_| self.machine.load().live > 1) {
            self.audience.note_stall(stall, sequence);
        }
    }

    /// Comes before every call to the machine, so that after any callback cancellation wins.
    #[inline]
    fn catch_up(&mut self, now: Instant) -> Instant {
        self.now = self.now.max(now);
        if self.info.context.0.caller.is_canceled() && !self.is_stopped() {
            self.machine.cancel(self.now);
            self.write(None, Call::Cancel);
        }
        self.now
    }

    fn write(&mut self, sequence: Option<u32>, call: Call) {
        if let Some(scribe) = &mut self.scribe {
            scribe.call(self.now, sequence, call);
        }
    }

    fn emit(&mut self, event: Event<'_, C, O>) {
        if self.audience.is_listening() {
            self.audience.tell(event, self.progress());
        }
    }

    fn progress(&self) -> Progress {
        let (load, Self { planned, finished, .. }) = (self.machine.load(), self);
        let (running, evaluating) = (load.attempting, load.evaluating + load.backlog);
        let parked = load.live - running - evaluating - load.closing;
        Progress { planned: *planned, finished: *finished, running, parked, evaluating }
    }

    pub(super) fn take_scribe(&mut self) -> Option<Scribe<O>> {
        self.scribe.take()
    }

    pub(super) fn close(&mut self) -> Closed<C, O> {
        let items = self.take_items();
        Closed { items, notices: mem::take(&mut self.audience.notices), scribe: self.scribe.take() }
    }

    fn take_items(&mut self) -> Result<Vec<Item<C, O>>, RunError> {
        let cleanup = mem::take(&mut self.minutes.cleanup);
        let cause = match (self.machine.phase(), self.minutes.fatal.take()) {
            (Phase::Finished, _) => None,
            (Phase::Stopped(Stop::Canceled), _) => return Err(RunError::Canceled { cleanup }),
            (Phase::Stopped(Stop::Throttled), Some(error)) => {
                let budget = self.config.throttle_budget;
                Some(format!("throttling would last beyond its budget of {budget:?}: {error}"))
            }
            (_, error) => error.or_else(|| Some("the runtime dropped a worker".into())),
        };
        if let Some(cause) = cause {
            return Err(RunError::Fatal { cause, cleanup });
        }
        if let Some(notice) =
            self.audience.stall_notice(&self.info.plan, self.now.since(Instant(0)))
        {
            self.audience.advise(notice, self.progress());
        }
        Ok(self.shelf.clear())
    }
}
