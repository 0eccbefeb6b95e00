//! Polling the user code of a step: inside its scopes, with panics caught, and until the machine
//! abandons it.

use std::{
    future::poll_fn,
    pin::pin,
    task::{Poll, ready},
};

use super::{
    items::ScopeState,
    panics::{catch, drop_with},
    simulation::{SimulatedStep, StepEnd},
    trial_state::TrialState,
};
use crate::Error;

/// Awaits the step that `start` gives, after any fault that a simulation has injected. Gives `None`
/// if the step was abandoned. Even an abandoned step is polled once, as it may just have finished.
pub(super) async fn poll_step<C, O, T, F: Future<Output = Result<T, Error>>>(
    trial: &TrialState<C>,
    mut simulated: Option<Box<dyn SimulatedStep>>,
    scopes: &mut [ScopeState<C, O>],
    start: impl FnOnce() -> F,
) -> Option<Result<T, Error>> {
    let fault = simulated.as_mut().and_then(|simulated| simulated.take_fault());
    let mut step = pin!(Some(async {
        if let Some(fault) = fault {
            fault.await?;
        }
        start().await
    }));
    let ended = poll_fn(|cx| {
        if let Some(simulated) = &mut simulated {
            let held = ready!(simulated.poll_turn(cx, trial.signal.is_canceled()));
            trial.scheduling_delay.add_held(held);
        }
        let mut poll = || step.as_mut().as_pin_mut().expect("it is dropped below").poll(cx);
        match catch(|| Ok(poll_in_scopes(scopes, &mut poll))) {
            Ok(Poll::Pending) if trial.is_abandoned() => Poll::Ready(None),
            Ok(polled) => polled.map(Some),
            Err(panic) => Poll::Ready(Some(Err(panic))),
        }
    })
    .await;
    // Only a step that did not succeed has anything left to drop, so a panic here changes nothing.
    let _ = drop_with(|| step.set(None));
    if let Some(simulated) = &mut simulated {
        let (is_success, is_overdue) = (matches!(ended, Some(Ok(_))), trial.is_overdue());
        let held = poll_fn(|cx| {
            let is_late = is_overdue || trial.signal.is_canceled();
            simulated.poll_end(cx, StepEnd { is_success, is_late })
        });
        trial.scheduling_delay.add_held(held.await);
    }
    ended
}

/// Calls `poll` inside the context of each active scope, the first one outermost.
fn poll_in_scopes<C, O, T>(
    scopes: &mut [ScopeState<C, O>],
    poll: &mut dyn FnMut() -> Poll<Result<T, Error>>,
) -> Poll<Result<T, Error>> {
    match scopes.split_first_mut() {
        None => poll(),
        Some((ScopeState { scope: Some(scope), is_active: true }, inner)) => {
            let mut polled = None;
            scope.wrap(&mut || _ = polled.get_or_insert_with(|| poll_in_scopes(inner, poll)));
            polled
                .unwrap_or_else(|| Poll::Ready(Err("`Scope::in_context` skipped the poll".into())))
        }
        Some((_, inner)) => poll_in_scopes(inner, poll),
    }
}
