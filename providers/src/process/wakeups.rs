//! Who does a pool's I/O. It has no task or thread of its own, so one of those that wait on it does.

use std::{
    collections::BTreeMap,
    sync::Arc,
    task::{Wake, Waker},
};

use parking_lot::Mutex;

use super::dispatch::WorkerId;

#[derive(Clone, Default)]
pub(super) struct Wakeups(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// `Some` while there is work to do, with the workers that need to be polled.
    due: Option<Vec<WorkerId>>,
    waiters: BTreeMap<u64, Waker>,
}

struct Source(Wakeups, Option<WorkerId>);

impl Wakeups {
    /// The waker for the pipes and timers of `worker`, or else for the pool's own timer.
    pub(super) fn waker(&self, worker: Option<WorkerId>) -> Waker {
        Arc::new(Source(self.clone(), worker)).into()
    }

    pub(super) fn take_due(&self) -> Option<Vec<WorkerId>> {
        let mut due = self.0.lock().due.take()?;
        due.sort_unstable();
        due.dedup();
        Some(due)
    }

    /// Says whether there is work to do, in which case `waker` may not be woken for it.
    pub(super) fn wait(&self, waiter: u64, waker: &Waker) -> bool {
        let mut state = self.0.lock();
        state.waiters.entry(waiter).or_insert_with(|| waker.clone()).clone_from(waker);
        state.due.is_some()
    }

    pub(super) fn wake(&self, waiter: u64) {
        let waker = self.0.lock().waiters.get(&waiter).cloned();
        waker.into_iter().for_each(Waker::wake);
    }

    /// If this waiter was woken for work that it has not done, another is.
    pub(super) fn leave(&self, waiter: u64) {
        let mut state = self.0.lock();
        state.waiters.remove(&waiter);
        let next = state.due.as_ref().and_then(|_| state.newest());
        drop(state);
        next.into_iter().for_each(Waker::wake);
    }
}

impl State {
    /// The time from a wake-up to its poll is outside an attempt's timeout. So one that hangs, and
    /// is the oldest, must not be woken again and again.
    fn newest(&self) -> Option<Waker> {
        self.waiters.values().next_back().cloned()
    }
}

impl Wake for Source {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let Self(Wakeups(state), worker) = &**self;
        let mut state = state.lock();
        let waiter = if state.due.is_none() { state.newest() } else { None };
        state.due.get_or_insert_default().extend(*worker);
        drop(state);
        waiter.into_iter().for_each(Waker::wake);
    }
}
