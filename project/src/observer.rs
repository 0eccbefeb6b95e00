//! What the caller hears during a run.

use std::{collections::HashSet, fmt::Display, sync::Arc};

use parking_lot::Mutex;
use trialrun::{Event, Json, Progress, measure::Scoring};

/// Something that has just happened. See [`Runner::observe`](crate::Runner::observe).
#[derive(Debug)]
#[non_exhaustive]
pub enum Update<'a> {
    /// Something deserves the user's attention, but the run goes on.
    Warning(&'a str),
    /// The run will also wait for its results to reach this service.
    PublishesTo(&'static str),
    /// The config and the cases were accepted. Until now, no run folder has been changed. It
    /// comes with the scoring of the first gate, which says how each trial went.
    Starting(&'a Scoring),
    /// An event of the run, and how far the run is.
    Event(Event<'a, Json, Json>, Progress),
    /// The trials and publications are over. Only the outcome remains to be saved.
    Ended,
}

#[derive(Clone, Default)]
pub(crate) struct Observer(pub Option<Arc<Callback>>);

type Callback = dyn Fn(Update<'_>) + Send + Sync;

impl Observer {
    pub(crate) fn send(&self, update: Update<'_>) {
        if let Some(callback) = &self.0 {
            callback(update);
        }
    }

    /// The same observer, which hears no warning twice. Variants often give the same ones.
    pub(crate) fn without_repeats(&self) -> Self {
        let (observer, given) = (self.clone(), Mutex::new(HashSet::new()));
        Self(Some(Arc::new(move |update| match update {
            Update::Warning(text) if !given.lock().insert(text.to_owned()) => {}
            update => observer.send(update),
        })))
    }

    pub(crate) fn warn(&self, text: impl Display) {
        self.send(Update::Warning(&text.to_string()));
    }
}
