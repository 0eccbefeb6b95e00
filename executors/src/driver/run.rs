//! A run from start to end: load the cases, open the journal, do the items, and conclude.

use std::{slice, sync::Arc, time::Duration};

use parking_lot::Mutex;
use trialrun_core::internal::{CaseStops, CostCap, EarlyStop, PendingItems};

use super::{
    clock::Clock,
    experiment_parts::ExperimentParts,
    finish_run::FinalSteps,
    observers::Observers,
    panics::{catch, unless_canceled},
    pool::{local, parallel},
    run_callbacks::RunCallbacks,
    scheduler::{Limits, Scheduler},
    spans::Span,
    steps::StepCallbacks,
    supervisor::supervise,
    trial_state::SharedRunState,
};
use crate::{
    Cases, Conditions, Error, Forecast, Invalid, Options, Outcome, Plan, RunContext, RunError,
    RunResult, Runtime, Trial,
    journal::{self, BuiltInSettings, NewRun, StartingState},
    source::BoxedSource,
};

/// Runs inside the caller's future.
pub(crate) async fn run_local<C, O, Fut: Future<Output = Result<O, Error>>>(
    parts: ExperimentParts<'_, C, O>,
    task: impl Fn(Trial<C>) -> Fut,
    options: Options,
) -> Result<Outcome<C, O>, RunError> {
    let (callbacks, scheduler, final_steps) = start(parts, options).await?;
    let ended = {
        let scheduler = Mutex::new(scheduler);
        supervise(&callbacks.run, local::pool(&callbacks, &scheduler, &task)).await
    };
    callbacks.run_span.around(final_steps.conclude(&callbacks.run, ended)).await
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
    let (run, span) = (callbacks.run.clone(), callbacks.run_span.clone());
    let ended = supervise(&run, parallel::ParallelPool::new(callbacks, scheduler, task)).await;
    span.around(final_steps.conclude(&run, ended)).await
}

/// Says what a run would take.
pub(crate) async fn forecast<C, O>(
    mut parts: ExperimentParts<'_, C, O>,
    options: Options,
) -> Result<Option<Forecast>, RunError> {
    let (config, criteria) = parts.validate(&options)?;
    let context = new_context(parts.name, &options, options.runtime_or_default()?.0);
    let _stop_on_drop = context.stop_on_drop();
    let Cases { cases, .. } = load(parts.source, &context, config.grace).await?;
    criteria.check(&cases, parts.trials, &parts.variants, &Conditions::default())?;
    let plan = Plan::new(cases, parts.trials)?.with_variants(parts.variants)?;
    Ok(criteria.forecast(&plan, config.seed))
}

fn new_context(experiment: String, options: &Options, runtime: Arc<dyn Runtime>) -> RunContext {
    let Options { run_id, config, cancel, redact, simulation, .. } = options;
    let (redact, simulation) = (redact.clone(), simulation.clone());
    RunContext::new(run_id, experiment, config.seed, runtime, cancel, redact, simulation)
}

async fn load<C>(
    source: BoxedSource<'_, C>,
    context: &RunContext,
    grace: Option<Duration>,
) -> Result<Cases<C>, RunError> {
    let loading = unless_canceled(context, grace, || source(context.clone()));
    let cases = loading.await?.map_err(|error| RunError::Source(error.message().into()))?;
    Invalid::check_name("source name", &cases.source.name)?;
    Ok(cases)
}

