//! Langfuse, as a source of cases and a place to publish, and the MEAI Reporting store.

use std::{path::PathBuf, sync::OnceLock};

use serde::Serialize;
use trialrun::{
    Case, Cases, Experiment, Json, Published, RunContext, RunResult, Sink, runtime::Smol,
};
use trialrun_providers::{
    chat::{Message, Reply},
    langfuse::{Dataset, DatasetItem, Langfuse, Publisher},
    meai::{Conversation, Reporting, Scenarios},
    template::Run,
};

use super::input::Input;
use crate::{
    Error, Observer, Result, Settings, Update,
    config::{CasesConfig, LangfuseConfig},
};

/// A dataset item as a case. What the item lacks is left out, so that a template which reads it fails.
#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    input: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

/// The cases of a config that names no case file.
pub(super) async fn fetch_dataset(settings: &Settings) -> Result<Cases<Json>> {
    let key = settings.key("cases");
    let missing = r#"there are no cases; add a line such as cases = "cases.jsonl" at the top"#;
    let dataset = dataset(settings)?.ok_or_else(|| key.error(missing))?;
    // Smol's timers work under any executor.
    let fetched = dataset.fetch(&Smol::new()).await;
    let Cases { source, cases } = fetched.map_err(|error| key.error(error.message()))?;
    let rows = cases.into_iter().map(|Case { id, value, .. }| {
        let DatasetItem { input, expected, metadata } = value;
        Json::new(&Row { id: &id, input, expected, metadata }).map(|row| Case::new(&*id, row))
    });
    Ok(Cases { source, cases: key.locate(rows.collect::<Result<_, _>>())? })
}

/// Adds the scopes and sinks that the config switches on.
pub(crate) fn attach(
    mut experiment: Experiment<'static, Json, Json>,
    settings: &Settings,
    observer: &Observer,
) -> Result<Experiment<'static, Json, Json>> {
    if let Some(config) = &settings.config.meai {
        let (folder, required) = (&settings.project.working_dir, config.required);
        let store = Reporting::new(folder.join(&config.path));
        experiment = experiment.scope(scenarios(&store, settings)?.required(required));
        if let Some(path) = &config.report {
            let (path, written) = (folder.join(path), OnceLock::new());
            experiment = experiment.sink(MeaiReport { store, path, required, written });
        }
    }
    if let Some(config) = &settings.config.langfuse {
        experiment = publisher(config, settings, observer)?.attach(experiment);
    }
    Ok(experiment)
}

/// Stores each trial with what its target was sent: a model's messages, or the fields of the case
/// that a program may see.
fn scenarios(store: &Reporting, settings: &Settings) -> Result<Scenarios<Json, Json>> {
    // A run that is scored again was sent what its own config said.
    let original = settings.project.original.as_deref().cloned().map(Settings::new).transpose()?;
    let sender = original.as_ref().unwrap_or(settings);
    let inputs = sender.targets().iter().map(Input::new).collect::<Result<Vec<_>>>()?;
    let redactor = settings.redactor.clone();
    Ok(store.scope_with_trial(move |trial, item| {
        let input = &inputs[item.variant() as usize];
        let visible = input.view.of(trial.case())?;
        let run = Run { attempt: item.attempt_count(), ..Run::of(trial) };
        let mut messages = match &input.turns {
            Some(turns) => turns.messages(&input.render(trial.case(), &visible, run)?)?,
            None => vec![Message::user(visible.plain()?)],
        };
        for text in messages.iter_mut().flat_map(|message| &mut message.content) {
            *text = redactor.text(text);
        }
        let reply = item.output().map(Json::plain).transpose()?.map(Reply::new);
        Ok(Conversation { messages, reply })
    }))
}

fn publisher(
    config: &LangfuseConfig,
    settings: &Settings,
    observer: &Observer,
) -> Result<Publisher<Json>> {
    let (langfuse, key) = (langfuse(settings)?, settings.key("langfuse"));
    let no_keys = format!("{} and {} are not set", Langfuse::PUBLIC_KEY, Langfuse::SECRET_KEY);
    if langfuse.is_enabled() {
        observer.send(Update::PublishesTo("Langfuse"));
    } else if config.required {
        return Err(key.child("required").error(no_keys));
    } else {
        observer.warn(format!("nothing goes to Langfuse: {no_keys}"));
    }
    let publisher = match dataset(settings)? {
        None => langfuse.publisher(),
        Some(dataset) => dataset.publisher_with(Json::parse),
    };
    let tags = config.tags.iter().map(|tag| settings.redactor.text(tag));
    let publisher = (tags.fold(publisher, Publisher::tag))
        .required(config.required)
        .per_trial(config.per_trial)
        .decision(config.decision.unwrap_or(true))
        .link(config.link);
    match &config.environment {
        Some(name) => key.child("environment").locate(publisher.environment(name)),
        None => Ok(publisher),
    }
}

fn dataset(settings: &Settings) -> Result<Option<Dataset>> {
    let Some(CasesConfig::Langfuse { name, version }) = &settings.config.cases else {
        return Ok(None);
    };
    let dataset = langfuse(settings)?.dataset(name);
    Ok(Some(if let Some(version) = version { dataset.at(*version) } else { dataset }))
}

fn langfuse(settings: &Settings) -> Result<Langfuse> {
    let url = settings.config.langfuse.as_ref().and_then(|langfuse| langfuse.url.as_deref());
    Langfuse::from_variables(url, |name| settings.variable(name))
        .map_err(|error| Error::Invalid(format!("Langfuse: {error}")))
}

/// Writes the JSON report of the whole store once the run is over.
struct MeaiReport {
    store: Reporting,
    path: PathBuf,
    required: bool,
    /// The store is complete before the first variant is published, so one report serves them all.
    written: OnceLock<Result<(), trialrun::Error>>,
}

impl Sink<Json, Json> for MeaiReport {
    fn name(&self) -> &str {
        "meai-report"
    }

    fn is_required(&self) -> bool {
        self.required
    }

    async fn publish(
        &self,
        _: &RunContext,
        _: &RunResult<Json, Json>,
    ) -> Result<Published, trialrun::Error> {
        self.written.get_or_init(|| Ok(self.store.write_report(&self.path)?)).clone()?;
        Ok(Published::Succeeded)
    }
}
