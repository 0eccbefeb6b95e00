//! Small tools that the tests share.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::Serialize;
use trialrun::{
    Cases, Correlation, Error, Experiment, Item, ItemStatus, Options, Outcome, Published, RunError,
    Runtime, Scope, ScopeProvider, Trial, artifact,
    sim::{self, Sim},
};

/// An experiment whose cases are the numbers below `count`, which are also their sequences.
pub(crate) fn numbers<'a, O>(count: u32) -> Experiment<'a, u32, O> {
    Experiment::new("test", Cases::numbered("numbers", 0..count))
}

/// With the seed that its ID gives, whatever the seed of the simulation is.
pub(crate) fn options(concurrency: u32) -> Options {
    Options::new("run", concurrency).seed(trialrun_core::seed::of_run("run"))
}

/// Calls `test` for a local and a parallel run, under several seeds.
pub(crate) fn both_ways(mut test: impl FnMut(Way<'_>)) {
    for parallel in [false, true] {
        sim::sweep(0..8, |sim| test(Way { sim, parallel }));
    }
}

/// [`both_ways`], for a test of exact times, which holding back would change.
pub(crate) fn both_ways_on_time(mut test: impl FnMut(Way<'_>)) {
    both_ways(|way| {
        way.sim.turn_off_search();
        test(way);
    });
}

/// A way to look for a failure under the seeds `0..count`.
pub(crate) type Find = fn(u64, &mut dyn FnMut(&Sim)) -> Option<sim::FailedSeed>;

pub(crate) type SetUp = fn(&Sim);

/// The simulator's own executor, and tokio.
pub(crate) const HOSTS: [Find; 2] = [
    |count, test| sim::find_failure(0..count, test),
    |count, test| sim::tokio::find_failure(0..count, test),
];

/// A simulation for a test of what a panic does to a run.
pub(crate) fn sim_with_panics() -> Sim {
    let sim = Sim::new(0);
    sim.allow_panics();
    sim
}

#[derive(Clone, Copy)]
pub(crate) struct Way<'a> {
    pub sim: &'a Sim,
    pub parallel: bool,
}

impl Way<'_> {
    pub(crate) async fn start<O, T, Fut>(
        self,
        experiment: Experiment<'static, u32, O, T>,
        options: Options,
    ) -> Result<Outcome<u32, O>, RunError>
    where
        O: Send + Sync + 'static,
        T: Fn(Trial<u32>) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<O, Error>> + Send + 'static,
    {
        let options = options.runtime(self.sim.clone());
        if self.parallel {
            experiment.run_parallel(options).await
        } else {
            experiment.run(options).await
        }
    }

    pub(crate) fn run<O, T, Fut>(
        self,
        experiment: Experiment<'static, u32, O, T>,
        options: Options,
    ) -> Result<Outcome<u32, O>, RunError>
    where
        O: Send + Sync + 'static,
        T: Fn(Trial<u32>) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<O, Error>> + Send + 'static,
    {
        self.sim.block_on(self.start(experiment, options)).unwrap()
    }

    pub(crate) fn now(self) -> Duration {
        self.sim.now()
    }
}

/// Counts how many of something are held at once.
#[derive(Clone, Default)]
pub(crate) struct Gauge(Arc<Mutex<(u32, u32)>>);

pub(crate) struct Held(Gauge);

impl Gauge {
    pub(crate) fn hold(&self) -> Held {
        let (now, peak) = &mut *self.0.lock();
        *now += 1;
        *peak = (*peak).max(*now);
        Held(self.clone())
    }

    pub(crate) fn now(&self) -> u32 {
        self.0.lock().0
    }

    pub(crate) fn peak(&self) -> u32 {
        self.0.lock().1
    }

