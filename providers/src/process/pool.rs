//! Which worker an attempt gets, and when another is started.
//!
//! Attempts queue for a free worker. The first in the queue starts a new one if none becomes free
//! within the time that spawning a process takes: while workers become free faster than that,
//! waiting is quicker. So quick replies share a few workers, and slow ones each get their own.

use std::{
    env,
    num::NonZero,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use event_listener::Event;
use futures::future::select;
use parking_lot::Mutex;
use trialrun::{Error, FairLimiter, Limiter, RunContext};

use super::{
    capacity::{self, Kind},
    child::Child,
    program::Program,
};

pub(super) struct Pool {
    pub program: Program,
    /// Its one lease is held by the first attempt in the queue.
    queue: FairLimiter,
    pub idle: Mutex<Vec<Child>>,
    /// The workers that attempts hold.
    busy: AtomicUsize,
    /// Those of them that have not read their stdin yet.
    starting: AtomicUsize,
    /// Notified when either count falls.
    changed: Event,
    /// The shortest time that spawning a worker's process has taken.
    spawn_time: Mutex<Option<Duration>>,
    cores: usize,
}

/// A worker that an attempt holds.
pub(super) struct Taken<'a> {
    pub worker: Child,
    /// To be dropped once the worker has read its stdin.
    pub starting: Option<Counted<'a>>,
    _busy: Counted<'a>,
}

/// Adds one to a count of the pool until it is dropped.
pub(super) struct Counted<'a>(&'a AtomicUsize, &'a Event);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
        self.1.notify(1);
    }
}

impl Pool {
    pub(super) fn new(program: Program) -> Self {
        let queue = FairLimiter::new(1).expect("the size is not zero");
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let (idle, busy, starting, changed, spawn_time) = Default::default();
        Self { program, queue, idle, busy, starting, changed, spawn_time, cores }
    }

    /// Waits for a free worker, or starts one.
    pub(super) async fn take(&self, run: &RunContext) -> Result<Taken<'_>, Error> {
        let _first_in_queue = self.queue.acquire(run).await?;
        let mut refusals = 0;
        let (worker, starting) = loop {
            let mut changed = self.changed.listen();
            if let Some(worker) = self.idle.lock().pop() {
                break (worker, None);
            }
            let spawn_time = self.spawn_time.lock().unwrap_or_default();
            if !self.may_start_another() {
                changed.await;
            } else if run.timeout(spawn_time, &mut changed).await.is_none() {
                if let Some(worker) = self.spawn(run, &mut refusals)? {
                    break (worker, Some(self.count(&self.starting)));
                }
                run.timeout(capacity::RECHECK, select(changed, capacity::FREED.listen())).await;
            }
        };
        Ok(Taken { worker, starting, _busy: self.count(&self.busy) })
    }

    /// Start-ups compete for the cores, so there is at most one for each core and one for each
    /// worker that has finished its own. The pool then doubles in the time of a start-up.
    fn may_start_another(&self) -> bool {
        let starting = self.starting.load(SeqCst);
        starting < self.cores + self.busy.load(SeqCst).saturating_sub(starting)
    }

    fn spawn(&self, run: &RunContext, refusals: &mut u32) -> Result<Option<Child>, Error> {
        // Python holds back what it prints to a pipe, so a reply would never arrive.
        let unbuffered = Some(("PYTHONUNBUFFERED", "1")).filter(|it| env::var_os(it.0).is_none());
        let kind = Kind::Worker { has_others: self.busy.load(SeqCst) > 0 };
        let started = capacity::try_start(kind, refusals, |permit| {
            let began = run.runtime().now();
            let child = Child::spawn(&self.program, unbuffered, permit)?;
            let (took, mut shortest) = (run.runtime().now() - began, self.spawn_time.lock());
            *shortest = Some(shortest.unwrap_or(took).min(took));
            Ok(child)
        });
        started.map_err(|error| self.program.cannot_start(&error))
    }

    fn count<'a>(&'a self, count: &'a AtomicUsize) -> Counted<'a> {
        count.fetch_add(1, SeqCst);
        Counted(count, &self.changed)
    }
}
