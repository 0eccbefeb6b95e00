//! What is published, and how.

use serde::Serialize;
use trialrun::{Experiment, Json};

use super::{
    client::Langfuse,
    dataset::{Dataset, DatasetItem},
    destination::{Destination, Link, Settings},
    scope::Publishing,
};
use crate::http::SetupError;

/// Publishes a run as a Langfuse experiment: a trace for each trial, and a score for each metric.
#[must_use]
pub struct Publisher<C> {
    langfuse: Langfuse,
    required: bool,
    settings: Settings<C>,
}

impl Langfuse {
    /// A publisher for cases that are not in a Langfuse dataset. Each is shown whole, as the input.
    pub fn publisher<C: Serialize>(&self) -> Publisher<C> {
        let show =
            |case: &C| Ok(DatasetItem { input: Json::new(case)?, expected: None, metadata: None });
        let settings = Settings {
            dataset: None,
            show: Box::new(show),
            link: Link::Auto,
            per_trial: false,
            decision: true,
            environment: "sdk-experiment".into(),
            tags: Vec::new(),
        };
        Publisher { langfuse: self.clone(), required: false, settings }
    }
}

impl<I: Serialize, E: Serialize> Dataset<I, E> {
    /// A publisher whose experiments belong to this dataset.
    pub fn publisher(&self) -> Publisher<DatasetItem<I, E>> {
        self.publisher_with(|item: &DatasetItem<I, E>| {
            let expected = item.expected.as_ref().map(Json::new).transpose()?;
            Ok(DatasetItem { input: Json::new(&item.input)?, expected, metadata: None })
        })
    }

    /// [`publisher`](Self::publisher), for cases that were made from its items and kept their IDs.
    pub fn publisher_with<C: Serialize>(
        &self,
        show: impl Fn(&C) -> serde_json::Result<DatasetItem> + Send + Sync + 'static,
    ) -> Publisher<C> {
        let mut publisher = self.langfuse.publisher();
        publisher.settings.show = Box::new(show);
        publisher.settings.dataset = Some(self.dataset.clone());
        publisher
    }
}

impl<C> Publisher<C> {
    /// Sets whether a failure here fails the run's publication. By default it does not.
    pub fn required(mut self, required: bool) -> Self {
        self.required = required;
        self
    }

    /// Sets whether each trial index gets an experiment of its own, named `<run ID> #<trial>`.
    /// Langfuse's comparison view shows only one trial of a case in each experiment.
    pub fn per_trial(mut self, per_trial: bool) -> Self {
        self.settings.per_trial = per_trial;
        self
    }

    /// Sets whether the verdict is sent, as the score `experiment_decision`. By default it is.
    pub fn decision(mut self, decision: bool) -> Self {
        self.settings.decision = decision;
        self
    }

    /// Sets when the link call is made. It is only ever made for a dataset's items.
    pub fn link(mut self, link: Link) -> Self {
        self.settings.link = link;
        self
    }

    /// Sets the Langfuse environment of traces and scores. The default is `sdk-experiment`.
    ///
    /// # Errors
    ///
    /// Unless `name` is 1 to 40 of `a-z`, `0-9`, `-` and `_`, and does not start with `langfuse`.
    pub fn environment(mut self, name: &str) -> Result<Self, SetupError> {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        if !(1..=40).contains(&name.len())
            || !name.bytes().all(is_allowed)
            || name.starts_with("langfuse")
        {
            return Err(SetupError::Environment(name.into()));
        }
        self.settings.environment = name.into();
        Ok(self)
    }

    /// Adds a tag to every trace, beside those of its case.
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.settings.tags.push(tag.into());
        self
    }

    /// Adds the scope and the sink, both named `langfuse`, to `experiment`.
    pub fn attach<'a, O, T>(self, experiment: Experiment<'a, C, O, T>) -> Experiment<'a, C, O, T>
    where
        C: Send + Sync + 'static,
        O: Serialize + Sync,
    {
        let Self { langfuse, required, settings } = self;
        let api = langfuse.0.map(|api| api.with_own_budget());
        let destination = api.map(|api| Destination { api, settings, info: Default::default() });
        let publishing = Publishing::new(destination, required);
        experiment
            .scope(Publishing { shared: publishing.shared.clone(), required })
            .sink(publishing)
    }
}
