//! What a config may say. [`wiring`](crate::wiring) turns it into an experiment.

mod file;
mod remote;
mod values;

use std::{collections::BTreeMap, num::NonZero};

use serde::{Deserialize, Serialize};
use trialrun::policy::{Method, Over, Unknown};
use trialrun_providers::chat::Price;

pub(crate) use self::{
    file::{ConfigFile, Place, names_a_credential, relative},
    remote::{CacheConfig, CasesConfig, JudgeConfig, LangfuseConfig, MeaiConfig, Params},
    values::{Argv, JsonCheck, Rate, Span, Text},
};

pub(crate) const DEFAULT_CONFIG: &str = "trialrun.toml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    pub name: Option<String>,
    pub cases: Option<CasesConfig>,
    pub trials: Option<NonZero<u32>>,
    pub concurrency: Option<NonZero<u32>>,
    pub timeout: Option<Span>,
    pub check_timeout: Option<Span>,
    pub rate: Option<Rate>,
    /// The environment variables whose values are redacted.
    #[serde(default)]
    pub secrets: Vec<String>,
    #[serde(default)]
    pub target: TargetConfig,
    pub retry: Option<RetryConfig>,
    #[serde(default)]
    pub check: BTreeMap<String, CheckConfig>,
    #[serde(default)]
    pub gate: BTreeMap<String, GateConfig>,
    pub langfuse: Option<LangfuseConfig>,
    pub meai: Option<MeaiConfig>,
}

/// As with checks and gates, what is serialised is what a resumed run must not change.
#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct TargetConfig {
    pub command: Option<Argv>,
    pub worker: Option<Argv>,
    pub fields: Option<Vec<String>>,
    #[serde(default)]
    pub env: BTreeMap<String, Text>,
    #[serde(skip_serializing)]
    pub start_timeout: Option<Span>,
    pub url: Option<String>,
    pub model: Option<String>,
    pub prompt: Option<String>,
    pub system: Option<String>,
    pub params: Option<Params>,
    #[serde(skip_serializing)]
    pub api_key_env: Option<String>,
    #[serde(skip_serializing)]
    pub price: Option<Price>,
    #[serde(skip_serializing)]
    pub cache: Option<CacheConfig>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as [retry] with attempts = 3")]
pub(crate) struct RetryConfig {
    pub attempts: NonZero<u32>,
    pub delay: Option<Span>,
    pub backoff: Option<f64>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a table with a name, such as [check.correct]")]
pub(crate) struct CheckConfig {
    pub equals: Option<Text>,
    pub contains: Option<Text>,
    pub not_contains: Option<Text>,
    pub regex: Option<Text>,
    pub number: Option<Text>,
    pub choice: Option<Text>,
    pub json: Option<JsonCheck>,
    pub max_latency: Option<Span>,
    pub command: Option<Argv>,
    pub judge: Option<JudgeConfig>,
    /// The score from which a scorer's number passes.
    pub at_least: Option<f64>,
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
