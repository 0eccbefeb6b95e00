//! The supervisor: owns the run's one timer, passes interrupts on, and gives the crew its turns.

use std::{
    future::poll_fn,
    mem,
    pin::pin,
    task::{Context, Poll},
    time::{Duration, SystemTime},
};

use futures::FutureExt;
use trialrun_core::{machine::Interrupt, time::Instant};

use super::{
    clock::Clock,
    desk::{Setup, State},
    ledger::Closed,
};
use crate::runtime::BoxFuture;

/// No timer is this late on a thread that is free to run.
const OVERSLEPT: Duration = Duration::from_millis(100);

/// Hosts the workers of a run. Dropping it stops them.
pub(super) trait Crew<'a, C, O> {
    /// Whether the workers are on the supervisor's thread.
    const IS_LOCAL: bool;

    fn with_state<R>(&mut self, visit: impl FnOnce(&mut State<'a, C, O>) -> R) -> R;

    /// Does what the workers need from the supervisor's thread. From then on, the crew wakes `cx` if
    /// the run ends, or if its deadline moves.
    fn turn(&mut self, cx: &mut Context<'_>) -> Turn;
}

/// What a crew needs after a turn.
#[derive(PartialEq)]
pub(super) enum Turn {
    /// Nothing, until it wakes the supervisor.
    Wait,
    /// Another turn, once the host runtime has had the thread.
    Again,
    /// The runtime has dropped a worker, so the run cannot end well.
    Lost,
}

/// Returns when the machine has nothing more to do.
pub(super) async fn supervise<'a, C, O>(
    setup: &Setup<'a, C, O>,
    crew: impl Crew<'a, C, O>,
) -> Closed<C, O> {
    let (timer, last_polled) = (Timer::default(), setup.info.context.runtime().wall_clock());
    let mut supervisor = Supervisor { setup, crew, timer, last_polled, was_excused: false };
    let mut canceled = pin!(setup.info.context.0.caller.canceled().fuse());
    poll_fn(|cx| {
        // Only for the wake-up: the ledger looks at the signal itself.
        let _ = canceled.poll_unpin(cx);
        supervisor.poll(cx)
    })
    .await
}

struct Supervisor<'s, 'a, C, O, W: Crew<'a, C, O>> {
    setup: &'s Setup<'a, C, O>,
    crew: W,
    timer: Timer,
    last_polled: SystemTime,
    was_excused: bool,
}

impl<'a, C, O, W: Crew<'a, C, O>> Supervisor<'_, 'a, C, O, W> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Closed<C, O>> {
        let clock = &self.setup.info.clock;
        let (since, now) = (clock.last(), clock.wake());
        if W::IS_LOCAL && self.was_held_up(since, now) {
            clock.discount(since, now);
            self.crew.with_state(|state| state.ledger.stalled(now.since(since), None));
        }
        self.pass_on_interrupts(now);
        let turn = self.crew.turn(cx);
        let (closed, deadline) = self.crew.with_state(|State { ledger, .. }| {
            ((ledger.is_over() || turn == Turn::Lost).then(|| ledger.close()), ledger.deadline())
        });
        if closed.is_none() && (self.timer.has_reached(clock, deadline, cx) || turn == Turn::Again)
        {
            cx.waker().wake_by_ref();
        }
        closed.map_or(Poll::Pending, Poll::Ready)
    }

    /// Whether the thread has slept through its timer, as when the process is suspended. The steps
    /// may have ended long ago, and nothing tells when, so none of that sleep can count against them.
    fn was_held_up(&mut self, since: Instant, now: Instant) -> bool {
        let wall_clock = self.setup.info.context.runtime().wall_clock();
        let really = wall_clock.duration_since(mem::replace(&mut self.last_polled, wall_clock));
        // A test that moves a virtual clock means its deadlines to pass.
        let is_real = really.is_ok_and(|really| really >= now.since(since) / 2);
        let is_late = self.timer.0.as_ref().is_some_and(|(set_for, _)| now >= *set_for + OVERSLEPT);
        // Never twice running, or a host that is always late would time nothing out.
        self.was_excused = is_late && is_real && !self.was_excused;
        self.was_excused
    }

    fn pass_on_interrupts(&mut self, now: Instant) {
        let (mut interrupted, may_extend) = (Vec::new(), true);
        #[cfg(feature = "sim")]
        let may_extend = may_extend && !self.setup.options.sim.iter().any(|sim| sim.has_skipped());
        let is_stopped = self.crew.with_state(|state| {
            loop {
                while may_extend
                    && state.ledger.overdue(now).is_some_and(|action| state.extend(now, action))
                {
                }
                let Some(interrupt) = state.ledger.interrupt(now) else { break };
                let (Interrupt::Signal(ticket) | Interrupt::Abandon(ticket)) = interrupt;
                let member = state.roster.holder(ticket);
                // Touching the link during this visit keeps the worker from reusing it.
                member.link.notes().abandoned = interrupt == Interrupt::Abandon(ticket);
                interrupted.push((member.link.clone(), member.waker.clone()));
            }
            state.ledger.is_stopped()
        });
        if is_stopped {
            self.setup.info.context.0.stopped.cancel();
        }
        for (link, waker) in interrupted {
            link.signal.fire();
            waker.wake();
        }
    }
}

/// When a simulation gives up on a run, this tells it what that run was waiting for.
#[cfg(feature = "sim")]
impl<'a, C, O, W: Crew<'a, C, O>> Drop for Supervisor<'_, 'a, C, O, W> {
    fn drop(&mut self) {
        let Some(sim) = &self.setup.options.sim else { return };
        self.crew.with_state(|State { ledger, roster }| {
            let actions = roster.slots().filter_map(|slot| ledger.action_in(slot));
            sim.left_waiting(actions.map(|it| crate::sim::Point::new(&self.setup.info.plan, &it)));
        });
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
