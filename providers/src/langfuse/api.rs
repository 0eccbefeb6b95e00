//! Calls to Langfuse, and when they are repeated.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde::de::{DeserializeOwned, IgnoredAny};
use trialrun::{Runtime, millis, minutes, seconds};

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
    spent: Duration,
    /// Calls that wait together pay once.
    paid_until: Duration,
    /// The timeout that used it up, after which no call is made.
    last_straw: Option<Failed>,
}

impl Budget {
    /// Pays for the time from `start` to `end`, unless there is too little left.
    fn pay(&mut self, start: Duration, end: Duration) -> bool {
        let spent = self.spent.saturating_add(end.saturating_sub(start.max(self.paid_until)));
        if spent <= BUDGET {
            (self.spent, self.paid_until) = (spent, end.max(self.paid_until));
        }
        spent <= BUDGET
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    /// The call is idempotent.
    Freely,
    /// Only where the server cannot have acted on it.
    IfUnheard,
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
    /// A reply that says all is well, and is not what it should be.
    pub(super) fn odd(message: impl Into<String>) -> Self {
        Self { status: Some(200), message: message.into() }
    }

    /// Whether the server refused this one request, and may well take another.
    pub(super) fn is_particular(&self) -> bool {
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
            return Err(Failed::odd(format!("{server}: the reply is not JSON: {said}")));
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
            self.budget.lock().last_straw.clone().map_or(Ok(()), Err)?;
            self.wait_out_limits(clock, repeat).await?;
            let sent = clock.now();
            let (status, problem, is_worth_repeating) = match self.server.send(request()).await {
                Ok(response) if response.status / 100 == 2 => {
                    self.budget.lock().spent = Duration::ZERO;
                    return Ok(response);
                }
                Ok(response) => {
                    let is_throttled = response.status == 429;
                    if let Some(wait) =
                        response.retry_after().or(is_throttled.then_some(seconds(5)))
                    {
                        let mut not_before = self.not_before.lock();
                        // With no floor, brief waits could make a great many calls within the budget.
                        *not_before =
                            clock.now().saturating_add(wait.max(seconds(1))).max(*not_before);
                    }
                    if is_throttled && repeat != Repeat::Never {
                        continue;
                    }
                    let is_passing = matches!(response.status, 408 | 409 | 500..);
                    (
                        Some(response.status),
                        response.complaint(),
                        is_passing && repeat == Repeat::Freely,
                    )
                }
                Err(silence) => {
                    let mut budget = self.budget.lock();
                    if matches!(silence, NoReply::TimedOut(_)) && !budget.pay(sent, clock.now()) {
                        let message = format!(
                            "{}: {silence}, and {BUDGET:?} of waiting are used up",
                            self.server
                        );
                        budget.last_straw = Some(Failed { status: None, message });
                    }
                    let is_unheard =
                        matches!(silence, NoReply::Unreachable(_) | NoReply::OutOfFiles);
                    (None, silence.to_string(), is_unheard || repeat == Repeat::Freely)
                }
            };
            failures += 1;
            if !is_worth_repeating || repeat == Repeat::Never || failures == ATTEMPTS {
                return Err(Failed { status, message: format!("{}: {problem}", self.server) });
            }
            clock.sleep_until(clock.now() + millis(250 << failures)).await;
        }
    }

    async fn wait_out_limits(&self, clock: &dyn Runtime, repeat: Repeat) -> Result<(), Failed> {
        loop {
            let until = *self.not_before.lock();
            let Some(wait) = until.checked_sub(clock.now()).filter(|wait| !wait.is_zero()) else {
                return Ok(());
            };
            if repeat == Repeat::Never || !self.budget.lock().pay(until - wait, until) {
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
        .map_err(|error| Failed::odd(format!("unexpected reply: {error}")))
}
