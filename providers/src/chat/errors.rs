//! Which kind of error each failed call is.

use std::time::Duration;

use serde_json::Value;
use trialrun::{ErrorKind, backoff::Backoff, millis, seconds};

use crate::http::{NoReply, Response};

/// Codes of a 400 that every request would get, whatever its prompt.
const SETUP_CODES: [&str; 4] =
    ["invalid_api_key", "model_not_found", "unsupported_parameter", "unsupported_value"];

/// How long a server that has never answered may go on hanging up, or being unavailable.
const STARTUP_GRACE: Duration = seconds(5);

/// How many different trials in a row must find the server unavailable for that to be an outage.
const OUTAGE_TRIALS: usize = 3;

/// What a client has seen of its server.
#[derive(Debug, Default)]
pub(super) struct History {
    /// Whether it has ever sent a completion or an error status.
    reached: bool,
    /// Whether it has ever sent a completion.
    has_answered: bool,
    /// Calls that were throttled since the last completion.
    throttled_calls: u32,
    /// When it first hung up or was unavailable, by the run's clock.
    first_unavailable: Option<Duration>,
    /// The trials that have found it unavailable since the last completion.
    failed_trials: Vec<u32>,
    /// When those became enough for an outage.
    outage_since: Option<Duration>,
}

/// One call to the server.
#[derive(Clone, Copy)]
pub(super) struct Call {
    /// The sequence number of its trial.
    pub trial: u32,
    /// By the run's clock.
    pub sent: Duration,
    pub ended: Duration,
}

impl History {
    pub(super) fn record_answer(&mut self, call: Call) {
        (self.reached, self.has_answered, self.throttled_calls) = (true, true, 0);
        // A slow answer to a call from before the outage does not show that it is over.
        if self.outage_since.is_none_or(|since| call.sent >= since) {
            self.failed_trials.clear();
            self.outage_since = None;
        }
    }

    /// A request that reached no model is never a sample: the address is wrong or, if it has
    /// worked before, the server is down and the run waits for it.
    pub(super) fn kind_of_no_reply(&mut self, no_reply: &NoReply, now: Duration) -> ErrorKind {
        match no_reply {
            NoReply::Unreachable(_) if self.reached => self.throttled(None),
            NoReply::Unreachable(_) => ErrorKind::Fatal,
            // Throttling halves the concurrency.
            NoReply::OutOfFiles => ErrorKind::Throttled(millis(100)),
            NoReply::Broken(_) if !self.reached => self.kind_before_first_answer(now),
            NoReply::TimedOut(_) | NoReply::Broken(_) => ErrorKind::Ordinary,
            NoReply::TooLarge => ErrorKind::Permanent,
        }
    }

    /// A server that hangs up or is unavailable before it has ever answered may be starting, or
    /// overloaded. If that goes on, no model is there, as behind a forwarded port that leads nowhere.
    fn kind_before_first_answer(&mut self, now: Duration) -> ErrorKind {
        match now.saturating_sub(*self.first_unavailable.get_or_insert(now)) < STARTUP_GRACE {
            true => ErrorKind::Throttled(millis(500)),
            false => ErrorKind::Fatal,
        }
    }

    /// A 502, 503 or 529 may be about its one request. Once several trials in a row have had one, it
    /// is about the server, and the run waits instead of spending every trial's attempts.
    fn kind_of_unavailable(&mut self, call: Call, wait: Option<Duration>) -> ErrorKind {
        if self.outage_since.is_none() && !self.failed_trials.contains(&call.trial) {
            self.failed_trials.push(call.trial);
            self.outage_since = (self.failed_trials.len() == OUTAGE_TRIALS).then_some(call.ended);
        }
        match self.outage_since {
            None => ErrorKind::Ordinary,
            Some(_) if self.has_answered || wait.is_some() => self.throttled(wait),
            Some(_) => self.kind_before_first_answer(call.ended),
        }
    }

    /// A web page from a server that has never answered as a model means that the URL is wrong.
    pub(super) fn kind_of_unreadable(&self, response: &Response) -> ErrorKind {
        let is_page = response.header("content-type").is_some_and(|it| it.starts_with("text/html"));
        if is_page && !self.reached { ErrorKind::Fatal } else { ErrorKind::Ordinary }
    }

    pub(super) fn kind_of_error(&mut self, response: &Response, call: Call) -> ErrorKind {
        self.reached = true;
        let body = serde_json::from_str::<Value>(&response.body).unwrap_or_default();
        let error = &body["error"];
        let is = |word: &str| error["type"] == word || error["code"] == word;
        // Gateways answer 200, and put the status of the server behind them in the body.
        let inner = error["code"].as_u64().filter(|_| response.status == 200);
        let status =
            inner.filter(|code| (400..600).contains(code)).unwrap_or(response.status.into());
        let blames_a_setting = error["param"].as_str().is_some_and(|param| {
            !["messages", "prompt", "input"].iter().any(|content| param.starts_with(content))
                && !param.is_empty()
                && !is("context_length_exceeded")
        });
        // OpenAI's words for one request that needs more tokens than the limit allows in all.
        let never_fits =
            error["message"].as_str().is_some_and(|it| it.contains("Request too large"));
        let (wait, should_retry) = (response.retry_after(), response.header("x-should-retry"));
        match (status, should_retry) {
            _ if is("insufficient_quota") || SETUP_CODES.into_iter().any(is) => ErrorKind::Fatal,
            (429, _) if never_fits => ErrorKind::Permanent,
            (429, Some("false")) => ErrorKind::Fatal,
            (429, _) => self.throttled(wait),
            (502 | 503 | 529, Some("true")) if wait.is_none() => {
                self.kind_of_unavailable(call, wait)
            }
            (_, Some("true")) if wait.is_none() => ErrorKind::Ordinary,
            (300..400 | 401..=405 | 407 | 501, _) => ErrorKind::Fatal,
            (400 | 422, _) if blames_a_setting => ErrorKind::Fatal,
            // How web servers answer `http://` on their TLS port.
            (400, _) if body.is_null() && response.body.contains("HTTPS") => ErrorKind::Fatal,
            (_, Some("false")) => ErrorKind::Permanent,
            (503, _) if is("unavailable_error") => self.throttled(wait),
            (503 | 529, _) | (_, Some("true")) if wait.is_some() => self.throttled(wait),
            (502 | 503 | 529, _) => self.kind_of_unavailable(call, wait),
            (200..300 | 408 | 409 | 500.., _) => ErrorKind::Ordinary,
            _ => ErrorKind::Permanent,
        }
    }

    /// The server's wait, or else one that grows with each throttled call.
    fn throttled(&mut self, wait: Option<Duration>) -> ErrorKind {
        self.throttled_calls = self.throttled_calls.saturating_add(1);
        ErrorKind::Throttled(wait.unwrap_or_else(|| Backoff::SERVER.delay(self.throttled_calls)))
    }
}
