//! The tables of a config.
//!
//! The serialised fields of the target, the checks, the gates and the comparison are recorded in the journal, and
//! a resume may not change them. A field marked `skip_serializing` is free to change.

use std::{collections::BTreeMap, num::NonZero, path::PathBuf};

use serde::{Deserialize, Serialize};
use trialrun::policy::{Method, Over, Unknown};
use trialrun_providers::chat::Price;

use super::{
    remote::{
        CacheConfig, CasesConfig, Headers, JudgeConfig, LangfuseConfig, MeaiConfig, MessagesConfig,
        ModelConfig, Params,
    },
    values::{Argv, JsonCheck, LongText, Rate, Text, Texts, TimeSpan},
};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    pub name: Option<String>,
    pub cases: Option<CasesConfig>,
    pub trials: Option<NonZero<u32>>,
    pub max_cost: Option<f64>,
    pub env_file: Option<PathBuf>,
    pub concurrency: Option<NonZero<u32>>,
    pub timeout: Option<TimeSpan>,
    pub check_timeout: Option<TimeSpan>,
    pub rate: Option<Rate>,
    /// The Python for each `python` key.
    pub interpreter: Option<Argv>,
    /// The environment variables whose values are redacted.
    #[serde(default)]
    pub secrets: Vec<String>,
    #[serde(default)]
    pub target: TargetConfig,
    /// These two are read as plain tables. They are here so that a wrong key is refused by its line.
    #[serde(default, rename = "variant")]
    _variants: BTreeMap<String, TargetConfig>,
    #[serde(default, rename = "matrix")]
    _matrix: toml::Table,
    pub compare: Option<CompareConfig>,
    pub retry: Option<RetryConfig>,
    #[serde(default)]
    pub check: BTreeMap<String, CheckConfig>,
    #[serde(default)]
    pub gate: BTreeMap<String, GateConfig>,
    pub langfuse: Option<LangfuseConfig>,
    pub meai: Option<MeaiConfig>,
}

impl Config {
    /// The model of each judge, and that of the target if it has one.
    pub(crate) fn models(&self) -> impl Iterator<Item = ModelConfig<'_>> {
        let judges = self.check.values().filter_map(|check| check.judge.as_ref());
        judges.map(JudgeConfig::model).chain(self.target.model())
    }

    /// Each text that may be in a file of its own.
    pub(crate) fn long_texts(&mut self) -> impl Iterator<Item = &mut LongText> {
        let TargetConfig { system, prompt, messages, .. } = &mut self.target;
        let messages = match messages {
            Some(MessagesConfig::Each(each)) => &mut each[..],
            _ => &mut [],
        };
        let rubrics = self.check.values_mut().filter_map(|it| Some(&mut it.judge.as_mut()?.rubric));
        system
            .iter_mut()
            .chain(prompt)
            .chain(messages.iter_mut().map(|it| &mut it.content))
            .chain(rubrics)
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct TargetConfig {
    pub command: Option<Argv>,
    pub worker: Option<Argv>,
    pub python: Option<String>,
    #[serde(skip_serializing)]
    pub in_flight: Option<NonZero<u32>>,
    pub fields: Option<Vec<String>>,
    #[serde(default)]
    pub env: BTreeMap<String, Text>,
    #[serde(skip_serializing)]
    pub start_timeout: Option<TimeSpan>,
    pub url: Option<String>,
    pub model: Option<String>,
    pub prompt: Option<LongText>,
    pub system: Option<LongText>,
    pub messages: Option<MessagesConfig>,
    pub params: Option<Params>,
    #[serde(skip_serializing)]
    pub api_key_env: Option<String>,
    #[serde(skip_serializing)]
    pub headers: Option<Headers>,
    #[serde(skip_serializing)]
    pub price: Option<Price>,
    #[serde(skip_serializing)]
    pub cache: Option<CacheConfig>,
}

/// The keys that a target and a check have in common, for a program that stays running.
#[derive(Clone, Copy)]
pub(crate) struct WorkerConfig<'a> {
    pub worker: Option<&'a Argv>,
    pub python: Option<&'a str>,
    pub in_flight: Option<NonZero<u32>>,
    pub start_timeout: Option<TimeSpan>,
}

