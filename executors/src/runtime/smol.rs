//! The adapter for smol.

use std::{
    any::Any,
    num::NonZero,
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use async_executor::Executor;
use async_io::Timer;
use futures::FutureExt;

use super::{BoxFuture, Runtime, interface::origin};
use crate::Cancel;

/// smol's timers, and a pool of threads for parallel runs. The timers work under any executor that
/// can be woken from another thread.
///
/// The threads start with the first parallel run and end when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Smol {
    origin: Instant,
    threads: Option<NonZero<usize>>,
    pool: Arc<OnceLock<ThreadPool>>,
}

#[derive(Debug)]
struct ThreadPool {
    executor: Arc<Executor<'static>>,
    shutdown: Cancel,
}

impl Smol {
    /// With a thread for each core.
    pub fn new() -> Self {
        Self { origin: origin(), threads: None, pool: Arc::default() }
    }

    /// With this many threads. Tasks that block want as many as the run's concurrency.
    pub fn with_threads(threads: NonZero<usize>) -> Self {
        Self { threads: Some(threads), ..Self::new() }
    }

    pub(crate) fn is(runtime: &dyn Runtime) -> bool {
        (runtime as &dyn Any).is::<Self>()
    }

    fn start(&self) -> ThreadPool {
        let pool = ThreadPool { executor: Arc::default(), shutdown: Cancel::new() };
        let threads = self.threads.or_else(|| thread::available_parallelism().ok());
        for _ in 0..threads.map_or(1, NonZero::get) {
            let (executor, shutdown) = (pool.executor.clone(), pool.shutdown.clone());
            thread::spawn(move || async_io::block_on(executor.run(shutdown.canceled())));
        }
        pool
    }
}

impl Default for Smol {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.shutdown.cancel();
    }
}

impl Runtime for Smol {
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        self.origin.checked_add(deadline).map_or_else(Timer::never, Timer::at).map(drop).boxed()
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.pool.get_or_init(|| self.start()).executor.spawn(future).detach();
    }
}
