//! The client for OpenAI-compatible servers.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use parking_lot::Mutex;
use trialrun::{Error, ErrorKind, Trial, minutes};

use super::{
    errors::{Call, History},
    message::Request,
    model::{Chat, Model},
    reply::Reply,
    wire::{self, Completion, Price},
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
    server: Server,
    model: String,
    price: Price,
    history: Arc<Mutex<History>>,
}

impl OpenAi {
    /// The model called `model` at `url`, such as `http://localhost:8080/v1`. No key is sent.
    pub fn new(url: &str, model: impl Into<String>) -> Result<Self, SetupError> {
        let server = Server::new(&url.replace(&format!("/{PATH}"), ""), minutes(10))?;
        Ok(Self { server, model: model.into(), price: Price::default(), history: Arc::default() })
    }

    /// Sends the key that is in the environment variable `name`.
    pub fn key_from(self, name: &str) -> Result<Self, SetupError> {
        self.key(&http::variable(name)?)
    }

    /// Sends `key`.
    pub fn key(mut self, key: &str) -> Result<Self, SetupError> {
        let key = key.trim();
        self.server.authorize(&format!("Bearer {key}"), &[key])?;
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

    /// Gives each request this long. The default is ten minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.server.timeout = timeout;
        self
    }

    fn read(&self, response: &Response, call: Call) -> Result<Reply, Error> {
        let completion = serde_json::from_str::<Completion>(&response.body);
        let (kind, problem) = match completion {
            Ok(completion) if response.status == 200 && completion.error.is_none() => {
                self.history.lock().record_answer(call);
                match completion.into_reply(self.price) {
                    Some(reply) => return Ok(reply),
                    None => (ErrorKind::Ordinary, "the reply has no choices".into()),
                }
            }
            Err(error) if response.status == 200 => {
                let problem = format!("not a chat completion ({error}): {}", response.complaint());
                (self.history.lock().kind_of_unreadable(response), problem)
            }
            _ => (self.history.lock().kind_of_error(response, call), response.complaint()),
        };
        let id = response.header("x-request-id").filter(|_| kind == ErrorKind::Fatal);
        let id = id.map(|id| format!(" (request {id})")).unwrap_or_default();
        Err(self.error(kind, &format!("{problem}{id}")))
    }

    fn error(&self, kind: ErrorKind, problem: &str) -> Error {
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
        let body = wire::body(&self.model, trial.seed(), request)?;
        let clock = trial.run().runtime();
        let sent = clock.now();
        let exchange = self.server.send(self.server.post(PATH, body));
        match select(pin!(exchange), pin!(trial.canceled())).await {
            Either::Right(_) => Err(Error::canceled()),
            Either::Left((Ok(response), _)) => {
                self.read(&response, Call { trial: trial.sequence(), sent, ended: clock.now() })
            }
            Either::Left((Err(no_reply), _)) => {
                let kind = self.history.lock().kind_of_no_reply(&no_reply, clock.now());
                Err(self.error(kind, &no_reply.to_string()))
            }
        }
    }
}