    /// A task that holds this for `duration` and returns its case.
    pub(crate) fn task(
        &self,
        duration: Duration,
    ) -> impl Fn(Trial<u32>) -> futures::future::BoxFuture<'static, Result<u32, Error>> + use<>
    {
        let gauge = self.clone();
        move |trial| {
            let held = gauge.hold();
            Box::pin(async move {
                trial.sleep(duration).await;
                drop(held);
                Ok(*trial.case())
            })
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.0.lock().0 -= 1;
    }
}

/// Events in the order they happened, each with its virtual time in milliseconds.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn note(&self, trial: &Trial<u32>, what: &str) {
        let now = trial.run().runtime().now().as_millis();
        self.0.lock().push(format!("{now} {what} {}", trial.case()));
    }

    pub(crate) fn all(&self) -> String {
        self.0.lock().join(", ")
    }
}

/// A scope that logs each step, and gives each to a hook that may fail or panic.
#[derive(Clone)]
pub(crate) struct Logged {
    pub log: Log,
    pub hook: fn(&Trial<u32>, &str) -> Result<(), Error>,
    pub completion: Duration,
    pub prerequisite: bool,
}

pub(crate) struct LoggedScope(Logged, Trial<u32>);

impl Logged {
    pub(crate) fn to(log: &Log) -> Self {
        Self {
            log: log.clone(),
            hook: |_, _| Ok(()),
            completion: Duration::ZERO,
            prerequisite: false,
        }
    }
}

impl LoggedScope {
    fn step(&self, name: &str) -> Result<(), Error> {
        self.0.log.note(&self.1, name);
        (self.0.hook)(&self.1, name)
    }
}

impl<O: Sync> ScopeProvider<u32, O> for Logged {
    type Scope = LoggedScope;

    fn name(&self) -> &str {
        "logged"
    }

    fn is_prerequisite(&self) -> bool {
        self.prerequisite
    }

    async fn enter(&self, trial: Trial<u32>) -> Result<LoggedScope, Error> {
        let scope = LoggedScope(self.clone(), trial);
        scope.step("enter").map(|()| scope)
    }
}

impl<O: Sync> Scope<u32, O> for LoggedScope {
    fn activate(&mut self) -> Result<(), Error> {
        self.step("activate")
    }

    fn deactivate(&mut self) -> Result<(), Error> {
        self.step("deactivate")
    }

    async fn complete(&mut self, _: &Item<u32, O>) -> Result<(Published, Vec<Correlation>), Error> {
        self.step("complete")?;
        self.1.sleep(self.0.completion).await;
        Ok((Published::Succeeded, vec![Correlation::new("log", "case", self.1.case_id())]))
    }

    async fn abort(&mut self) -> Result<(), Error> {
        self.step("abort")
    }

    async fn dispose(&mut self) -> Result<(), Error> {
        self.step("dispose")
    }
}

pub(crate) fn statuses<C, O>(outcome: &Outcome<C, O>) -> Vec<ItemStatus> {
    outcome.items().iter().map(Item::status).collect()
}

/// When each attempt of the item at `sequence` started, in milliseconds since the run did.
pub(crate) fn starts<C, O>(outcome: &Outcome<C, O>, sequence: usize) -> Vec<u128> {
    let attempts = outcome.items()[sequence].attempts();
    attempts
        .map(|attempt| attempt.started_at.since(outcome.result.started_at).as_millis())
        .collect()
}

pub(crate) fn json<C: Serialize, O: Serialize>(outcome: &Outcome<C, O>) -> String {
    let mut bytes = Vec::new();
    artifact::write(outcome, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// All of an outcome that does not depend on the schedule or on interruptions.
pub(crate) fn substance<C, O: Serialize>(outcome: &Outcome<C, O>) -> Vec<String> {
    let items = outcome.items().iter().map(|item| {
        let attempts: Vec<_> =
            item.attempts().filter(|it| it.counts()).map(|it| it.status()).collect();
        let name = (item.sequence(), &item.case().id, item.trial());
        let output = serde_json::to_string(&item.output()).unwrap();
        format!("{name:?} {} {attempts:?} {output} {:?}", item.status(), item.metrics())
    });
    let policies = outcome.result.policies.iter().map(|it| format!("{} {}", it.name, it.decision));
    items.chain(policies).collect()
}
