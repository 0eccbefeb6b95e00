//! The pool of a local run: a small executor inside the caller's future.
//!
//! `FuturesUnordered` would do the job, but it goes back to the host runtime after every second
//! future that yields, and cannot take its order from a simulator.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
    task::{Context, Wake, Waker},
};

use futures::task::AtomicWaker;
use parking_lot::Mutex;

use crate::{
    Error, Trial,
    driver::{
        scheduler::Scheduler,
        scheduling_delay::SchedulingDelay,
        steps::StepCallbacks,
        supervisor::{PoolStatus, WorkerPool},
        trial_state::{SharedRunState, TrialState},
        worker::{SchedulerAccess, TimeSlice, work},
    },
};

pub(in crate::driver) fn pool<'a, C, O, Fut: Future<Output = Result<O, Error>>>(
    callbacks: &StepCallbacks<'a, C, O>,
    scheduler: &Mutex<Scheduler<'a, C, O>>,
    task: &impl Fn(Trial<C>) -> Fut,
) -> impl WorkerPool<'a, C, O> {
    LocalPool {
        run: callbacks.run.clone(),
        workers: Vec::new(),
        scheduler,
        new_worker: move |id, trial| work(scheduler, callbacks, task, id, trial),
        ready: VecDeque::new(),
        woken: Arc::default(),
    }
}

struct LocalPool<'s, 'a, C, O, New, W> {
    run: Arc<SharedRunState<C>>,
    /// By ID.
    workers: Vec<PooledWorker<W>>,
    scheduler: &'s Mutex<Scheduler<'a, C, O>>,
    new_worker: New,
    /// The IDs of the workers to poll.
    ready: VecDeque<u32>,
    woken: Arc<WakeQueue>,
}

struct PooledWorker<W> {
    worker: Pin<Box<W>>,
    wake_state: Arc<WorkerWaker>,
    waker: Waker,
    scheduling_delay: Arc<SchedulingDelay>,
}

/// The workers that were woken from outside their own poll.
#[derive(Default)]
struct WakeQueue {
    ids: Mutex<Vec<u32>>,
    supervisor: AtomicWaker,
}

struct WorkerWaker {
    id: u32,
    state: AtomicU8,
    queue: Arc<WakeQueue>,
}

const ASLEEP: u8 = 0;
const POLLING: u8 = 1;
/// It is in a queue, or will be when the poll under way ends.
const WOKEN: u8 = 2;

impl Wake for WorkerWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::AcqRel) == ASLEEP {
            self.queue.ids.lock().push(self.id);
            self.queue.supervisor.wake();
        }
    }
}

impl<'a, C, O> SchedulerAccess<'a, C, O> for Mutex<Scheduler<'a, C, O>> {
    const IS_LOCAL: bool = true;

    #[inline(always)]
    fn with<R>(&self, call: impl FnOnce(&mut Scheduler<'a, C, O>) -> R) -> R {
        call(&mut self.lock())
    }
}

impl<'a, C, O, New, W> WorkerPool<'a, C, O> for LocalPool<'_, 'a, C, O, New, W>
where
    New: Fn(u32, Arc<TrialState<C>>) -> W,
    W: Future,
{
    const IS_LOCAL: bool = true;

    fn with_scheduler<R>(&mut self, call: impl FnOnce(&mut Scheduler<'a, C, O>) -> R) -> R {
        self.scheduler.with(call)
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> PoolStatus {
        self.woken.supervisor.register(cx.waker());
        let mut slice = TimeSlice::starting(self.run.clock.last_reading());
        loop {
            let now = self.run.clock.without_stalls(self.run.clock.last_reading());
            for id in self.woken.ids.lock().drain(..) {
                self.workers[id as usize].scheduling_delay.woken(now);
                self.ready.push_back(id);
            }
            // Both run in every round, so that neither old nor new work can starve the other.
            if self.poll_ready(&mut slice) | self.start_waiting_items(&mut slice) {
                return PoolStatus::Yielded;
            }
            if self.ready.is_empty() {
                return PoolStatus::Waiting;
            }
        }
    }
}

impl<'a, C, O, New, W> LocalPool<'_, 'a, C, O, New, W>
where
    New: Fn(u32, Arc<TrialState<C>>) -> W,
    W: Future,
{
    /// Polls as many workers as are ready now. Says whether the slice ran out first.
    fn poll_ready(&mut self, slice: &mut TimeSlice) -> bool {
        (0..self.ready.len()).any(|_| {
            let picked = self.run.hooks.pick_worker(self.ready.len());
            let id = picked.and_then(|index| self.ready.swap_remove_front(index));
            id.is_none_or(|id| self.poll_worker(id, slice))
        })
    }

    /// Gives a worker to each item that may start. Says whether the slice ran out first.
    fn start_waiting_items(&mut self, slice: &mut TimeSlice) -> bool {
        while let Some(idle) =
            self.scheduler.with(|it| it.has_work().then(|| it.workers.pick_idle()))
        {
            let id = idle.unwrap_or_else(|| self.add_worker());
            if self.poll_worker(id, slice) {
                return true;
            }
        }
        false
    }

    fn add_worker(&mut self) -> u32 {
        let (id, queue) = (self.workers.len() as u32, self.woken.clone());
        let wake_state = Arc::new(WorkerWaker { id, state: ASLEEP.into(), queue });
        let (waker, scheduling_delay) =
            (Waker::from(wake_state.clone()), Arc::new(SchedulingDelay::new()));
        let trial = TrialState::new(self.run.clone(), scheduling_delay.clone());
        self.scheduler.lock().workers.add(waker.clone(), trial.clone());
        let worker = Box::pin((self.new_worker)(id, trial));
        self.workers.push(PooledWorker { worker, wake_state, waker, scheduling_delay });
        id
    }

    /// Polls one worker, and says whether that used up the slice.
    fn poll_worker(&mut self, id: u32, slice: &mut TimeSlice) -> bool {
        let PooledWorker { worker, wake_state, waker, scheduling_delay } =
            &mut self.workers[id as usize];
        let (clock, state) = (&self.run.clock, &wake_state.state);
        state.swap(POLLING, Ordering::AcqRel);
        scheduling_delay.poll_starts(clock.without_stalls(clock.last_reading()));
        let _ = worker.as_mut().poll(&mut Context::from_waker(waker));

        let (now, stall) = clock.read_after(clock.last_reading());
        if let Some(stall) = stall {
            self.scheduler.lock().excuse_stall(stall, Some(id));
        }
        let fall_asleep =
            || state.compare_exchange(POLLING, ASLEEP, Ordering::AcqRel, Ordering::Acquire);
        if state.load(Ordering::Acquire) == WOKEN || fall_asleep().is_err() {
            scheduling_delay.woken(clock.without_stalls(now));
            self.ready.push_back(id);
        }
        scheduling_delay.poll_ends(|| clock.without_stalls(now));
        slice.is_over_after_use(now)
    }
}
