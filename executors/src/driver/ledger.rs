//! The machine, the records and the journal, kept in step: every call to the machine is made here.

use std::{collections::HashMap, mem, sync::Arc, time::Duration};

use trialrun_core::{
    machine::{
        Action, Adjustment, Config, Growable, Interrupt, Machine, Next, Phase, Reply, Ruling, Step,
        Stop,
    },
    plan::Place,
    policy::{EarlyStop, Launch},
    resume::{Launches, Standing},
    time::Instant,
};

use super::{
    audience::Audience,
    facts::{Minutes, Ruled, staged},
    job::{Assignment, Dossier, Job, Report},
    link::RunInfo,
    table::{put, with_room},
};
use crate::{
    Attempt, Event, Invalid, Item, Notice, Progress, RunError, Usage,
    journal::{Call, Scribe},
};

pub(super) struct Ledger<'a, C, O> {
    info: Arc<RunInfo<C>>,
    config: Config,
    machine: Machine<Growable, Launches>,
    /// The latest time that the machine has been told. Threads may bring theirs out of order.
    now: Instant,
    early_stop: Option<EarlyStop>,
    /// The finished items, by sequence.
    items: Vec<Option<Item<C, O>>>,
    /// The live items that no worker has, by slot.
    waiting: Vec<Option<Job<C, O>>>,
    /// The items that an earlier run left unfinished, by sequence, until they are launched.
    resumed: HashMap<u32, Item<C, O>>,
    /// How far into the order of a run that may stop early those items reach.
    reached: u32,
    /// The case of the item that was launched last, which is where the next is looked for first.
    last_case: u32,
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
        early_stop: Option<EarlyStop>,
        scribe: Option<Scribe<O>>,
        audience: Audience<'a, C, O>,
    ) -> Result<Self, Invalid> {
        let items = with_room(info.plan.len()).map_err(|_| Invalid::Number {
            what: "number of trials",
            expected: "small enough for their results to fit in memory",
            value: info.plan.len().into(),
        })?;
        Ok(Self {
            planned: launches.planned(),
            machine: Machine::new(config, launches)?,
            info,
            config,
            now: Instant(0),
            early_stop,
            items,
            waiting: Vec::new(),
            resumed: HashMap::new(),
            reached: 0,
            last_case: 0,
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
                put(&mut self.items, item.sequence(), || item);
            } else {
                self.resumed.insert(item.sequence(), item);
            }
        }
        let order = self.early_stop.as_ref().map_or(&[][..], EarlyStop::order);
        let last = order.iter().rposition(|sequence| self.resumed.contains_key(sequence));
        self.reached = last.map_or(0, |rank| rank as u32 + 1);
        self.steer_launches();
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

    /// Takes a waiting item up into the empty `assignment`, if the machine allows one, and gives
    /// its slot.
    #[inline(always)]
    pub(super) fn take_up(
        &mut self,
        now: Instant,
        assignment: &mut Option<Assignment<C, O>>,
    ) -> Option<u32> {
        let now = self.catch_up(now);
        let action = self.machine.poll(now)?;
        let waiting = self.waiting.get_mut(action.ticket.slot as usize).and_then(Option::take);
        let Job { place, mut dossier } = match waiting {
            Some(job) => job,
            None => Job {
                place: self
                    .info
                    .plan
                    .locate(action.sequence, Place { case: self.last_case, ..Place::default() }),
                dossier: None,
            },
        };
        if dossier.is_none() {
            self.last_case = place.case;
        }
        if self.is_watched() || !self.resumed.is_empty() {
            dossier = Some(self.note_taken(place, dossier, action.step));
        }
        assignment.get_or_insert_with(|| Assignment {
            job: Job { place, dossier },
            action,
            started: now,
        });
        Some(action.ticket.slot)
    }

    fn note_taken(
        &mut self,
        place: Place,
        dossier: Option<Box<Dossier<C, O>>>,
        step: Step,
    ) -> Box<Dossier<C, O>> {
        let dossier = dossier.unwrap_or_else(|| {
            Dossier::of(
                self.resumed.remove(&place.sequence).unwrap_or_else(|| self.info.plan.item(place)),
            )
        });
        self.write(Some(place.sequence), Call::Poll(step));
        self.announce(&dossier.item, step);
        dossier
    }

    /// Takes the report of the step in `assignment`, and leaves the item's next step there, if it
    /// goes straight on.
    #[inline(always)]
    pub(super) fn hand_in(
        &mut self,
        ended: Instant,
        assignment: &mut Option<Assignment<C, O>>,
        report: Report<O>,
        usage: Option<Box<Usage>>,
    ) {
        let now = self.catch_up(ended);
        match (report, &*assignment, usage) {
            // What `follow_up` would come to for a plain success, less the detour.
            (
                Report::Output(output),
                Some(Assignment { job: Job { place, dossier: None }, action, started }),
                None,
            ) if self.machine.finish_if_plain(now, action.ticket) => {
                let (Place { sequence, case, trial }, RunInfo { plan, clock, .. }) =
                    (*place, &*self.info);
                let span = clock.timestamp(*started)..clock.timestamp(ended);
                let case = plan.cases()[case as usize].clone();
                put(&mut self.items, sequence, || {
                    Item::succeeded(case, (sequence, trial), span, output)
                });
                *assignment = None;
                self.steer_launches();
            }
            (report, _, usage) => self.follow_up(ended, assignment, report, usage),
        }
    }

    #[inline(never)]
    fn follow_up(
        &mut self,
        ended: Instant,
        assignment: &mut Option<Assignment<C, O>>,
        report: Report<O>,
        usage: Option<Box<Usage>>,
    ) {
        let Some(Assignment { job, action, started }) = assignment else { return };
        let report = staged(report, self.scribe.as_mut());
        let (step, slot, input) = (action.step, action.ticket.slot, report.input());
        let reply = self.machine.handle(self.now, action.ticket, input).expect("a step ends once");
        let dossier = job.open(&self.info.plan);
        let ruled = Ruled { step, report, ruling: reply.ruling, usage };
        if step == Step::Attempt {
            let timed =
                Attempt::succeeded(self.info.clock.timestamp(*started), ended.since(*started));
            self.minutes.attempt(&mut dossier.item, timed, ruled);
        } else {
            self.minutes.other(dossier, ruled, self.is_stopped());
        }
        self.minutes.next(dossier, reply.next);
        if self.is_watched() {
            self.publish(&mut dossier.item, Call::handle(step, input, reply), step, reply);
        }

        if let Next::Action(next) = reply.next {
            (*action, *started) = (next, self.now);
        } else if let Some(Assignment { job, .. }) = assignment.take() {
            match (reply.next, job) {
                (Next::Finished(_), Job { place, dossier: Some(dossier) }) => {
                    put(&mut self.items, place.sequence, || dossier.item);
                    self.steer_launches();
                }
                (Next::Dropped, _) => {}
                (_, job) => put(&mut self.waiting, slot, || job),
            }
        }
    }

    /// Writes the end of a step to the journal, and only then tells the observers.
    fn publish(&mut self, item: &mut Item<C, O>, call: Call, step: Step, reply: Reply) {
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
        if let Ruling::Throttled(wait) = reply.ruling {
            self.emit(Event::Throttled(wait));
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
    fn steer_launches(&mut self) {
        let Some(early_stop) = &mut self.early_stop else { return };
        match early_stop.advance(|sequence| self.items.get(sequence as usize)?.as_ref()) {
            Launch::UpTo(horizon) => self.machine.launch_up_to(horizon),
            // What an earlier run began is finished too, or its record would be lost.
            Launch::Stop if !self.resumed.is_empty() => self.machine.launch_up_to(self.reached),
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
        #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
        Ok(mem::take(&mut self.items).into_iter().filter_map(|item| item).collect())
    }
}
