//! A run from start to end: load the cases, open the journal, do the items, and conclude.

use std::{sync::Arc, time::Duration};

use trialrun_core::internal::{EarlyStop, LaunchOrder, PendingItems};

use super::{
    clock::Clock,
    conclusion::Conclusion,
    definition::Definition,
    observers::Observers,
    panics::{catch, unless_canceled},
    pool::{local, parallel},
    scheduler::Scheduler,
    steps::Callbacks,
    supervisor::supervise,
    trial_state::RunInfo,
};
use crate::{
    Error, Invalid, Options, Outcome, RunContext, RunError, RunResult, Trial,
    journal::{self, NewRun, Prepared, RunnerSettings},
};

/// Runs inside the caller's future.
pub(crate) async fn run_local<C, O, Fut: Future<Output = Result<O, Error>>>(
    definition: Definition<'_, C, O>,
    task: impl Fn(Trial<C>) -> Fut,
    options: Options,
) -> Result<Outcome<C, O>, RunError> {
    let (callbacks, scheduler, conclusion) = start(definition, options).await?;
    let ended = supervise(&callbacks.run, local::pool(&callbacks, scheduler, &task)).await;
    conclusion.conclude(&callbacks.run, ended).await
}

/// Runs on the runtime's threads.
pub(crate) async fn run_parallel<C, O, Fut>(
    definition: Definition<'static, C, O>,
    task: impl Fn(Trial<C>) -> Fut + Send + Sync + 'static,
    options: Options,
) -> Result<Outcome<C, O>, RunError>
where
    C: Send + Sync + 'static,
    O: Send + Sync + 'static,
    Fut: Future<Output = Result<O, Error>> + Send + 'static,
{
    let (callbacks, scheduler, conclusion) = start(definition, options).await?;
    let run = callbacks.run.clone();
    let ended = supervise(&run, parallel::Pool::new(callbacks, scheduler, task)).await;
    conclusion.conclude(&run, ended).await
}

/// Does all that comes before the first item.
async fn start<'a, C, O>(
    mut definition: Definition<'a, C, O>,
    options: Options,
) -> Result<(Callbacks<'a, C, O>, Scheduler<'a, C, O>, Conclusion<'a, C, O>), RunError> {
    let (config, shard) = (definition.validate(&options)?, options.shard);
    if shard.is_some() {
        // These are for the merge of the shards.
        (definition.run_evaluators, definition.policies, definition.sinks) = Default::default();
    }
    let may_stop_early = definition.may_stop_early();
    let Definition { source, scopes, evaluators, run_evaluators, policies, sinks, .. } = definition;
    let (runtime, hooks) = options.runtime_or_default()?;
    let context = RunContext::new(
        &options.run_id,
        definition.name,
        config.seed,
        runtime.clone(),
        &options.cancel,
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
    let settings = RunnerSettings::new(&config, may_stop_early);
    let new_run = NewRun { context: &context, cases, trials: definition.trials, shard, settings };
    let Prepared { plan, source, earlier, timing, resumed_at, launches_fresh, mut writer } =
        journal::prepare(definition.journals, new_run)?;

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
    result.resumed_at = resumed_at.map_or(Vec::new(), |earlier| [earlier, vec![now]].concat());

    let run = Arc::new(RunInfo { context, plan, clock, hooks });
    let grace = config.grace;
    let conclusion = Conclusion { run_evaluators, policies, sinks, result, grace, stop_on_drop };
    let observers = Observers::new(definition.observers);
    let mut scheduler =
        Scheduler::new(run.clone(), config, pending, early_stop, writer, observers)?;
    scheduler.start(conclusion.warnings(&run.plan), earlier);
    let Options { limiter, retry_policy, .. } = options;
    Ok((Callbacks { run, scopes, evaluators, limiter, retry_policy }, scheduler, conclusion))
}
