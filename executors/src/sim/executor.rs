//! The simulator's own executor: a virtual clock, timers, and the tasks that are ready.
//!
//! Wakers lock the state, so nothing is woken or dropped while it is locked.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    pin::Pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use futures::future::LocalBoxFuture;
use parking_lot::Mutex;
use trialrun_core::time::Instant;

use super::schedule::Idle;
use crate::runtime::BoxFuture;

/// Code that yields in a loop is always ready, so the clock would never move. After this many polls
/// in which no step started and no timer was set, it is taken to be waiting for something.
pub(super) const SPIN_LIMIT: u32 = 250_000;

const MAIN: usize = 0;

/// What an executor asks of its simulation.
pub(super) trait Chooser {
    /// Which of the `ready` tasks to poll, or `None` for the one that has waited longest.
    fn pick(&self, ready: usize) -> Option<usize>;

    /// Nothing is ready, and the clock is about to move.
    fn idle(&self) -> Idle;
}

/// Counts the polls since anything last got anywhere.
#[derive(Default)]
pub(super) struct Spins(AtomicU32);

impl Spins {
    pub(super) fn add(&self) {
        self.0.store(self.0.load(Relaxed).saturating_add(1), Relaxed);
    }

    pub(super) fn reset(&self) {
        self.0.store(0, Relaxed);
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.0.load(Relaxed) >= SPIN_LIMIT
    }
}

#[derive(Default)]
pub(super) struct Executor {
    /// In nanoseconds.
    now: AtomicU64,
    pub spins: Spins,
    /// Whether the clock last moved while something was ready, to get past a spin.
    has_skipped: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Keyed by deadline, and then by a serial number.
    timers: BTreeMap<(Instant, u64), Waker>,
    serial: u64,
    is_main_ready: bool,
    /// The task with the ID `n` is at `n - 1`.
    tasks: Vec<Task>,
    ready: VecDeque<usize>,
}

struct Task {
    /// `None` during a poll, and when finished.
    future: Option<BoxFuture<'static, ()>>,
    waker: Waker,
    is_ready: bool,
}

enum Runnable {
    Main,
    Spawned(usize, BoxFuture<'static, ()>, Waker),
}

struct TaskWaker(Weak<Executor>, usize);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let Some(executor) = self.0.upgrade() else { return };
        let mut state = executor.state.lock();
        if !mem::replace(state.is_ready(self.1), true) {
            state.ready.push_back(self.1);
        }
    }
}

impl State {
    fn is_ready(&mut self, id: usize) -> &mut bool {
        if id == MAIN { &mut self.is_main_ready } else { &mut self.tasks[id - 1].is_ready }
    }
}

impl Executor {
    pub(super) fn now(&self) -> Duration {
        Duration::from_nanos(self.now.load(Relaxed))
    }

    pub(super) fn has_skipped_a_spin(&self) -> bool {
        self.has_skipped.load(Relaxed)
    }

    pub(super) fn spawn(self: &Arc<Self>, future: BoxFuture<'static, ()>) {
        let mut state = self.state.lock();
        let id = state.tasks.len() + 1;
        let waker = Arc::new(TaskWaker(Arc::downgrade(self), id)).into();
        state.tasks.push(Task { future: Some(future), waker, is_ready: true });
        state.ready.push_back(id);
    }

