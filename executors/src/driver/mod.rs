//! The one driver. It carries out the machine's actions, and decides nothing itself.
//!
//! A run is a supervisor, inside the caller's future, and long-lived workers that share one locked
//! state with it. A worker does a step, hands in the report and gets its next step, all under one
//! lock and on one clock reading. The supervisor owns the only timer and passes interrupts on. A
//! crew hosts the workers: inside the supervisor's own future (`local`), or on the runtime's threads
//! (`parallel`).

mod catch;
mod clock;
mod conclude;
mod facts;
mod job;
mod ledger;
mod link;
mod local;
mod parallel;
mod roster;
mod shared;
mod steps;
mod supervise;
mod worker;

use std::sync::Arc;

use trialrun_core::{machine::Config, plan::Plan};

use self::{clock::Clock, ledger::Ledger, link::RunInfo, shared::Shared, supervise::Crew};
pub(crate) use self::{conclude::Conclusion, link::Link, local::local, parallel::parallel};
use crate::{
    Cancel, Cases, Invalid, Notice, Options, Outcome, RunContext, RunError, RunResult, context,
    evaluate::ItemMeasure, observe::Observer, runtime, scope::AnyProvider, source::Loader,
};

/// An experiment, less its task.
pub(crate) struct Definition<'a, C, O> {
    pub name: String,
    pub source: Loader<'a, C>,
    pub trials: u32,
    pub per_item: PerItem<'a, C, O>,
    pub conclusion: Conclusion<'a, C, O>,
    pub observers: Vec<Observer<'a, C, O>>,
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

pub(crate) async fn run<'a, C, O, W: Crew>(
    definition: Definition<'a, C, O>,
    options: Options,
    hire: impl FnOnce(Arc<Shared<'a, C, O>>) -> W,
) -> Result<Outcome<C, O>, RunError> {
    let config = validate(&definition, &options)?;
    let Definition { name, source, trials, per_item, conclusion, observers } = definition;
    let context = new_context(name, &options)?;
    let _over = FireOnDrop(context.0.stopped.clone());

    let loading = catch::unless_canceled(&context, config.grace, || source(context.clone()));
    let Cases { source, cases } =
        loading.await?.map_err(|error| RunError::Source(error.message().into()))?;
    Invalid::check_name("source name", &source.name)?;
    let plan = Plan::new(cases, trials)?;
    let notices: Vec<Notice> = conclusion.warnings(&plan);

    let clock = Clock::start(context.0.runtime.clone(), W::SHARES_THREAD);
    let info = Arc::new(RunInfo { context, plan, clock });
    let ledger = Ledger::new(info.clone(), config, observers, notices)?;
    let shared = Arc::new(Shared::new(info.clone(), per_item, &options, ledger));
    supervise::supervise(&shared, hire(shared.clone())).await;
    let items = shared.lock().ledger.close()?;
    let notices = std::mem::take(&mut shared.lock().ledger.notices);

    let result = RunResult {
        run_id: options.run_id,
        experiment: info.context.experiment().into(),
        source,
        started_at: info.clock.anchor(),
        duration: Default::default(),
        concurrency: config.concurrency,
        items,
        evaluations: Vec::new(),
        policies: Vec::new(),
        stopped: None,
        shard: None,
        resumed_at: Vec::new(),
        notices,
    };
    conclusion.reach(&info, config.grace, result).await
}

/// Checks all that can be checked before the cases are loaded, and completes the machine's settings.
fn validate<C, O>(definition: &Definition<'_, C, O>, options: &Options) -> Result<Config, Invalid> {
    let PerItem { scopes, evaluators } = &definition.per_item;
    Invalid::check_name("experiment name", &definition.name)?;
    Invalid::check_name("run ID", &options.run_id)?;
    Invalid::check_names("scope name", scopes.iter().map(|scope| &*scope.name))?;
    definition.conclusion.validate()?;
    let config = Config {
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
