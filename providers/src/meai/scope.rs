//! One scenario run for each trial, across its retries.

use std::{io, mem, sync::Arc};

use parking_lot::Mutex;
use serde::Serialize;
use trialrun::{
    Case, Correlation, Error, Features, Item, Json, Published, RunContext, Scope, ScopeProvider,
    Trial,
};

use super::{
    metrics::Evaluation,
    names,
    reporting::{Reporting, utc},
    store::{ChatDetails, ResultFile, Turn},
};
use crate::chat::{Message, Reply};

/// What a report shows of a trial.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conversation {
    /// What was asked.
    pub messages: Vec<Message>,
    /// What was answered, if anything.
    pub reply: Option<Reply>,
}

type Show<C, O> = dyn Fn(&Trial<C>, &Item<C, O>) -> Result<Conversation, Error> + Send + Sync;

/// The [`ScopeProvider`] that stores a result for each trial, with all the metrics that it got.
///
/// A run ID or case ID that cannot name a folder stops the run before any task starts.
#[must_use]
pub struct Scenarios<C, O> {
    reporting: Reporting,
    show: Arc<Show<C, O>>,
    required: bool,
}

impl Reporting {
    /// Stores each trial with its case as the question and its output as the answer.
    pub fn scope<C: Serialize, O: Serialize>(&self) -> Scenarios<C, O> {
        self.scope_with(|item: &Item<C, O>| {
            let question = Json::new(&item.case().value)?.plain()?;
            let answer = item.output().map(|output| Json::new(output)?.plain()).transpose()?;
            let messages = vec![Message::user(question)];
            Ok(Conversation { messages, reply: answer.map(Reply::new) })
        })
    }

    /// Stores each trial with the conversation that `show` makes of it.
    pub fn scope_with<C, O>(
        &self,
        show: impl Fn(&Item<C, O>) -> Result<Conversation, Error> + Send + Sync + 'static,
    ) -> Scenarios<C, O> {
        self.scope_with_trial(move |_, item| show(item))
    }

    /// [`scope_with`](Self::scope_with), for a conversation that depends on the trial's seed or run.
    pub fn scope_with_trial<C, O>(
        &self,
        show: impl Fn(&Trial<C>, &Item<C, O>) -> Result<Conversation, Error> + Send + Sync + 'static,
    ) -> Scenarios<C, O> {
        let (reporting, show) = (self.clone(), Arc::new(show));
        Scenarios { reporting, show, required: false }
    }
}

impl<C, O> Scenarios<C, O> {
    /// Sets whether a result that is not stored fails the run's publication. By default it does not.
    pub fn required(self, required: bool) -> Self {
        Self { required, ..self }
    }
}

impl<C: Send + Sync + 'static, O: Sync + 'static> ScopeProvider<C, O> for Scenarios<C, O> {
    type Scope = Scenario<C, O>;

    fn name(&self) -> &str {
        "meai-reporting"
    }

    fn is_required(&self) -> bool {
        self.required
    }

    fn is_prerequisite(&self) -> bool {
        true
    }

    fn check_cases(&self, run: &RunContext, cases: &[Case<C>]) -> Result<(), Error> {
        names::check(run.id(), cases.iter().map(|case| &*case.id))
    }

    async fn enter(&self, trial: Trial<C>) -> Result<Scenario<C, O>, Error> {
        let (reporting, show) = (self.reporting.clone(), self.show.clone());
        Ok(Scenario { reporting, show, trial, calls: Calls::default() })
    }
}

/// The [`Scope`] of one trial.
pub struct Scenario<C, O> {
    reporting: Reporting,
    show: Arc<Show<C, O>>,
    trial: Trial<C>,
    calls: Calls,
}

/// The model calls of one trial, and the first reply that could not be cached.
pub(super) type Calls = Arc<Mutex<(Vec<Turn>, Option<io::Error>)>>;

impl<C, O> Scenario<C, O> {
    fn store(&self, item: &Item<C, O>) -> Result<(), Error> {
        let Conversation { messages, reply } = (self.show)(&self.trial, item)?;
        let (turn_details, cache_error) = mem::take(&mut *self.calls.lock());
        self.reporting.store(&ResultFile {
            scenario_name: item.case().id.clone(),
            iteration_name: item.trial().to_string(),
            execution_name: self.trial.run().id().into(),
            creation_time: utc(self.trial.run().runtime().wall_clock()).to_string(),
            messages: messages.iter().map(Into::into).collect(),
            model_response: reply.as_ref().map(Into::into).unwrap_or_default(),
            evaluation_result: Evaluation::of(item),
            chat_details: (!turn_details.is_empty()).then_some(ChatDetails { turn_details }),
            tags: Some(item.case().tags.clone()).filter(|tags| !tags.is_empty()),
            format_version: Some(1),
        })?;
        cache_error.map_or(Ok(()), |error| Err(format!("cannot cache a reply: {error}").into()))
    }
}

impl<C: Send + Sync, O: Sync> Scope<C, O> for Scenario<C, O> {
    fn features(&self) -> Features {
        Features::new().with(self.calls.clone())
    }

    async fn complete(
        &mut self,
        item: &Item<C, O>,
    ) -> Result<(Published, Vec<Correlation>), Error> {
        let names = [
            ("execution.name", self.trial.run().id()),
            ("scenario.name", &item.case().id),
            ("iteration.name", &item.trial().to_string()),
        ];
        let correlations =
            names.map(|(name, value)| Correlation::new("meai.reporting", name, value));
        let published = self.store(item).map_or_else(Published::Failed, |()| Published::Succeeded);
        Ok((published, correlations.into()))
    }
}
