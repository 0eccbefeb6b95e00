//! Which values are secret, and every point at which they are taken out.
//!
//! Text is redacted as it enters a run: in cases, in what the target and the evaluators return, and
//! in models' replies. So checks, judges, the journal, reports and publishers never get a secret.
//! Text that is stored or shown without passing through a run goes through [`Redactor::text`].

use std::env;

use trialrun::{Case, Error, Evaluator, Item, Json, Metric, Trial};
pub(crate) use trialrun_providers::secrets::is_redacted;
use trialrun_providers::{
    chat::OpenAi,
    langfuse::Langfuse,
    secrets::{Secrets, is_placeholder},
};

use crate::{
    Observer,
    config::{Config, OPENAI_KEY, is_variable_name, names_a_credential},
    error::{self, Result},
};

#[derive(Clone)]
pub(crate) struct Redactor(Secrets);

impl Redactor {
    /// The secrets are the listed variables, the keys of models and of Langfuse, and keys in URLs.
    /// The usual key variables count even if the config does not use them: a target inherits them.
    pub(crate) fn new(config: &Config) -> Self {
        let listed = config.secrets.iter().map(String::as_str);
        let listed = listed.chain([Langfuse::PUBLIC_KEY, Langfuse::SECRET_KEY]);
        let of_models = config.models().filter_map(|model| model.api_key_env).chain([OPENAI_KEY]);
        let langfuse_url = config.langfuse.iter().filter_map(|langfuse| langfuse.url.as_deref());
        let urls = config.models().map(|model| model.url).chain(langfuse_url);
        let keys = of_models.flat_map(|name| values(config, name)).chain(urls.flat_map(keys_in));
        let keys = keys.filter(|key| !is_placeholder(key.trim()));
        Self(Secrets::new(listed.flat_map(|name| values(config, name)).chain(keys)))
    }

    /// Warns of each name in the config's `secrets` that would redact nothing.
    pub(crate) fn verify(&self, config: &Config, observer: &Observer) -> Result<()> {
        for name in &config.secrets {
            if !is_variable_name(name) {
                // It may be the secret itself, so it is not shown.
                let cause = "secrets: give the names of environment variables, not their values";
                return Err(error::Error::invalid(cause));
            }
            let problem = match &values(config, name)[..] {
                [] => "which is not set, so nothing is redacted for it",
                values if values.iter().all(|value| self.text(value) != *value) => continue,
                _ => "whose value is too short to be redacted",
            };
            observer.warn(format!("secrets lists {name}, {problem}"));
        }
        Ok(())
    }

    /// For `command.json`, the journal's settings, the worker log, previews and fatal errors.
    pub(crate) fn text(&self, text: &str) -> String {
        self.0.text(text).into()
    }

    /// Like [`text`](Self::text), but the result is still JSON.
    pub(crate) fn json(&self, json: Json) -> Result<Json> {
        Ok(self.0.json(json)?)
    }

    /// A case as the run holds it.
    pub(crate) fn case(&self, case: Case<Json>) -> Result<Case<Json>> {
        Ok(Case { value: self.json(case.value)?, ..case })
    }

    /// Makes one attempt: gives `target` the case, and redacts its output or its error.
    pub(crate) async fn task(
        &self,
        trial: Trial<Json>,
        target: impl AsyncFnOnce(&Trial<Json>, &Json) -> Result<Json, Error>,
    ) -> Result<Json, Error> {
        let output = target(&trial, trial.case()).await.map_err(|error| self.0.error(error))?;
        Ok(self.0.json(output)?)
    }

    /// Wraps an evaluator on this machine, so that its reasons and errors are redacted.
    pub(crate) fn evaluator<E>(&self, evaluator: E) -> Redacted<E> {
        Redacted { evaluator, secrets: self.0.clone() }
    }

    /// Wraps a judge. What it sends to its model, the case and the output, is already redacted.
    pub(crate) fn judge<E>(&self, judge: E) -> Redacted<E> {
        self.evaluator(judge)
    }

    /// Has a model's replies redacted before its cache stores them.
    pub(crate) fn model(&self, model: OpenAi) -> OpenAi {
        model.redact(self.0.clone())
    }
}

pub(crate) struct Redacted<E> {
    evaluator: E,
    secrets: Secrets,
}

impl<E: Evaluator<Json, Json>> Evaluator<Json, Json> for Redacted<E> {
    async fn evaluate(
        &self,
        trial: Trial<Json>,
        output: &Json,
        item: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        let metrics = self.evaluator.evaluate(trial, output, item).await;
        let metrics = metrics.map_err(|error| self.secrets.error(error))?;
        Ok(metrics.into_iter().map(|metric| self.secrets.metric(metric)).collect())
    }
}

/// A variable can have two values: the target's, from `target.env`, and that of this process.
fn values(config: &Config, name: &str) -> Vec<String> {
    let given = config.target.env.get(name).map(|value| value.0.clone());
    given.into_iter().chain(env::var(name).ok()).collect()
}

fn keys_in(url: &str) -> impl Iterator<Item = String> {
    let pairs = url.split(['?', '&', '#']).skip(1).filter_map(|pair| pair.split_once('='));
    pairs.filter(|(name, _)| names_a_credential(name)).map(|(_, value)| value.into())
}
