//! Polling the user code of a step: inside its scopes, with panics caught, and until the machine
//! abandons it.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Poll, ready},
};

use trialrun_core::internal::StepResult;

use super::{
    items::ScopeState,
    panics::{catch, drop_with},
    simulation::{SimulatedStep, StepEnd},
    trial_state::TrialState,
};
use crate::{Error, scope::BoxScope};

/// A step under way.
pub(super) struct StepPoller<'s, C, O> {
    pub trial: &'s TrialState<C>,
    pub simulated: Option<Box<dyn SimulatedStep>>,
    /// Where its result goes.
    pub result: &'s mut StepResult<O>,
}

impl<C, O> StepPoller<'_, C, O> {
    /// Awaits the future in `place`, after any fault that a simulation has injected, and drops it. Even
    /// an abandoned step is polled once, as it may just have finished.
    #[inline(always)]
    pub(super) fn run<T, F: Future<Output = Result<T, Error>>>(
        &mut self,
        scopes: &mut [ScopeState<C, O>],
        mut place: Pin<&mut Option<F>>,
        mut on_success: impl FnMut(T) -> StepResult<O>,
    ) -> impl Future<Output = ()> {
        poll_fn(move |cx| {
            let Self { trial, simulated, result } = self;
            if let Some(simulated) = simulated {
                let held = ready!(simulated.poll_turn(cx, trial.signal.is_canceled()));
                trial.scheduling_delay.add_held(held);
            }
            let poll = || {
                if let Some(simulated) = simulated {
                    ready!(simulated.poll_fault(cx))?;
                }
                let future = place.as_mut().as_pin_mut().expect("it is dropped below");
                **result = on_success(ready!(future.poll(cx))?);
                Poll::Ready(Ok(()))
            };
            match catch(|| Ok(poll_in_scopes(scopes, poll)?)) {
                Ok(Poll::Ready(())) => {}
                Ok(Poll::Pending) if trial.is_abandoned() => **result = StepResult::Abandoned,
                Ok(Poll::Pending) => return Poll::Pending,
                Err(error) => **result = StepResult::Failed(error),
            }
            // Only a step that did not succeed has anything left to drop, so a panic here changes
            // nothing.
            let _ = drop_with(|| place.set(None));
            Poll::Ready(())
        })
    }

    /// Waits until `simulated` lets the end of the step be reported.
    pub(super) async fn wait_to_report(&mut self, mut simulated: Box<dyn SimulatedStep>) {
        let is_success = !matches!(self.result, StepResult::Failed(_) | StepResult::Abandoned);
        let is_overdue = self.trial.is_overdue();
        let held = poll_fn(|cx| {
            let is_late = is_overdue || self.trial.signal.is_canceled();
            simulated.poll_end(cx, StepEnd { is_success, is_late })
        });
        self.trial.scheduling_delay.add_held(held.await);
    }
}

/// Calls `poll` inside the context of each active scope, the first one outermost.
#[inline(always)]
fn poll_in_scopes<C, O>(
    scopes: &mut [ScopeState<C, O>],
    mut poll: impl FnMut() -> Poll<Result<(), Error>>,
) -> Poll<Result<(), Error>> {
    let Some(first) = scopes.iter().position(|it| it.is_active) else { return poll() };
    let (up_to_first, inner) = scopes.split_at_mut(first + 1);
    poll_in_scope(up_to_first[first].entered(), inner, &mut poll)
}

fn poll_in_scope<C, O>(
    scope: &mut BoxScope<C, O>,
    inner: &mut [ScopeState<C, O>],
    poll: &mut dyn FnMut() -> Poll<Result<(), Error>>,
) -> Poll<Result<(), Error>> {
    let mut polled = None;
    scope.wrap(&mut || _ = polled.get_or_insert_with(|| poll_in_scopes(inner, &mut *poll)));
    polled.unwrap_or_else(|| Poll::Ready(Err("`Scope::in_context` skipped the poll".into())))
}
