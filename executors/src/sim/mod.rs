//! A deterministic runtime with virtual time, for tests.
//!
//! An experiment that waits only through its [`Trial`] runs under a [`Sim`] unchanged.
//! An hour of retry delays takes no time, and the seed picks the order of whatever is ready at once,
//! so one seed always gives one run, and many seeds explore many.
//!
//! ```
//! use trialrun::{Cases, Experiment, Options, Retry, minutes, sim};
//!
//! sim::sweep(0..100, |sim| {
//!     sim.inject(|point| point.chance(0.2).then(|| sim::Fault::Error("unlucky".into())));
//!     let experiment = Experiment::new("double", Cases::numbered("numbers", 1..=5))
//!         .task(async |trial| Ok(trial.case() * 2));
//!     let options = Options::new("test", 2).retry(Retry::attempts(20).after(minutes(60)));
//!     let outcome = sim.run(experiment, options).unwrap();
//!     assert!(outcome.items().iter().all(|item| item.output().is_some()));
//! });
//! ```

mod fault;
mod sweep;
mod world;

use std::{
    fmt,
    pin::pin,
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use trialrun_core::seed;

use self::{
    fault::Injector,
    world::{Runnable, World},
};
pub use self::{
    fault::{Fault, Point, Stage},
    sweep::{SEED_VARIABLE, same_for_all, sweep},
};
use crate::{Error, Experiment, Options, Outcome, RunError, Runtime, Trial, runtime::BoxFuture};

/// A runtime with virtual time and a seeded scheduler. Clones are the same simulation.
#[derive(Clone)]
pub struct Sim(Arc<Inner>);

struct Inner {
    seed: u64,
    world: Arc<Mutex<World>>,
    injectors: Mutex<Vec<Injector>>,
    /// The steps that were under way in runs that were dropped.
    left_waiting: Mutex<Vec<String>>,
}

/// Nothing could run and no timer was set, or something spun without ever getting anywhere.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Deadlock {
    /// The seed of the simulation.
    pub seed: u64,
    /// The virtual time at which it got stuck.
    pub at: Duration,
    /// The steps that were under way, in words.
    pub waiting: Vec<String>,
}

impl fmt::Display for Deadlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "deadlock at {:?} with seed {}; waiting:", self.at, self.seed)?;
        self.waiting.iter().try_for_each(|step| write!(f, "\n  {step}"))?;
        if self.waiting.is_empty() {
            write!(f, " no item, so a source, a run evaluator, a sink or code around the run")?;
        }
        write!(f, "\n(a real timer, socket or thread cannot wake a simulation)")
    }
}

impl Sim {
    /// A simulation at time zero, whose wall clock shows the start of the year 2000.
    pub fn new(seed: u64) -> Self {
        let world = Arc::new(Mutex::new(World::new(seed::named(seed, "schedule"))));
        Self(Arc::new(Inner {
            seed,
            world,
            injectors: Mutex::default(),
            left_waiting: Mutex::default(),
        }))
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.0.seed
    }

    /// Lets `choices` pick what runs next, a byte each time that several things are ready. The seed
    /// takes over when they run out. With a fuzzer's bytes, coverage guides the search of schedules.
    pub fn steer(&self, choices: &[u8]) {
        self.0.world.lock().steering.extend(choices);
    }

    /// Runs `experiment` as a local run. For any other kind, give this simulation to
    /// [`Options::runtime`] and pass the run to [`block_on`](Self::block_on).
    ///
    /// # Panics
    ///
    /// On a [`Deadlock`].
    #[track_caller]
    pub fn run<C, O, T, Fut>(
        &self,
        experiment: Experiment<'_, C, O, T>,
        options: Options,
    ) -> Result<Outcome<C, O>, RunError>
    where
        T: Fn(Trial<C>) -> Fut,
        Fut: Future<Output = Result<O, Error>>,
    {
        match self.block_on(experiment.run(options.runtime(self.clone()))) {
            Ok(result) => result,
            Err(deadlock) => panic!("{deadlock}"),
        }
    }

    /// Runs `future`, and all that has been spawned, until it is done. The clock jumps to the next
    /// timer whenever nothing is ready.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T, Deadlock> {
        let value = self.drive(future);
        // Lets the workers of a finished or dropped run see that, and drops whatever else is left.
        while let Some(runnable) = World::next_ready(&self.0.world) {
            self.poll_spawned(runnable);
        }
        let left = self.0.world.lock().clear();
        drop(left);
        let waiting = std::mem::take(&mut *self.0.left_waiting.lock());
        value.ok_or(Deadlock { seed: self.seed(), at: self.now(), waiting })
    }

    fn drive<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        let waker = World::start_main(&self.0.world);
        loop {
            match World::next(&self.0.world)? {
                Runnable::Main => {
                    if let Poll::Ready(value) =
                        future.as_mut().poll(&mut Context::from_waker(&waker))
                    {
                        return Some(value);
                    }
                }
                spawned => self.poll_spawned(spawned),
            }
        }
    }

    fn poll_spawned(&self, runnable: Runnable) {
        if let Runnable::Spawned(id, mut future, waker) = runnable
            && future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
        {
            self.0.world.lock().put_back(id, future);
        }
    }

    /// Moves the clock on while nothing else can run, as a call that blocks its thread would.
    pub fn block_for(&self, duration: Duration) {
        World::advance_by(&self.0.world, duration);
    }

    /// Whether the clock has just been moved past something that spins. That time is the spinner's
    /// own, although it was not being polled.
    pub(crate) fn has_skipped(&self) -> bool {
        self.0.world.lock().has_skipped
    }

    pub(crate) fn left_waiting<'p>(&self, points: impl Iterator<Item = Point<'p>>) {
        self.0.left_waiting.lock().extend(points.map(|point| point.to_string()));
    }
}

impl Runtime for Sim {
    fn now(&self) -> Duration {
        self.0.world.lock().now()
    }

    fn sleep_until(&self, deadline: Duration) -> BoxFuture<'static, ()> {
        Box::pin(world::Sleep::new(self.0.world.clone(), deadline))
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        World::spawn(&self.0.world, future);
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(946_684_800) + self.now()
    }

    fn pick(&self, ready: usize) -> Option<usize> {
        Some(self.0.world.lock().pick(ready))
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").field("seed", &self.seed()).field("now", &self.now()).finish()
    }
}
