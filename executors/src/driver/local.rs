//! The crew of a local run: a small executor inside the caller's future.
//!
//! `FuturesUnordered` would do the job, but it goes back to the host runtime after every second
//! future that yields, and cannot take its order from a simulator.

use std::{
    collections::VecDeque,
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
    clerk::SLICE,
    desk::{Setup, State},
    queueing::Queueing,
    supervise::{Crew, Turn},
    worker::{Hand, hire},
};
use crate::{Error, Trial};

pub(super) fn crew<'s, 'a, C, O, Fut: Future<Output = Result<O, Error>>>(
    setup: &'s Setup<'a, C, O>,
    state: State<'a, C, O>,
    task: &'s impl Fn(Trial<C>) -> Fut,
) -> impl Crew<'a, C, O> {
    let hire = move |state: &mut State<'a, C, O>, waker, queueing| {
        hire(setup, task, state.roster.enrol(&setup.info, waker, queueing))
    };
    Pool { setup, workers: Vec::new(), state, hire, ready: VecDeque::new(), woken: Arc::default() }
}

struct Pool<'s, 'a, C, O, H, W> {
    setup: &'s Setup<'a, C, O>,
    /// By ID.
    workers: Vec<Hosted<W>>,
    state: State<'a, C, O>,
    hire: H,
    ready: VecDeque<u32>,
    woken: Arc<Woken>,
}

struct Hosted<W> {
    worker: W,
    bell: Arc<Bell>,
    waker: Waker,
    queueing: Arc<Queueing>,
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

impl<'a, C, O, H, W> Crew<'a, C, O> for Pool<'_, 'a, C, O, H, W>
where
    H: Fn(&mut State<'a, C, O>, Waker, Arc<Queueing>) -> W,
    W: Hand<'a, C, O>,
{
    const IS_LOCAL: bool = true;

    fn with_state<R>(&mut self, visit: impl FnOnce(&mut State<'a, C, O>) -> R) -> R {
        visit(&mut self.state)
    }

    fn turn(&mut self, cx: &mut Context<'_>) -> Turn {
        self.woken.host.register(cx.waker());
        let clock = &self.setup.info.clock;
        let mut slice = Slice { until: clock.last() + SLICE.0, polls: SLICE.1 };
        loop {
            let now = clock.less_stalls(clock.last());
            for id in self.woken.ids.lock().drain(..) {
                self.workers[id as usize].queueing.join(now);
                self.ready.push_back(id);
            }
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

impl<'a, C, O, H, W> Pool<'_, 'a, C, O, H, W>
where
    H: Fn(&mut State<'a, C, O>, Waker, Arc<Queueing>) -> W,
    W: Hand<'a, C, O>,
{
    /// Polls as many workers as are ready now. Says whether the slice ran out first.
    fn poll_ready(&mut self, slice: &mut Slice) -> bool {
        (0..self.ready.len()).any(|_| {
            let picked = self.setup.info.context.runtime().pick(self.ready.len());
            let id = picked.and_then(|index| self.ready.swap_remove_front(index));
            id.is_none_or(|id| self.poll(id, slice))
        })
    }

    /// Sets a worker on each item that may start. Says whether the slice ran out first.
    fn start_waiting(&mut self, slice: &mut Slice) -> bool {
        while self.state.ledger.has_work() {
            let id = self.state.roster.call().unwrap_or_else(|| self.hire());
            if self.poll(id, slice) {
                return true;
            }
        }
        false
    }

    fn hire(&mut self) -> u32 {
        let id = self.workers.len() as u32;
        let bell = Arc::new(Bell { id, state: ASLEEP.into(), woken: self.woken.clone() });
        let waker = Waker::from(bell.clone());
        let queueing = Arc::new(Queueing::new());
        let worker = (self.hire)(&mut self.state, waker.clone(), queueing.clone());
        self.workers.push(Hosted { worker, bell, waker, queueing });
        id
    }

    /// Polls one worker, and says whether that used up the slice.
    fn poll(&mut self, id: u32, slice: &mut Slice) -> bool {
        let Hosted { worker, bell, waker, queueing } = &mut self.workers[id as usize];
        let clock = &self.setup.info.clock;
        bell.state.swap(POLLING, Ordering::AcqRel);
        queueing.leave(clock.less_stalls(clock.last()));
        worker.work(&mut self.state, &mut Context::from_waker(waker));
        let (now, stall) = clock.lap();
        stall.inspect(|&stall| self.state.stalled_by(id, stall));
        let fall_asleep =
            || bell.state.compare_exchange(POLLING, ASLEEP, Ordering::AcqRel, Ordering::Acquire);
        if bell.state.load(Ordering::Acquire) == RUNG || fall_asleep().is_err() {
            queueing.join(clock.less_stalls(now));
            self.ready.push_back(id);
        }
        queueing.rest(|| clock.less_stalls(now));
        slice.polls = slice.polls.saturating_sub(1);
        now >= slice.until || slice.polls == 0
    }
}
