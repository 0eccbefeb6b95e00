//! The parts of a config that are about servers and stores: models, Langfuse and MEAI Reporting.

use std::{collections::BTreeMap, num::NonZero, path::PathBuf};

use serde::{Deserialize, Serialize};
use toml::Value;
use trialrun::Timestamp;
use trialrun_providers::{
    chat::{Price, Role},
    langfuse::Link,
    meai::Reuse,
};

use super::values::{LongText, Text, TimeSpan, table};

pub(crate) const OPENAI_KEY: &str = "OPENAI_API_KEY";

/// Further fields of each request to a model.
pub(crate) type Params = BTreeMap<String, serde_json::Value>;

/// Further headers of each request to a model.
pub(crate) type Headers = BTreeMap<String, HeaderConfig>;

#[derive(Deserialize, Serialize)]
#[serde(untagged, deny_unknown_fields, expecting = r#"a header is text, or { env = "NAME" }"#)]
pub(crate) enum HeaderConfig {
    Variable { env: String },
    Text(Text),
}

/// A template that gives a whole conversation, or a template for each of its messages.
#[derive(Deserialize, Serialize)]
#[serde(try_from = "Value", untagged)]
pub(crate) enum MessagesConfig {
    Whole(String),
    Each(Vec<MessageConfig>),
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a table with a role and a content")]
pub(crate) struct MessageConfig {
    pub role: Role,
    pub content: LongText,
}

impl TryFrom<Value> for MessagesConfig {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(template) => Ok(Self::Whole(template)),
            other => table(other).map(Self::Each),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(crate) enum CasesConfig {
    /// With the names of its columns, if it is a table that has no header.
    File(PathBuf, Option<Vec<String>>),
    Langfuse {
        name: String,
        version: Option<Timestamp>,
    },
}

impl TryFrom<Value> for CasesConfig {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = r#"a file, or { langfuse = "dataset name" }"#)]
        struct Table {
            langfuse: String,
        }

        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct FileTable {
            file: PathBuf,
            columns: Option<Vec<String>>,
        }

        let mut value = match value {
            Value::String(path) => return Ok(Self::File(path.into(), None)),
            other if other.get("file").or(other.get("columns")).is_some() => {
                return table(other).map(|FileTable { file, columns }| Self::File(file, columns));
            }
            other => other,
        };
        let version = value.as_table_mut().and_then(|table| table.remove("version")).map(|it| {
            let text = it.as_str().map(str::to_owned).or(it.as_datetime().map(ToString::to_string));
            let time = text.and_then(|text| text.parse().ok());
            time.ok_or(r#"a version is a time with its zone, as in "2026-01-02T03:04:05Z""#)
        });
        let Table { langfuse: name } = table(value)?;
        Ok(Self::Langfuse { name, version: version.transpose()? })
    }
}

/// `true`, `false`, a folder, or `{ path, across_runs }`.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct CacheConfig {
    pub reuse: Reuse,
    pub path: Option<PathBuf>,
}

impl TryFrom<Value> for CacheConfig {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "true, false or a folder")]
        struct Table {
            path: Option<PathBuf>,
            across_runs: Option<bool>,
        }

        let Table { path, across_runs } = match value {
            Value::Boolean(false) => return Ok(Self::default()),
            Value::Boolean(true) => Table { path: None, across_runs: None },
            Value::String(path) => Table { path: Some(path.into()), across_runs: None },
            other => table(other)?,
        };
        let reuse = if across_runs == Some(false) { Reuse::WithinRun } else { Reuse::AcrossRuns };
        Ok(Self { reuse, path })
    }
}

/// The keys that a `url` target and a judge have in common.
pub(crate) struct ModelConfig<'a> {
    pub url: &'a str,
    pub name: &'a str,
    pub api_key_env: Option<&'a str>,
    pub headers: Option<&'a Headers>,
    pub price: Option<Price>,
    pub cache: Option<&'a CacheConfig>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a table with rubric, url and model")]
pub(crate) struct JudgeConfig {
    pub rubric: LongText,
    pub url: String,
    pub model: String,
    pub params: Option<Params>,
    #[serde(skip_serializing)]
    pub api_key_env: Option<String>,
    #[serde(skip_serializing)]
    pub headers: Option<Headers>,
    #[serde(skip_serializing)]
    pub price: Option<Price>,
    #[serde(skip_serializing)]
    pub cache: Option<CacheConfig>,
    #[serde(skip_serializing)]
    pub timeout: Option<TimeSpan>,
    #[serde(skip_serializing)]
    pub attempts: Option<NonZero<u32>>,
}

impl JudgeConfig {
    pub(crate) fn model(&self) -> ModelConfig<'_> {
        let (api_key_env, cache) = (self.api_key_env.as_deref(), self.cache.as_ref());
        let (headers, price) = (self.headers.as_ref(), self.price);
        ModelConfig { url: &self.url, name: &self.model, api_key_env, headers, price, cache }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as [langfuse]")]
pub(crate) struct LangfuseConfig {
    pub url: Option<String>,
    pub required: bool,
    pub per_trial: bool,
    pub decision: Option<bool>,
    pub link: Link,
    pub environment: Option<String>,
    pub tags: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as [meai]")]
pub(crate) struct MeaiConfig {
    pub path: PathBuf,
    pub report: Option<PathBuf>,
    #[serde(default)]
    pub required: bool,
}
