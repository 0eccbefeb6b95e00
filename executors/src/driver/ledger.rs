//! The machine and the records, kept in step: every call to the one and every fact for the other
//! goes through here.

use std::{mem, ops::Range, sync::Arc, time::Duration};

use trialrun_core::{
    machine::{
        Action, Adjustment, Config, Growable, Interrupt, Machine, Next, Phase, Reply, Ruling, Step,
        Stop,
    },
    plan::Place,
    record::Fact,
    time::Instant,
};

use super::{
    catch::catch,
    facts::{Failures, error_of, scope_verb},
    job::{Assignment, Job, Report},
    link::RunInfo,
};
use crate::{
    Attempt, Event, Failure, FailureCode, Invalid, Item, Notice, Progress, RunError, Usage,
    observe::Observer,
};

pub(super) struct Ledger<'a, C, O> {
    info: Arc<RunInfo<C>>,
    config: Config,
    machine: Machine<Growable, Range<u32>>,
    /// The finished items, by sequence.
    items: Vec<Option<Item<C, O>>>,
    finished: u32,
    /// The live items that no worker has, by slot.
    waiting: Vec<Option<Job<C, O>>>,
    last_launched: Place,
    failures: Failures,
    observers: Vec<Observer<'a, C, O>>,
    pub notices: Vec<Notice>,
    /// The longest stall with its item, and all stalls together.
    stalls: (Option<(Duration, u32)>, Duration),
    /// Why the run was stopped, unless the caller did that.
    cause: Option<String>,
    cleanup: Vec<Failure>,
}

