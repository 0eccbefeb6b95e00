//! What a failed call says by itself, before anyone asks whose fault it is.

use std::time::Duration;

use serde_json::Value;

use crate::http::{NoReply, Response};

/// A call that got no completion.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub cause: Cause,
    /// What the server said, on one line.
    pub problem: String,
    /// The server's name for the request.
    pub request_id: Option<String>,
    /// Whether the same request may get an answer next time.
    pub may_retry: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    /// The server asks for a pause, perhaps of a given length.
    Busy(Option<Duration>),
    /// The account may make no more calls, however long the pause.
    QuotaSpent,
    /// The request cannot be written or is larger than a rate limit allows in all, or the reply is
    /// larger than we allow.
    Unusable,
    /// No file was left for a socket.
    OutOfFiles,
    /// No connection was made.
    Unreachable,
    TimedOut,
    /// The call was given up, since the server was answering no later request either.
    KeptWaiting,
    /// A 5xx, a broken connection or a 200 with no completion: this request's, or an outage.
    Broke,
    /// A 503 or a 529, by which a server says that it cannot take the request now.
    Overloaded,
    /// A 4xx or a redirect: this request's, or the set-up's.
    Refused,
}

impl From<NoReply> for Failure {
    fn from(no_reply: NoReply) -> Self {
        let cause = match no_reply {
            NoReply::Unreachable(_) => Cause::Unreachable,
            NoReply::OutOfFiles => Cause::OutOfFiles,
            NoReply::TimedOut(_) => Cause::TimedOut,
            NoReply::Broken(_) => Cause::Broke,
            NoReply::TooLarge => Cause::Unusable,
        };
        Self::of(cause, no_reply)
    }
}

impl Failure {
    /// A failure with no response.
    pub(super) fn of(cause: Cause, problem: impl ToString) -> Self {
        Self { cause, problem: problem.to_string(), request_id: None, may_retry: true }
    }

    /// This failure, once its probe has failed too. The probe's cause is the one that counts.
    pub(super) fn followed_by(self, probe: Self) -> Self {
        if probe.problem == self.problem {
            return probe;
        }
        let problem =
            format!("{}; a request that should work then got: {}", self.problem, probe.problem);
        Self { problem, ..probe }
    }

    /// `error` is the object that describes the error in the body of `response`, or null.
    pub(super) fn new(response: &Response, error: &Value, problem: String) -> Self {
        // Gateways answer 200, and put the status of the server behind them in the body.
        let inner = error["code"].as_u64().filter(|_| response.status == 200);
        let status =
            inner.filter(|code| (400..600).contains(code)).unwrap_or(response.status.into());
        let wait = response.retry_after();
        let should_retry = response.header("x-should-retry").and_then(|it| it.parse().ok());
        // OpenAI gives 429 to two requests that no pause will help. No probe can tell them from
        // a rate limit, which a short request may also pass or fail.
        let is_quota = [&error["type"], &error["code"]].contains(&&"insufficient_quota".into());
        let never_fits =
            error["message"].as_str().is_some_and(|it| it.contains("Request too large"));
        let cause = match status {
            429 if never_fits => Cause::Unusable,
            429 if is_quota || should_retry == Some(false) => Cause::QuotaSpent,
            _ if status == 429 || wait.is_some() => Cause::Busy(wait),
            // A short probe may cost less than the credit that is left.
            402 => Cause::QuotaSpent,
            503 | 529 if should_retry != Some(false) => Cause::Overloaded,
            // A 408, a 409, and a gateway's own 498 or 499 say that the server gave up, and not that
            // the request is wrong.
            200..300 | 408 | 409 | 498.. => Cause::Broke,
            _ => Cause::Refused,
        };
        // A retry would hide a refusal that the model's own output causes now and then. But a 401 and
        // a 404 are about the key and the address, so if a probe gets through, a retry may too.
        let is_temporary = cause != Cause::Refused || matches!(status, 401 | 404);
        let may_retry = should_retry.unwrap_or(is_temporary);
        let request_id = response.header("x-request-id").map(Into::into);
        Self { cause, problem, request_id, may_retry }
    }
}
