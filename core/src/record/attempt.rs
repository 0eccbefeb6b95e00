//! One try at a trial.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::time::Duration;

use super::{Failure, FailureCode, Timestamp, Usage};
use crate::AttemptStatus;

/// One try at a trial. Retries add attempts, never samples.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Attempt {
    /// Whether it tested the system, and if not, why.
    pub kind: AttemptKind,
    /// When the task started: after admission, scope entry and activation.
    pub started_at: Timestamp,
    /// How long the task ran.
    pub duration: Duration,
    /// Why it did not succeed.
    pub failure: Option<Failure>,
    /// The wait before the next attempt, if one was scheduled.
    pub retry_after: Option<Duration>,
    /// What the task reported that it spent.
    pub usage: Option<Box<Usage>>,
    /// Named texts that the task kept beside its output, such as a model's reasoning.
    pub annotations: Vec<(String, String)>,
}

/// Whether an [`Attempt`] tested the system. Only one that did uses up a retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttemptKind {
    /// It did, whether it succeeded or failed.
    Counted,
    /// It met a rate limit or an outage.
    Throttled,
    /// It found the set-up broken, and stopped the run.
    Fatal,
    /// A stop of the run cut it short.
    Interrupted,
}

impl AttemptKind {
    /// Artifacts and journals have no property for the kind. They store it as the type name of the
    /// attempt's failure.
    pub(super) fn stored_name(self) -> Option<&'static str> {
        match self {
            Self::Counted => None,
            Self::Throttled => Some("trialrun::Throttled"),
            Self::Fatal => Some("trialrun::Fatal"),
            Self::Interrupted => Some("trialrun::Interrupted"),
        }
    }
}

impl Attempt {
    /// An attempt that succeeded and reported no usage.
    #[inline]
    pub fn succeeded(started_at: Timestamp, duration: Duration) -> Self {
        let (kind, annotations) = (AttemptKind::Counted, Vec::new());
        Self {
            kind,
            started_at,
            duration,
            failure: None,
            retry_after: None,
            usage: None,
            annotations,
        }
    }

    /// An attempt as an artifact or a journal stores it.
    #[doc(hidden)]
    pub fn stored(started_at: Timestamp, duration: Duration, failure: Option<Failure>) -> Self {
        use AttemptKind::{Counted, Fatal, Interrupted, Throttled};
        let name = failure.as_ref().map(Failure::type_name);
        let kind = [Throttled, Fatal, Interrupted].into_iter().find(|it| it.stored_name() == name);
        Self { kind: kind.unwrap_or(Counted), failure, ..Self::succeeded(started_at, duration) }
    }

    /// How it ended.
    pub fn status(&self) -> AttemptStatus {
        match self.failure.as_ref().map(Failure::code) {
            None => AttemptStatus::Succeeded,
            Some(FailureCode::AttemptTimedOut) => AttemptStatus::TimedOut,
            Some(FailureCode::TaskCanceled) => AttemptStatus::Canceled,
            Some(_) => AttemptStatus::Failed,
        }
    }

    /// Whether it met a rate limit or an outage.
    pub fn is_throttled(&self) -> bool {
        self.kind == AttemptKind::Throttled
    }

    /// Whether it says something about the system under test, and so uses up a retry.
    pub fn counts(&self) -> bool {
        self.kind == AttemptKind::Counted
    }
}
