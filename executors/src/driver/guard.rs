//! Polling user code: inside its scopes, with panics caught, and until the machine abandons it.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
};

use trialrun_core::machine::Action;

use super::{catch::catch, desk::Setup, job::Scoped, link::Link};
use crate::{Error, runtime::BoxFuture};

/// How a step ended: `None` if it was abandoned.
pub(super) type Ending<T> = Option<Result<T, Error>>;

/// What a simulation does before a step. An error takes the place of that step.
pub(super) type Fault = Option<BoxFuture<'static, Result<(), Error>>>;

impl<C, O> Setup<'_, C, O> {
    #[inline(always)]
    pub(super) fn fault_at(&self, action: &Action) -> Fault {
        #[cfg(feature = "sim")]
        if let Some(sim) = &self.options.sim {
            return sim.fault_at(&self.info.plan, action, &self.info.context);
        }
        let _ = action;
        None
    }
}

/// What surrounds one step.
pub(super) struct Guard<'g, C, O> {
    pub link: &'g Link<C>,
    pub fault: &'g mut Fault,
    pub scopes: &'g mut [Scoped<C, O>],
}

impl<C, O> Guard<'_, C, O> {
    /// Polls the step in `place`, having put `start()` there if it is empty, and empties it again
    /// when the step ends. Even one that has been abandoned is polled once.
    #[inline(always)]
    pub(super) fn poll<T, F: Future<Output = Result<T, Error>>>(
        &mut self,
        cx: &mut Context<'_>,
        mut place: Pin<&mut Option<F>>,
        mut start: impl FnMut() -> F,
    ) -> Poll<Ending<T>> {
        let Self { link, fault, scopes } = self;
        let polled = if fault.is_none() && scopes.is_empty() {
            catch(|| Ok(drive(cx, place.as_mut(), &mut start)))
        } else {
            let mut poll = || {
                if let Some(injected) = fault {
                    ready!(injected.as_mut().poll(cx))?;
                    **fault = None;
                }
                drive(cx, place.as_mut(), &mut start)
            };
            catch(|| Ok(in_context(scopes, &mut poll)))
        };
        let ending = match polled {
            Ok(Poll::Ready(Ok(value))) => return Poll::Ready(Some(Ok(value))),
            Ok(Poll::Pending) if !link.is_abandoned() => return Poll::Pending,
            Ok(Poll::Pending) => None,
            Ok(Poll::Ready(Err(error))) | Err(error) => Some(Err(error)),
        };
        // Its destructor is user code too, and the step has failed either way.
        let _ = catch(|| {
            place.set(None);
            Ok(())
        });
        **fault = None;
        Poll::Ready(ending)
    }

    /// Awaits `step` in the same way.
    pub(super) async fn watch<T>(
        mut self,
        step: impl Future<Output = Result<T, Error>>,
    ) -> Ending<T> {
        let mut place = pin!(Some(step));
        poll_fn(|cx| self.poll(cx, place.as_mut(), || unreachable!("the step is in place"))).await
    }
}

#[inline(always)]
fn drive<F: Future>(
    cx: &mut Context<'_>,
    mut place: Pin<&mut Option<F>>,
    start: &mut impl FnMut() -> F,
) -> Poll<F::Output> {
    if place.is_none() {
        place.set(Some(start()));
    }
    let Some(step) = place.as_mut().as_pin_mut() else { return Poll::Pending };
    let output = ready!(step.poll(cx));
    place.set(None);
    Poll::Ready(output)
}

/// Calls `poll` inside the context of each active scope, the first one outermost.
fn in_context<C, O, T>(
    scopes: &mut [Scoped<C, O>],
    poll: &mut dyn FnMut() -> Poll<Result<T, Error>>,
) -> Poll<Result<T, Error>> {
    match scopes.split_first_mut() {
        None => poll(),
        Some((Scoped { scope: Some(scope), active: true, .. }, inner)) => {
            let mut polled = None;
            scope.wrap(&mut || _ = polled.get_or_insert_with(|| in_context(inner, poll)));
            polled
                .unwrap_or_else(|| Poll::Ready(Err("`Scope::in_context` skipped the poll".into())))
        }
        Some((_, inner)) => in_context(inner, poll),
    }
}
