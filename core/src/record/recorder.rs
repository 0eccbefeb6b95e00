//! From the result of a step, and the machine's ruling on it, to facts about its item.

use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::time::Duration;

use super::{
    Attempt, AttemptKind, Fact, Failure, FailureCode, Metrics, PublicationBuilder, Timestamp, Usage,
};
use crate::{
    AttemptStatus, Error, ErrorKind,
    machine::{Config, Input, LONGEST_ORDINARY_DELAY, Next, Reply, Ruling, Step},
};

/// How many times as long as any finished attempt an interrupted one must have run to be suspect.
const HANG_FACTOR: u32 = 10;

/// What came of a step.
#[derive(Debug)]
pub enum StepResult<O> {
    /// It succeeded, and gave nothing to keep.
    Done,
    /// The task gave this output.
    Output(O),
    /// The evaluators gave these metrics.
    Metrics(Metrics),
    /// The retry policy asked for another attempt after this delay.
    Retry(Duration),
    /// It returned this error, or panicked.
    Failed(Error),
    /// The scope was entered, but one of its features was already taken.
    Clashed(Error),
    /// It was dropped before it ended.
    Abandoned,
}

impl<O> StepResult<O> {
    /// All that the machine needs to know of it.
    #[inline]
    pub fn input(&self) -> Input {
        match self {
            Self::Done | Self::Output(_) | Self::Metrics(_) => Input::Done,
            Self::Retry(delay) => Input::Retry(*delay),
            Self::Failed(error) => Input::Failed(error.kind()),
            Self::Clashed(_) => Input::Clashed,
            Self::Abandoned => Input::Abandoned,
        }
    }
}

/// What user code has said of its step.
#[derive(Debug, Default)]
pub struct Reports {
    /// What it spent.
    pub usage: Usage,
    /// The named texts that it kept. Only those of an attempt are recorded.
    pub annotations: Vec<(String, String)>,
}

/// A step that has ended.
#[derive(Debug)]
pub struct EndedStep<'a, O> {
    /// Which step it was.
    pub step: Step,
    /// When it started.
    pub started_at: Timestamp,
    /// How long it ran.
    pub duration: Duration,
    /// `None` if it reported nothing.
    pub reports: Option<Box<Reports>>,
    /// What came of it.
    pub result: StepResult<O>,
    /// What the machine answered.
    pub reply: &'a Reply,
    /// When the run was stopped, if it has been.
    pub run_stopped_at: Option<Timestamp>,
}

/// Where a [`Recorder`] puts facts.
pub trait RecordFact<O> {
    /// Takes the next fact of the step.
    fn add(&mut self, fact: Fact<O>);
}

/// Turns the steps of one run into facts.
#[derive(Debug)]
pub struct Recorder {
    config: Config,
    /// The error that stopped the run.
    pub fatal: Option<String>,
    /// The aborts and disposals that failed after a stop.
    pub cleanup_failures: Vec<Failure>,
    /// Attempts that fail alike in a row share one failure, to save memory.
    last_failure: Option<Failure>,
    /// The duration of the longest attempt that ended by itself.
    longest_attempt: Option<Duration>,
}

impl Recorder {
    /// For a run whose machine has these settings.
    pub fn new(config: Config) -> Self {
        let (fatal, cleanup_failures, last_failure, longest_attempt) = Default::default();
        Self { config, fatal, cleanup_failures, last_failure, longest_attempt }
    }

    /// Takes in an attempt of an earlier run, or of this one.
    #[inline]
    pub fn note_duration(&mut self, attempt: &Attempt) {
        if attempt.counts() && attempt.status() != AttemptStatus::TimedOut {
            self.longest_attempt = self.longest_attempt.max(Some(attempt.duration));
        }
    }

