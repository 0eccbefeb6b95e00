//! The supervisor: owns the run's one timer, passes interrupts to workers, and polls the pool.

use std::{
    future::poll_fn,
    marker::PhantomData,
    mem,
    pin::pin,
    task::{Context, Poll},
    time::SystemTime,
};

use futures::FutureExt;
use trialrun_core::{
    machine::{Interrupt, WakeUp},
    time::Instant,
};

use super::{
    clock::Clock,
    scheduler::{EndOfItems, Scheduler},
    trial_state::SharedRunState,
};
use crate::runtime::BoxFuture;

/// Hosts the workers of a run. Dropping it stops them.
pub(super) trait WorkerPool<'a, C, O> {
    /// Whether the workers are on the supervisor's thread.
    const IS_LOCAL: bool;

    fn with_scheduler<R>(&mut self, call: impl FnOnce(&mut Scheduler<'a, C, O>) -> R) -> R;

    /// Does what the workers need from the supervisor's thread. From then on, the pool wakes `cx`
    /// if the run ends, or if its deadline moves.
    fn poll(&mut self, cx: &mut Context<'_>) -> PoolStatus;
}

#[derive(PartialEq)]
pub(super) enum PoolStatus {
    /// It needs nothing until it wakes the supervisor.
    Waiting,
    /// It has more to do, once the rest of the program has had the thread.
    Yielded,
    /// The runtime has dropped a worker, so the run cannot finish.
    WorkerDropped,
}

/// Returns when the machine has nothing more to do.
pub(super) async fn supervise<'a, C, O>(
    run: &SharedRunState<C>,
    pool: impl WorkerPool<'a, C, O>,
) -> EndOfItems<C, O> {
    let (timer, last_polled) = (Timer::default(), run.context.runtime().wall_clock());
    let mut supervisor = Supervisor { run, pool, timer, last_polled, _scheduler: PhantomData };
    let mut canceled = pin!(run.context.caller_signal().canceled().fuse());
    poll_fn(|cx| {
        // This only asks for a wake-up. The scheduler looks at the signal itself.
        let _ = canceled.poll_unpin(cx);
        supervisor.poll(cx)
    })
    .await
}

struct Supervisor<'r, 'a, C, O, P: WorkerPool<'a, C, O>> {
    run: &'r SharedRunState<C>,
    pool: P,
    timer: Timer,
    /// By the wall clock.
    last_polled: SystemTime,
    _scheduler: PhantomData<Scheduler<'a, C, O>>,
}

impl<'a, C, O, P: WorkerPool<'a, C, O>> Supervisor<'_, 'a, C, O, P> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<EndOfItems<C, O>> {
        let clock = &self.run.clock;
        let (slept_at, now) = (clock.last_reading(), clock.read());
        if P::IS_LOCAL {
            self.excuse_suspension(slept_at, now);
        }
        self.interrupt_overdue_steps(now);
        let status = self.pool.poll(cx);
        let (ended, deadline) = self.pool.with_scheduler(|scheduler| {
            let is_over = scheduler.is_over() || status == PoolStatus::WorkerDropped;
            (is_over.then(|| scheduler.end()), scheduler.deadline())
        });
        if let Some(ended) = ended {
            return Poll::Ready(ended);
        }
        if self.timer.has_reached(clock, deadline, cx) || status == PoolStatus::Yielded {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn excuse_suspension(&mut self, slept_at: Instant, now: Instant) {
        let wall_clock = self.run.context.runtime().wall_clock();
        let wall_time = wall_clock.duration_since(mem::replace(&mut self.last_polled, wall_clock));
        let timer = self.timer.0.as_ref().map_or(Instant::NEVER, |(set_for, _)| *set_for);
        let wake_up = WakeUp { slept_at, timer, now, wall_time: wall_time.unwrap_or_default() };
        self.pool.with_scheduler(|scheduler| {
            if let Some(suspension) = scheduler.stalls.suspension(wake_up) {
                self.run.clock.add_stall(suspension);
                scheduler.excuse_stall(suspension, None);
            }
        });
    }

    fn interrupt_overdue_steps(&mut self, now: Instant) {
        let mut interrupted = Vec::new();
        let is_stopped = self.pool.with_scheduler(|scheduler| {
            loop {
                scheduler.extend_overdue_steps(now);
                let Some(interrupt) = scheduler.next_interrupt(now) else { break };
                let (Interrupt::Signal(ticket) | Interrupt::Abandon(ticket)) = interrupt;
                let worker = scheduler.workers.doing(ticket);
                // Changing the state here, under the lock, keeps the worker from reusing it.
                worker.trial.changes().is_abandoned = interrupt == Interrupt::Abandon(ticket);
                interrupted.push((worker.trial.clone(), worker.waker.clone()));
            }
            scheduler.is_stopped()
        });
        if is_stopped {
            self.run.context.stop();
        }
        for (trial, waker) in interrupted {
            trial.signal.cancel();
            waker.wake();
        }
    }
}

/// When a simulation gives up on a run, this tells it what that run was waiting for.
impl<'a, C, O, P: WorkerPool<'a, C, O>> Drop for Supervisor<'_, 'a, C, O, P> {
    fn drop(&mut self) {
        let Some(simulation) = &self.run.simulation else { return };
        self.pool.with_scheduler(|scheduler| {
            for action in scheduler.steps_under_way() {
                simulation.left_unfinished(self.run.describe(action));
            }
        });
    }
}

/// A sleep, and the time for which it is set.
#[derive(Default)]
struct Timer(Option<(Instant, BoxFuture<'static, ()>)>);

impl Timer {
    /// Whether `deadline` has come. If not, `cx` is woken when it does.
    fn has_reached(&mut self, clock: &Clock, deadline: Instant, cx: &mut Context<'_>) -> bool {
        self.0.take_if(|(set_for, _)| *set_for != deadline);
        if deadline == Instant::NEVER || deadline <= clock.last_reading() {
            return deadline != Instant::NEVER;
        }
        let (_, sleep) = self.0.get_or_insert_with(|| (deadline, clock.sleep_until(deadline)));
        let fired = sleep.as_mut().poll(cx).is_ready();
        self.0.take_if(|_| fired).is_some()
    }
}
