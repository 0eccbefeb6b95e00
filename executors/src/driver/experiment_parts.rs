//! What an experiment is made of, and what can be checked of it before its cases are loaded.

use std::{mem, sync::Arc};

use trialrun_core::{
    internal::{Comparing, Criteria},
    machine::Config,
};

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
    pub variants: Vec<String>,
    pub comparing: Comparing<C>,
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
            variants: Vec::new(),
            comparing: Comparing::default(),
            scopes: Vec::new(),
            evaluators: Vec::new(),
            run_evaluators: Vec::new(),
            policies: Vec::new(),
            sinks: Vec::new(),
            observers: Vec::new(),
            journals: None,
        }
    }

    /// Whether the run may end before its last trial. One that only takes over the items of other
    /// journals launches no trial, and so has nothing to stop.
    pub(super) fn may_stop_early(&self, criteria: &Criteria<C>) -> bool {
        criteria.may_stop_early() && !self.is_imported()
    }

    /// Whether the run takes its items, and with them its seed, from other journals.
    pub(super) fn is_imported(&self) -> bool {
        self.journals.as_ref().is_some_and(|it| it.imported.is_some())
    }

    /// Refuses bad names and settings. Gives the settings of the machine, and what the run is judged
    /// by, which takes the comparison out of these parts.
    pub(super) fn validate(&mut self, options: &Options) -> Result<(Config, Criteria<C>), Invalid> {
        let comparing = mem::take(&mut self.comparing);
        let Self { scopes, run_evaluators, policies, sinks, .. } = &*self;
        Invalid::check_name("experiment name", &self.name)?;
        Invalid::check_name("run ID", &options.run_id)?;
        Invalid::check_names("scope name", scopes.iter().map(|scope| &*scope.name))?;
        Invalid::check_names("run evaluator name", run_evaluators.iter().map(|(name, _)| &**name))?;
        policies.iter().try_for_each(|policy| policy.validate())?;
        Invalid::check_names("policy name", policies.iter().map(|policy| policy.name()))?;
        Invalid::check_names("sink name", sinks.iter().map(|sink| &*sink.name))?;
        options.shard.map_or(Ok(()), Shard::validate)?;
        let criteria = Criteria::new(policies, comparing, &self.variants)?;
        if options.shard.is_some() && criteria.needs_order() {
            return Err(Invalid::Conflict(
                "a run that may stop early cannot be sharded: no shard sees the trials in their order",
            ));
        }
        let config = Config {
            // An early stop waits for the trials in launch order, so no retry should wait its turn.
            retries_first: self.may_stop_early(&criteria),
            ask_retry: options.retry_policy.is_some(),
            limited: options.limiter.is_some(),
            scopes: scopes.len().try_into().unwrap_or(u32::MAX),
            prerequisites: scopes.iter().rfold(0, |bits, s| bits << 1 | u32::from(s.prerequisite)),
            evaluated: !self.evaluators.is_empty(),
            ..options.config
        };
        config.validate()?;
        Ok((config, criteria))
    }
}
