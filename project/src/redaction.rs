//! The boundary at which secrets are taken out.
//!
//! A run holds only redacted cases, outputs, errors and metrics, so whatever stores, prints or
//! publishes it cannot get a secret. Targets and local checks get the real text from
//! [`RealText`](crate::real_text::RealText). All else that leaves goes through the [`Redactor`].

use std::{mem, ops::Range, sync::Arc};

use toml::de::{DeTable, DeValue};
use trialrun::{Case, Error, Evaluator, Item, Json, Metric, MetricValue, Trial};
use trialrun_providers::{
    chat::OpenAi,
    secrets::{Secrets, is_placeholder},
};

use crate::{
    Observer, Overrides, Project, Update,
    config::{Config, ConfigFile, is_variable_name},
    credentials::{self, Variables},
    error::{self, Result},
};

#[derive(Clone)]
pub(crate) struct Redactor {
    secrets: Secrets,
    /// The values that `secrets` was made from.
    values: Arc<[String]>,
    /// The variables among which those values were looked for.
    variables: Arc<Variables>,
    /// Gates find metrics by these names, so they stay as they are.
    check_names: Arc<[String]>,
}

impl Redactor {
    pub(crate) fn new(values: Vec<String>, variables: Variables, config: &Config) -> Self {
        let secrets = Secrets::new(&values).with_known_forms();
        let check_names = config.check.keys().cloned().collect();
        Self { secrets, values: values.into(), variables: variables.into(), check_names }
    }

    /// This redactor, which also takes out the secrets of `json` wherever they turn up.
    pub(crate) fn with_secrets_of(&self, json: &Json) -> Result<Self> {
        let text = json.text()?;
        let values = self.values.iter().map(String::as_str).chain(self.secrets.found_in(&text));
        Ok(Self { secrets: Secrets::new(values).with_known_forms(), ..self.clone() })
    }

    /// For text that quotes `json`. A key that is known only by its form loses that form when it is
    /// cut, so this takes the secrets that `json` holds as values.
    pub(crate) fn for_quotes_of(&self, json: &Json) -> Result<Self> {
        Ok(Self { secrets: Secrets::new(self.secrets.found_in(&json.text()?)), ..self.clone() })
    }

    /// Refuses a secret where it could not be taken out, and warns of each name in the config's
    /// `secrets` that would redact nothing.
    pub(crate) fn verify(
        &self,
        config: &Config,
        project: &Project,
        observer: &Observer,
    ) -> Result<()> {
        let variables = &self.variables;
        let listed = variables.iter().filter(|it| config.secrets.contains(&it.0)).map(|it| &it.1);
        let listed = Vec::from_iter(listed.filter(|value| !is_placeholder(value)));
        // A project is often named like a password for tests, or like the value of a `PROJECT_KEY`.
        let has_secret = |text: &str| {
            let mut found = text.split('/').flat_map(|part| self.secrets.found_in(part));
            found.any(|it| !credentials::is_name(it) || listed.iter().any(|value| *value == it))
        };
        let path = project.config.as_ref().map_or(&project.working_dir, |file| &file.path);
        for (what, text) in [("run ID", &*project.run_id), ("path", &path.to_string_lossy())] {
            if has_secret(text) && !project.is_from_0_1() {
                return Err(error::Error::Invalid(format!(
                    "the {what} {text} holds a secret, and a run stores it as it is; choose another"
                )));
            }
        }
        for name in &config.secrets {
            if !is_variable_name(name) {
                // It may be the secret itself, so it is not shown.
                let cause = "secrets: give the names of environment variables, not their values";
                return Err(error::Error::invalid(cause));
            }
            let problem = match &Vec::from_iter(variables.iter().filter(|it| it.0 == *name))[..] {
                [] => "which is not set, so nothing is redacted for it",
                values if values.iter().all(|(_, value)| self.text(value) != *value) => continue,
                _ => "whose value is too short to be redacted",
            };
            observer.warn(format!("secrets lists {name}, {problem}"));
        }
        Ok(())
    }

    /// Whether all of `value` is a secret.
    pub(crate) fn is_secret(&self, value: &str) -> bool {
        self.secrets.found_in(value) == [value]
    }

    /// For text that is whole.
    pub(crate) fn text(&self, text: &str) -> String {
        self.secrets.text(text).into()
    }

    /// For a reason, a warning or an error, which may quote text that it has cut short.
    fn message(&self, text: &str) -> String {
        self.secrets.message(text).into()
    }

    /// Like [`text`](Self::text), but the result is still JSON.
    pub(crate) fn json(&self, json: &Json) -> Result<Json> {
        Ok(self.changed_json(json)?.unwrap_or_else(|| json.clone()))
    }

    /// `json` without its secrets, if it has any.
    pub(crate) fn changed_json(&self, json: &Json) -> Result<Option<Json>> {
        Ok(self.secrets.json(json)?)
    }

    /// Redacts `case` in place. Gives its real value, if that had a secret.
    pub(crate) fn case(&self, case: &mut Case<Json>) -> Result<Option<Json>> {
        for text in case.tags.iter_mut().chain([&mut case.id]) {
            *text = self.text(text);
        }
        Ok(self.changed_json(&case.value)?.map(|it| mem::replace(&mut case.value, it)))
    }

    /// The error of an attempt or a check.
    pub(crate) fn trial_error(&self, error: Error) -> Error {
        Error::named(error.kind(), error.type_name(), self.message(error.message()))
    }

    /// The error of a whole run. One that had a secret keeps only its text.
    pub(crate) fn run_error(&self, error: error::Error) -> error::Error {
        let text = error.to_string();
        match (self.message(&text), error) {
            (clean, error) if clean == text => error,
            (clean, error::Error::Stopped(_)) => error::Error::Stopped(clean),
            (clean, _) => error::Error::Invalid(clean),
        }
    }