    pub(super) fn sleep_until(self: &Arc<Self>, deadline: Duration) -> BoxFuture<'static, ()> {
        if deadline > self.now() {
            self.spins.reset();
        }
        let mut state = self.state.lock();
        state.serial += 1;
        let key = (Instant(0) + deadline, state.serial);
        Box::pin(Sleep { executor: self.clone(), key, has_yielded: false })
    }

    /// Runs `future`, and all that has been spawned, until it is done. `None` is a deadlock.
    pub(super) fn block_on<T>(
        self: &Arc<Self>,
        future: LocalBoxFuture<'_, T>,
        chooser: &impl Chooser,
    ) -> Option<T> {
        let value = self.drive(future, chooser);
        // Lets the workers of a finished or dropped run see that, and drops whatever else is left.
        while let Some(runnable) = self.next_ready(chooser) {
            self.poll_spawned(runnable);
        }
        let left = Vec::from_iter(self.state.lock().tasks.iter_mut().map(|it| it.future.take()));
        drop(left);
        value
    }

    fn drive<T>(
        self: &Arc<Self>,
        mut future: LocalBoxFuture<'_, T>,
        chooser: &impl Chooser,
    ) -> Option<T> {
        let waker = Waker::from(Arc::new(TaskWaker(Arc::downgrade(self), MAIN)));
        self.spins.reset();
        waker.wake_by_ref();
        loop {
            match self.next_ready(chooser) {
                Some(Runnable::Main) => {
                    if let Poll::Ready(value) =
                        future.as_mut().poll(&mut Context::from_waker(&waker))
                    {
                        return Some(value);
                    }
                }
                Some(spawned) => self.poll_spawned(spawned),
                None => {
                    match chooser.idle() {
                        Idle::Woke => {}
                        Idle::Wait(longest) => self.advance_to_next_timer(Some(longest))?,
                        Idle::Nothing => self.advance_to_next_timer(None)?,
                        Idle::Stuck => return None,
                    }
                    self.spins.reset();
                }
            }
        }
    }

    fn poll_spawned(&self, runnable: Runnable) {
        if let Runnable::Spawned(id, mut future, waker) = runnable
            && future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
        {
            self.state.lock().tasks[id - 1].future = Some(future);
        }
    }

    fn next_ready(&self, chooser: &impl Chooser) -> Option<Runnable> {
        loop {
            let ready = self.state.lock().ready.len();
            if ready == 0 || self.spins.is_over_limit() {
                return None;
            }
            let picked = chooser.pick(ready);
            let mut state = self.state.lock();
            let id = match picked {
                Some(index) => state.ready.swap_remove_back(index),
                None => state.ready.pop_front(),
            }?;
            *state.is_ready(id) = false;
            if id == MAIN {
                return Some(Runnable::Main);
            }
            let task = &mut state.tasks[id - 1];
            if let Some(future) = task.future.take() {
                return Some(Runnable::Spawned(id, future, task.waker.clone()));
            }
        }
    }

    /// Moves the clock by `longest` at most. `None` if there is nothing to move it to.
    fn advance_to_next_timer(&self, longest: Option<Duration>) -> Option<()> {
        let state = self.state.lock();
        let now = Instant(self.now.load(Relaxed));
        let timer = state.timers.first_key_value().map(|((deadline, _), _)| deadline.since(now));
        let has_skipped = !state.ready.is_empty();
        drop(state);
        self.advance_by(timer.into_iter().chain(longest).min()?);
        self.has_skipped.store(has_skipped, Relaxed);
        Some(())
    }

    pub(super) fn advance_by(&self, duration: Duration) {
        let now = Instant(self.now.load(Relaxed)) + duration;
        self.now.store(now.0, Relaxed);
        self.has_skipped.store(false, Relaxed);
        loop {
            let mut state = self.state.lock();
            let Some(timer) = state.timers.first_entry().filter(|it| it.key().0 <= now) else {
                break;
            };
            let waker = timer.remove();
            drop(state);
            waker.wake();
        }
    }
}

/// A timer. Even one that is due yields once, which gives the schedule a point to vary at.
struct Sleep {
    executor: Arc<Executor>,
    key: (Instant, u64),
    has_yielded: bool,
}

impl Sleep {
    fn is_due(&self) -> bool {
        self.executor.now.load(Relaxed) >= self.key.0.0
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let has_yielded = mem::replace(&mut self.has_yielded, true);
        if !self.is_due() {
            let _old = self.executor.state.lock().timers.insert(self.key, cx.waker().clone());
            return Poll::Pending;
        }
        if has_yielded {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        // Moving the clock has removed one that is due.
        if !self.is_due() {
            let _waker = self.executor.state.lock().timers.remove(&self.key);
        }
    }
}
