//! An async driver that needs no allocator, for embassy and its like.
//!
//! ```
//! use core::{future::pending, time::Duration};
//! use trialrun_core::{Decision, ErrorKind, Retry, driver::Experiment, stats::Requirement};
//!
//! # let (now, sleep) = (|| Duration::ZERO, |_| pending::<()>());
//! # embassy_futures::block_on(async {
//! let experiment = Experiment {
//!     concurrency: 2,
//!     retry: Retry::attempts(3),
//!     ..Experiment::new(100, Requirement::at_least(0.9))
//! };
//! let outcome = experiment
//!     .run::<4>(now, sleep, async |trial| match (trial.index, trial.attempt) {
//!         (7, 1) => Err(ErrorKind::Ordinary),
//!         _ => Ok(true),
//!     })
//!     .await?;
//! assert_eq!((outcome.decision, outcome.retries), (Decision::Passed, 1));
//! # Ok::<(), trialrun_core::driver::RunError>(()) }).unwrap();
//! ```

mod run;

use core::time::Duration;

use crate::{
    Decision, Invalid, Retry,
    machine::Stop,
    stats::{Requirement, Tally},
};

/// Trials of one task, and the rate at which they must pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Experiment {
    /// How many trials to run.
    pub trials: u32,
    /// What the verdict is about.
    pub requirement: Requirement,
    /// The most attempts at once.
    pub concurrency: u32,
    /// How long an attempt may take. At the deadline it is dropped.
    pub timeout: Option<Duration>,
    /// Which attempts are repeated.
    pub retry: Retry,
    /// The source of trial seeds and retry jitter.
    pub seed: u64,
}

impl Experiment {
    /// One trial at a time, with one attempt and no timeout.
    pub const fn new(trials: u32, requirement: Requirement) -> Self {
        Self { trials, requirement, concurrency: 1, timeout: None, retry: Retry::NEVER, seed: 0 }
    }
}

/// What the task is told about an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trial {
    /// Which trial this is, from 1.
    pub index: u32,
    /// Which attempt at it this is, from 1.
    pub attempt: u32,
    /// A seed that all its attempts share.
    pub seed: u64,
}

/// A finished run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The verdict, by [`Requirement::exact`].
    pub decision: Decision,
    /// How many trials passed and failed. One whose last attempt erred or timed out has failed.
    pub tally: Tally,
    /// How many times an error or a timeout was retried.
    pub retries: u32,
    /// How many attempts timed out.
    pub timeouts: u32,
}

/// Why a run has no verdict.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The settings were refused before any trial started.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The task reported a broken set-up, or was throttled for ten minutes with no success.
    #[error("the run was stopped: {0:?}")]
    Stopped(Stop),
}
