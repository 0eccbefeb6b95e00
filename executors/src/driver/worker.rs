//! A worker: does a step, hands it in, and gets the next.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use parking_lot::MutexGuard;
use trialrun_core::{
    machine::{Action, Adjustment, Step},
    plan::Place,
    time::Instant,
};

use super::{
    catch::catch,
    job::{Assignment, Dossier, Report, Scoped, in_context},
    link::Link,
    shared::{Shared, State},
};
use crate::{Error, Trial, runtime::BoxFuture};

/// Steps that are always ready would starve the timer and the host runtime, so whoever has the
/// thread gives it up after this long, or after this many steps if the clock is virtual.
pub(super) const SLICE: (Duration, u32) = (Duration::from_micros(500), 4096);

/// Works until it is dropped.
pub(super) async fn work<C, O, T, Fut>(mut worker: Worker<'_, C, O>, task: &T)
where
    T: Fn(Trial<C>) -> Fut,
    Fut: Future<Output = Result<O, Error>>,
{
    let mut assignment = None;
    loop {
        let Some(current) = &mut assignment else {
            assignment = Some(poll_fn(|_| worker.arrive()).await);
            continue;
        };
        let report = if current.action.step == Step::Attempt {
            let Assignment { job, action, .. } = current;
            let trial = worker.trial(job.place, action, job.dossier.as_deref());
            let scopes = job.dossier.as_mut().map_or(&mut [][..], |it| &mut it.scopes);
            let attempt = pin!(Some(async { task(trial).await }));
            Report::of(worker.watch(action, scopes, attempt).await, Report::Output)
        } else {
            worker.perform(current).await
        };
        worker.hand_in(&mut assignment, report);
    }
}

pub(super) struct Worker<'a, C, O> {
    pub shared: Arc<Shared<'a, C, O>>,
    id: u32,
    link: Arc<Link<C>>,
    /// Whether workers must call each other and the supervisor, as no pool is there to look.
    threaded: bool,
    /// When the steps that have ended without a wait began, and how many they are.
    streak: (Instant, u32),
    /// The untimed waits that the machine has been told of.
    told: (bool, Option<Instant>),
}

impl<'a, C, O> Worker<'a, C, O> {
    pub(super) fn hire(
        shared: Arc<Shared<'a, C, O>>,
        waker: std::task::Waker,
        threaded: bool,
    ) -> Self {
        let (id, link) = shared.hire(waker);
        Self { shared, id, link, threaded, streak: Default::default(), told: Default::default() }
    }

    #[inline(always)]
    pub(super) fn trial(
        &self,
        place: Place,
        action: &Action,
        dossier: Option<&Dossier<C, O>>,
    ) -> Trial<C> {
        Trial {
            link: self.link.clone(),
            place,
            attempt: action.attempt,
            deadline: self.shared.info.clock.less_stalls(action.deadline),
            features: dossier.and_then(|dossier| dossier.features.clone()),
        }
    }

