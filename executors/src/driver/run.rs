//! A run from start to end: load the cases, open the journal, do the items, and conclude.

use std::{sync::Arc, time::Duration};

use trialrun_core::internal::{EarlyStop, LaunchOrder, PendingItems};

use super::{
    clock::Clock,
    experiment_parts::ExperimentParts,
    finish_run::FinalSteps,
    observers::Observers,
    panics::{catch, unless_canceled},
    pool::{local, parallel},
    scheduler::Scheduler,
    steps::StepCallbacks,
    supervisor::supervise,
    trial_state::SharedRunState,
};
use crate::{
    Error, Invalid, Options, Outcome, RunContext, RunError, RunResult, Trial,
    journal::{self, BuiltInSettings, NewRun, StartingState},
};

/// Runs inside the caller's future.
pub(crate) async fn run_local<C, O, Fut: Future<Output = Result<O, Error>>>(
    parts: ExperimentParts<'_, C, O>,
    task: impl Fn(Trial<C>) -> Fut,
    options: Options,
) -> Result<Outcome<C, O>, RunError> {
    let (callbacks, scheduler, final_steps) = start(parts, options).await?;
    let ended = supervise(&callbacks.run, local::pool(&callbacks, scheduler, &task)).await;
    final_steps.conclude(&callbacks.run, ended).await
}

/// Runs on the runtime's threads.
pub(crate) async fn run_parallel<C, O, Fut>(
    parts: ExperimentParts<'static, C, O>,
    task: impl Fn(Trial<C>) -> Fut + Send + Sync + 'static,
    options: Options,
) -> Result<Outcome<C, O>, RunError>
where
    C: Send + Sync + 'static,
    O: Send + Sync + 'static,
    Fut: Future<Output = Result<O, Error>> + Send + 'static,
{
    let (callbacks, scheduler, final_steps) = start(parts, options).await?;
    let run = callbacks.run.clone();
    let ended = supervise(&run, parallel::ParallelPool::new(callbacks, scheduler, task)).await;
    final_steps.conclude(&run, ended).await
}

/// Does all that comes before the first item.
async fn start<'a, C, O>(
    mut parts: ExperimentParts<'a, C, O>,
    options: Options,
) -> Result<(StepCallbacks<'a, C, O>, Scheduler<'a, C, O>, FinalSteps<'a, C, O>), RunError> {
    let (config, shard) = (parts.validate(&options)?, options.shard);
    if shard.is_some() {
        // These are for the merge of the shards.
        (parts.run_evaluators, parts.policies, parts.sinks) = Default::default();
    }
    let may_stop_early = parts.may_stop_early();
    let ExperimentParts { source, scopes, evaluators, run_evaluators, policies, sinks, .. } = parts;
    let (runtime, hooks) = options.runtime_or_default()?;
    let context = RunContext::new(
        &options.run_id,
        parts.name,
        config.seed,
        runtime.clone(),
        &options.cancel,
        options.redact.clone(),
    );
    let stop_on_drop = context.stop_on_drop();

    let loading = unless_canceled(&context, config.grace, || source(context.clone()));
    let cases = loading.await?.map_err(|error| RunError::Source(error.message().into()))?;
    Invalid::check_name("source name", &cases.source.name)?;
    for scope in &scopes {
        catch(|| scope.inner.check(&context, &cases.cases)).map_err(|error| RunError::Fatal {
            cause: error.message().into(),
            cleanup: Vec::new(),
        })?;
    }
    let settings = BuiltInSettings::new(&config, may_stop_early);
    let new_run = NewRun { context: &context, cases, trials: parts.trials, shard, settings };
    let StartingState { plan, source, earlier, timing, resumed_at, launches_fresh, mut writer } =
        journal::prepare(parts.journals, new_run)?;

    let early_stop = may_stop_early
        .then(|| EarlyStop::new(&policies, &plan, config.seed, config.concurrency))
        .flatten();
    let order = early_stop.is_some().then(|| LaunchOrder::new(&plan, config.seed));
    let pending = PendingItems::new(plan.len(), order, shard).after(&earlier, launches_fresh);

    let clock = Clock::start(runtime);
    let now = clock.started_at();
    if let Some(writer) = &mut writer {
        writer.begin(now, &config, launches_fresh)?;
    }
    let (started_at, duration) = timing.unwrap_or((now, Duration::ZERO));
    let mut result = RunResult::new(context.id(), context.experiment(), source, started_at);
    (result.duration, result.concurrency, result.shard) = (duration, config.concurrency, shard);
    result.conditions.notes.clone_from(&options.notes);
    result.resumed_at = resumed_at.map_or(Vec::new(), |earlier| [earlier, vec![now]].concat());

    let run = Arc::new(SharedRunState { context, plan, clock, hooks });
    let grace = config.grace;
    let final_steps = FinalSteps { run_evaluators, policies, sinks, result, grace, stop_on_drop };
    let observers = Observers::new(parts.observers);
    let mut scheduler =
        Scheduler::new(run.clone(), config, pending, early_stop, writer, observers)?;
    scheduler.start(final_steps.warnings(&run.plan), earlier);
    let Options { limiter, retry_policy, .. } = options;
    Ok((StepCallbacks { run, scopes, evaluators, limiter, retry_policy }, scheduler, final_steps))
}
