//! The adapter for tokio.

use std::{future::pending, time::Duration};

use futures::FutureExt;
use tokio::{
    runtime::Handle,
    task::coop,
    time::{Instant, sleep_until},
};

use super::{BoxFuture, DriverHooks, Runtime, interface::origin};

/// A tokio runtime, which must have its time driver enabled. A paused clock is honoured.
#[derive(Clone, Debug)]
pub struct Tokio {
    handle: Handle,
    origin: Instant,
}

impl Tokio {
    /// The runtime that `handle` belongs to.
    pub fn new(handle: Handle) -> Self {
        let _runtime = handle.enter();
        // A clock that was paused before the origin was first taken reads earlier than it.
        let origin = Instant::from_std(origin()).min(Instant::now());
        Self { handle, origin }
    }

    /// The runtime that the caller is running on, if any.
    pub fn current() -> Option<Self> {
        Handle::try_current().ok().map(Self::new)
    }
}

impl Runtime for Tokio {
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        let _runtime = self.handle.enter();
        match self.origin.checked_add(deadline) {
            Some(deadline) => sleep_until(deadline).boxed(),
            None => pending().boxed(),
        }
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.handle.spawn(future);
    }
}

impl DriverHooks for Tokio {
    /// The workers of a local run share one task's budget. Once that is spent, each of them would
    /// be told to wait.
    fn pick_worker(&self, _ready: usize) -> Option<usize> {
        coop::has_budget_remaining().then_some(0)
    }

    /// tokio keeps the task that was woken last in a slot from which no other thread steals. An
    /// empty task takes its place there.
    fn after_wake(&self) {
        self.handle.spawn(async {});
    }
}