    /// Gives `record` the facts of `ended`. `scopes` has a builder for each scope of the item, once
    /// any has been entered.
    #[inline(always)]
    pub fn add<O>(
        &mut self,
        ended: EndedStep<'_, O>,
        scopes: &mut Vec<PublicationBuilder>,
        record: &mut impl RecordFact<O>,
    ) {
        let EndedStep { step, started_at, duration, reports, .. } = ended;
        let Reply { ruling, next } = *ended.reply;
        let usage = reports.as_ref().map(|it| it.usage).filter(|usage| !usage.is_empty());
        if step == Step::Attempt {
            let attempt = Attempt {
                usage: usage.map(Box::new),
                annotations: reports.map(|it| it.annotations).unwrap_or_default(),
                ..Attempt::succeeded(started_at, duration)
            };
            match (ended.result, ruling) {
                (StepResult::Output(output), Ruling::Accepted) => {
                    self.note_duration(&attempt);
                    record.add(Fact::Attempted(attempt, Some(output)));
                }
                (result, _) => {
                    let error = error_of(result, ruling, self.config.timeout);
                    self.add_failed_attempt(attempt, error, ruling, ended.run_stopped_at, record);
                }
            }
        } else {
            if let Some(usage) = usage {
                record.add(Fact::Spent(usage));
            }
            match (ended.result, ruling) {
                (StepResult::Metrics(it), Ruling::Accepted) => record.add(Fact::Evaluated(it)),
                (_, Ruling::Accepted) => {}
                (result, _) => {
                    let is_stopped = ended.run_stopped_at.is_some();
                    if let Some(it) = self.failure_of(step, result, ruling, is_stopped, scopes) {
                        record.add(Fact::Failed(it));
                    }
                }
            }
        }
        match next {
            Next::Parked(delay) => record.add(Fact::Retrying(delay)),
            Next::Finished(_) | Next::Dropped if !scopes.is_empty() => {
                let publications = Vec::from_iter(scopes.drain(..).map(PublicationBuilder::finish));
                // A scope that completed despite a stop needs its correlations when it is resumed.
                let has_correlations = publications.iter().any(|it| !it.correlations.is_empty());
                if has_correlations || next != Next::Dropped {
                    record.add(Fact::Published(publications));
                }
            }
            _ => {}
        }
    }

    fn add_failed_attempt<O>(
        &mut self,
        attempt: Attempt,
        error: Error,
        ruling: Ruling,
        run_stopped_at: Option<Timestamp>,
        record: &mut impl RecordFact<O>,
    ) {
        let (kind, code) = match ruling {
            Ruling::TimedOut => (AttemptKind::Counted, FailureCode::AttemptTimedOut),
            Ruling::Canceled => (AttemptKind::Counted, FailureCode::TaskCanceled),
            Ruling::Interrupted => (AttemptKind::Interrupted, FailureCode::TaskCanceled),
            Ruling::Throttled(_) => (AttemptKind::Throttled, FailureCode::ExecutionFailed),
            Ruling::Fatal => (AttemptKind::Fatal, FailureCode::ExecutionFailed),
            _ => (AttemptKind::Counted, FailureCode::ExecutionFailed),
        };
        let (type_name, message) =
            (kind.stored_name().unwrap_or(error.type_name()), error.message());
        let last = &mut self.last_failure;
        last.take_if(|it| (it.code(), it.type_name(), it.message()) != (code, type_name, message));
        let failure = last.get_or_insert_with(|| Failure::new(code, type_name, message)).clone();
        let attempt = Attempt { kind, failure: Some(failure), ..attempt };
        let ran = run_stopped_at.map_or(attempt.duration, |stop| stop.since(attempt.started_at));
        self.note_duration(&attempt);
        record.add(Fact::Attempted(attempt, None));
        let consequence = match (ruling, error.kind()) {
            (Ruling::Throttled(wait), _) => Some(Fact::Retrying(wait)),
            (Ruling::Fatal, _) => return self.fatal = Some(message.into()),
            (Ruling::Interrupted, _) => self.suspected_hang(ran).map(Fact::Failed),
            // This keeps a resumed run from retrying it.
            (Ruling::Failed, ErrorKind::Permanent) => Some(Fact::Failed(error.into_failure(code))),
            (Ruling::Failed, ErrorKind::Unknown) => {
                Some(Fact::Failed(error.into_failure(FailureCode::EvaluationFailed)))
            }
            _ => None,
        };
        if let Some(fact) = consequence {
            record.add(fact);
        }
    }

