//! Faults, and the points of a run at which they are injected.

use std::{cell::Cell, fmt, future::pending, panic::resume_unwind, time::Duration};

use trialrun_core::{machine::Step, seed};

use crate::{
    Error, RunContext, driver::simulation::InjectedPanic, journal::attempt_order::AttemptEvent,
    runtime::StepInfo,
};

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
    /// Gives the number that has this position among the point's draws.
    draw: &'a dyn Fn(usize) -> Option<f64>,
    drawn: Cell<usize>,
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
            draw: &|_| None,
            drawn: Cell::new(0),
        }
    }

    pub(super) fn of_attempt(event: &AttemptEvent<'a>) -> Self {
        let &AttemptEvent { case_id, trial, variant, attempt, .. } = event;
        let (stage, scope, drawn) = (Stage::Attempt, None, Cell::new(0));
        Self { case_id, trial, variant, attempt, stage, scope, draw: &|_| None, drawn }
    }

    /// True with this probability. The draw depends on the simulation's seed and on this point, and
    /// not on the schedule. Shrinking makes it false wherever the failure allows.
    pub fn chance(&self, probability: f64) -> bool {
        self.draw().map_or(probability >= 1.0, |drawn| drawn < probability)
    }

    /// A duration below `longest`, drawn in the same way. Shrinking makes it zero.
    pub fn duration_below(&self, longest: Duration) -> Duration {
        longest.mul_f64(self.draw().unwrap_or(0.0))
    }

    fn draw(&self) -> Option<f64> {
        (self.draw)(self.drawn.replace(self.drawn.get() + 1))
    }

    pub(super) fn drawing_from(self, draw: &'a dyn Fn(usize) -> Option<f64>) -> Self {
        Self { draw, ..self }
    }

    /// The seed of this point in a simulation that has `sim_seed`.
    pub(super) fn seed(&self, sim_seed: u64) -> u64 {
        let parts = [self.attempt.into(), self.stage as u64, self.scope.unwrap_or(0).into()];
        let of_trial = seed::of_trial(sim_seed, self.case_id, self.trial);
        parts.into_iter().chain(self.variant.bytes().map(u64::from)).fold(of_trial, seed::derive)
    }

    /// The step as a trace names it.
    pub(super) fn name(&self) -> String {
        let Self { case_id, trial, variant, attempt, stage, .. } = self;
        let step = match (stage, self.scope) {
            (Stage::Attempt, _) => format!("attempt {attempt}"),
            (Stage::Lease, _) => format!("the lease for attempt {}", attempt + 1),
            (_, None) => "the evaluation".into(),
            (_, Some(scope)) => format!("{stage:?} of scope {scope}"),
        };
        let variant =
            if variant.is_empty() { String::new() } else { format!(" variant {variant:?}") };
        format!("{step} of case {case_id:?} trial {trial}{variant}")
    }
}

impl fmt::Debug for Point<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Point").field(&self.name()).finish()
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
    /// What it does to a step, as a trace says it.
    pub(super) fn effect(&self) -> String {
        match self {
            Self::Error(error) => format!("fails with the injected error {:?}", error.message()),
            Self::Panic => "gets an injected panic".into(),
            Self::Delay(delay) => format!("gets an injected delay of {delay:?}"),
            Self::Hang => "gets an injected hang".into(),
            Self::Cancel => "gets an injected cancellation of the run".into(),
        }
    }

    /// Comes before a step. If it gives an error, the step is not called.
    pub(super) async fn apply(self, run: RunContext) -> Result<(), Error> {
        match self {
            Self::Error(error) => return Err(error),
            // Unlike `panic!`, this does not print.
            Self::Panic => resume_unwind(Box::new(InjectedPanic)),
            Self::Delay(delay) => run.sleep(delay).await,
            Self::Hang => pending().await,
            Self::Cancel => run.caller_signal().cancel(),
        }
        Ok(())
    }
}
