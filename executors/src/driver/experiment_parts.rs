//! What an experiment is made of, and what can be checked of it before its cases are loaded.

use std::sync::Arc;

use trialrun_core::machine::Config;

use crate::{
    Invalid, Options, Policy, Shard,
    evaluate::{AnyRunEvaluator, ItemEvaluator},
    journal::JournalOptions,
    observe::Observer,
    scope::AnyProvider,
    sink::AnySink,
    source::BoxedSource,
};

/// An experiment, without its task.
pub(crate) struct ExperimentParts<'a, C, O> {
    pub name: String,
    pub source: BoxedSource<'a, C>,
    pub trials: u32,
    pub scopes: Vec<Publisher<Box<dyn AnyProvider<C, O> + 'a>>>,
    pub evaluators: Vec<ItemEvaluator<'a, C, O>>,
    pub run_evaluators: Vec<(String, Box<dyn AnyRunEvaluator<C, O> + 'a>)>,
    pub policies: Vec<Box<dyn Policy<C, O> + 'a>>,
    pub sinks: Vec<Publisher<Box<dyn AnySink<C, O> + 'a>>>,
    pub observers: Vec<Observer<'a, C, O>>,
    pub journals: Option<JournalOptions<C, O>>,
}

/// A scope provider or a sink, with what it said of itself when it was registered.
pub(crate) struct Publisher<T> {
    pub name: Arc<str>,
    pub required: bool,
    pub prerequisite: bool,
    pub inner: T,
}

impl<'a, C, O> ExperimentParts<'a, C, O> {
    pub(crate) fn new(name: String, source: BoxedSource<'a, C>) -> Self {
        Self {
            name,
            source,
            trials: 1,
            scopes: Vec::new(),
            evaluators: Vec::new(),
            run_evaluators: Vec::new(),
            policies: Vec::new(),
            sinks: Vec::new(),
            observers: Vec::new(),
            journals: None,
        }
    }

    /// Whether a gate may end the run before its last trial. A run that only takes over the items
    /// of other journals launches no trial, and so has nothing to stop.
    pub(super) fn may_stop_early(&self) -> bool {
        let is_imported = self.journals.as_ref().is_some_and(|it| it.imported.is_some());
        !is_imported && self.policies.iter().any(|it| it.is_required() && it.sequential().is_some())
    }

    /// Refuses bad names and settings, and gives the settings of the machine.
    pub(super) fn validate(&self, options: &Options) -> Result<Config, Invalid> {
        let Self { scopes, run_evaluators, policies, sinks, .. } = self;
        Invalid::check_name("experiment name", &self.name)?;
        Invalid::check_name("run ID", &options.run_id)?;
        Invalid::check_names("scope name", scopes.iter().map(|scope| &*scope.name))?;
        Invalid::check_names("run evaluator name", run_evaluators.iter().map(|(name, _)| &**name))?;
        policies.iter().try_for_each(|policy| policy.validate())?;
        Invalid::check_names("policy name", policies.iter().map(|policy| policy.name()))?;
        Invalid::check_names("sink name", sinks.iter().map(|sink| &*sink.name))?;
        options.shard.map_or(Ok(()), Shard::validate)?;
        if options.shard.is_some() && policies.iter().any(|it| it.sequential().is_some()) {
            return Err(Invalid::Conflict(
                "a run that may stop early cannot be sharded: no shard sees the trials in their order",
            ));
        }
        let config = Config {
            // An early stop waits for the trials in launch order, so no retry should wait its turn.
            retries_first: self.may_stop_early(),
            ask_retry: options.retry_policy.is_some(),
            limited: options.limiter.is_some(),
            scopes: scopes.len().try_into().unwrap_or(u32::MAX),
            prerequisites: scopes.iter().rfold(0, |bits, s| bits << 1 | u32::from(s.prerequisite)),
            evaluated: !self.evaluators.is_empty(),
            ..options.config
        };
        config.validate()?;
        Ok(config)
    }
}
