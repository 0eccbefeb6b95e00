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

/// A step that has ended.
#[derive(Debug)]
pub struct EndedStep<O> {
    /// Which step it was.
    pub step: Step,
    /// When it started.
    pub started_at: Timestamp,
    /// How long it ran.
    pub duration: Duration,
    /// What it reported that it spent.
    pub usage: Option<Box<Usage>>,
    /// The named texts that it kept. Only those of an attempt are recorded.
    pub annotations: Vec<(String, String)>,
    /// What came of it.
    pub result: StepResult<O>,
    /// What the machine answered.
    pub reply: Reply,
    /// When the run was stopped, if it has been.
    pub run_stopped_at: Option<Timestamp>,
}

/// Turns the steps of one run into facts.
#[derive(Debug)]
pub struct Recorder<O> {
    config: Config,
    /// The facts of the latest step, for the caller to take.
    pub facts: Vec<Fact<O>>,
    /// The error that stopped the run.
    pub fatal: Option<String>,
    /// The aborts and disposals that failed after a stop.
    pub cleanup_failures: Vec<Failure>,
    /// Attempts that fail alike in a row share one failure, to save memory.
    last_failure: Option<Failure>,
    /// The duration of the longest attempt that ended by itself.
    longest_attempt: Option<Duration>,
}

impl<O> Recorder<O> {
    /// For a run whose machine has these settings.
    pub fn new(config: Config) -> Self {
        let (facts, cleanup_failures) = (Vec::new(), Vec::new());
        Self {
            config,
            facts,
            fatal: None,
            cleanup_failures,
            last_failure: None,
            longest_attempt: None,
        }
    }

    /// Takes in an attempt of an earlier run, or of this one.
    pub fn note_duration(&mut self, attempt: &Attempt) {
        if attempt.counts() && attempt.status() != AttemptStatus::TimedOut {
            self.longest_attempt = self.longest_attempt.max(Some(attempt.duration));
        }
    }

    /// Adds the [facts](Self::facts) of `ended`. `scopes` has a builder for each scope of the item,
    /// once any has been entered.
    pub fn add(&mut self, ended: EndedStep<O>, scopes: &mut Vec<PublicationBuilder>) {
        let next = ended.reply.next;
        match ended.step {
            Step::Attempt => self.add_attempt(ended),
            _ => self.add_other_step(ended, scopes),
        }
        match next {
            Next::Parked(delay) => self.facts.push(Fact::Retrying(delay)),
            Next::Finished(_) | Next::Dropped if !scopes.is_empty() => {
                let publications = Vec::from_iter(scopes.drain(..).map(PublicationBuilder::finish));
                // A scope that completed despite a stop needs its correlations when it is resumed.
                let has_correlations = publications.iter().any(|it| !it.correlations.is_empty());
                if has_correlations || next != Next::Dropped {
                    self.facts.push(Fact::Published(publications));
                }
            }
            _ => {}
        }
    }

    fn add_attempt(&mut self, ended: EndedStep<O>) {
        let EndedStep {
            started_at, duration, usage, annotations, reply: Reply { ruling, .. }, ..
        } = ended;
        let attempt = Attempt { usage, annotations, ..Attempt::succeeded(started_at, duration) };
        let error = match (ended.result, ruling) {
            (StepResult::Output(output), Ruling::Accepted) => {
                self.note_duration(&attempt);
                return self.facts.push(Fact::Attempted(attempt, Some(output)));
            }
            (result, _) => error_of(result, ruling, self.config.timeout),
        };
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
        self.note_duration(&attempt);
        self.facts.push(Fact::Attempted(attempt, None));
        match (ruling, error.kind()) {
            (Ruling::Throttled(wait), _) => self.facts.push(Fact::Retrying(wait)),
            (Ruling::Fatal, _) => self.fatal = Some(message.into()),
            (Ruling::Interrupted, _) => {
                let ran = ended.run_stopped_at.map_or(duration, |stop| stop.since(started_at));
                self.facts.extend(self.suspected_hang(ran).map(Fact::Failed));
            }
            // This keeps a resumed run from retrying it.
            (Ruling::Failed, ErrorKind::Permanent) => {
                self.facts.push(Fact::Failed(error.into_failure(code)));
            }
            (Ruling::Failed, ErrorKind::Unknown) => {
                self.facts.push(Fact::Failed(error.into_failure(FailureCode::EvaluationFailed)));
            }
            _ => {}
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

    fn add_other_step(&mut self, ended: EndedStep<O>, scopes: &mut [PublicationBuilder]) {
        let EndedStep { step, result, usage, reply: Reply { ruling, .. }, .. } = ended;
        self.facts.extend(usage.map(|usage| Fact::Spent(*usage)));
        if ruling == Ruling::Accepted {
            if let StepResult::Metrics(metrics) = result {
                self.facts.push(Fact::Evaluated(metrics));
            }
            return;
        }
        let timeout = match step {
            Step::Evaluate => self.config.evaluation_timeout,
            _ => Some(self.config.cleanup_timeout),
        };
        let error = error_of(result, ruling, timeout);
        let of_scope = scope_and_verb(step)
            .map(|(scope, verb)| scopes[usize::from(scope)].add_error(verb, &error));
        let message = of_scope.as_ref().map_or(error.message(), Failure::message);
        let code = match (ruling, step) {
            (Ruling::Fatal, _) => return self.fatal = Some(message.into()),
            (_, Step::Abort(_) | Step::Dispose(_)) if ended.run_stopped_at.is_some() => {
                return self.cleanup_failures.extend(of_scope);
            }
            (Ruling::Interrupted | Ruling::Throttled(_), _) => return,
            (Ruling::Blocked, _) => FailureCode::ItemScopePrerequisiteFailed,
            (_, Step::Evaluate) => FailureCode::EvaluationFailed,
            (_, Step::AskRetry) => FailureCode::RetryPolicyFailed,
            _ => return,
        };
        self.facts.push(Fact::Failed(Failure::new(code, error.type_name(), message)));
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
