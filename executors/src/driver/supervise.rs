//! The supervisor: owns the run's one timer, passes interrupts on, and gives the crew its turns.

use std::{
    future::poll_fn,
    pin::pin,
    task::{Context, Poll},
};

use futures::FutureExt;
use trialrun_core::{machine::Interrupt, time::Instant};

use super::{
    clock::Clock,
    shared::{Shared, State},
};
use crate::runtime::BoxFuture;

/// Hosts the workers of a run. Dropping it stops them.
pub(crate) trait Crew {
    /// Whether the workers run on the supervisor's thread.
    const SHARES_THREAD: bool;

    /// Does what the workers need from the supervisor's thread.
    fn turn(&mut self, cx: &mut Context<'_>) -> Turn;
}

/// What a crew needs after a turn.
#[derive(PartialEq)]
pub(crate) enum Turn {
    /// Nothing, until it wakes the supervisor.
    Wait,
    /// Another turn, once the host runtime has had the thread.
    Again,
    /// The runtime has dropped a worker, so the run cannot end well.
    Lost,
}

/// Returns when the machine has nothing more to do.
pub(super) async fn supervise<C, O>(shared: &Shared<'_, C, O>, mut crew: impl Crew) {
    #[cfg(feature = "sim")]
    let _witness = Witness(shared);
    let clock = &shared.info.clock;
    let mut canceled = pin!(shared.info.context.0.caller.canceled().fuse());
    let mut timer = Timer::default();
    poll_fn(|cx| {
        shared.supervisor.register(cx.waker());
        // Only for the wake-up: the ledger looks at the signal itself.
        let _ = canceled.poll_unpin(cx);
        pass_on_interrupts(shared, clock.wake());
        let turn = crew.turn(cx);

        let mut state = shared.lock();
        if state.ledger.is_over() || turn == Turn::Lost {
            return Poll::Ready(());
        }
        let deadline = state.ledger.deadline();
        state.alarm = deadline;
        drop(state);
        if timer.has_reached(clock, deadline, cx) || turn == Turn::Again {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    })
    .await;
}

fn pass_on_interrupts<C, O>(shared: &Shared<'_, C, O>, now: Instant) {
    let mut interrupted = Vec::new();
    let mut state = shared.lock();
    let State { ledger, roster, .. } = &mut *state;
    while let Some(interrupt) = ledger.interrupt(now) {
        let (Interrupt::Signal(ticket) | Interrupt::Abandon(ticket)) = interrupt;
        let member = roster.holder(ticket);
        // Touching the link under the lock keeps the worker from reusing it for its next step.
        member.link.notes().abandoned = interrupt == Interrupt::Abandon(ticket);
        interrupted.push((member.link.clone(), member.waker.clone()));
    }
    let is_stopped = ledger.is_stopped();
    drop(state);

    if is_stopped {
        shared.info.context.0.stopped.cancel();
    }
    for (link, waker) in interrupted {
        link.signal.fire();
        waker.wake();
    }
}

#[derive(Default)]
struct Timer(Option<(Instant, BoxFuture<'static, ()>)>);

impl Timer {
    /// Whether `deadline` has come. If not, `cx` is woken when it does.
    fn has_reached(&mut self, clock: &Clock, deadline: Instant, cx: &mut Context<'_>) -> bool {
        self.0.take_if(|(set_for, _)| *set_for != deadline);
        if deadline == Instant::NEVER || deadline <= clock.last() {
            return deadline != Instant::NEVER;
        }
        let (_, sleep) = self.0.get_or_insert_with(|| (deadline, clock.sleep_until(deadline)));
        let fired = sleep.as_mut().poll(cx).is_ready();
        self.0.take_if(|_| fired).is_some()
    }
}

/// When a simulation gives up on a run, tells it what that run was waiting for.
#[cfg(feature = "sim")]
struct Witness<'s, 'a, C, O>(&'s Shared<'a, C, O>);

#[cfg(feature = "sim")]
impl<C, O> Drop for Witness<'_, '_, C, O> {
    fn drop(&mut self) {
        let Self(shared) = self;
        if let Some(sim) = &shared.options.sim {
            let state = shared.lock();
            let point = |action| crate::sim::Point::new(&shared.info.plan, &action);
            sim.left_waiting(
                state.roster.slots().filter_map(|slot| state.ledger.action_in(slot)).map(point),
            );
        }
    }
}
