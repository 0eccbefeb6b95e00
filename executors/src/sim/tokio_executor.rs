//! A tokio runtime with one thread and a paused clock, as the executor of a simulation.

use std::{
    future::{pending, poll_fn},
    pin::Pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use futures::{FutureExt, future::LocalBoxFuture, task::AtomicWaker};
use parking_lot::Mutex;
use tokio::{
    runtime::{Builder, Handle, Runtime},
    time::{Instant, Sleep},
};

use super::{
    executor::{Chooser, Spins},
    schedule::Idle,
};
use crate::runtime::BoxFuture;

/// tokio does not say whether a timer is set. So one is kept a year or two ahead, and it is a
/// deadlock when the clock jumps half of this at once.
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

pub(super) struct TokioExecutor {
    /// The runtime's tasks hold the simulation, so whoever runs the test owns the runtime.
    runtime: Weak<Runtime>,
    handle: Handle,
    origin: Instant,
    pub spins: Spins,
    shared: Arc<Shared>,
}

/// What `block_on` shares with the callback that tokio makes when nothing is ready.
#[derive(Default)]
struct Shared {
    main: AtomicWaker,
    is_main_woken: AtomicBool,
    waiting: Mutex<Option<Waiting>>,
}

/// A `block_on` that is under way.
struct Waiting {
    chooser: Arc<dyn Chooser + Send + Sync>,
    /// Keeps the clock from moving past the time at which a held turn is due.
    timer: Pin<Box<Sleep>>,
    last_idle: Instant,
    is_stuck: bool,
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_main_woken.store(true, Relaxed);
        self.main.wake();
    }
}

impl Shared {
    fn idle(self: &Arc<Self>) {
        let mut waiting = self.waiting.lock();
        // Older versions of tokio also call this between two polls of the main future.
        let Some(waiting) = waiting.as_mut().filter(|_| !self.is_main_woken.load(Relaxed)) else {
            return;
        };
        let now = Instant::now();
        let has_timers = now - waiting.last_idle < YEAR / 2;
        if has_timers {
            waiting.last_idle = now;
        }
        let deadline = match if has_timers { waiting.chooser.idle() } else { Idle::Stuck } {
            Idle::Stuck => {
                waiting.is_stuck = true;
                return self.wake_by_ref();
            }
            Idle::Woke => return,
            Idle::Wait(longest) => now + longest.min(YEAR / 4),
            Idle::Nothing if waiting.timer.deadline() >= now + YEAR => waiting.timer.deadline(),
            Idle::Nothing => now + YEAR + YEAR / 2,
        };
        if waiting.timer.deadline() != deadline {
            waiting.timer.as_mut().reset(deadline);
        }
        let _ = waiting.timer.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    }
}

impl TokioExecutor {
    /// It works for as long as the runtime is kept.
    #[cfg_attr(not(tokio_unstable), expect(unused_variables, reason = "tokio then takes no seed"))]
    pub(super) fn new(seed: u64) -> (Self, Arc<Runtime>) {
        let shared = Arc::<Shared>::default();
        let on_idle = shared.clone();
        let mut builder = Builder::new_current_thread();
        builder.enable_time().start_paused(true).on_thread_park(move || on_idle.idle());
        #[cfg(tokio_unstable)]
        builder.rng_seed(tokio::runtime::RngSeed::from_bytes(&seed.to_le_bytes()));
        let runtime =
            Arc::new(builder.build().expect("a runtime with only timers needs no resource"));
        let handle = runtime.handle().clone();
        let origin = {
            let _entered = handle.enter();
            Instant::now()
        };
        let spins = Spins::default();
        (Self { runtime: Arc::downgrade(&runtime), handle, origin, spins, shared }, runtime)
    }

    /// The test that has the simulation runs inside the runtime, so this reads its clock.
    pub(super) fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    pub(super) fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.handle.spawn(future);
    }

    pub(super) fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        if deadline <= self.now() {
            return futures_lite::future::yield_now().boxed();
        }
        match self.origin.checked_add(deadline) {
            Some(deadline) => tokio::time::sleep_until(deadline).boxed(),
            None => pending().boxed(),
        }
    }

    pub(super) fn advance_by(&self, duration: Duration) {
        // It moves the clock in its first poll, and then only yields.
        let _ = tokio::time::advance(duration).now_or_never();
    }

    /// Runs `future`, and all that has been spawned, until it is done, or else gives the time at
    /// which it got stuck.
    pub(super) fn block_on<T>(
        &self,
        mut future: LocalBoxFuture<'_, T>,
        chooser: Arc<dyn Chooser + Send + Sync>,
    ) -> Result<T, Duration> {
        let runtime = self.runtime.upgrade().expect("a simulation on tokio ends with its test");
        let shared = &self.shared;
        let timer = Box::pin(tokio::time::sleep(Duration::ZERO));
        *shared.waiting.lock() = Some(Waiting {
            chooser: chooser.clone(),
            timer,
            last_idle: Instant::now(),
            is_stuck: false,
        });
        let _stop_waiting = StopWaitingOnDrop(shared);
        let (waker, mut last_poll) = (Waker::from(shared.clone()), self.now());
        self.spins.reset();
        runtime.block_on(poll_fn(|cx| {
            shared.main.register(cx.waker());
            shared.is_main_woken.store(false, Relaxed);
            if let Some(waiting) = shared.waiting.lock().as_ref().filter(|it| it.is_stuck) {
                return Poll::Ready(Err(waiting.last_idle - self.origin));
            }
            let now = self.now();
            if std::mem::replace(&mut last_poll, now) != now {
                self.spins.reset();
            } else if self.spins.is_over_limit() {
                let Idle::Woke = chooser.idle() else { return Poll::Ready(Err(now)) };
                self.spins.reset();
            }
            future.as_mut().poll(&mut Context::from_waker(&waker)).map(Ok)
        }))
    }
}

struct StopWaitingOnDrop<'a>(&'a Shared);

impl Drop for StopWaitingOnDrop<'_> {
    fn drop(&mut self) {
        let _waiting = self.0.waiting.lock().take();
    }
}
