//! A worker: does a step, hands it in, and takes the next.

use std::{
    mem,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use trialrun_core::machine::{Action, Step};

use super::{
    chores::{Chored, chore},
    clerk::{Clerk, Streak},
    desk::{Desk, Setup},
    guard::{Ending, Fault, Guard},
    job::{Assignment, Dossier, Job, Report},
    link::Link,
};
use crate::{Error, Trial};

/// A worker, as its crew sees it.
pub(super) trait Hand<'a, C, O> {
    /// Works until a step has to wait, which then wakes `cx`, or until the worker is idle.
    fn work(&mut self, desk: &mut impl Desk<'a, C, O>, cx: &mut Context<'_>);
}

/// The worker that has this ID and link on the roster.
pub(super) fn hire<'s, 'a, C, O, Fut: Future<Output = Result<O, Error>>>(
    setup: &'s Setup<'a, C, O>,
    task: &'s impl Fn(Trial<C>) -> Fut,
    (id, link): (u32, Arc<Link<C>>),
) -> impl Hand<'a, C, O> {
    Worker {
        clerk: Clerk::new(setup, id, link),
        task,
        attempt: Box::pin(None),
        fault: None,
        start_chore: move |action, trial, dossier| chore(setup, action, trial, dossier),
        chore: None,
    }
}

/// The futures of steps are made in place, one after another, so a step allocates nothing.
struct Worker<'s, 'a, C, O, T, Fut, S, Chore> {
    clerk: Clerk<'s, 'a, C, O>,
    task: &'s T,
    attempt: Pin<Box<Option<Fut>>>,
    fault: Fault,
    start_chore: S,
    chore: Option<Pin<Box<Chore>>>,
}

impl<'a, C, O, T, Fut, S, Chore> Hand<'a, C, O> for Worker<'_, 'a, C, O, T, Fut, S, Chore>
where
    T: Fn(Trial<C>) -> Fut,
    Fut: Future<Output = Result<O, Error>>,
    S: Fn(Action, Trial<C>, Box<Dossier<C, O>>) -> Chore,
    Chore: Future<Output = Chored<C, O>>,
{
    fn work(&mut self, desk: &mut impl Desk<'a, C, O>, cx: &mut Context<'_>) {
        if self.clerk.job.assignment.is_none() {
            desk.with(|state| self.clerk.arrive(state));
        }
        let mut streak = Streak::default();
        while desk.is_open()
            && let Some(Assignment { action, .. }) = &self.clerk.job.assignment
        {
            let polled = match action.step {
                Step::Attempt => match self.poll_attempt(cx) {
                    Poll::Ready(Some(Ok(output))) if !self.clerk.link.is_touched() => {
                        self.clerk.hand_in_output(desk, output, &mut streak);
                        continue;
                    }
                    polled => polled.map(|ending| Report::of(ending, Report::Output)),
                },
                _ => self.poll_chore(cx),
            };
            let Poll::Ready(report) = polled else { break };
            self.clerk.hand_in(desk, report, &mut streak);
        }
        if self.clerk.link.is_touched() {
            self.clerk.pass_on_waits(desk);
        }
    }
}

impl<C, O, T, Fut, S, Chore> Worker<'_, '_, C, O, T, Fut, S, Chore>
where
    T: Fn(Trial<C>) -> Fut,
    Fut: Future<Output = Result<O, Error>>,
    S: Fn(Action, Trial<C>, Box<Dossier<C, O>>) -> Chore,
    Chore: Future<Output = Chored<C, O>>,
{
    #[inline(always)]
    fn poll_attempt(&mut self, cx: &mut Context<'_>) -> Poll<Ending<O>> {
        let Clerk { setup, link, job: Job { assignment, dossier }, is_underway, .. } =
            &mut self.clerk;
        let Some(Assignment { place, action, .. }) = assignment else { return Poll::Pending };
        if !mem::replace(is_underway, true)
            && let fault @ Some(_) = setup.fault_at(action)
        {
            self.fault = fault;
        }
        let mut scopes = &mut [][..];
        if let Some(dossier) = dossier {
            link.offer(dossier.features.as_ref());
            scopes = &mut dossier.scopes;
        }
        let start = || (self.task)(link.trial(place, action));
        Guard { link, fault: &mut self.fault, scopes }.poll(cx, self.attempt.as_mut(), start)
    }

    fn poll_chore(&mut self, cx: &mut Context<'_>) -> Poll<Report<O>> {
        let Clerk { link, job, is_underway, .. } = &mut self.clerk;
        if !mem::replace(is_underway, true)
            && let Some(Assignment { place, action, .. }) = job.assignment
        {
            let dossier = job.dossier.take().expect("the ledger opens one for a chore");
            let new = (self.start_chore)(action, link.trial(&place, &action), dossier);
            match &mut self.chore {
                Some(old) => old.set(new),
                None => self.chore = Some(Box::pin(new)),
            }
        }
        let chore = self.chore.as_mut().expect("it was started above");
        let (dossier, report) = ready!(chore.as_mut().poll(cx));
        job.dossier = Some(dossier);
        Poll::Ready(report)
    }
}
