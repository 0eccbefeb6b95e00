//! A generated experiment, put together from the public API alone.

use std::{pin::pin, sync::Arc};

use futures::future::{Either, pending, select};
use trialrun::{
    Correlation, Error, Experiment, FairLimiter, Features, Item, Lease, Limiter, Metric, Options,
    Published, RunContext, RunError, RunResult, Scope, ScopeProvider, Sink, Trial, Usage,
    journal::{Buffer, Journal},
    millis, sim,
};
use trialrun_core::machine::Step;

use super::{
    Outcome,
    run::ScriptedRun,
    script::{Ending, Stop},
};

/// Runs the experiment, and gives `None` if [`Stop::DropAt`] dropped it.
pub(super) fn execute(
    run: &Arc<ScriptedRun>,
    journal: Option<&Buffer>,
) -> Option<Result<Outcome, RunError>> {
    let (script, config) = (&run.script, &run.script.config);
    let (for_task, for_judge, for_observer) = (run.clone(), run.clone(), run.clone());
    let mut experiment = Experiment::new("generated", script.design.cases())
        .task(move |trial| task(for_task.clone(), trial))
        .measure("all", |items| vec![Metric::new("items", items.len() as f64)])
        .sink(SlowSink)
        .observe(move |event, _| for_observer.observe(event));
    let is_resume = journal.is_some_and(|buffer| !buffer.to_vec().is_empty());
    experiment = script.design.apply(experiment, is_resume);
    if config.evaluated {
        experiment =
            experiment.evaluate(move |trial, output| judge(for_judge.clone(), trial, output));
    }
    for index in 0..config.scopes as u8 {
        experiment = experiment.scope(ScriptedScope { run: run.clone(), index, sequence: 0 });
    }
    if let Some(buffer) = journal {
        experiment = experiment.journal(Journal::in_memory(buffer));
    }
    let leases = FairLimiter::new(script.leases).expect("there is at least one");
    let options = options(run, &leases);

    let running = async {
        match run.is_parallel {
            true => experiment.run_parallel(options).await,
            false => experiment.run(options).await,
        }
    };
    let ended = run.sim.block_on(async {
        match select(pin!(running), pin!(scheduled_stop(run))).await {
            Either::Left((result, _)) => Some(result),
            Either::Right(_) => None,
        }
    });
    let ended = ended.unwrap_or_else(|deadlock| panic!("{deadlock}"));
    assert_eq!(leases.available(), script.leases, "however a run ends, it frees its leases");
    ended
}

fn options(run: &Arc<ScriptedRun>, leases: &FairLimiter) -> Options {
    let config = run.script.config;
    let mut options = Options::new("generated", config.concurrency)
        .seed(config.seed)
        .grace(config.grace)
        .retry(config.retry)
        .cleanup_timeout(config.cleanup_timeout)
        .evaluation_concurrency(config.evaluation_bound)
        .live_bound(config.live_bound)
        .throttle_budget(config.throttle_budget)
        .cancel_on(&run.cancel)
        .runtime(run.sim.clone());
    if let Some(timeout) = config.timeout {
        options = options.timeout(timeout);
    }
    if let Some(timeout) = config.evaluation_timeout {
        options = options.evaluation_timeout(timeout);
    }
    if config.ask_retry {
        let run = run.clone();
        options = options.retry_with(config.retry, move |failed| {
            let sequence = run.script.design.sequence(failed.variant, failed.case_id, failed.trial);
            run.check(|_, _| assert_eq!(failed.sequence, sequence));
            let asking = run.begin(failed.sequence, Step::AskRetry);
            if asking.behaviour.ending == Ending::Canceled {
                return Ok(None);
            }
            asking.end().map(|()| Some(millis(u64::from(failed.sequence % 3) * 2)))
        });
    }
    if config.limited {
        // A limiter is not told which item is asking, but the simulator is.
        let (log, design) = (run.log.clone(), run.script.design.clone());
        run.sim.inject(move |point| {
            if point.stage == sim::Stage::Lease {
                log.lock().leasing = design.sequence(point.variant, point.case_id, point.trial);
            }
            None
        });
        options = options.limiter(CheckedLimiter(run.clone(), leases.clone()));
    }
    options
}

/// Carries out a stop that has a time. It returns only if the run is to be dropped.
async fn scheduled_stop(run: &ScriptedRun) {
    match run.stop {
        Stop::DropAt(time) => {
            run.sleep(time).await;
            run.log.lock().is_dropped = true;
            return;
        }
        Stop::CancelAt(time) => {
            run.sleep(time).await;
            run.cancel_now();
        }
        _ => {}
    }
    pending().await
}

