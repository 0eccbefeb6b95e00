//! The state of a simulation: its clock, timers and tasks, and the choice of what runs next.
//!
//! Wakers lock the state, so nothing is woken or dropped while it is locked.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use parking_lot::Mutex;
use trialrun_core::seed;

use crate::runtime::BoxFuture;

/// Code that yields in a loop is always ready, so the clock would never move. After this many polls
/// in which no step started and no timer was set, it is taken to be waiting for something.
const SPIN_LIMIT: u32 = 250_000;

const MAIN: usize = 0;

pub(super) struct SimState {
    now: Duration,
    /// The seed of the schedule, and how many numbers have been drawn from it.
    draws: (u64, u64),
    /// Choices that go before those of the seed.
    pub given_choices: VecDeque<u8>,
    /// Keyed by deadline, and then by a serial number.
    timers: BTreeMap<(Duration, u64), Waker>,
    serial: u64,
    tasks: Vec<Task>,
    ready: Vec<usize>,
    spins: u32,
    /// Whether the clock last moved while something was ready, to get past a spin.
    pub has_skipped: bool,
}

struct Task {
    /// `None` for the main future, during a poll, and when finished.
    future: Option<BoxFuture<'static, ()>>,
    waker: Waker,
    is_ready: bool,
}

pub(super) enum Runnable {
    Main,
    Spawned(usize, BoxFuture<'static, ()>, Waker),
}

struct TaskWaker(Weak<Mutex<SimState>>, usize);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        let Some(state) = self.0.upgrade() else { return };
        let mut state = state.lock();
        if !mem::replace(&mut state.tasks[self.1].is_ready, true) {
            state.ready.push(self.1);
        }
    }
}

impl SimState {
    pub(super) fn new(seed: u64) -> Self {
        let main = Task { future: None, waker: Waker::noop().clone(), is_ready: false };
        Self {
            now: Duration::ZERO,
            draws: (seed, 0),
            given_choices: VecDeque::new(),
            timers: BTreeMap::new(),
            serial: 0,
            tasks: vec![main],
            ready: Vec::new(),
            spins: 0,
            has_skipped: false,
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.now
    }

    /// One of `0..choices`.
    pub(super) fn pick(&mut self, choices: usize) -> usize {
        self.spins = self.spins.saturating_add(1);
        self.draws.1 += 1;
        if let Some(steered) = self.given_choices.pop_front_if(|_| choices > 1) {
            return usize::from(steered) % choices;
        }
        (seed::derive(self.draws.0, self.draws.1) % choices.max(1) as u64) as usize
    }

    pub(super) fn note_progress(&mut self) {
        self.spins = 0;
    }

    /// Makes the main future ready, and gives its waker.
    pub(super) fn start_main(this: &Arc<Mutex<Self>>) -> Waker {
        let waker = Waker::from(Arc::new(TaskWaker(Arc::downgrade(this), MAIN)));
        this.lock().note_progress();
        waker.wake_by_ref();
        waker
    }

    pub(super) fn spawn(this: &Arc<Mutex<Self>>, future: BoxFuture<'static, ()>) {
        let mut state = this.lock();
        let id = state.tasks.len();
        let waker = Arc::new(TaskWaker(Arc::downgrade(this), id)).into();
        state.tasks.push(Task { future: Some(future), waker, is_ready: true });
        state.ready.push(id);
    }

    pub(super) fn put_back(&mut self, id: usize, future: BoxFuture<'static, ()>) {
        self.tasks[id].future = Some(future);
    }

    /// What to poll next, moving the clock if need be. `None` is a deadlock.
    pub(super) fn next(this: &Mutex<Self>) -> Option<Runnable> {
        loop {
            if let Some(runnable) = Self::next_ready(this) {
                return Some(runnable);
            }
            let mut state = this.lock();
            let wait = state.timers.first_key_value()?.0.0.saturating_sub(state.now);
            let has_skipped = !state.ready.is_empty();
            state.note_progress();
            drop(state);
            Self::advance_by(this, wait);
            this.lock().has_skipped = has_skipped;
        }
    }

    pub(super) fn next_ready(this: &Mutex<Self>) -> Option<Runnable> {
        let mut state = this.lock();
        while !state.ready.is_empty() && state.spins < SPIN_LIMIT {
            let choices = state.ready.len();
            let index = state.pick(choices);
            let id = state.ready.swap_remove(index);
            let task = &mut state.tasks[id];
            task.is_ready = false;
            match task.future.take() {
                Some(future) => return Some(Runnable::Spawned(id, future, task.waker.clone())),
                None if id == MAIN => return Some(Runnable::Main),
                None => {}
            }
        }
        None
    }

    pub(super) fn advance_by(this: &Mutex<Self>, duration: Duration) {
        let mut state = this.lock();
        (state.now, state.has_skipped) = (state.now.saturating_add(duration), false);
        let (now, mut due) = (state.now, Vec::new());
        while let Some(timer) = state.timers.first_entry().filter(|timer| timer.key().0 <= now) {
            due.push(timer.remove());
        }
        drop(state);
        due.into_iter().for_each(Waker::wake);
    }

    /// Takes out every unfinished task, for the caller to drop.
    pub(super) fn clear(&mut self) -> Vec<BoxFuture<'static, ()>> {
        self.tasks.iter_mut().filter_map(|task| task.future.take()).collect()
    }
}

/// A timer. Even one that is due yields once, which gives the schedule a point to vary at.
pub(super) struct Sleep {
    state: Arc<Mutex<SimState>>,
    key: (Duration, u64),
    has_yielded: bool,
}

impl Sleep {
    pub(super) fn new(shared: Arc<Mutex<SimState>>, deadline: Duration) -> Self {
        let mut state = shared.lock();
        state.serial += 1;
        if deadline > state.now {
            state.note_progress();
        }
        let key = (deadline, state.serial);
        drop(state);
        Self { state: shared, key, has_yielded: false }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let has_yielded = mem::replace(&mut self.has_yielded, true);
        let mut state = self.state.lock();
        if state.now < self.key.0 {
            let _old = state.timers.insert(self.key, cx.waker().clone());
            drop(state);
            return Poll::Pending;
        }
        drop(state);
        if has_yielded {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        let _waker = self.state.lock().timers.remove(&self.key);
    }
}
