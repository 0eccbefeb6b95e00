//! One try at a trial.

use alloc::boxed::Box;
use core::time::Duration;

use super::{Failure, FailureCode, Timestamp, Usage};
use crate::AttemptStatus;

/// One try at a trial. Retries add attempts, never samples.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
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
}

impl Attempt {
    /// An attempt that succeeded and reported no usage.
    #[inline]
    pub fn succeeded(started_at: Timestamp, duration: Duration) -> Self {
        Self { started_at, duration, failure: None, retry_after: None, usage: None }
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

    /// Whether a rate limit turned it away.
    pub fn is_throttled(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.type_name() == Failure::THROTTLED)
    }

    /// Whether it says something about the system under test, and so uses up a retry. Throttled,
    /// fatal and interrupted attempts do not.
    pub fn counts(&self) -> bool {
        let excused = [Failure::THROTTLED, Failure::FATAL, Failure::INTERRUPTED];
        self.failure.as_ref().is_none_or(|failure| !excused.contains(&failure.type_name()))
    }
}
