//! Failures as data.

use alloc::{borrow::Cow, string::String, sync::Arc};
use core::fmt;

/// Something that went wrong, kept as a record. Clones share their text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(Arc<Parts>);

#[derive(Debug, PartialEq, Eq)]
struct Parts {
    code: FailureCode,
    type_name: Cow<'static, str>,
    message: String,
}

impl Failure {
    /// A failure caused by an error of the named type.
    pub fn new(
        code: FailureCode,
        type_name: impl Into<Cow<'static, str>>,
        message: impl Into<String>,
    ) -> Self {
        Self(Arc::new(Parts { code, type_name: type_name.into(), message: message.into() }))
    }

    /// What failed.
    pub fn code(&self) -> FailureCode {
        self.0.code
    }

    /// The name of the error's type: `exceptionType` in the artifact.
    pub fn type_name(&self) -> &str {
        &self.0.type_name
    }

    /// The error's text.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.message())
    }
}

/// What failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub enum FailureCode {
    /// The task returned an error or panicked.
    ExecutionFailed,
    /// The task missed its deadline.
    AttemptTimedOut,
    /// The task was canceled.
    TaskCanceled,
    /// The retry policy failed or asked for an impossible delay.
    RetryPolicyFailed,
    /// An item evaluator failed or gave malformed metrics.
    EvaluationFailed,
    /// A scope that the task needs could not be entered or activated.
    ItemScopePrerequisiteFailed,
    /// A step of a scope failed, or the scope reported a failure.
    ItemScopeFailed,
    /// A run evaluator failed or gave malformed metrics.
    RunEvaluationFailed,
    /// A policy failed.
    PolicyFailed,
    /// A sink failed or reported a failure.
    ResultSinkFailed,
}

impl FailureCode {
    /// The part of a run that this code belongs to.
    pub fn stage(self) -> Stage {
        match self {
            Self::ExecutionFailed | Self::AttemptTimedOut | Self::TaskCanceled => Stage::Execution,
            Self::EvaluationFailed => Stage::ItemEvaluation,
            Self::RunEvaluationFailed => Stage::RunEvaluation,
            Self::RetryPolicyFailed | Self::PolicyFailed => Stage::Policy,
            Self::ItemScopePrerequisiteFailed | Self::ItemScopeFailed | Self::ResultSinkFailed => {
                Stage::Publication
            }
        }
    }
}

/// A part of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub enum Stage {
    /// The task.
    Execution,
    /// The item evaluators.
    ItemEvaluation,
    /// The run evaluators.
    RunEvaluation,
    /// Retry policies and quality policies.
    Policy,
    /// Scopes and sinks.
    Publication,
}