    /// An interrupted attempt is normally repeated on a resume. One that may have hung leaves its
    /// trial unknown instead, or stopping and resuming would take every hang out of the count.
    fn suspected_hang(&self, ran: Duration) -> Option<Failure> {
        let longest = self.longest_attempt?;
        (ran >= longest.saturating_mul(HANG_FACTOR).max(LONGEST_ORDINARY_DELAY)).then(|| {
            let message = format!(
                "it may have hung: it had run for {ran:.1?} when the run was stopped, and the \
                 longest finished attempt took {longest:.1?}"
            );
            Failure::new(FailureCode::EvaluationFailed, "trialrun::SuspectedHang", message)
        })
    }

    /// Notes that a step other than an attempt was not accepted. Gives the failure of its item, if
    /// that ends it.
    fn failure_of<O>(
        &mut self,
        step: Step,
        result: StepResult<O>,
        ruling: Ruling,
        is_run_stopped: bool,
        scopes: &mut [PublicationBuilder],
    ) -> Option<Failure> {
        let timeout = match step {
            Step::Evaluate => self.config.evaluation_timeout,
            _ => Some(self.config.cleanup_timeout),
        };
        let error = error_of(result, ruling, timeout);
        let of_scope = scope_and_verb(step)
            .map(|(scope, verb)| scopes[usize::from(scope)].add_error(verb, &error));
        let message = of_scope.as_ref().map_or(error.message(), Failure::message);
        let code = match (ruling, step) {
            (Ruling::Fatal, _) => {
                self.fatal = Some(message.into());
                return None;
            }
            (_, Step::Abort(_) | Step::Dispose(_)) if is_run_stopped => {
                self.cleanup_failures.extend(of_scope);
                return None;
            }
            (Ruling::Interrupted | Ruling::Throttled(_), _) => return None,
            (Ruling::Blocked, _) => FailureCode::ItemScopePrerequisiteFailed,
            (_, Step::Evaluate) => FailureCode::EvaluationFailed,
            (_, Step::AskRetry) => FailureCode::RetryPolicyFailed,
            _ => return None,
        };
        Some(Failure::new(code, error.type_name(), message))
    }
}

/// Which scope `step` is for, and what that scope does in it.
fn scope_and_verb(step: Step) -> Option<(u8, &'static str)> {
    match step {
        Step::Enter(scope) => Some((scope, "enter")),
        Step::Activate(scope) => Some((scope, "activate")),
        Step::Deactivate(scope) => Some((scope, "deactivate")),
        Step::Complete(scope) => Some((scope, "complete")),
        Step::Abort(scope) => Some((scope, "abort")),
        Step::Dispose(scope) => Some((scope, "dispose")),
        _ => None,
    }
}

/// Why a step was not accepted: its own error, or else one that describes the ruling.
fn error_of<O>(result: StepResult<O>, ruling: Ruling, timeout: Option<Duration>) -> Error {
    let (type_name, message) = match (result, timeout) {
        _ if ruling == Ruling::Interrupted => {
            ("trialrun::Interrupted", "the run was stopped".into())
        }
        // A task that only gave up at its signal has nothing to add to the timeout.
        (StepResult::Failed(error) | StepResult::Clashed(error), _)
            if (ruling, error.kind()) != (Ruling::TimedOut, ErrorKind::Canceled) =>
        {
            return error;
        }
        (StepResult::Retry(delay), _) => {
            ("trialrun::Invalid", format!("a retry delay of {delay:?} is above 49 days"))
        }
        (_, Some(timeout)) => ("trialrun::TimedOut", format!("timed out after {timeout:?}")),
        (_, None) => ("trialrun::TimedOut", "timed out".into()),
    };
    Error::named(ErrorKind::Ordinary, type_name, message)
}
