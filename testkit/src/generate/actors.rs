//! A generated experiment, put together from the public API alone.

use std::{pin::pin, sync::Arc};

use futures::future::{Either, pending, select};
use trialrun::{
    Cases, Correlation, Error, Experiment, FairLimiter, Features, Item, Lease, Limiter, Metric,
    Options, Published, RunContext, RunError, RunResult, Scope, ScopeProvider, Sink, SuccessRate,
    Trial, Usage,
    journal::{Buffer, Journal},
    millis, sim,
};
use trialrun_core::machine::Step;

use super::{
    Outcome,
    script::{Ending, Stop},
    stage::Stage,
};

/// Runs the experiment, and gives `None` if the stage's stop dropped it.
pub(super) fn run(
    stage: &Arc<Stage>,
    journal: Option<&Buffer>,
) -> Option<Result<Outcome, RunError>> {
    let (script, config) = (&stage.script, &stage.script.config);
    let rate = SuccessRate::of("good");
    let (for_task, for_judge, for_observer) = (stage.clone(), stage.clone(), stage.clone());
    let mut experiment = Experiment::new("generated", Cases::new("script", script.cases()))
        .trials(script.trials)
        .task(move |trial| task(for_task.clone(), trial))
        .measure("all", |items| vec![Metric::new("items", items.len() as f64)])
        .policy(if script.may_stop_early {
            rate.at_least(0.9).stop_early()
        } else {
            rate.at_least(0.3)
        })
        .sink(Slow)
        .observe(move |event, _| for_observer.observe(event));
    if config.evaluated {
        experiment =
            experiment.evaluate(move |trial, output| judge(for_judge.clone(), trial, output));
    }
    for index in 0..config.scopes as u8 {
        experiment = experiment.scope(Scripted { stage: stage.clone(), index, sequence: 0 });
    }
    if let Some(buffer) = journal {
        experiment = experiment.journal(Journal::in_memory(buffer));
    }
    let leases = FairLimiter::new(script.leases).expect("there is at least one");
    let options = options(stage, &leases);

    let running = async {
        match stage.is_parallel {
            true => experiment.run_parallel(options).await,
            false => experiment.run(options).await,
        }
    };
    let ended = stage.sim.block_on(async {
        match select(pin!(running), pin!(time_to_drop(stage))).await {
            Either::Left((result, _)) => Some(result),
            Either::Right(_) => None,
        }
    });
    let ended = ended.unwrap_or_else(|deadlock| panic!("{deadlock}"));
    assert_eq!(leases.available(), script.leases, "however a run ends, it frees its leases");
    ended
}

fn options(stage: &Arc<Stage>, leases: &FairLimiter) -> Options {
    let config = stage.script.config;
    let mut options = Options::new("generated", config.concurrency)
        .seed(config.seed)
        .grace(config.grace)
        .retry(config.retry)
        .cleanup_timeout(config.cleanup_timeout)
        .evaluation_concurrency(config.evaluation_bound)
        .live_bound(config.live_bound)
        .throttle_budget(config.throttle_budget)
        .cancel_on(&stage.cancel)
        .runtime(stage.sim.clone());
    options = config.timeout.into_iter().fold(options, Options::timeout);
    options = config.evaluation_timeout.into_iter().fold(options, Options::evaluation_timeout);
    if config.ask_retry {
        let stage = stage.clone();
        options = options.retry_with(config.retry, move |failed| {
            let asking = stage.begin(failed.sequence, Step::AskRetry);
            if asking.act.ending == Ending::GiveUp {
                return Ok(None);
            }
            asking.end().map(|()| Some(millis(u64::from(failed.sequence % 3) * 2)))
        });
    }
    if config.limited {
        // A limiter is not told which item is asking, but the simulator is.
        let (log, trials) = (stage.log.clone(), stage.script.trials);
        stage.sim.inject(move |point| {
            if point.stage == sim::Stage::Lease {
                let case: u32 = point.case_id.parse().expect("IDs are numbers");
                log.lock().leasing = case * trials + point.trial - 1;
            }
            None
        });
        options = options.limiter(Watched(stage.clone(), leases.clone()));
    }
    options
}

