//! The one driver. It carries out the machine's actions, and decides nothing itself.
//!
//! A run is a supervisor, inside the caller's future, and long-lived workers. A worker does a step,
//! then hands in the report and takes its next step, in one visit to the run's state and on one
//! clock reading. The supervisor owns the only timer and passes interrupts on. A crew hosts the
//! workers: inside the supervisor's own future (`local`), or on the runtime's threads (`parallel`).

mod audience;
mod catch;
mod chores;
mod clerk;
mod clock;
mod conclude;
mod desk;
mod facts;
mod guard;
mod job;
mod ledger;
mod link;
mod local;
mod parallel;
mod queueing;
mod roster;
mod shelf;
mod steering;
mod supervise;
mod table;
mod worker;

use std::{sync::Arc, time::Duration};

use trialrun_core::{machine::Config, policy::EarlyStop, resume::Launches};

use self::{
    audience::Audience,
    clock::Clock,
    desk::{Setup, State},
    ledger::{Closed, Ledger},
    link::RunInfo,
    roster::Roster,
    shelf::Shelf,
    steering::Steering,
    supervise::supervise,
};
pub(crate) use self::{conclude::Conclusion, link::Link};
use crate::{
    Cancel, Error, Invalid, Options, Outcome, RunContext, RunError, RunResult, Shard, Trial,
    context,
    evaluate::ItemMeasure,
    journal::{self, Concluded, Intent, Prepared},
    observe::Observer,
    runtime,
    scope::AnyProvider,
    source::Loader,
};

/// An experiment, less its task.
pub(crate) struct Definition<'a, C, O> {
    pub name: String,
    pub source: Loader<'a, C>,
    pub trials: u32,
    pub per_item: PerItem<'a, C, O>,
    pub conclusion: Conclusion<'a, C, O>,
    pub observers: Vec<Observer<'a, C, O>>,
    pub intent: Option<Intent<C, O>>,
}

/// The callbacks that workers make.
pub(crate) struct PerItem<'a, C, O> {
    pub scopes: Vec<Publisher<Box<dyn AnyProvider<C, O> + 'a>>>,
    pub evaluators: Vec<ItemMeasure<'a, C, O>>,
}

/// A scope provider or a sink, with what it said of itself when it was registered.
pub(crate) struct Publisher<T> {
    pub name: Arc<str>,
    pub required: bool,
    pub prerequisite: bool,
    pub inner: T,
}

/// Runs inside the caller's future.
pub(crate) async fn run_local<C, O, Fut: Future<Output = Result<O, Error>>>(
    definition: Definition<'_, C, O>,
    task: impl Fn(Trial<C>) -> Fut,
    options: Options,
) -> Result<Outcome<C, O>, RunError> {
    let (setup, state, epilogue) = start(definition, options).await?;
    let closed = supervise(&setup, local::crew(&setup, state, &task)).await;
    epilogue.conclude(&setup.info, closed).await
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
    let (setup, state, epilogue) = start(definition, options).await?;
    let setup = Arc::new(setup);
    let closed = supervise(&setup, parallel::crew(setup.clone(), state, task)).await;
    epilogue.conclude(&setup.info, closed).await
}