impl TargetConfig {
    pub(crate) fn workers(&self) -> WorkerConfig<'_> {
        let Self { in_flight, start_timeout, .. } = *self;
        let (worker, python) = (self.worker.as_ref(), self.python.as_deref());
        WorkerConfig { worker, python, in_flight, start_timeout }
    }

    pub(crate) fn model(&self) -> Option<ModelConfig<'_>> {
        Some(ModelConfig {
            url: self.url.as_deref()?,
            name: self.model.as_deref().unwrap_or_default(),
            api_key_env: self.api_key_env.as_deref(),
            headers: self.headers.as_ref(),
            price: self.price,
            cache: self.cache.as_ref(),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as [retry] with attempts = 3")]
pub(crate) struct RetryConfig {
    pub attempts: NonZero<u32>,
    pub delay: Option<TimeSpan>,
    pub backoff: Option<f64>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a table with a name, such as [check.correct]")]
pub(crate) struct CheckConfig {
    /// A template that says which cases have this check.
    pub when: Option<String>,
    pub equals: Option<Texts>,
    pub contains: Option<Texts>,
    pub contains_any: Option<Texts>,
    pub contains_all: Option<Texts>,
    pub not_contains: Option<Texts>,
    pub regex: Option<Text>,
    pub number: Option<Text>,
    pub choice: Option<Text>,
    pub json: Option<JsonCheck>,
    pub max_latency: Option<TimeSpan>,
    pub command: Option<Argv>,
    /// Whether only the exit status of `command` counts.
    pub exit_status: Option<bool>,
    pub worker: Option<Argv>,
    pub python: Option<String>,
    #[serde(skip_serializing)]
    pub in_flight: Option<NonZero<u32>>,
    #[serde(skip_serializing)]
    pub start_timeout: Option<TimeSpan>,
    pub judge: Option<JudgeConfig>,
    /// The score from which a scorer's number passes.
    pub at_least: Option<f64>,
}

impl CheckConfig {
    pub(crate) fn is_scorer(&self) -> bool {
        self.command.is_some() || self.worker.is_some() || self.python.is_some()
    }

    pub(crate) fn workers(&self) -> WorkerConfig<'_> {
        let Self { in_flight, start_timeout, .. } = *self;
        let (worker, python) = (self.worker.as_ref(), self.python.as_deref());
        WorkerConfig { worker, python, in_flight, start_timeout }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a table with a name, such as [gate.quality]")]
pub(crate) struct GateConfig {
    pub metric: Option<String>,
    pub at_least: Option<f64>,
    pub at_most: Option<f64>,
    pub range: Option<[f64; 2]>,
    pub confidence: Option<f64>,
    pub min_samples: Option<u32>,
    pub unknown: Option<Unknown>,
    pub required: Option<bool>,
    pub over: Option<Over>,
    pub method: Option<Method>,
    pub stop_early: Option<bool>,
}

impl GateConfig {
    /// Whether it is on a mean and not a rate, as it is if it gives a range or an upper bound.
    pub(crate) fn is_mean(&self) -> bool {
        self.range.is_some() || self.at_most.is_some()
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as [compare] with margin = 0.05")]
pub(crate) struct CompareConfig {
    pub baseline: Option<String>,
    pub margin: Option<f64>,
    pub stop_early: Option<bool>,
    pub metric: Option<String>,
    pub range: Option<[f64; 2]>,
    pub lower_is_better: Option<bool>,
    pub over: Option<Over>,
    pub confidence: Option<f64>,
    pub unknown: Option<Unknown>,
}
