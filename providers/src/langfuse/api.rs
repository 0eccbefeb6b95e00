//! Calls to Langfuse, and when they are repeated.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde::de::{DeserializeOwned, IgnoredAny};
use trialrun::{Runtime, millis, minutes, seconds};

use crate::http::{NoReply, Response, Server};

const ATTEMPTS: u32 = 3;
/// How long one call may wait on rate limits.
const THROTTLE_BUDGET: Duration = minutes(10);

#[derive(Clone, Debug)]
pub(super) struct Api {
    pub server: Server,
    /// The end of the latest `Retry-After`, which holds back every call.
    pub not_before: Arc<Mutex<Duration>>,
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
        let patience = if repeat == Repeat::Never { Duration::ZERO } else { THROTTLE_BUDGET };
        let (give_up_at, mut failures) = (clock.now() + patience, 0);
        loop {
            self.wait_out_limits(clock, give_up_at).await?;
            let (status, problem, is_worth_repeating) = match self.server.send(request()).await {
                Ok(response) if response.status / 100 == 2 => return Ok(response),
                Ok(response) => {
                    let is_throttled = response.status == 429;
                    if let Some(wait) =
                        response.retry_after().or(is_throttled.then_some(seconds(5)))
                    {
                        let mut not_before = self.not_before.lock();
                        *not_before = clock.now().saturating_add(wait).max(*not_before);
                    }
                    if is_throttled && clock.now() < give_up_at {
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

    async fn wait_out_limits(
        &self,
        clock: &dyn Runtime,
        give_up_at: Duration,
    ) -> Result<(), Failed> {
        loop {
            let until = *self.not_before.lock();
            let Some(wait) = until.checked_sub(clock.now()).filter(|wait| !wait.is_zero()) else {
                return Ok(());
            };
            if until > give_up_at {
                let message = format!("{} is rate limited for another {wait:.0?}", self.server);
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