/// Does all that comes before the first item.
async fn start<'a, C, O>(
    definition: Definition<'a, C, O>,
    options: Options,
) -> Result<(Setup<'a, C, O>, State<'a, C, O>, Epilogue<'a, C, O>), RunError> {
    let config = validate(&definition, &options)?;
    let Definition { name, source, trials, per_item, mut conclusion, observers, intent } =
        definition;
    let context = new_context(name, &options)?;
    let over = FireOnDrop(context.0.stopped.clone());
    if options.shard.is_some() {
        conclusion = Conclusion::default();
    }

    let loading = catch::unless_canceled(&context, config.grace, || source(context.clone()));
    let cases = loading.await?.map_err(|error| RunError::Source(error.message().into()))?;
    Invalid::check_name("source name", &cases.source.name)?;
    let Prepared { plan, source, earlier, timing, mut resumed_at, launches_fresh, mut scribe } =
        journal::prepare(intent, (cases, trials), (&context, &config, options.shard))?;

    let early_stop = config
        .retries_first
        .then(|| EarlyStop::new(&conclusion.policies, &plan, config.seed, config.concurrency))
        .flatten();
    let launches = Launches::new(plan.len())
        .in_order(early_stop.as_ref().map(|early_stop| early_stop.order().to_vec()))
        .within(options.shard)
        .after(&earlier, launches_fresh);
    let warnings = conclusion.warnings(&plan);

    let clock = Clock::start(context.0.runtime.clone());
    let anchor = clock.anchor();
    resumed_at.iter_mut().for_each(|times| times.push(anchor));
    scribe.iter_mut().try_for_each(|scribe| scribe.begin(anchor, &config, launches_fresh))?;
    let info = Arc::new(RunInfo { context, plan, clock });
    let audience = Audience::new(observers);
    let shelf = Shelf::with_room(&info.plan, options.shard)?;
    let steering = early_stop.map(|early_stop| Steering::new(early_stop, &earlier));
    let mut ledger =
        Ledger::new(info.clone(), config, launches, shelf, steering, scribe, audience)?;
    ledger.open(warnings, earlier);

    let (started_at, duration) = timing.unwrap_or((anchor, Duration::ZERO));
    let result = RunResult {
        run_id: options.run_id.clone(),
        experiment: info.context.experiment().into(),
        source,
        started_at,
        duration,
        concurrency: config.concurrency,
        items: Vec::new(),
        evaluations: Vec::new(),
        policies: Vec::new(),
        stopped: None,
        shard: options.shard,
        resumed_at: resumed_at.unwrap_or_default(),
        notices: Vec::new(),
    };
    let epilogue = Epilogue { conclusion, result, grace: config.grace, _over: over };
    Ok((Setup { info, per_item, options }, State { ledger, roster: Roster::new() }, epilogue))
}

/// What is left to do after the last item.
struct Epilogue<'a, C, O> {
    conclusion: Conclusion<'a, C, O>,
    /// As far as it is known at the start.
    result: RunResult<C, O>,
    grace: Option<Duration>,
    _over: FireOnDrop,
}

impl<C, O> Epilogue<'_, C, O> {
    async fn conclude(
        self,
        info: &RunInfo<C>,
        closed: Closed<C, O>,
    ) -> Result<Outcome<C, O>, RunError> {
        let Closed { items, notices, scribe } = closed;
        let outcome = match items {
            Ok(items) => {
                self.conclusion
                    .reach(info, self.grace, RunResult { items, notices, ..self.result })
                    .await
            }
            Err(error) => Err(error),
        };
        // A journal that failed is why the run stopped, so its error comes first.
        scribe.map_or(Ok(()), |scribe| scribe.close(outcome.as_ref().ok().map(Concluded::of)))?;
        outcome
    }
}

/// Checks all that can be checked before the cases are loaded, and completes the machine's settings.
fn validate<C, O>(definition: &Definition<'_, C, O>, options: &Options) -> Result<Config, Invalid> {
    let PerItem { scopes, evaluators } = &definition.per_item;
    Invalid::check_name("experiment name", &definition.name)?;
    Invalid::check_name("run ID", &options.run_id)?;
    Invalid::check_names("scope name", scopes.iter().map(|scope| &*scope.name))?;
    definition.conclusion.validate()?;
    options.shard.map_or(Ok(()), Shard::validate)?;
    let sequential =
        || definition.conclusion.policies.iter().filter(|it| it.sequential().is_some());
    if options.shard.is_some() && sequential().next().is_some() {
        return Err(Invalid::Conflict(
            "a run that may stop early cannot be sharded: no shard sees the trials in their order",
        ));
    }
    let has_adopted = definition.intent.as_ref().is_some_and(|intent| intent.adoption.is_some());
    let config = Config {
        retries_first: !has_adopted && sequential().any(|policy| policy.is_required()),
        ask_retry: options.retry_policy.is_some(),
        limited: options.limiter.is_some(),
        scopes: scopes.len().try_into().unwrap_or(u32::MAX),
        prerequisites: scopes.iter().rfold(0, |bits, s| bits << 1 | u32::from(s.prerequisite)),
        evaluated: !evaluators.is_empty(),
        ..options.config
    };
    config.validate()?;
    Ok(config)
}

fn new_context(experiment: String, options: &Options) -> Result<RunContext, Invalid> {
    let runtime = options.runtime.clone().or_else(runtime::ambient).ok_or(Invalid::Conflict(
        "there is no runtime: pass one to `Options::runtime`, or turn on the `smol` feature",
    ))?;
    Ok(RunContext(Arc::new(context::Inner {
        id: options.run_id.clone(),
        experiment,
        seed: options.config.seed,
        runtime,
        caller: options.cancel.clone(),
        stopped: Cancel::new(),
    })))
}

/// Tells whatever user code has left running in the background that the run is over.
struct FireOnDrop(Cancel);

impl Drop for FireOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