/// Does all that comes before the first item.
async fn start<'a, C, O>(
    mut parts: ExperimentParts<'a, C, O>,
    mut options: Options,
) -> Result<(StepCallbacks<'a, C, O>, Scheduler<'a, C, O>, FinalSteps<'a, C, O>), RunError> {
    options.find_simulation();
    if let Some(simulation) = &options.simulation
        && !options.is_seed_fixed
        && !parts.is_imported()
    {
        options.config.seed = simulation.seed_for_run(options.config.seed);
    }
    if options.only_trial.is_some() {
        (parts.policies, parts.comparing, parts.journals, options.shard) = Default::default();
    }
    let ((config, mut criteria), shard) = (parts.validate(&options)?, options.shard);
    let gives_verdict = shard.is_none() && options.only_trial.is_none();
    if !gives_verdict {
        // These are for a whole run, such as the merge of the shards.
        (parts.run_evaluators, parts.policies, parts.sinks) = Default::default();
    }
    let cost_cap = options.max_cost.map(CostCap::new).transpose()?;
    let stops_early = parts.may_stop_early(&criteria);
    let ExperimentParts { source, scopes, evaluators, run_evaluators, policies, sinks, .. } = parts;
    let (runtime, hooks) = options.runtime_or_default()?;
    let context = new_context(parts.name, &options, runtime.clone());
    let variants = Vec::from_iter(parts.variants.iter().map(|name| context.of_variant(name)));
    let stop_on_drop = context.stop_on_drop();
    let run_span = Span::of_run(context.experiment(), context.id());

    let cases = run_span.clone().around(load(source, &context, config.grace)).await?;
    for scope in &scopes {
        for context in if variants.is_empty() { slice::from_ref(&context) } else { &variants } {
            let checked = catch(|| scope.inner.check(context, &cases.cases));
            checked.map_err(|it| RunError::Fatal {
                cause: it.message().into(),
                cleanup: Vec::new(),
            })?;
        }
    }
    let trials = parts.trials;
    let settings =
        BuiltInSettings::new(&config, stops_early, stops_early && criteria.takes_turns());
    let new_run =
        NewRun { context: &context, cases, trials, variants: parts.variants, shard, settings };
    let StartingState {
        plan,
        source,
        earlier,
        timing,
        resumed_at,
        launches_fresh,
        mut writer,
        notices,
    } = journal::prepare(parts.journals, new_run, &mut criteria)?;

    let early_stop = stops_early
        .then(|| EarlyStop::new(&criteria, &plan, config.seed, config.concurrency))
        .flatten();
    let case_stops = stops_early.then(|| CaseStops::new(&criteria)).flatten();
    let cost_cap = cost_cap.map(|cap| if launches_fresh { cap } else { cap.for_evaluations() });
    let limits = Limits { early_stop, case_stops, cost_cap };
    let order = limits.may_stop_early().then(|| criteria.launch_order(&plan, config.seed));
    let pending = match &options.only_trial {
        Some(trial) => PendingItems::only(&plan, trial.sequence_in(&plan)?),
        None => PendingItems::new(&plan, order, shard).after(&earlier, launches_fresh),
    };

    let clock = Clock::start(runtime);
    let now = clock.started_at();
    if let Some(writer) = &mut writer {
        writer.begin(now, &config, launches_fresh)?;
    }
    let (started_at, duration) = timing.unwrap_or((now, Duration::ZERO));
    let mut result = RunResult::new(context.id(), context.experiment(), source, started_at);
    (result.duration, result.concurrency, result.shard) = (duration, config.concurrency, shard);
    result.seed = config.seed;
    result.conditions.notes.clone_from(&options.notes);
    result.resumed_at = resumed_at.map_or(Vec::new(), |earlier| [earlier, vec![now]].concat());

    let simulation = options.simulation.clone().map(|simulation| simulation.start_run());
    let hooks = simulation.clone().map_or(hooks, |simulation| simulation);
    let run = Arc::new(SharedRunState { context, variants, plan, clock, hooks, simulation });
    let callbacks = RunCallbacks { run_evaluators, policies, sinks, grace: config.grace };
    let final_steps = FinalSteps { callbacks, criteria, result, gives_verdict, stop_on_drop };
    let observers = Observers::new(parts.observers);
    let mut scheduler = Scheduler::new(run.clone(), config, pending, limits, writer, observers)?;
    scheduler.start([notices, final_steps.warnings(&run.plan)].concat(), earlier);
    let Options { limiter, retry_policy, .. } = options;
    let steps = StepCallbacks { run, scopes, evaluators, limiter, retry_policy, run_span };
    Ok((steps, scheduler, final_steps))
}
