//! What a config may say. [`wiring`](crate::wiring) turns it into an experiment.

mod file;
mod values;

use std::{collections::BTreeMap, num::NonZero, path::PathBuf};

use serde::{Deserialize, Serialize};
use trialrun::policy::{Method, Over, Unknown};

pub(crate) use self::{
    file::{ConfigFile, Place, relative},
    values::{Argv, JsonCheck, Rate, Span, Text},
};

pub(crate) const DEFAULT_CONFIG: &str = "trialrun.toml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    pub name: Option<String>,
    pub cases: Option<PathBuf>,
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
