//! Clocks for runs over real sockets, where the simulator's would outrun every reply.

use std::{
    future::poll_fn,
    sync::{Arc, Mutex},
    task::{Poll, Waker},
    time::Duration,
};

use trialrun::{
    Options, Runtime,
    runtime::{BoxFuture, Smol},
};

const SPEED: u32 = 200;

/// smol, with a clock on which a minute takes 0.3 s.
pub struct Fast(pub Smol);

impl Runtime for Fast {
    fn now(&self) -> Duration {
        self.0.now() * SPEED
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        self.0.sleep_until(deadline / SPEED + Duration::from_nanos(1))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.0.spawn(future);
    }
}

/// Options on that clock, with limits that a busy machine cannot reach.
pub fn fast(run_id: &str, concurrency: u32) -> Options {
    let hours = trialrun::minutes(600);
    Options::new(run_id, concurrency)
        .runtime(Fast(Smol::new()))
        .cleanup_timeout(hours)
        .throttle_budget(hours)
}

/// smol, with a clock that moves only when a test says so. Clones share it.
#[derive(Clone, Default)]
pub struct Manual(Arc<Mutex<ManualState>>);

#[derive(Default)]
struct ManualState {
    now: Duration,
    sleepers: Vec<Waker>,
}

impl Manual {
    /// Moves the clock on.
    pub fn advance(&self, by: Duration) {
        let mut state = self.0.lock().unwrap();
        state.now += by;
        state.sleepers.drain(..).for_each(Waker::wake);
    }
}

impl Runtime for Manual {
    fn now(&self) -> Duration {
        self.0.lock().unwrap().now
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        let state = self.0.clone();
        Box::pin(poll_fn(move |context| {
            let mut state = state.lock().unwrap();
            if state.now >= deadline {
                return Poll::Ready(());
            }
            state.sleepers.push(context.waker().clone());
            Poll::Pending
        }))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        Smol::new().spawn(future);
    }
}