async fn time_to_drop(stage: &Stage) {
    match stage.stop {
        Stop::DropAt(time) => {
            stage.sleep(time).await;
            stage.log.lock().is_dropped = true;
            return;
        }
        Stop::CancelAt(time) => {
            stage.sleep(time).await;
            stage.fire_cancel();
        }
        _ => {}
    }
    pending().await
}

async fn task(stage: Arc<Stage>, trial: Trial<u32>) -> Result<u64, Error> {
    if trial.sequence() % 4 == 3 {
        trial.report(Usage::tokens(trial.sequence().into(), 1));
    }
    stage.perform(trial.sequence(), Step::Attempt, Some(&trial)).await?;
    Ok(trial.seed())
}

async fn judge(stage: Arc<Stage>, trial: Trial<u32>, output: u64) -> Result<Vec<Metric>, Error> {
    stage.perform(trial.sequence(), Step::Evaluate, Some(&trial)).await?;
    stage.ration(trial.sequence())?;
    Ok(vec![Metric::new("good", output == trial.seed() && !output.is_multiple_of(5))])
}

/// A provider, and also the scope that it makes for the item `sequence`.
struct Scripted {
    stage: Arc<Stage>,
    index: u8,
    sequence: u32,
}

impl ScopeProvider<u32, u64> for Scripted {
    type Scope = Self;

    fn name(&self) -> &str {
        ["outer", "inner"][usize::from(self.index)]
    }

    fn is_prerequisite(&self) -> bool {
        self.stage.script.config.prerequisites >> self.index & 1 == 1
    }

    async fn enter(&self, trial: Trial<u32>) -> Result<Self, Error> {
        let (sequence, index) = (trial.sequence(), self.index);
        self.stage.perform(sequence, Step::Enter(index), None).await?;
        Ok(Self { stage: self.stage.clone(), index, sequence })
    }
}

impl Scope<u32, u64> for Scripted {
    fn features(&self) -> Features {
        if self.stage.script.clash { Features::new().with(self.index) } else { Features::new() }
    }

    fn activate(&mut self) -> Result<(), Error> {
        self.stage.begin(self.sequence, Step::Activate(self.index)).end()
    }

    fn deactivate(&mut self) -> Result<(), Error> {
        self.stage.begin(self.sequence, Step::Deactivate(self.index)).end()
    }

    async fn complete(
        &mut self,
        item: &Item<u32, u64>,
    ) -> Result<(Published, Vec<Correlation>), Error> {
        self.stage.perform(self.sequence, Step::Complete(self.index), None).await?;
        Ok((
            Published::Succeeded,
            vec![Correlation::new("scope", "saw", item.status().to_string())],
        ))
    }

    async fn abort(&mut self) -> Result<(), Error> {
        self.stage.perform(self.sequence, Step::Abort(self.index), None).await
    }

    async fn dispose(&mut self) -> Result<(), Error> {
        self.stage.perform(self.sequence, Step::Dispose(self.index), None).await
    }
}

/// The built-in limiter, with its leases watched.
struct Watched(Arc<Stage>, FairLimiter);

struct WatchedLease {
    stage: Arc<Stage>,
    sequence: u32,
    _lease: Lease,
}

impl Limiter for Watched {
    type Lease = WatchedLease;

    async fn acquire(&self, run: &RunContext) -> Result<WatchedLease, Error> {
        let Self(stage, leases) = self;
        let sequence = stage.log.lock().leasing;
        let leasing = stage.begin(sequence, Step::Lease);
        leasing.wait(None).await?;
        let lease = leases.acquire(run).await?;
        leasing.end()?;
        Ok(WatchedLease { stage: stage.clone(), sequence, _lease: lease })
    }
}

impl Drop for WatchedLease {
    fn drop(&mut self) {
        self.stage.begin(self.sequence, Step::Release);
    }
}

/// A sink that takes long enough for a stop to find it at work.
struct Slow;

impl Sink<u32, u64> for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    async fn publish(&self, run: &RunContext, _: &RunResult<u32, u64>) -> Result<Published, Error> {
        run.sleep(millis(2)).await;
        Ok(Published::Succeeded)
    }
}
