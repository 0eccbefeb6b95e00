//! The error that tasks and other callbacks return.

use alloc::{boxed::Box, format, string::String};
use core::{any, fmt, time::Duration};

use crate::{
    ErrorKind,
    record::{Failure, FailureCode},
};

/// The error that tasks and other callbacks return.
///
/// `?` converts anything that can be displayed, `anyhow`'s errors and boxed ones included, into an
/// [ordinary](ErrorKind::Ordinary) error. In generic code, the bound for that is `Display + Unpin`.
///
/// It displays its message. It is not a `std::error::Error`, so that `?` cannot wrap it in another
/// error, which would lose its [kind](Self::kind).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    kind: ErrorKind,
    type_name: &'static str,
    message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.message())
    }
}

// This bound never holds, so `Error` is not `Unpin`, as other errors are. That keeps the conversion
// below from overlapping with `From<T> for T`, although `Error` displays. A `PhantomPinned` field
// would not do: the compiler allows for that type becoming `Unpin` one day.
#[doc(hidden)]
impl Unpin for Error where for<'a> Self: Copy {}

impl<E: fmt::Display + Unpin> From<E> for Error {
    fn from(cause: E) -> Self {
        // The alternate form is the one in which `anyhow` and `eyre` include their causes.
        Self::named(ErrorKind::Ordinary, any::type_name::<E>(), format!("{cause:#}"))
    }
}

impl Error {
    /// An error whose failure record gets `type_name` as its type.
    pub fn named(kind: ErrorKind, type_name: &'static str, message: impl Into<String>) -> Self {
        Self(Box::new(Parts { kind, type_name, message: message.into() }))
    }

    /// An error that another attempt would only repeat. It is never retried.
    pub fn permanent(cause: impl Into<Self>) -> Self {
        cause.into().with_kind(ErrorKind::Permanent)
    }

    /// Nobody can tell whether the trial passed. It is an unknown sample, as when a check fails to
    /// give an answer, and is never retried.
    pub fn unknown(cause: impl Into<Self>) -> Self {
        cause.into().with_kind(ErrorKind::Unknown)
    }

    /// A rate limit: no attempt starts for `wait`, and this one is then repeated without using up a
    /// retry. From an evaluator, it pauses the evaluations and repeats that one.
    pub fn throttled(wait: Duration, cause: impl Into<Self>) -> Self {
        cause.into().with_kind(ErrorKind::Throttled(wait))
    }

    /// A broken set-up, such as a bad key: the run stops with this cause and no verdict.
    pub fn fatal(cause: impl Into<Self>) -> Self {
        cause.into().with_kind(ErrorKind::Fatal)
    }

    /// The task gave up, usually because its cancellation signal fired.
    pub fn canceled() -> Self {
        Self::named(ErrorKind::Canceled, "trialrun::Canceled", "the task was canceled")
    }

    fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// What the runner does about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the type that it was converted from.
    pub fn type_name(&self) -> &'static str {
        self.0.type_name
    }

    /// The text.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The record of this error as the failure of the step that `code` names.
    pub fn into_failure(self, code: FailureCode) -> Failure {
        Failure::new(code, self.0.type_name, self.0.message)
    }
}
