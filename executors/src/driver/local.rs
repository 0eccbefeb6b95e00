//! The crew of a local run: a small executor inside the caller's future.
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
use trialrun_core::time::Instant;

use super::{
    shared::Shared,
    supervise::{Crew, Turn},
    worker::{SLICE, Worker, work},
};
use crate::{Error, Trial};

pub(crate) fn local<'a, C, O, T, Fut>(shared: Arc<Shared<'a, C, O>>, task: &T) -> impl Crew
where
    T: Fn(Trial<C>) -> Fut,
    Fut: Future<Output = Result<O, Error>>,
{
    let start = move |worker| work(worker, task);
    Pool { shared, start, workers: Vec::new(), ready: VecDeque::new(), woken: Arc::default() }
}

struct Pool<'a, C, O, S, W> {
    shared: Arc<Shared<'a, C, O>>,
    start: S,
    /// By ID.
    workers: Vec<Hosted<W>>,
    ready: VecDeque<u32>,
    woken: Arc<Woken>,
}

struct Hosted<W> {
    future: Pin<Box<W>>,
    bell: Arc<Bell>,
    waker: Waker,
}

/// The workers that were woken from outside their own poll.
#[derive(Default)]
struct Woken {
    ids: Mutex<Vec<u32>>,
    host: AtomicWaker,
}

/// What is behind the waker of one worker.
struct Bell {
    id: u32,
    state: AtomicU8,
    woken: Arc<Woken>,
}

const ASLEEP: u8 = 0;
const POLLING: u8 = 1;
/// It is in a queue, or will be when the poll under way ends.
const RUNG: u8 = 2;

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(RUNG, Ordering::AcqRel) == ASLEEP {
            self.woken.ids.lock().push(self.id);
            self.woken.host.wake();
        }
    }
}

impl<'a, C, O, S: Fn(Worker<'a, C, O>) -> W, W: Future<Output = ()>> Crew for Pool<'a, C, O, S, W> {
    const SHARES_THREAD: bool = true;

    fn turn(&mut self, cx: &mut Context<'_>) -> Turn {
        self.woken.host.register(cx.waker());
        let mut slice = Slice { until: self.shared.info.clock.last() + SLICE.0, polls: SLICE.1 };
        loop {
            self.ready.extend(self.woken.ids.lock().drain(..));
            // Both get a go in every round, so neither old nor new work can starve the other.
            let is_spent = self.poll_ready(&mut slice) | self.start_waiting(&mut slice);
            if is_spent {
                return Turn::Again;
            }
            if self.ready.is_empty() {
                return Turn::Wait;
            }
        }
    }
}

/// How much longer the pool may keep the thread.
struct Slice {
    until: Instant,
    polls: u32,
}

impl<'a, C, O, S: Fn(Worker<'a, C, O>) -> W, W: Future<Output = ()>> Pool<'a, C, O, S, W> {
    /// Polls as many workers as are ready now. Says whether the slice ran out first.
    fn poll_ready(&mut self, slice: &mut Slice) -> bool {
        (0..self.ready.len()).any(|_| {
            let picked = self.shared.info.context.runtime().pick(self.ready.len());
            let id = picked.and_then(|index| self.ready.swap_remove_front(index));
            id.is_none_or(|id| self.poll(id, slice))
        })
    }

    /// Sets a worker on each item that may start. Says whether the slice ran out first.
    fn start_waiting(&mut self, slice: &mut Slice) -> bool {
        loop {
            let mut state = self.shared.lock();
            if !state.ledger.has_work() {
                return false;
            }
            let idle = state.roster.call();
            drop(state);
            let id = idle.unwrap_or_else(|| self.hire());
            if self.poll(id, slice) {
                return true;
            }
        }
    }

    fn hire(&mut self) -> u32 {
        let id = self.workers.len() as u32;
        let bell = Arc::new(Bell { id, state: ASLEEP.into(), woken: self.woken.clone() });
        let waker = Waker::from(bell.clone());
        let future =
            Box::pin((self.start)(Worker::hire(self.shared.clone(), waker.clone(), false)));
        self.workers.push(Hosted { future, bell, waker });
        id
    }

    /// Polls one worker, and says whether that used up the slice.
    #[inline]
    fn poll(&mut self, id: u32, slice: &mut Slice) -> bool {
        let Hosted { future, bell, waker } = &mut self.workers[id as usize];
        bell.state.swap(POLLING, Ordering::AcqRel);
        let _never_ready = future.as_mut().poll(&mut Context::from_waker(waker));
        let fall_asleep =
            || bell.state.compare_exchange(POLLING, ASLEEP, Ordering::AcqRel, Ordering::Acquire);
        if bell.state.load(Ordering::Acquire) == RUNG || fall_asleep().is_err() {
            self.ready.push_back(id);
        }
        slice.polls = slice.polls.saturating_sub(1);
        self.shared.lap(id) >= slice.until || slice.polls == 0
    }
}
