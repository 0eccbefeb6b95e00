//! The client for OpenAI-compatible servers.

use std::{env, pin::pin, sync::Arc, time::Duration};

use futures::{
    future::{Either, select},
    lock,
};
use parking_lot::Mutex;
use trialrun::{Error, ErrorKind, Trial, minutes};

use super::{
    blame::Probe,
    errors::{Cause, Failure},
    history::History,
    message::Request,
    model::{Chat, Model},
    reply::Reply,
    wire::{self, AddedFields, Price},
};
use crate::{
    http::{self, Response, Server, SetupError},
    secrets::Secrets,
};

const PATH: &str = "chat/completions";

/// A model behind `POST {url}/chat/completions`: OpenAI, llama.cpp, Ollama, vLLM and the like.
///
/// Each request carries a seed that is the trial's own. Clones share their connections.
#[derive(Clone, Debug)]
#[must_use]
pub struct OpenAi {
    pub(super) server: Server,
    pub(super) model: String,
    price: Price,
    needs_usage: bool,
    pub(super) history: Arc<Mutex<History>>,
    /// Locked while a probe is under way, so that the calls which fail meanwhile share the next.
    pub(super) last_probe: Arc<lock::Mutex<Option<Probe>>>,
}

impl OpenAi {
    /// The model called `model` at `url`, such as `http://localhost:8080/v1`. No key is sent.
    pub fn new(url: &str, model: impl Into<String>) -> Result<Self, SetupError> {
        let server = Server::new(&url.replace(&format!("/{PATH}"), ""), minutes(10))?;
        let (price, needs_usage, history, last_probe) = Default::default();
        Ok(Self { server, model: model.into(), price, needs_usage, history, last_probe })
    }

    /// Sends the key that is in the environment variable `name`.
    pub fn key_from(self, name: &str) -> Result<Self, SetupError> {
        self.key(&http::required(name, env::var(name).ok())?)
    }

    /// Sends `key`.
    pub fn key(mut self, key: &str) -> Result<Self, SetupError> {
        let key = key.trim();
        self.server.authorize(&format!("Bearer {key}"), &[key])?;
        Ok(self)
    }

    /// Sends a header with each request, as Azure's `api-key` needs. If it holds a key, also give
    /// that to [`redact`](Self::redact).
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, SetupError> {
        self.server.add_header(name, value.trim())?;
        Ok(self)
    }

    /// Takes `secrets` out of each reply, as is always done with the key, before a cache sees it.
    pub fn redact(mut self, secrets: Secrets) -> Self {
        self.server.secrets = secrets;
        self
    }

    /// Leaves the [key](Self::key), which must have been given already, in replies that echo it, so
    /// that checks can find it. The caller must then keep it out of what is stored.
    pub fn keep_key_in_replies(mut self) -> Self {
        self.server.keep_keys_in_replies();
        self
    }

    /// Works out the cost of each reply from `price`.
    pub fn price(self, price: Price) -> Self {
        Self { price, ..self }
    }

    /// Makes a reply with no usage fatal, as it must be for a [cap](trialrun::Options::max_cost) to hold.
    pub fn require_usage(self) -> Self {
        Self { needs_usage: true, ..self }
    }

    /// Gives each request this long. The default is ten minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.server.timeout = timeout;
        self
    }

    /// Sends `request` once, with the `added` fields.
    pub(super) async fn call<C>(
        &self,
        trial: &Trial<C>,
        request: &Request,
        added: &AddedFields,
    ) -> Result<Reply, Failure> {
        let body = wire::body(&self.model, trial.seed(), request, added);
        let body = body.map_err(|error| Failure::of(Cause::Unusable, error))?;
        let sent = self.history.lock().next_moment();
        let response = self.server.send(self.server.post(PATH, body)).await?;
        let reply = self.read(trial, &response)?;
        self.history.lock().record_answer(sent, added);
        Ok(reply)
    }

    fn read<C>(&self, trial: &Trial<C>, response: &Response) -> Result<Reply, Failure> {
        let body = wire::parse(&response.body);
        let flaw = match &body {
            _ if response.status != 200 => String::new(),
            Err(error) => format!("not a chat completion ({error}): "),
            Ok(completion) => match wire::reply(completion, self.price) {
                Ok(reply) => return Ok(reply),
                Err(flaw) => format!("{flaw}: "),
            },
        };
        let body = body.unwrap_or_default();
        trial.report(wire::usage(&body, self.price).unwrap_or_default());
        Err(Failure::new(response, wire::error(&body), flaw + &response.complaint()))
    }

    pub(super) fn error(&self, kind: ErrorKind, problem: &str) -> Error {
        let message = format!("{} at {}: {problem}", self.model, self.server);
        Error::named(kind, "chat::CallFailed", message)
    }
}

impl Chat for OpenAi {
    fn model(&self) -> Model {
        let endpoint = self.server.to_string();
        Model { provider: "openai".into(), name: self.model.clone(), endpoint }
    }

    async fn reply<C: Send + Sync>(
        &self,
        trial: &Trial<C>,
        request: &Request,
    ) -> Result<Reply, Error> {
        if request.params.get("stream").is_some_and(|stream| *stream == true) {
            return Err(self.error(ErrorKind::Fatal, "streamed replies are not supported"));
        }
        match select(pin!(self.call_and_blame(trial, request)), pin!(trial.canceled())).await {
            Either::Left((Ok(Reply { usage: None, .. }), _)) if self.needs_usage => {
                Err(self
                    .error(ErrorKind::Fatal, "its reply has no usage, so max_cost cannot be kept"))
            }
            Either::Left((result, _)) => result,
            Either::Right(_) => Err(Error::canceled()),
        }
    }
}