async fn task(run: Arc<ScriptedRun>, trial: Trial<u32>) -> Result<u64, Error> {
    let sequence = run.script.design.sequence(trial.variant(), trial.case_id(), trial.index());
    run.check(|_, _| assert_eq!(trial.sequence(), sequence, "a task is told its own variant"));
    if trial.sequence() % 4 == 3 {
        trial.report(Usage::tokens(trial.sequence().into(), 1));
    }
    run.do_step(trial.sequence(), Step::Attempt, Some(&trial)).await?;
    Ok(trial.seed())
}

async fn judge(
    run: Arc<ScriptedRun>,
    trial: Trial<u32>,
    output: u64,
) -> Result<Vec<Metric>, Error> {
    run.do_step(trial.sequence(), Step::Evaluate, Some(&trial)).await?;
    run.throttle_evaluation(trial.sequence())?;
    let is_good = output == trial.seed() && run.script.design.is_good(trial.variant(), output);
    Ok(vec![Metric::new("good", is_good)])
}

/// A provider, and also the scope that it makes for the item `sequence`.
struct ScriptedScope {
    run: Arc<ScriptedRun>,
    index: u8,
    sequence: u32,
}

impl ScopeProvider<u32, u64> for ScriptedScope {
    type Scope = Self;

    fn name(&self) -> &str {
        ["outer", "inner"][usize::from(self.index)]
    }

    fn is_prerequisite(&self) -> bool {
        self.run.script.config.prerequisites >> self.index & 1 == 1
    }

    async fn enter(&self, trial: Trial<u32>) -> Result<Self, Error> {
        let (sequence, index) = (trial.sequence(), self.index);
        self.run.do_step(sequence, Step::Enter(index), None).await?;
        Ok(Self { run: self.run.clone(), index, sequence })
    }
}

impl Scope<u32, u64> for ScriptedScope {
    fn features(&self) -> Features {
        if self.run.script.features_clash {
            Features::new().with(self.index)
        } else {
            Features::new()
        }
    }

    fn activate(&mut self) -> Result<(), Error> {
        self.run.begin(self.sequence, Step::Activate(self.index)).end()
    }

    fn deactivate(&mut self) -> Result<(), Error> {
        self.run.begin(self.sequence, Step::Deactivate(self.index)).end()
    }

    async fn complete(
        &mut self,
        item: &Item<u32, u64>,
    ) -> Result<(Published, Vec<Correlation>), Error> {
        self.run.do_step(self.sequence, Step::Complete(self.index), None).await?;
        Ok((
            Published::Succeeded,
            vec![Correlation::new("scope", "saw", item.status().to_string())],
        ))
    }

    async fn abort(&mut self) -> Result<(), Error> {
        self.run.do_step(self.sequence, Step::Abort(self.index), None).await
    }

    async fn dispose(&mut self) -> Result<(), Error> {
        self.run.do_step(self.sequence, Step::Dispose(self.index), None).await
    }
}

/// The built-in limiter, which also tells the invariants of each lease and release.
struct CheckedLimiter(Arc<ScriptedRun>, FairLimiter);

struct CheckedLease {
    run: Arc<ScriptedRun>,
    sequence: u32,
    _lease: Lease,
}

impl Limiter for CheckedLimiter {
    type Lease = CheckedLease;

    async fn acquire(&self, context: &RunContext) -> Result<CheckedLease, Error> {
        let Self(run, leases) = self;
        let sequence = run.log.lock().leasing;
        let leasing = run.begin(sequence, Step::Lease);
        leasing.wait(None).await?;
        let lease = leases.acquire(context).await?;
        leasing.end()?;
        Ok(CheckedLease { run: run.clone(), sequence, _lease: lease })
    }
}

impl Drop for CheckedLease {
    fn drop(&mut self) {
        self.run.begin(self.sequence, Step::Release);
    }
}

/// A sink that takes time, so that a stop can arrive while it publishes.
struct SlowSink;

impl Sink<u32, u64> for SlowSink {
    fn name(&self) -> &str {
        "slow"
    }

    async fn publish(
        &self,
        run: &RunContext,
        result: &RunResult<u32, u64>,
    ) -> Result<Published, Error> {
        run.sleep(millis(2)).await;
        let is_own = (run.id(), run.variant()) == (&*result.run_id, result.variant.as_deref());
        if is_own { Ok(Published::Succeeded) } else { Err("it is of another run".into()) }
    }
}