    /// Awaits user code within the active `scopes`, and gives `None` if the machine abandons it.
    /// It is polled at least once.
    #[inline(always)]
    pub(super) fn watch<'w, T, F: Future<Output = Result<T, Error>>>(
        &'w mut self,
        action: &'w Action,
        scopes: &'w mut [Scoped<C, O>],
        mut step: Pin<&'w mut Option<F>>,
    ) -> impl Future<Output = Option<Result<T, Error>>> + use<'w, 'a, C, O, T, F> {
        let mut fault = self.fault(action);
        poll_fn(move |cx| {
            let mut poll = || poll_step(cx, &mut fault, step.as_mut());
            let polled = catch(|| {
                Ok(if scopes.is_empty() { poll() } else { in_context(scopes, &mut poll) })
            });
            match polled {
                Ok(Poll::Ready(result)) => Poll::Ready(Some(result)),
                Err(panic) => Poll::Ready(Some(Err(panic))),
                Ok(Poll::Pending) if self.link.is_touched() && self.read_notes(action) => {
                    // Its destructor is user code too, and the step has failed either way.
                    let _ = catch(|| {
                        step.set(None);
                        Ok(())
                    });
                    Poll::Ready(None)
                }
                Ok(Poll::Pending) => {
                    self.streak.1 = 0;
                    Poll::Pending
                }
            }
        })
    }

    /// What a simulation does before, or instead of, this step.
    #[inline(always)]
    fn fault(&self, action: &Action) -> Option<BoxFuture<'static, Result<(), Error>>> {
        #[cfg(feature = "sim")]
        if let Some(sim) = &self.shared.options.sim {
            return sim.fault_at(&self.shared.info.plan, action, &self.shared.info.context);
        }
        let _ = action;
        None
    }

    /// Tells the machine of untimed waits, and says whether the step has been abandoned.
    #[cold]
    fn read_notes(&mut self, action: &Action) -> bool {
        let (abandoned, waits) = {
            let notes = self.link.notes();
            (notes.abandoned, (notes.suspensions > 0, notes.restarted_at))
        };
        if waits != self.told {
            self.told = waits;
            let now = self.shared.lap(self.id);
            let adjustment = if waits.0 { Adjustment::Suspend } else { Adjustment::Restart };
            let timeout = self.shared.options.config.timeout_of(action.step);
            self.link.notes().moved_deadline =
                timeout.map(|timeout| self.shared.info.clock.less_stalls(now + timeout));
            let mut state = self.shared.lock();
            state.ledger.adjust(now, *action, adjustment);
            self.unlock(state);
        }
        abandoned
    }

    /// Comes for work, having been called.
    fn arrive(&mut self) -> Poll<Assignment<C, O>> {
        let mut state = self.shared.lock();
        if !state.roster.arrive(self.id) {
            return Poll::Pending;
        }
        let (now, stall) = self.shared.info.clock.lap();
        stall.inspect(|&stall| state.ledger.stalled(stall, None));
        let mut assignment = state.ledger.take_up(now);
        self.excuse_watchers(&mut state, now, &mut assignment);
        state.roster.assign(self.id, assignment.as_ref().map(|next| next.action.ticket.slot));
        self.unlock(state);
        self.streak.1 = 0;
        assignment.map_or(Poll::Pending, Poll::Ready)
    }

    /// Reports the step that has ended, and puts the next in its place. One clock reading serves
    /// as the end of the one and the start of the other.
    #[inline(always)]
    fn hand_in(&mut self, assignment: &mut Option<Assignment<C, O>>, report: Report<O>) {
        if let Some(done) = assignment.as_mut().filter(|_| self.link.is_touched()) {
            self.read_notes(&done.action);
            done.started = self.told.1.unwrap_or(done.started);
        }
        let usage = self.link.take_usage();
        let mut now = self.shared.lap(self.id);
        let (since, steps) = if self.streak.1 == 0 { (now, 0) } else { self.streak };
        self.streak = (since, steps + 1);
        let is_tired = steps >= SLICE.1 || now.since(since) >= SLICE.0;

        let mut state = self.shared.lock();
        let ended = now;
        if self.threaded && state.ledger.is_watched() {
            now = self.shared.info.clock.now();
        }
        state.ledger.hand_in(ended, assignment, (report, usage));
        now = self.excuse_watchers(&mut state, now, assignment);
        if assignment.is_none() && !is_tired {
            *assignment = state.ledger.take_up(now);
            self.excuse_watchers(&mut state, now, assignment);
        }
        state.roster.assign(self.id, assignment.as_ref().map(|next| next.action.ticket.slot));
        // One count is the roster's and one is ours. A third is a `Trial` that user code has kept.
        if self.link.is_touched() || Arc::strong_count(&self.link) > 2 {
            (self.link, self.told) = (Link::new(self.shared.info.clone()), Default::default());
            state.roster.member(self.id).link = self.link.clone();
        }
        self.unlock(state);
    }

    /// Observers and the journal hold up every worker, so the time that they have taken `since` is
    /// charged to no step, and that includes the `next` one. Gives the time after them.
    #[inline(always)]
    fn excuse_watchers(
        &self,
        state: &mut State<'a, C, O>,
        since: Instant,
        next: &mut Option<Assignment<C, O>>,
    ) -> Instant {
        if !state.ledger.is_watched() {
            return since;
        }
        let (now, stall) = self.shared.info.clock.lap_from(since);
        stall.inspect(|&stall| state.ledger.stalled(stall, None));
        if let Some(Assignment { action, started, .. }) = next {
            (*started, action.deadline) = (now, action.deadline + stall.unwrap_or_default());
        }
        now
    }

    /// Unlocks, and wakes whoever the new state needs.
    #[inline(always)]
    fn unlock(&self, mut state: MutexGuard<'_, State<'a, C, O>>) {
        if !self.threaded {
            return;
        }
        let State { ledger, roster, alarm } = &mut *state;
        let needs_help = !roster.is_anyone_coming() && ledger.has_work();
        let helper = needs_help.then(|| roster.call()).flatten();
        let helper = helper.map(|id| roster.member(id).waker.clone());
        let needs_supervisor =
            (needs_help && helper.is_none()) || ledger.deadline() < *alarm || ledger.is_over();
        *alarm = ledger.deadline().min(*alarm);
        drop(state);

        let supervisor = needs_supervisor.then(|| self.shared.supervisor.take()).flatten();
        for waker in [helper, supervisor].into_iter().flatten() {
            waker.wake();
            self.shared.info.context.runtime().share_work();
        }
    }
}

#[inline(always)]
fn poll_step<T, F: Future<Output = Result<T, Error>>>(
    cx: &mut Context<'_>,
    fault: &mut Option<BoxFuture<'static, Result<(), Error>>>,
    step: Pin<&mut Option<F>>,
) -> Poll<Result<T, Error>> {
    if let Some(injected) = fault {
        std::task::ready!(injected.as_mut().poll(cx))?;
        *fault = None;
    }
    step.as_pin_mut().map_or(Poll::Pending, |step| step.poll(cx))
}
