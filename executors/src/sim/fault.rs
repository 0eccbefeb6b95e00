//! Faults, and the points of a run at which they are injected.

use std::{cell::Cell, fmt, future::pending, panic::resume_unwind, time::Duration};

use trialrun_core::{machine::Step, seed};

use crate::{Error, RunContext, runtime::StepInfo};

/// Something that a simulation does to a step. See [`Sim::inject`](crate::sim::Sim::inject).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The step is not called, and fails with this error, which may be of any kind: a
    /// [throttled](Error::throttled) one pauses the run.
    Error(Error),
    /// The step is not called, and panics.
    Panic,
    /// The step starts this much later. Its timeout is running meanwhile.
    Delay(Duration),
    /// The step is not called, never ends, and ignores its signal.
    Hang,
    /// The caller's cancellation fires just as the step starts.
    Cancel,
}

/// The kinds of step that can wait, and so can take a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Taking a lease from the shared limiter.
    Lease,
    /// Entering a scope.
    Enter,
    /// The task.
    Attempt,
    /// The item evaluators.
    Evaluate,
    /// Completing a scope.
    Complete,
    /// Aborting a scope.
    Abort,
    /// Disposing of a scope.
    Dispose,
}

/// A step that is about to start.
#[derive(Debug)]
#[non_exhaustive]
pub struct Point<'a> {
    /// The ID of the case.
    pub case_id: &'a str,
    /// Which trial of the case it is, from 1.
    pub trial: u32,
    /// The name of its [variant](crate::Experiment::variants). It is empty if there are none.
    pub variant: &'a str,
    /// The number of the latest attempt, counting one that is about to start.
    pub attempt: u32,
    /// The kind of step.
    pub stage: Stage,
    /// For a step of a scope, that scope's position in registration order.
    pub scope: Option<u8>,
    /// The seed of this point, and how many numbers have been drawn from it.
    draws: Cell<(u64, u64)>,
}

impl<'a> Point<'a> {
    pub(super) fn new(&StepInfo { case_id, trial, variant, action }: &StepInfo<'a>) -> Self {
        let (stage, scope) = match action.step {
            Step::Lease => (Stage::Lease, None),
            Step::Enter(scope) => (Stage::Enter, Some(scope)),
            Step::Evaluate => (Stage::Evaluate, None),
            Step::Complete(scope) => (Stage::Complete, Some(scope)),
            Step::Abort(scope) => (Stage::Abort, Some(scope)),
            Step::Dispose(scope) => (Stage::Dispose, Some(scope)),
            // The remaining steps never wait, so they are not asked about.
            _ => (Stage::Attempt, None),
        };
        Self {
            case_id,
            trial,
            variant,
            attempt: action.attempt,
            stage,
            scope,
            draws: Cell::default(),
        }
    }

    /// True with this probability. The draw depends on the simulation's seed and on this point, and
    /// not on the schedule.
    pub fn chance(&self, probability: f64) -> bool {
        self.draw() < probability
    }

    /// A duration below `longest`, drawn in the same way.
    pub fn duration_below(&self, longest: Duration) -> Duration {
        longest.mul_f64(self.draw())
    }

    fn draw(&self) -> f64 {
        let (seed, drawn) = self.draws.get();
        self.draws.set((seed, drawn + 1));
        seed::uniform(seed, drawn)
    }

    pub(super) fn seeded(self, sim_seed: u64) -> Self {
        let parts = [self.attempt.into(), self.stage as u64, self.scope.unwrap_or(0).into()];
        let of_trial = seed::of_trial(sim_seed, self.case_id, self.trial);
        let parts = parts.into_iter().chain(self.variant.bytes().map(u64::from));
        self.draws.set((parts.fold(of_trial, seed::derive), 0));
        self
    }
}

impl fmt::Display for Point<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { case_id, trial, variant, attempt, stage, .. } = self;
        if !variant.is_empty() {
            write!(f, "variant {variant:?} ")?;
        }
        write!(f, "case {case_id:?} trial {trial}: ")?;
        match (stage, self.scope) {
            (Stage::Attempt, _) => write!(f, "attempt {attempt}"),
            (Stage::Lease, _) => write!(f, "a lease from the limiter"),
            (_, None) => write!(f, "its evaluation"),
            (_, Some(scope)) => write!(f, "{stage:?} of scope {scope}"),
        }
    }
}

impl Fault {
    /// Comes before a step. If it gives an error, the step is not called.
    pub(super) async fn apply(self, run: RunContext) -> Result<(), Error> {
        match self {
            Self::Error(error) => return Err(error),
            // Unlike `panic!`, this does not print.
            Self::Panic => resume_unwind(Box::new("injected by the simulator")),
            Self::Delay(delay) => run.sleep(delay).await,
            Self::Hang => pending().await,
            Self::Cancel => run.caller_signal().cancel(),
        }
        Ok(())
    }
}
