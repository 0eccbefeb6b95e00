//! The pool of a parallel run: each worker is a task of the runtime.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures::{FutureExt, task::AtomicWaker};
use parking_lot::Mutex;

use crate::{
    Error, Trial,
    driver::{
        scheduler::Scheduler,
        scheduling_delay::SchedulingDelay,
        steps::StepCallbacks,
        supervisor::{PoolStatus, WorkerPool},
        trial_state::{SharedRunState, TrialState},
        worker::{SchedulerAccess, work},
    },
};

pub(in crate::driver) struct ParallelPool<C, O, T> {
    shared: Arc<Shared<C, O, T>>,
    /// By worker ID.
    wakers: Vec<Waker>,
}

/// What the threads share.
struct Shared<C, O, T> {
    callbacks: StepCallbacks<'static, C, O>,
    task: T,
    scheduler: Mutex<Scheduler<'static, C, O>>,
    supervisor: AtomicWaker,
    /// Set when the run is over or dropped, and when any worker is dropped before that.
    is_closed: AtomicBool,
}

impl<C, O, T> ParallelPool<C, O, T> {
    pub(in crate::driver) fn new(
        callbacks: StepCallbacks<'static, C, O>,
        scheduler: Scheduler<'static, C, O>,
        task: T,
    ) -> Self {
        let (scheduler, (supervisor, is_closed)) = (Mutex::new(scheduler), Default::default());
        let shared = Shared { callbacks, task, scheduler, supervisor, is_closed };
        Self { shared: Arc::new(shared), wakers: Vec::new() }
    }
}

impl<C, O, T> SchedulerAccess<'static, C, O> for Shared<C, O, T> {
    const IS_LOCAL: bool = false;

    fn is_running(&self) -> bool {
        !self.is_closed.load(Ordering::Acquire)
    }

    /// After the call, wakes an idle worker or the supervisor if the new state needs them.
    fn with<R>(&self, call: impl FnOnce(&mut Scheduler<'static, C, O>) -> R) -> R {
        let mut scheduler = self.scheduler.lock();
        let deadline = scheduler.deadline();
        let result = call(&mut scheduler);
        let needs_worker = !scheduler.workers.is_any_waking() && scheduler.has_work();
        let idle = needs_worker.then(|| scheduler.workers.pick_idle()).flatten();
        let idle = idle.map(|id| scheduler.workers.get(id).waker.clone());
        let needs_supervisor = (needs_worker && idle.is_none())
            || scheduler.deadline() < deadline
            || scheduler.is_over();
        drop(scheduler);

        let supervisor = needs_supervisor.then(|| self.supervisor.take()).flatten();
        for waker in [idle, supervisor].into_iter().flatten() {
            waker.wake();
            self.callbacks.run.hooks.after_wake();
        }
        result
    }
}

/// A waker that notes when it was woken, and stays the same while the runtime's own may change.
struct WorkerWaker<C> {
    task: AtomicWaker,
    scheduling_delay: Arc<SchedulingDelay>,
    run: Arc<SharedRunState<C>>,
}

impl<C> Wake for WorkerWaker<C> {
    fn wake(self: Arc<Self>) {
        self.scheduling_delay.woken(self.run.clock.now_without_stalls());
        self.task.wake();
    }
}

impl<C, O, T, Fut> WorkerPool<'static, C, O> for ParallelPool<C, O, T>
where
    C: Send + Sync + 'static,
    O: Send + Sync + 'static,
    T: Fn(Trial<C>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<O, Error>> + Send + 'static,
{
    const IS_LOCAL: bool = false;

    fn with_scheduler<R>(&mut self, call: impl FnOnce(&mut Scheduler<'static, C, O>) -> R) -> R {
        call(&mut self.shared.scheduler.lock())
    }

    /// Wakes one worker if an item is waiting. That one wakes the next.
    fn poll(&mut self, cx: &mut Context<'_>) -> PoolStatus {
        self.shared.supervisor.register(cx.waker());
        if self.shared.is_closed.load(Ordering::Acquire) {
            return PoolStatus::WorkerDropped;
        }
        let mut scheduler = self.shared.scheduler.lock();
        if !scheduler.workers.is_any_waking() && scheduler.has_work() {
            let idle = scheduler.workers.pick_idle();
            drop(scheduler);
            match idle {
                Some(id) => self.wakers[id as usize].wake_by_ref(),
                // Doubling reaches any concurrency in a few rounds, and at most twice what is needed.
                None => {
                    let count = self.wakers.len().max(1);
                    self.wakers.extend((0..count).map(|_| spawn_worker(&self.shared)));
                }
            }
        }
        PoolStatus::Waiting
    }
}

/// Gives the waker of the new worker.
fn spawn_worker<C, O, T, Fut>(shared: &Arc<Shared<C, O, T>>) -> Waker
where
    C: Send + Sync + 'static,
    O: Send + Sync + 'static,
    T: Fn(Trial<C>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<O, Error>> + Send + 'static,
{
    let (run, scheduling_delay) = (&shared.callbacks.run, Arc::new(SchedulingDelay::new()));
    let trial = TrialState::new(run.clone(), scheduling_delay.clone());
    let wake_state =
        Arc::new(WorkerWaker { task: AtomicWaker::new(), scheduling_delay, run: run.clone() });
    let waker = Waker::from(wake_state.clone());
    let id = shared.scheduler.lock().workers.add(waker.clone(), trial.clone());

    let (guard, own_waker) = (CloseOnDrop(shared.clone()), waker.clone());
    let task = async move {
        let (CloseOnDrop(shared), WorkerWaker { task, scheduling_delay, run }) =
            (&guard, &*wake_state);
        let mut worker = pin!(work(&**shared, &shared.callbacks, &shared.task, id, trial));
        poll_fn(|cx| {
            task.register(cx.waker());
            if !shared.is_running() {
                return Poll::Ready(());
            }
            scheduling_delay.poll_starts(run.clock.now_without_stalls());
            let _ = worker.as_mut().poll(&mut Context::from_waker(&own_waker));
            scheduling_delay.poll_ends(|| run.clock.now_without_stalls());
            Poll::Pending
        })
        .await;
    };
    run.context.runtime().spawn(task.boxed());
    waker
}

impl<C, O, T> Drop for ParallelPool<C, O, T> {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::Release);
        // A worker that is blocked keeps the shared state for a while. Unlock the journal now.
        let writer = self.shared.scheduler.lock().writer.take();
        drop(writer);
        self.wakers.drain(..).for_each(Waker::wake);
    }
}

/// Keeps a run from hanging when the runtime drops one of its workers, as at shutdown.
struct CloseOnDrop<C, O, T>(Arc<Shared<C, O, T>>);

impl<C, O, T> Drop for CloseOnDrop<C, O, T> {
    fn drop(&mut self) {
        self.0.is_closed.store(true, Ordering::Release);
        self.0.supervisor.wake();
    }
}
