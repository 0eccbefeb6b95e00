//! From a config and flags to the library's experiment, options and journal.
//!
//! Each part refuses what is wrong with it, by file and line, before any trial starts.

mod cases;
mod chat;
mod checks;
mod command;
mod edits;
mod gates;
mod keys;
mod publish;
mod sockets;
mod target;

use std::{num::NonZero, path::Path, thread, time::Duration};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use trialrun::{
    Cancel, Cases, Experiment, Json, Options, RateLimiter, Retry, journal::Journal, measure,
    minutes,
};
use trialrun_providers::process;

pub(crate) use self::{checks::Judging, target::Target};
use crate::{
    config::{Argv, Config, Place, RetryConfig, Span},
    progress::Meter,
    recipe::Recipe,
    secrets::Secrets,
};

const DEFAULT_TIMEOUT: Duration = minutes(10);

/// A recipe whose config has been parsed.
pub(crate) struct Setup {
    pub recipe: Recipe,
    pub config: Config,
    pub secrets: Secrets,
    pub meter: Meter,
}

impl Setup {
    pub(crate) fn new(recipe: Recipe) -> Result<Self> {
        let mut config = recipe.config.as_ref().map_or(Ok(Config::default()), |it| it.parse())?;
        if recipe.config.is_none() {
            config.target.command = Some(Argv(recipe.command.clone()));
        }
        let secrets = keys::secrets(&config);
        Ok(Self { recipe, config, secrets, meter: Meter::new() })
    }

    /// The set-up of a run that is about to begin, which the system's limits must leave room for.
    pub(crate) fn for_run(recipe: Recipe) -> Result<Self> {
        process::check_limits()?;
        Self::new(recipe)
    }

    /// All of the experiment but its task and its journal.
    pub(crate) fn experiment(
        &self,
        cases: Cases<Json>,
        judging: Judging,
    ) -> Result<Experiment<'static, Json, Json>> {
        let gates = self.gates()?;
        let experiment = Experiment::new(self.name(), cases)
            .trials(self.trials())
            .evaluator(judging.checks)
            .measure("measures", measure::metrics)
            .observe(self.meter.observer());
        self.publishing(gates.into_iter().fold(experiment, Experiment::policy))
    }

    pub(crate) fn options(&self, stop: &Cancel) -> Result<Options> {
        let (Recipe { run_id, flags, .. }, config) = (&self.recipe, &self.config);
        let timeout = self.timeout()?;
        let check_timeout = self.limit("check_timeout", config.check_timeout)?.unwrap_or(timeout);
        let mut options = Options::new(run_id, self.reserve_sockets())
            .timeout(timeout)
            .evaluation_timeout(check_timeout)
            .cancel_on(stop);
        if let Some(seed) = flags.seed {
            options = options.seed(seed);
        }
        if let Some(shard) = flags.shard {
            options = options.shard(shard.index, shard.count);
        }
        if let Some(retry) = &config.retry {
            options = options.retry(self.retry(retry)?);
        } else if config.target.url.is_some() {
            options = options.retry(chat::default_retry());
        }
        if let Some(rate) = config.rate {
            let limiter = RateLimiter::new(rate.count, rate.period);
            options = options.limiter(self.at("rate").blame(limiter)?);
        }
        Ok(options)
    }

    /// Adds what the results depend on, so that a resume or a merge that differs is refused by name.
    pub(crate) fn describe(&self, journal: Journal) -> Result<Journal> {
        let mut settings = Vec::new();
        self.flatten("target", &self.config.target, &mut settings)?;
        self.flatten("check", &self.config.check, &mut settings)?;
        self.flatten("gate", &self.config.gate, &mut settings)?;
        self.flatten("flag", &self.recipe.flags.verdict, &mut settings)?;
        Ok(settings.into_iter().fold(journal, |journal, (name, it)| journal.setting(name, it)))
    }

    pub(crate) fn trials(&self) -> u32 {
        self.recipe.flags.trials.or(self.config.trials).map_or(1, NonZero::get)
    }

    pub(crate) fn concurrency(&self) -> u32 {
        let cores = || thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let usual = || if self.config.target.url.is_some() { chat::CONCURRENCY } else { cores() };
        self.recipe.flags.concurrency.or(self.config.concurrency).map_or_else(usual, NonZero::get)
    }

    fn timeout(&self) -> Result<Duration> {
        let timeout = match self.recipe.flags.timeout {
            Some(Span(timeout)) => Some(timeout),
            None => self.limit("timeout", self.config.timeout)?,
        };
        Ok(timeout.unwrap_or(DEFAULT_TIMEOUT))
    }

    fn limit(&self, key: &str, span: Option<Span>) -> Result<Option<Duration>> {
        match span {
            Some(Span(Duration::ZERO)) => Err(self.at(key).error(format!("{key} must be above 0"))),
            _ => Ok(span.map(|span| span.0)),
        }
    }

    fn retry(&self, config: &RetryConfig) -> Result<Retry> {
        let delay = config.delay.map_or(Duration::ZERO, |span| span.0);
        let retry = Retry::attempts(config.attempts.get()).after(delay);
        let retry = config.backoff.map_or(retry, |factor| retry.backoff(factor).jitter());
        self.at("retry").blame(retry.validate().map(|()| retry))
    }

    fn name(&self) -> String {
        let file = match &self.recipe.config {
            Some(config) => config.path.file_stem(),
            None => self.recipe.command.first().and_then(|program| Path::new(program).file_name()),
        };
        let of_file = || file.map_or("experiment".into(), |name| name.to_string_lossy().into());
        self.config.name.clone().unwrap_or_else(of_file)
    }

    fn at<'a>(&'a self, key: &'a str) -> Place<'a> {
        Place::root(self.recipe.config.as_ref()).key(key)
    }

    /// Lists each value that is set under its dotted name.
    fn flatten(
        &self,
        name: &str,
        value: &impl Serialize,
        settings: &mut Vec<(String, Value)>,
    ) -> Result<()> {
        match serde_json::to_value(value)? {
            Value::Null => {}
            Value::Object(table) => {
                for (key, value) in table {
                    self.flatten(&format!("{name}.{key}"), &value, settings)?;
                }
            }
            value => settings.push((name.into(), self.secrets.json(Json::new(&value)?)?.parse()?)),
        }
        Ok(())
    }
}