    /// `observer`, with each warning redacted.
    pub(crate) fn observer(&self, observer: &Observer) -> Observer {
        let (redactor, observer) = (self.clone(), observer.clone());
        Observer(Some(Arc::new(move |update| match update {
            Update::Warning(text) => observer.warn(redactor.message(text)),
            update => observer.send(update),
        })))
    }

    /// What an evaluator gave.
    pub(crate) fn metrics(&self, given: Result<Vec<Metric>, Error>) -> Result<Vec<Metric>, Error> {
        let metrics = given.map_err(|error| self.trial_error(error))?;
        Ok(metrics.iter().map(|metric| self.metric(metric)).collect())
    }

    fn metric(&self, metric: &Metric) -> Metric {
        let is_check = self.check_names.iter().any(|name| name == metric.name());
        let name = if is_check { metric.name().into() } else { self.text(metric.name()) };
        let value = match metric.value() {
            MetricValue::Text(Some(text)) => self.message(text).into(),
            other => other.clone(),
        };
        let mut clean = Metric::new(name, value).with_context_count(metric.context_count());
        if let Some(reason) = metric.reason() {
            clean = clean.because(self.message(reason));
        }
        if let Some(mut interpretation) = metric.interpretation().cloned() {
            interpretation.reason = interpretation.reason.map(|reason| self.message(&reason));
            clean = clean.with_interpretation(interpretation);
        }
        for diagnostic in metric.diagnostics() {
            clean = clean.with_diagnostic(diagnostic.severity, self.message(&diagnostic.message));
        }
        for (key, value) in metric.metadata() {
            clean = clean.with_metadata(self.text(key), self.message(value));
        }
        clean
    }

    /// Wraps an evaluator on this machine, so that its reasons and errors are redacted.
    pub(crate) fn evaluator<E>(&self, evaluator: E) -> Redacted<E> {
        Redacted { evaluator, redactor: self.clone(), is_remote: false }
    }

    /// Wraps a judge, so that the case and the output that it gets are redacted too.
    pub(crate) fn judge<E>(&self, judge: E) -> Redacted<E> {
        Redacted { is_remote: true, ..self.evaluator(judge) }
    }

    /// Has a model's replies reach the checks as they were sent. Its cache skips one with a secret.
    pub(crate) fn model(&self, model: OpenAi) -> OpenAi {
        model.keep_key_in_replies()
    }

    /// `project` as a run folder stores it, with a record of what it then lacks.
    pub(crate) fn project(&self, project: &Project) -> Project {
        let mut stored = project.clone();
        let Project { command, overrides, redacted, texts, .. } = &mut stored;
        let Overrides { cases, tags, set, variants, .. } = overrides;
        for word in [command, cases, tags, set, variants].into_iter().flatten() {
            let clean = self.text(word);
            redacted.arguments |= clean != *word;
            *word = clean;
        }
        for text in texts.values_mut() {
            let clean = self.text(text);
            redacted.config |= clean != *text;
            *text = clean;
        }
        if let Some(file) = &project.config {
            let (text, lacks_values) = self.config(&file.text);
            redacted.config |= lacks_values;
            stored.config = Some(ConfigFile { path: file.path.clone(), text }.into());
        }
        stored.original = project.original.as_ref().map(|it| self.project(it).into());
        stored
    }

    /// Redacts the values and comments of a config, so that it is still TOML with the same keys.
    /// Also says whether a value has changed.
    fn config(&self, text: &str) -> (String, bool) {
        let Ok(root) = DeTable::parse(text) else { return (self.text(text), true) };
        let mut pending = Vec::from_iter(root.get_ref().values());
        let mut values: Vec<(Range<usize>, &str)> = Vec::new();
        while let Some(value) = pending.pop() {
            match value.get_ref() {
                DeValue::Table(table) => pending.extend(table.values()),
                DeValue::Array(array) => pending.extend(array.iter()),
                other => values.push((value.span(), other.as_str().unwrap_or(&text[value.span()]))),
            }
        }
        values.sort_by_key(|(span, _)| span.start);
        let (mut clean, mut end, mut has_changed) = (String::new(), 0, false);
        for (span, value) in values {
            clean += &self.comments(&text[end..span.start]);
            end = span.end;
            match self.text(value) {
                same if same == value => clean += &text[span],
                redacted => {
                    // A JSON string is also a TOML string.
                    clean += &serde_json::Value::from(redacted).to_string();
                    has_changed = true;
                }
            }
        }
        (clean + &self.comments(&text[end..]), has_changed)
    }

    fn comments(&self, text: &str) -> String {
        let line = |line: &str| match line.split_once('#') {
            Some((before, comment)) => {
                // A line that was commented out may hold a key that is no longer in use.
                let own = Secrets::new(credentials::in_text(comment));
                format!("{before}#{}", own.text(&self.text(comment)))
            }
            None => line.into(),
        };
        text.split_inclusive('\n').map(line).collect()
    }
}

pub(crate) struct Redacted<E> {
    evaluator: E,
    redactor: Redactor,
    is_remote: bool,
}

impl<E: Evaluator<Json, Json>> Evaluator<Json, Json> for Redacted<E> {
    async fn evaluate(
        &self,
        mut trial: Trial<Json>,
        output: &Json,
        item: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        let mut clean_output = None;
        if self.is_remote {
            clean_output = self.redactor.changed_json(output)?;
            if let Some(case) = self.redactor.changed_json(trial.case())? {
                trial = trial.with_case(case.into());
            }
        }
        let output = clean_output.as_ref().unwrap_or(output);
        self.redactor.metrics(self.evaluator.evaluate(trial, output, item).await)
    }
}
