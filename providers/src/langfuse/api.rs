//! Calls to Langfuse, when they are repeated, and the form of IDs, texts and times in them.

use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde::de::{DeserializeOwned, IgnoredAny};
use sha2::{Digest, Sha256};
use trialrun::{
    Runtime, Timestamp,
    backoff::{Backoff, PauseBudget},
    minutes, seconds,
    time::Instant,
};

use crate::http::{NoReply, Response, Server};

const ATTEMPTS: u32 = 3;
/// How much time the calls that share a [`Budget`] may lose to rate limits and timeouts, with no
/// success between.
const BUDGET: Duration = minutes(3);

#[derive(Clone, Debug)]
pub(super) struct Api {
    pub server: Server,
    /// The end of the latest `Retry-After`, which holds back every call.
    not_before: Arc<Mutex<Duration>>,
    budget: Arc<Mutex<Budget>>,
}

#[derive(Debug, Default)]
struct Budget {
    pauses: PauseBudget,
    /// The timeout that used it up, after which no call is made.
    exhausted_by: Option<Failed>,
}

impl Budget {
    fn try_spend(&mut self, start: Duration, end: Duration) -> bool {
        self.pauses.try_spend(Instant(0) + start, Instant(0) + end, BUDGET)
    }
}

/// The most parts, and about the most bytes, of one request.
pub(super) struct BatchLimit {
    pub count: usize,
    pub bytes: usize,
}

/// When a failed call may be made again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    /// The call is idempotent.
    Freely,
    /// Only where the server cannot have acted on it.
    IfNotReceived,
    /// The caller would rather fail than wait.
    Never,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Failed {
    /// The status of the reply, if there was one.
    pub status: Option<u16>,
    pub message: String,
}

impl Failed {
    /// A failure that no HTTP status reports, such as a 200 with the wrong content.
    pub(super) fn other(message: impl Into<String>) -> Self {
        Self { status: Some(200), message: message.into() }
    }

    /// Whether the server refused this one request, and may well take another.
    pub(super) fn is_about_one_request(&self) -> bool {
        matches!(self.status, Some(200..300 | 400 | 413))
    }
}

impl Api {
    pub(super) fn new(server: Server) -> Self {
        Self { server, not_before: Arc::default(), budget: Arc::default() }
    }

    /// The same server and rate limit, for calls that have a budget of their own.
    pub(super) fn with_own_budget(&self) -> Self {
        Self { budget: Arc::default(), ..self.clone() }
    }

    pub(super) fn renew_budget(&self) {
        *self.budget.lock() = Budget::default();
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        clock: &dyn Runtime,
        path: &str,
        query: &[(&str, String)],
    ) -> Result<T, Failed> {
        let path = format!("api/public/{path}");
        parse(&self.call(clock, Repeat::Freely, || self.server.get(&path, query)).await?)
    }

    pub(super) async fn post(
        &self,
        clock: &dyn Runtime,
        repeat: Repeat,
        path: &str,
        json: &str,
    ) -> Result<Response, Failed> {
        let path = format!("api/public/{path}");
        // Without this header, traces can take ten minutes to show.
        let request =
            || self.server.post(&path, json.into()).header("x-langfuse-ingestion-version", "4");
        let response = self.call(clock, repeat, request).await?;
        // A login page in front of the server answers 200 too.
        if !response.body.trim().is_empty() && parse::<IgnoredAny>(&response).is_err() {
            let (server, said) = (&self.server, response.complaint());
            return Err(Failed::other(format!("{server}: the reply is not JSON: {said}")));
        }
        Ok(response)
    }

    async fn call(
        &self,
        clock: &dyn Runtime,
        repeat: Repeat,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Response, Failed> {
        let mut failures = 0;
        loop {
            if let Some(failed) = &self.budget.lock().exhausted_by {
                return Err(failed.clone());
            }
            self.wait_for_rate_limit(clock, repeat).await?;
            let (server, sent) = (&self.server, clock.now());
            let (status, problem, may_repeat) = match server.send(request()).await {
                Ok(response) if response.status / 100 == 2 => {
                    self.budget.lock().pauses.renew();
                    return Ok(response);
                }
                Ok(response) => {
                    let is_throttled = response.status == 429;
                    if let Some(wait) =
                        response.retry_after().or(is_throttled.then_some(seconds(5)))
                    {
                        // With no floor, brief waits could make a great many calls within the budget.
                        let end = clock.now().saturating_add(wait.max(seconds(1)));
                        let mut not_before = self.not_before.lock();
                        *not_before = end.max(*not_before);
                    }
                    if is_throttled && repeat != Repeat::Never {
                        continue;
                    }
                    let is_temporary = matches!(response.status, 408 | 409 | 500..);
                    let may_repeat = is_temporary && repeat == Repeat::Freely;
                    (Some(response.status), response.complaint(), may_repeat)
                }
                Err(error) => {
                    let mut budget = self.budget.lock();
                    if matches!(error, NoReply::TimedOut(_)) && !budget.try_spend(sent, clock.now())
                    {
                        let message =
                            format!("{server}: {error}, and {BUDGET:?} of waiting are used up");
                        budget.exhausted_by = Some(Failed { status: None, message });
                    }
                    let is_unsent = matches!(error, NoReply::Unreachable(_) | NoReply::OutOfFiles);
                    (None, error.to_string(), is_unsent || repeat == Repeat::Freely)
                }
            };
            failures += 1;
            if !may_repeat || repeat == Repeat::Never || failures == ATTEMPTS {
                return Err(Failed { status, message: format!("{server}: {problem}") });
            }
            clock.sleep_until(clock.now() + Backoff::SERVER.delay(failures)).await;
        }
    }

    async fn wait_for_rate_limit(&self, clock: &dyn Runtime, repeat: Repeat) -> Result<(), Failed> {
        loop {
            let until = *self.not_before.lock();
            let Some(wait) = until.checked_sub(clock.now()).filter(|wait| !wait.is_zero()) else {
                return Ok(());
            };
            if repeat == Repeat::Never || !self.budget.lock().try_spend(until - wait, until) {
                let message = format!(
                    "{} is rate limited for another {wait:.0?}, and waits with no success between may take {BUDGET:?}",
                    self.server
                );
                return Err(Failed { status: Some(429), message });
            }
            clock.sleep_until(until).await;
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(response: &Response) -> Result<T, Failed> {
    serde_json::from_str(&response.body)
        .map_err(|error| Failed::other(format!("unexpected reply: {error}")))
}

/// The first `digits` hex digits of the SHA-256 of `parts` as compact JSON.
pub(super) fn id_of(parts: serde_json::Value, digits: usize) -> String {
    hex::encode(Sha256::digest(parts.to_string()))[..digits].into()
}

/// `text`, cut to about `limit` bytes.
pub(super) fn clip(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        let whole = text.len();
        text.truncate(text.floor_char_boundary(limit));
        text += &format!("… (cut from {whole} bytes)");
    }
    text
}

/// `time` as Langfuse takes it: to the millisecond, with a `Z`.
pub(super) fn utc(time: Timestamp) -> String {
    let millis = jiff::Timestamp::from_millisecond((time.0 / 1_000_000) as i64);
    format!("{:.3}", millis.unwrap_or_default())
}

pub(super) fn now(clock: &dyn Runtime) -> Timestamp {
    Timestamp(0) + clock.wall_clock().duration_since(UNIX_EPOCH).unwrap_or_default()
}
