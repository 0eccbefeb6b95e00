//! Which kind of error each failed call is.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::Value;
use trialrun::{ErrorKind, millis, seconds};

use crate::http::{NoReply, Response};

/// Codes of a 400 that every request would get, whatever its prompt.
const SETUP_CODES: [&str; 4] =
    ["invalid_api_key", "model_not_found", "unsupported_parameter", "unsupported_value"];

/// How long a server that has never answered may go on hanging up, or being unavailable.
const PATIENCE: Duration = seconds(5);

/// How many different trials in a row must find the server unavailable for that to be an outage.
const WITNESSES: usize = 3;

/// What a client has seen of its server.
#[derive(Debug, Default)]
pub(super) struct History {
    reached: AtomicBool,
    /// Calls turned away since the last that got through.
    turned_away: AtomicU32,
    /// By the run's clock.
    first_absence: OnceLock<Duration>,
    outage: Mutex<Outage>,
}

/// Tells a server that is down from a request that it cannot handle.
#[derive(Debug, Default)]
struct Outage {
    /// The trials that have found the server unavailable since its last answer.
    witnesses: Vec<u32>,
    /// When they became enough.
    since: Option<Duration>,
    has_answered: bool,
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
    pub(super) fn got_through(&self, call: Call) {
        self.reached.store(true, Relaxed);
        self.turned_away.store(0, Relaxed);
        let mut outage = self.outage.lock();
        outage.has_answered = true;
        // A slow answer to a call from before the outage does not show that it is over.
        if outage.since.is_none_or(|since| call.sent >= since) {
            outage.witnesses.clear();
            outage.since = None;
        }
    }

    /// A request that reached no model is never a sample: the address is wrong or, if it has
    /// worked before, the server is away and the run waits for it.
    pub(super) fn kind_of_silence(&self, silence: &NoReply, now: Duration) -> ErrorKind {
        match silence {
            NoReply::Unreachable(_) if self.reached.load(Relaxed) => self.throttled(None),
            NoReply::Unreachable(_) => ErrorKind::Fatal,
            // Throttling halves the concurrency.
            NoReply::OutOfFiles => ErrorKind::Throttled(millis(100)),
            NoReply::Broken(_) if !self.reached.load(Relaxed) => self.kind_of_early_absence(now),
            NoReply::TimedOut(_) | NoReply::Broken(_) => ErrorKind::Ordinary,
            NoReply::TooLarge => ErrorKind::Permanent,
        }
    }

    /// A server that hangs up or is unavailable before it has ever answered may be starting, or
    /// overloaded. If that goes on, no model is there, as behind a forwarded port that leads nowhere.
    fn kind_of_early_absence(&self, now: Duration) -> ErrorKind {
        match now.saturating_sub(*self.first_absence.get_or_init(|| now)) < PATIENCE {
            true => ErrorKind::Throttled(millis(500)),
            false => ErrorKind::Fatal,
        }
    }

    /// A 502, 503 or 529 may be about its one request. Once several trials in a row have had one, it
    /// is about the server, and the run waits instead of spending every trial's attempts.
    fn kind_of_unavailable(&self, call: Call, wait: Option<Duration>) -> ErrorKind {
        let mut outage = self.outage.lock();
        if outage.since.is_none() && !outage.witnesses.contains(&call.trial) {
            outage.witnesses.push(call.trial);
            outage.since = (outage.witnesses.len() == WITNESSES).then_some(call.ended);
        }
        match outage.since {
            None => ErrorKind::Ordinary,
            Some(_) if outage.has_answered || wait.is_some() => self.throttled(wait),
            Some(_) => self.kind_of_early_absence(call.ended),
        }
    }

    /// A web page from a server that has never answered as a model means that the URL is wrong.
    pub(super) fn kind_of_nonsense(&self, response: &Response) -> ErrorKind {
        let is_page = response.header("content-type").is_some_and(|it| it.starts_with("text/html"));
        if is_page && !self.reached.load(Relaxed) { ErrorKind::Fatal } else { ErrorKind::Ordinary }
    }

    pub(super) fn kind_of_error(&self, response: &Response, call: Call) -> ErrorKind {
        self.reached.store(true, Relaxed);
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

    /// The server's wait, or else one that doubles from half a second to eight.
    fn throttled(&self, wait: Option<Duration>) -> ErrorKind {
        let doublings = self.turned_away.fetch_add(1, Relaxed).min(4);
        ErrorKind::Throttled(wait.unwrap_or(millis(500 << doublings)))
    }
}
