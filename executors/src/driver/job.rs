//! A live item as the driver holds it: its record, and the user's objects that go with it.

use std::{sync::Arc, time::Duration};

use trialrun_core::{
    machine::{Action, Input},
    plan::Place,
    publish::Publishing,
    time::Instant,
};

use crate::{Error, Features, Item, Metric, Metrics, limiter::AnyLease, scope::BoxScope};

/// What a worker has in its hands.
pub(super) struct Job<C, O> {
    /// `None` while the worker is idle.
    pub assignment: Option<Assignment>,
    /// An item has one from its first step that is not an attempt.
    pub dossier: Option<Box<Dossier<C, O>>>,
}

/// A step of an item.
#[derive(Clone, Copy)]
pub(super) struct Assignment {
    pub place: Place,
    pub action: Action,
    pub started: Instant,
}

pub(super) struct Dossier<C, O> {
    pub item: Item<C, O>,
    pub lease: Option<AnyLease>,
    pub features: Option<Arc<Features>>,
    /// One for each provider, in registration order, once any scope has been entered.
    pub scopes: Vec<Scoped<C, O>>,
    pub measured: Measured,
}

/// How far the evaluators have come, so that a throttled one does not repeat those before it.
#[derive(Default)]
pub(super) struct Measured {
    pub evaluators: usize,
    pub metrics: Vec<Metric>,
}

impl<C, O> Dossier<C, O> {
    pub(super) fn of(item: Item<C, O>) -> Box<Self> {
        let (lease, features, scopes, measured) = Default::default();
        Box::new(Self { item, lease, features, scopes, measured })
    }
}

/// What came of a step.
pub(super) enum Report<O> {
    Done,
    Output(O),
    Metrics(Metrics),
    Retry(Duration),
    Erred(Error),
    Clashed(Error),
    Abandoned,
}

impl<O> Report<O> {
    /// The report of a step that returned `ending`, or was dropped.
    #[inline]
    pub(super) fn of<T>(ending: Option<Result<T, Error>>, ok: impl FnOnce(T) -> Self) -> Self {
        ending.map_or(Self::Abandoned, |result| result.map_or_else(Self::Erred, ok))
    }

    /// All that the machine needs to know.
    #[inline]
    pub(super) fn input(&self) -> Input {
        match self {
            Self::Done | Self::Output(_) | Self::Metrics(_) => Input::Done,
            Self::Retry(delay) => Input::Retry(*delay),
            Self::Erred(error) => Input::Failed(error.kind()),
            Self::Clashed(_) => Input::Clashed,
            Self::Abandoned => Input::Abandoned,
        }
    }
}

pub(super) struct Scoped<C, O> {
    /// `None` before entry, after a failed entry and after disposal.
    pub scope: Option<BoxScope<C, O>>,
    pub active: bool,
    pub publishing: Publishing,
}
