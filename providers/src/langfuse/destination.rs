//! Where a run goes, and the names that its parts have there.
//!
//! Every name derives from the item's record, so any process that holds the record, after a resume
//! or a merge, arrives at the same one.

use futures::lock::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use trialrun::{Correlation, Item, RunContext};

use super::{
    api::{Api, Failed, id_of},
    dataset::{DatasetIds, DatasetItem, DatasetRef},
};

/// The name of the scope and the sink, and the namespace of their correlations.
pub(super) const NAME: &str = "langfuse";
pub(super) const TRACE: &str = "trace.id";
pub(super) const LINK: &str = "dataset.run.item.id";
pub(super) const LINKED_RUN: &str = "dataset.run.id";
/// Present if a link call was made and gave no link.
pub(super) const UNANSWERED: &str = "dataset.run.item.call";
/// The [`export_key`]s of the traces that were exported when this item was completed.
pub(super) const EXPORTED: &str = "exported.items";

/// Gives the input and the expected output that a trace shows of its case.
type Show<C> = dyn Fn(&C) -> serde_json::Result<DatasetItem> + Send + Sync;

pub(super) struct Settings<C> {
    pub dataset: Option<DatasetRef>,
    pub show: Box<Show<C>>,
    pub link: Link,
    pub per_trial: bool,
    pub decision: bool,
    pub environment: String,
    pub tags: Vec<String>,
}

/// When each trial is also linked to its dataset item by a call of its own.
///
/// Version 3 needs that call, and so does version 4 in its `legacy` and `dual` modes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Link {
    /// If the server reports a version below 4.
    #[default]
    Auto,
    /// Whatever the version.
    Always,
    /// Never, and the server is not asked for its version.
    Never,
}

pub(super) struct Destination<C> {
    pub api: Api,
    pub settings: Settings<C>,
    pub info: Mutex<Option<Result<ServerInfo, Failed>>>,
}

/// The dataset's IDs on the server, and whether the server needs link calls.
#[derive(Clone)]
pub(super) struct ServerInfo {
    pub dataset: Option<DatasetIds>,
    pub needs_links: Result<bool, Failed>,
}

/// The names of one trial.
pub(super) struct Names {
    pub trace: String,
    pub root_span: String,
    pub experiment: String,
    pub experiment_id: String,
    pub dataset_id: Option<String>,
}

impl<C> Destination<C> {
    /// Asks the server once, and gives every trial that answer.
    pub(super) async fn info(&self, run: &RunContext) -> Result<ServerInfo, Failed> {
        let mut info = self.info.lock().await;
        match &*info {
            Some(known) => known.clone(),
            None => info.insert(self.fetch_info(run).await).clone(),
        }
    }

    pub(super) async fn fetch_info(&self, run: &RunContext) -> Result<ServerInfo, Failed> {
        let Some(dataset) = &self.settings.dataset else {
            return Ok(ServerInfo { dataset: None, needs_links: Ok(false) });
        };
        let dataset = Some(dataset.find(&self.api, run.runtime()).await?.clone());
        let needs_links = match self.settings.link {
            Link::Auto => self.is_before_version_4(run).await,
            link => Ok(link == Link::Always),
        };
        Ok(ServerInfo { dataset, needs_links })
    }

    async fn is_before_version_4(&self, run: &RunContext) -> Result<bool, Failed> {
        let unknown =
            |why| Failed::other(format!("the server's version is unknown, so set `link`: {why}"));
        let health = self.api.get::<Value>(run.runtime(), "health", &[]).await;
        let health = health.map_err(|failed| unknown(failed.message))?;
        let version = health["version"].as_str().unwrap_or_default();
        let major =
            version.trim_start_matches('v').split('.').next().and_then(|it| it.parse::<u32>().ok());
        Ok(major.ok_or_else(|| unknown(format!("it reports {version:?}")))? < 4)
    }

    /// The trace ID. The first attempt's start tells this run from an earlier one with the same ID.
    pub(super) fn trace<O>(&self, run: &RunContext, item: &Item<C, O>) -> String {
        let started = item.attempts().next().map(|attempt| attempt.started_at.0 / 1_000_000);
        let server = self.api.server.to_string();
        let (case, trial) = (&item.case().id, item.trial());
        id_of(json!([server, run.experiment(), run.id(), case, trial, started]), 32)
    }

    pub(super) fn names<O>(&self, run: &RunContext, info: &ServerInfo, item: &Item<C, O>) -> Names {
        let trace = self.trace(run, item);
        let experiment = match self.settings.per_trial {
            true => format!("{} #{}", run.id(), item.trial()),
            false => run.id().into(),
        };
        let own_id = || match &info.dataset {
            // The server's own formula.
            Some(it) => {
                id_of(json!(["langfuse-experiment-v1", it.project_id, it.id, experiment]), 16)
            }
            None => id_of(json!(["trialrun", run.experiment(), experiment]), 16),
        };
        let experiment_id = recorded(item, &trace, LINKED_RUN).map_or_else(own_id, str::to_owned);
        let dataset_id = info.dataset.as_ref().map(|it| it.id.clone());
        Names { root_span: trace[16..].into(), trace, experiment, experiment_id, dataset_id }
    }
}

/// The correlation called `key` that `item` got for `trace`. An item that is scored again under
/// another run ID has those of another trace.
pub(super) fn recorded<'a, C, O>(item: &'a Item<C, O>, trace: &str, key: &str) -> Option<&'a str> {
    let find = |name| {
        let is_it = |it: &&Correlation| it.namespace == NAME && it.name == name;
        item.correlations().find(is_it).map(|it| it.value.as_str())
    };
    find(key).filter(|_| find(TRACE) == Some(trace))
}

/// Names an item's trace as it is now, in `EXPORTED`. It changes if the item gets more attempts.
pub(super) fn export_key<C, O>(names: &Names, item: &Item<C, O>) -> String {
    format!("{}.{}", names.root_span, item.attempt_count())
}

/// The same, as release 0.1 recorded it.
pub(super) fn old_export_key<C, O>(item: &Item<C, O>) -> String {
    format!("{}.{}", item.sequence(), item.attempt_count())
}
