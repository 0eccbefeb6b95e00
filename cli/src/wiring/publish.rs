//! Langfuse and MEAI Reporting.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::Serialize;
use trialrun::{
    Case, Cases, Error, Experiment, Json, Published, RunContext, RunResult, Sink,
    runtime::{Smol, block_on},
};
use trialrun_providers::{
    langfuse::{Dataset, DatasetItem, Langfuse, Publisher, Shown},
    meai::Reporting,
};

use super::Setup;
use crate::{
    config::{CasesConfig, LangfuseConfig},
    terminal::warn,
};

/// These are redacted whether or not the config uses them, as a target inherits them.
pub(super) const KEY_NAMES: [&str; 2] = [Langfuse::PUBLIC_KEY, Langfuse::SECRET_KEY];

/// A dataset item as a row. It has no field for what the item lacks, so that a template fails on it.
#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    input: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

impl Setup {
    /// The cases, if they come from Langfuse.
    pub(super) fn hosted_cases(&self) -> Result<Option<Cases<Json>>> {
        let Some(dataset) = self.dataset()? else { return Ok(None) };
        let fetched = block_on(dataset.fetch(&Smol::new()));
        let Cases { source, cases } =
            fetched.map_err(|error| self.at("cases").error(error.message()))?;
        let rows = cases.into_iter().map(|Case { id, value, .. }| {
            let DatasetItem { input, expected, metadata } = value;
            Ok(Case::new(&*id, Json::new(&Row { id: &id, input, expected, metadata })?))
        });
        Ok(Some(Cases { source, cases: rows.collect::<Result<_>>()? }))
    }

    /// Adds the scopes and sinks that the config switches on.
    pub(super) fn publishing(
        &self,
        mut experiment: Experiment<'static, Json, Json>,
    ) -> Result<Experiment<'static, Json, Json>> {
        if let Some(config) = &self.config.meai {
            let (folder, required) = (&self.recipe.folder, config.required);
            let reporting = Reporting::new(folder.join(&config.path));
            experiment = experiment.scope(reporting.scope().required(required));
            if let Some(path) = &config.report {
                experiment =
                    experiment.sink(Report { reporting, path: folder.join(path), required });
            }
        }
        Ok(match &self.config.langfuse {
            Some(config) => self.publisher(config)?.attach(experiment),
            None => experiment,
        })
    }

    fn publisher(&self, config: &LangfuseConfig) -> Result<Publisher<Json>> {
        let (langfuse, place) = (self.langfuse()?, self.at("langfuse"));
        if langfuse.is_enabled() {
            self.meter.publishes_to("Langfuse");
        } else {
            let cause = format!("{} are not set", KEY_NAMES.join(" and "));
            if config.required {
                return Err(place.key("required").error(cause));
            }
            warn(format!("nothing goes to Langfuse: {cause}"));
        }
        let publisher = match self.dataset()? {
            None => langfuse.publisher(),
            Some(dataset) => dataset.publisher_with(|row: &Json| {
                let DatasetItem { input, expected, .. } = row.parse()?;
                Ok(Shown { input, expected })
            }),
        };
        let publisher = (config.tags.iter().fold(publisher, Publisher::tag))
            .required(config.required)
            .per_trial(config.per_trial)
            .decision(config.decision.unwrap_or(true))
            .link(config.link);
        match &config.environment {
            Some(name) => place.key("environment").blame(publisher.environment(name)),
            None => Ok(publisher),
        }
    }

    fn dataset(&self) -> Result<Option<Dataset>> {
        let Some(CasesConfig::Langfuse { name, version }) = &self.config.cases else {
            return Ok(None);
        };
        Ok(Some(version.iter().copied().fold(self.langfuse()?.dataset(name), Dataset::at)))
    }

    fn langfuse(&self) -> Result<Langfuse> {
        let url = self.config.langfuse.as_ref().and_then(|config| config.url.as_deref());
        url.map_or_else(Langfuse::from_env, Langfuse::from_env_at)
            .map_err(|error| anyhow!("Langfuse: {error}"))
    }
}

/// Writes the JSON report of the whole store once the run is over.
struct Report {
    reporting: Reporting,
    path: PathBuf,
    required: bool,
}

impl Sink<Json, Json> for Report {
    fn name(&self) -> &str {
        "meai-report"
    }

    fn is_required(&self) -> bool {
        self.required
    }

    async fn publish(&self, _: &RunContext, _: &RunResult<Json, Json>) -> Result<Published, Error> {
        self.reporting.write_report(&self.path)?;
        Ok(Published::Succeeded)
    }
}