impl<'a, C, O> Ledger<'a, C, O> {
    pub(super) fn new(
        info: Arc<RunInfo<C>>,
        config: Config,
        observers: Vec<Observer<'a, C, O>>,
        notices: Vec<Notice>,
    ) -> Result<Self, Invalid> {
        let (planned, mut items) = (info.plan.len(), Vec::new());
        items.try_reserve_exact(planned as usize).map_err(|_| Invalid::Number {
            what: "number of trials",
            expected: "small enough for their results to fit in memory",
            value: planned.into(),
        })?;
        let mut ledger = Self {
            machine: Machine::new(config, 0..planned)?,
            info,
            config,
            items,
            finished: 0,
            waiting: Vec::new(),
            last_launched: Place::default(),
            failures: Failures::default(),
            observers,
            notices: Vec::new(),
            stalls: (None, Duration::ZERO),
            cause: None,
            cleanup: Vec::new(),
        };
        ledger.emit(Event::Started);
        notices.into_iter().for_each(|notice| ledger.notice(notice));
        Ok(ledger)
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

    /// Whether handing in a report runs code whose time should not be charged to the next step.
    #[inline]
    pub(super) fn is_watched(&self) -> bool {
        !self.observers.is_empty()
    }

    /// Takes up a waiting item, if the machine allows one.
    #[inline]
    pub(super) fn take_up(&mut self, now: Instant) -> Option<Assignment<C, O>> {
        self.heed_caller(now);
        let action = self.machine.poll(now)?;
        let waiting = self.waiting.get_mut(action.ticket.slot as usize).and_then(Option::take);
        let job = waiting.unwrap_or_else(|| {
            let place = self.info.plan.locate(action.sequence, self.last_launched);
            self.last_launched = place;
            Job { item: self.info.plan.item(place), place, held: None }
        });
        Some(self.assign(now, job, action))
    }

    /// Takes the report of a step, and gives the item back if it goes straight on.
    #[inline]
    pub(super) fn hand_in(
        &mut self,
        now: Instant,
        mut done: Assignment<C, O>,
        report: Report<O>,
        usage: Option<Box<Usage>>,
    ) -> Option<Assignment<C, O>> {
        self.heed_caller(now);
        let Reply { ruling, next } = self
            .machine
            .handle(now, done.action.ticket, report.input())
            .expect("a worker reports each step once");
        match done.action.step {
            Step::Attempt => self.record_attempt(now, &mut done, ruling, report, usage),
            step => self.record_other(&mut done.job, step, ruling, report, usage),
        }
        let Assignment { mut job, action, .. } = done;
        match next {
            Next::Action(next) => return Some(self.assign(now, job, next)),
            Next::Finished(_) => self.finish(job),
            Next::Parked(delay) => {
                job.item.record(Fact::Retrying(delay));
                self.emit(Event::Parked(&job.item, delay));
                put(&mut self.waiting, action.ticket.slot, job);
            }
            Next::Queued => put(&mut self.waiting, action.ticket.slot, job),
            Next::Dropped => {}
        }
        None
    }

    #[inline]
    fn assign(&mut self, now: Instant, job: Job<C, O>, action: Action) -> Assignment<C, O> {
        if action.step == Step::Attempt {
            self.emit(Event::AttemptStarted(&job.item));
        }
        Assignment { job, action, started: now }
    }

    #[inline]
    fn record_attempt(
        &mut self,
        now: Instant,
        Assignment { job, started, .. }: &mut Assignment<C, O>,
        ruling: Ruling,
        report: Report<O>,
        usage: Option<Box<Usage>>,
    ) {
        let started_at = self.info.clock.timestamp(*started);
        let attempt = Attempt { usage, ..Attempt::succeeded(started_at, now.since(*started)) };
        match (ruling, report) {
            (Ruling::Accepted, Report::Output(output)) => {
                job.item.record(Fact::Attempted(attempt, Some(output)));
            }
            (_, report) => {
                let error = error_of(report, ruling, self.config.timeout);
                let failure = Some(self.failures.of_attempt(ruling, &error));
                job.item.record(Fact::Attempted(Attempt { failure, ..attempt }, None));
                match ruling {
                    Ruling::Throttled(wait) => {
                        job.item.record(Fact::Retrying(wait));
                        self.emit(Event::Throttled(wait));
                    }
                    Ruling::Fatal => self.note_cause(error.message()),
                    _ => {}
                }
            }
        }
        self.emit(Event::AttemptEnded(&job.item));
    }

    fn record_other(
        &mut self,
        job: &mut Job<C, O>,
        step: Step,
        ruling: Ruling,
        report: Report<O>,
        usage: Option<Box<Usage>>,
    ) {
        if let Some(usage) = usage {
            job.item.record(Fact::Spent(*usage));
        }
        if ruling == Ruling::Accepted {
            if let Report::Metrics(metrics) = report {
                job.item.record(Fact::Evaluated(metrics));
            }
            return;
        }
        let timeout = match step {
            Step::Evaluate => self.config.evaluation_timeout,
            _ => Some(self.config.cleanup_timeout),
        };
        let error = error_of(report, ruling, timeout);
        let of_scope =
            scope_verb(step).and_then(|(scope, verb)| job.scope_erred(scope, verb, &error));
        let failure = match (ruling, step, of_scope) {
            (Ruling::Fatal, _, of_scope) => {
                return self
                    .note_cause(of_scope.as_ref().map_or(error.message(), Failure::message));
            }
            (_, Step::Abort(_) | Step::Dispose(_), of_scope) if self.is_stopped() => {
                return self.cleanup.extend(of_scope);
            }
            (Ruling::Interrupted, ..) => return,
            (Ruling::Blocked, _, Some(of_scope)) => {
                let code = FailureCode::ItemScopePrerequisiteFailed;
                Failure::new(code, error.type_name(), of_scope.message())
            }
            (_, Step::Evaluate, _) => error.into_failure(FailureCode::EvaluationFailed),
            (_, Step::AskRetry, _) => error.into_failure(FailureCode::RetryPolicyFailed),
            _ => return,
        };
        job.item.record(Fact::Failed(failure));
    }

    #[inline]
    fn finish(&mut self, Job { mut item, held, .. }: Job<C, O>) {
        if let Some(held) = held.filter(|held| !held.scopes.is_empty()) {
            let publications = held.scopes.into_iter().map(|scoped| scoped.publishing.finish());
            item.record(Fact::Published(publications.collect()));
        }
        self.finished += 1;
        self.emit(Event::Finished(&item));
        put(&mut self.items, item.sequence(), item);
    }

    /// The next step whose time is up.
    pub(super) fn interrupt(&mut self, now: Instant) -> Option<Interrupt> {
        self.heed_caller(now);
        self.machine.poll_interrupt(now)
    }

    pub(super) fn adjust(&mut self, now: Instant, action: Action, adjustment: Adjustment) {
        self.machine.adjust(now, action.ticket, adjustment).expect("the step is under way");
    }

    /// Notes that the thread was stalled: by the step `culprit`, or else by an observer.
    #[cold]
    pub(super) fn stalled(&mut self, stall: Duration, culprit: Option<Action>) {
        let ticket = culprit.map(|action| action.ticket);
        self.machine.excuse(stall, ticket).expect("the step is under way");
        if let Some(culprit) = culprit.filter(|_| self.machine.load().live > 1) {
            let (longest, total) = self.stalls;
            self.stalls = (longest.max(Some((stall, culprit.sequence))), total + stall);
        }
    }

    /// Checked before every call to the machine, so that after any callback cancellation wins.
    #[inline]
    fn heed_caller(&mut self, now: Instant) {
        if self.info.context.0.caller.is_canceled() && !self.is_stopped() {
            self.machine.cancel(now);
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        matches!(self.machine.phase(), Phase::Stopping(_) | Phase::Stopped(_))
    }

    #[cold]
    fn note_cause(&mut self, message: &str) {
        let budget = self.config.throttle_budget;
        self.cause = Some(match self.machine.phase() {
            Phase::Stopping(Stop::Throttled) | Phase::Stopped(Stop::Throttled) => {
                format!("throttling would last beyond its budget of {budget:?}: {message}")
            }
            _ => message.into(),
        });
    }

    #[inline]
    fn emit(&mut self, event: Event<'_, C, O>) {
        if !self.observers.is_empty() {
            self.tell_observers(event);
        }
    }

    fn tell_observers(&mut self, event: Event<'_, C, O>) {
        let load = self.machine.load();
        let (running, evaluating) = (load.attempting, load.evaluating + load.backlog);
        let parked = load.live - running - evaluating - load.closing;
        let (planned, finished) = (self.info.plan.len(), self.finished);
        let progress = Progress { planned, finished, running, parked, evaluating };
        self.observers.retain_mut(|observer| {
            let told = catch(|| {
                observer(event, progress);
                Ok(())
            });
            let notice = |error: crate::Error| Notice::ObserverFailed(error.message().into());
            told.map_err(|error| self.notices.push(notice(error))).is_ok()
        });
    }

    fn notice(&mut self, notice: Notice) {
        self.emit(Event::Notice(&notice));
        self.notices.push(notice);
    }

    /// The items in sequence order, or why the run has no outcome.
    pub(super) fn close(&mut self) -> Result<Vec<Item<C, O>>, RunError> {
        let cleanup = mem::take(&mut self.cleanup);
        match (self.machine.phase(), self.cause.take()) {
            (_, Some(cause)) => return Err(RunError::Fatal { cause, cleanup }),
            (Phase::Finished, None) => {}
            (Phase::Running, None) => {
                let cause = "the runtime dropped a worker".into();
                return Err(RunError::Fatal { cause, cleanup });
            }
            _ => return Err(RunError::Canceled { cleanup }),
        }
        // Less than this is what a busy machine does to any thread.
        let noticeable =
            (self.info.clock.last().since(Instant(0)) / 10).max(Duration::from_millis(50));
        if let (Some((longest, sequence)), total) = self.stalls
            && (total >= noticeable || longest >= Duration::from_millis(250))
        {
            let Place { case, trial, .. } = self.info.plan.locate(sequence, Place::default());
            let case_id = self.info.plan.cases()[case as usize].id.clone();
            self.notice(Notice::Stall { case_id, trial, longest, total });
        }
        #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
        let items = mem::take(&mut self.items).into_iter().filter_map(|item| item).collect();
        Ok(items)
    }
}

/// Stores `value` at `index`, growing `table` to reach it.
#[inline]
pub(super) fn put<T>(table: &mut Vec<Option<T>>, index: u32, value: T) {
    match table.get_mut(index as usize) {
        Some(entry) => *entry = Some(value),
        None => {
            table.resize_with(index as usize, || None);
            table.push(Some(value));
        }
    }
}
