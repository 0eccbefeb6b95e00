//! How attempts, items and runs end, and how the parts add up to the whole.

use core::fmt;

/// Defines an enum that is spelled in `Display` as it is in the artifact.
macro_rules! spelled {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub enum $name {
            $($(#[$doc])* #[cfg_attr(feature = "serde", serde(rename = $text))] $variant,)+
        }

        impl $name {
            /// Every value, in the order of the artifact.
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $text,)+ })
            }
        }
    };
}

spelled! {
    /// How one try at a trial ended.
    AttemptStatus {
        /// The task returned an output in time.
        Succeeded = "succeeded",
        /// The task returned an error or panicked.
        Failed = "failed",
        /// The deadline passed first, whatever the task returned.
        TimedOut = "timedOut",
        /// The task reported that it was canceled, or a stop of the run interrupted it.
        Canceled = "canceled",
    }
}

spelled! {
    /// How one trial of one case ended.
    ItemStatus {
        /// It has an output and, if there is an evaluator, its metrics.
        Succeeded = "succeeded",
        /// Its last attempt failed, or the retry policy did.
        ExecutionFailed = "executionFailed",
        /// Its last attempt timed out.
        TimedOut = "timedOut",
        /// Its last attempt reported that it was canceled.
        Canceled = "canceled",
        /// It has an output that could not be evaluated, or it may have hung until the run was stopped.
        EvaluationFailed = "evaluationFailed",
        /// A scope that the task needs failed.
        PrerequisiteFailed = "prerequisiteFailed",
    }
}

spelled! {
    /// The verdict of one policy or of a whole run.
    Decision {
        /// The evidence meets the requirement.
        Passed = "passed",
        /// The evidence falls short of the requirement.
        Failed = "failed",
        /// The evidence cannot tell.
        Inconclusive = "inconclusive",
        /// The run has no required policy. No single policy decides this.
        NotEvaluated = "notEvaluated",
    }
}

spelled! {
    /// Whether results reached the places that scopes and sinks send them to.
    ///
    /// This never changes the [`Decision`].
    PublicationStatus {
        /// Nothing tried to publish.
        NotRequested = "notRequested",
        /// Everything that was tried succeeded.
        Succeeded = "succeeded",
        /// Only optional publications failed.
        PartiallyFailed = "partiallyFailed",
        /// A required publication failed.
        Failed = "failed",
    }
}

impl Decision {
    /// The decision of a run, given those of its required policies: the worst of them.
    pub fn reduce(required: impl IntoIterator<Item = Self>) -> Self {
        let severity = |decision: &Self| match decision {
            Self::NotEvaluated => 0,
            Self::Passed => 1,
            Self::Inconclusive => 2,
            Self::Failed => 3,
        };
        required.into_iter().max_by_key(severity).unwrap_or(Self::NotEvaluated)
    }
}

impl PublicationStatus {
    /// The status of a run, given that of each publication: the worst of them.
    pub fn reduce(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().max().unwrap_or(Self::NotRequested)
    }
}

/// What the runner does about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub enum ErrorKind {
    /// The attempt failed, and the retry policy decides what follows.
    Ordinary,
    /// The attempt failed and is never retried.
    Permanent,
    /// No attempt starts for this long, then this one is repeated. It is not a failed sample and
    /// uses up no retry. An evaluator's pauses the evaluations in the same way.
    Throttled(core::time::Duration),
    /// The set-up is broken: the run stops with no verdict.
    Fatal,
    /// The task gave up by itself.
    Canceled,
    /// Nobody can tell whether the trial passed: it is an unknown sample, and is never retried.
    Unknown,
}

/// The status of an item whose last attempt ended this way, unless its evaluation fails.
impl From<AttemptStatus> for ItemStatus {
    fn from(last: AttemptStatus) -> Self {
        match last {
            AttemptStatus::Succeeded => Self::Succeeded,
            AttemptStatus::Failed => Self::ExecutionFailed,
            AttemptStatus::TimedOut => Self::TimedOut,
            AttemptStatus::Canceled => Self::Canceled,
        }
    }
}

/// What it means that something could not be measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Unknown {
    /// The policy is inconclusive.
    #[default]
    Inconclusive,
    /// It counts as a failure.
    #[cfg_attr(feature = "serde", serde(alias = "fail"))]
    CountAsFailure,
}

impl Unknown {
    pub(crate) fn decision(self) -> Decision {
        match self {
            Self::Inconclusive => Decision::Inconclusive,
            Self::CountAsFailure => Decision::Failed,
        }
    }
}
