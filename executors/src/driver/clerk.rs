//! A worker's visits to the state of the run: to hand in one step and take the next.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{Ordering, fence},
    },
    time::Duration,
};

use trialrun_core::{machine::Adjustment, time::Instant};

use super::{
    desk::{Desk, Setup, State},
    job::{Assignment, Job, Report},
    ledger::Ledger,
    link::{Link, Waits},
};
use crate::Usage;

/// Steps that are always ready would starve the timer and the host runtime, so whoever has the
/// thread gives it up after this long, or after this many steps if the clock is virtual.
pub(super) const SLICE: (Duration, u32) = (Duration::from_micros(500), 4096);

/// The steps that a worker has ended without having to wait.
#[derive(Default)]
pub(super) struct Streak {
    steps: u32,
    until: Instant,
}

impl Streak {
    /// Counts a step that has ended `now`, and says whether the worker should give up the thread.
    #[inline(always)]
    fn is_over(&mut self, now: Instant) -> bool {
        if self.steps == 0 {
            self.until = now + SLICE.0;
        }
        self.steps += 1;
        self.steps >= SLICE.1 || now >= self.until
    }
}

/// A worker's dealings with the state of the run.
pub(super) struct Clerk<'s, 'a, C, O> {
    pub setup: &'s Setup<'a, C, O>,
    id: u32,
    pub link: Arc<Link<C>>,
    /// What the machine has been told of untimed waits.
    told: Waits,
    pub job: Job<C, O>,
    /// Whether the assigned step has been polled.
    pub is_underway: bool,
}

impl<'s, 'a, C, O> Clerk<'s, 'a, C, O> {
    pub(super) fn new(setup: &'s Setup<'a, C, O>, id: u32, link: Arc<Link<C>>) -> Self {
        let job = Job { assignment: None, dossier: None };
        Self { setup, id, link, told: Waits::default(), job, is_underway: false }
    }

    /// Comes for work, if it has been called.
    #[inline(never)]
    pub(super) fn arrive(&mut self, state: &mut State<'a, C, O>) {
        if state.roster.arrive(self.id) {
            let now = self.setup.info.clock.now();
            self.take_next(state, now, false);
        }
    }

    /// Reports the step that has ended, and takes the next.
    #[inline(always)]
    pub(super) fn hand_in(
        &mut self,
        desk: &mut impl Desk<'a, C, O>,
        report: Report<O>,
        streak: &mut Streak,
    ) {
        let usage = if self.link.is_touched() { self.settle_notes(desk) } else { None };
        self.visit(desk, streak, |ledger, ended, job| ledger.hand_in(ended, job, report, usage));
    }

    /// The same for an attempt that gave `output` and left nothing on the link.
    #[inline(always)]
    pub(super) fn hand_in_output(
        &mut self,
        desk: &mut impl Desk<'a, C, O>,
        output: O,
        streak: &mut Streak,
    ) {
        self.visit(
            desk,
            streak,
            #[inline(always)]
            |ledger, ended, job| ledger.hand_in_output(ended, job, output),
        );
    }

    /// One clock reading serves as the end of a step and the start of the next.
    #[inline(always)]
    fn visit<D: Desk<'a, C, O>>(
        &mut self,
        desk: &mut D,
        streak: &mut Streak,
        hand_in: impl FnOnce(&mut Ledger<'a, C, O>, Instant, &mut Job<C, O>),
    ) {
        self.is_underway = false;
        let ended = self.lap(desk);
        if let Some(Assignment { action, .. }) = &self.job.assignment
            && ended >= action.deadline
        {
            let action = *action;
            desk.with(|state| state.extend(ended, action));
        }
        let is_tired = streak.is_over(ended);
        desk.with(
            #[inline(always)]
            |state| {
                // On several threads, the wait for the lock is somebody else's time.
                let is_timed = !D::IS_LOCAL && state.ledger.is_watched();
                let since = if is_timed { self.setup.info.clock.now() } else { ended };
                hand_in(&mut state.ledger, ended, &mut self.job);
                let now = self.excuse_watchers(state, since);
                // One count is the roster's and one is ours. A third is a `Trial` that was kept.
                let is_kept = Arc::strong_count(&self.link) > 2;
                fence(Ordering::Acquire);
                if is_kept || self.link.is_touched() {
                    self.renew_link(state);
                }
                if self.job.assignment.is_none() {
                    self.take_next(state, now, is_tired);
                }
            },
        );
    }

    #[inline(always)]
    fn take_next(&mut self, state: &mut State<'a, C, O>, now: Instant, is_tired: bool) {
        let slot = if is_tired { None } else { state.ledger.take_up(now, &mut self.job) };
        state.roster.assign(self.id, slot);
        self.excuse_watchers(state, now);
    }

    /// Reads the clock after user code has run.
    #[inline(always)]
    fn lap<D: Desk<'a, C, O>>(&self, desk: &mut D) -> Instant {
        let clock = &self.setup.info.clock;
        let (now, stall) = if D::IS_LOCAL { clock.lap() } else { (clock.now(), None) };
        stall.inspect(|&stall| desk.with(|state| state.stalled_by(self.id, stall)));
        now
    }

    /// Observers and the journal hold up every worker, so the time that they have taken `since` is
    /// charged to no step, and that includes the one just assigned. Gives the time after them.
    #[inline(always)]
    fn excuse_watchers(&mut self, state: &mut State<'a, C, O>, since: Instant) -> Instant {
        if !state.ledger.is_watched() {
            return since;
        }
        let (now, stall) = self.setup.info.clock.lap_from(since);
        stall.inspect(|&stall| state.ledger.stalled(stall, None));
        if let Some(Assignment { action, started, .. }) = &mut self.job.assignment {
            (*started, action.deadline) = (now, action.deadline + stall.unwrap_or_default());
        }
        now
    }

    /// Takes in all that a step which has ended left on the link, and gives what it spent.
    #[cold]
    fn settle_notes(&mut self, desk: &mut impl Desk<'a, C, O>) -> Option<Box<Usage>> {
        self.pass_on_waits(desk);
        if let (Some(assignment), Some(restarted_at)) =
            (&mut self.job.assignment, self.told.restarted_at)
        {
            assignment.started = restarted_at;
        }
        let usage = self.link.notes().usage;
        (!usage.is_empty()).then(|| Box::new(usage))
    }

    /// Tells the machine of untimed waits that have begun or ended.
    #[cold]
    pub(super) fn pass_on_waits(&mut self, desk: &mut impl Desk<'a, C, O>) {
        let waits = self.link.waits();
        if mem::replace(&mut self.told, waits) != waits
            && let Some(Assignment { action, .. }) = self.job.assignment
        {
            let now = self.lap(desk);
            let adjustment =
                if waits.underway > 0 { Adjustment::Suspend } else { Adjustment::Restart };
            self.link.queueing.reset();
            self.link.set_deadline(desk.with(|state| state.ledger.adjust(now, action, adjustment)));
        }
    }

    #[cold]
    fn renew_link(&mut self, state: &mut State<'a, C, O>) {
        self.link = Link::new(self.setup.info.clone(), self.link.queueing.clone());
        self.told = Waits::default();
        state.roster.member(self.id).link = self.link.clone();
    }
}
