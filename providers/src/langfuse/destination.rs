//! Where a run goes, and the names that its parts have there.
//!
//! Every name derives from the item's record, so any process that holds the record, after a resume
//! or a merge, arrives at the same one.

use futures::lock::Mutex;
use serde::Deserialize;
use serde_json::json;
use trialrun::{Correlation, Item, RunContext};

use super::{
    Link,
    api::{Api, Failed},
    dataset::Found,
    id_of,
    publisher::Settings,
};

/// The name of the scope and the sink, and the namespace of their correlations.
pub(super) const NAME: &str = "langfuse";
pub(super) const TRACE: &str = "trace.id";
pub(super) const LINK: &str = "dataset.run.item.id";
pub(super) const LINKED_RUN: &str = "dataset.run.id";
/// Present if a link call was made and gave no link.
pub(super) const UNANSWERED: &str = "dataset.run.item.call";
/// The [`receipt`]s of the traces that were exported when this item was completed.
pub(super) const EXPORTED: &str = "exported.items";

pub(super) struct Destination<C> {
    pub api: Api,
    pub settings: Settings<C>,
    site: Mutex<Option<Result<Site, Failed>>>,
}

/// What the server has said of itself.
#[derive(Clone)]
pub(super) struct Site {
    pub dataset: Option<Found>,
    pub needs_links: Result<bool, Failed>,
}

#[derive(Deserialize)]
struct Health {
    version: String,
}

/// The names of one trial.
pub(super) struct Names {
    pub trace: String,
    pub root_span: String,
    pub experiment: String,
    pub experiment_id: String,
}

impl<C> Destination<C> {
    pub(super) fn new(api: Api, settings: Settings<C>) -> Self {
        Self { api: api.with_own_budget(), settings, site: Mutex::new(None) }
    }

    /// Asks once, however many trials want to know.
    pub(super) async fn site(&self, run: &RunContext) -> Result<Site, Failed> {
        let mut site = self.site.lock().await;
        match &*site {
            Some(known) => known.clone(),
            None => site.insert(self.survey(run).await).clone(),
        }
    }

    pub(super) async fn survey(&self, run: &RunContext) -> Result<Site, Failed> {
        let Some(hosted) = &self.settings.hosted else {
            return Ok(Site { dataset: None, needs_links: Ok(false) });
        };
        let dataset = Some(hosted.find(&self.api, run.runtime()).await?.clone());
        let needs_links = match self.settings.link {
            Link::Auto => self.is_before_version_4(run).await,
            link => Ok(link == Link::Always),
        };
        Ok(Site { dataset, needs_links })
    }

    async fn is_before_version_4(&self, run: &RunContext) -> Result<bool, Failed> {
        let unknown =
            |why| Failed::odd(format!("the server's version is unknown, so set `link`: {why}"));
        let health = self.api.get(run.runtime(), "health", &[]).await;
        let Health { version } = health.map_err(|failed| unknown(failed.message))?;
        let major =
            version.trim_start_matches('v').split('.').next().and_then(|it| it.parse::<u32>().ok());
        Ok(major.ok_or_else(|| unknown(format!("it reports {version:?}")))? < 4)
    }

    /// The first attempt's start tells this run from an earlier one with the same ID.
    pub(super) fn trace<O>(&self, run: &RunContext, item: &Item<C, O>) -> String {
        let started = item.attempts().next().map(|attempt| attempt.started_at.0 / 1_000_000);
        let server = self.api.server.to_string();
        id_of(
            json!([server, run.experiment(), run.id(), item.case().id, item.trial(), started]),
            32,
        )
    }

    pub(super) fn names<O>(&self, run: &RunContext, site: &Site, item: &Item<C, O>) -> Names {
        let trace = self.trace(run, item);
        let experiment = match self.settings.per_trial {
            true => format!("{} #{}", run.id(), item.trial()),
            false => run.id().into(),
        };
        let own_id = || match &site.dataset {
            // The server's own formula.
            Some(it) => {
                id_of(json!(["langfuse-experiment-v1", it.project_id, it.id, experiment]), 16)
            }
            None => id_of(json!(["trialrun", run.experiment(), experiment]), 16),
        };
        let experiment_id = noted(item, &trace, LINKED_RUN).map_or_else(own_id, str::to_owned);
        Names { root_span: trace[16..].into(), trace, experiment, experiment_id }
    }
}

/// The correlation called `name` that `item` got for `trace`. An item that is scored again under
/// another run ID has those of another trace.
pub(super) fn noted<'a, C, O>(item: &'a Item<C, O>, trace: &str, name: &str) -> Option<&'a str> {
    let find = |name| {
        let is_it = |it: &&Correlation| it.namespace == NAME && it.name == name;
        item.correlations().find(is_it).map(|it| it.value.as_str())
    };
    find(name).filter(|_| find(TRACE) == Some(trace))
}

/// Stands for an item's trace as it is now. An item that gets more attempts has a new one.
pub(super) fn receipt<C, O>(item: &Item<C, O>) -> String {
    format!("{}.{}", item.sequence(), item.attempt_count())
}
