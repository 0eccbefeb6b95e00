//! The state of a simulation: its clock, timers and tasks, and the choice of what runs next.
//!
//! Wakers lock the world, so nothing is woken or dropped while it is locked.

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

pub(super) struct World {
    now: Duration,
    /// The seed of the schedule, and how many numbers have been drawn from it.
    draws: (u64, u64),
    /// Choices that go before those of the seed.
    pub steering: VecDeque<u8>,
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

struct TaskWaker(Weak<Mutex<World>>, usize);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        let Some(world) = self.0.upgrade() else { return };
        let mut world = world.lock();
        if !mem::replace(&mut world.tasks[self.1].is_ready, true) {
            world.ready.push(self.1);
        }
    }
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let main = Task { future: None, waker: Waker::noop().clone(), is_ready: false };
        Self {
            now: Duration::ZERO,
            draws: (seed, 0),
            steering: VecDeque::new(),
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
        if let Some(steered) = self.steering.pop_front_if(|_| choices > 1) {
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
        let mut world = this.lock();
        let id = world.tasks.len();
        let waker = Arc::new(TaskWaker(Arc::downgrade(this), id)).into();
        world.tasks.push(Task { future: Some(future), waker, is_ready: true });
        world.ready.push(id);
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
            let mut world = this.lock();
            let wait = world.timers.first_key_value()?.0.0.saturating_sub(world.now);
            let has_skipped = !world.ready.is_empty();
            world.note_progress();
            drop(world);
            Self::advance_by(this, wait);
            this.lock().has_skipped = has_skipped;
        }
    }

    pub(super) fn next_ready(this: &Mutex<Self>) -> Option<Runnable> {
        let mut world = this.lock();
        while !world.ready.is_empty() && world.spins < SPIN_LIMIT {
            let choices = world.ready.len();
            let index = world.pick(choices);
            let id = world.ready.swap_remove(index);
            let task = &mut world.tasks[id];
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
        let mut world = this.lock();
        (world.now, world.has_skipped) = (world.now.saturating_add(duration), false);
        let (now, mut due) = (world.now, Vec::new());
        while let Some(timer) = world.timers.first_entry().filter(|timer| timer.key().0 <= now) {
            due.push(timer.remove());
        }
        drop(world);
        due.into_iter().for_each(Waker::wake);
    }

    /// Takes out every unfinished task, for the caller to drop.
    pub(super) fn clear(&mut self) -> Vec<BoxFuture<'static, ()>> {
        self.tasks.iter_mut().filter_map(|task| task.future.take()).collect()
    }
}

/// A timer. Even one that is due yields once, which gives the schedule a point to vary at.
pub(super) struct Sleep {
    world: Arc<Mutex<World>>,
    key: (Duration, u64),
    has_yielded: bool,
}

impl Sleep {
    pub(super) fn new(shared: Arc<Mutex<World>>, deadline: Duration) -> Self {
        let mut world = shared.lock();
        world.serial += 1;
        if deadline > world.now {
            world.note_progress();
        }
        let key = (deadline, world.serial);
        drop(world);
        Self { world: shared, key, has_yielded: false }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let has_yielded = mem::replace(&mut self.has_yielded, true);
        let mut world = self.world.lock();
        if world.now < self.key.0 {
            let _old = world.timers.insert(self.key, cx.waker().clone());
            drop(world);
            return Poll::Pending;
        }
        drop(world);
        if has_yielded {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        let _waker = self.world.lock().timers.remove(&self.key);
    }
}
