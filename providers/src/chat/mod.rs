//! Chat models: a small trait, a client for OpenAI-compatible servers, and a judge.
//!
//! ```no_run
//! use trialrun::{Cases, Experiment, Options, Retry, SuccessRate};
//! use trialrun_providers::chat::{Chat, Judge, OpenAi};
//!
//! let model = OpenAi::new("https://api.openai.com/v1", "gpt-4o-mini")?.key_from("OPENAI_API_KEY")?;
//! let outcome = Experiment::new("support", Cases::numbered("tickets", ["Where is my order?"]))
//!     .trials(30)
//!     .task(async |trial| Ok(model.ask(&trial, *trial.case()).await?.text().to_owned()))
//!     .evaluator(Judge::new("polite", "The answer is polite.", model.clone()))
//!     .policy(SuccessRate::of("polite").at_least(0.9))
//!     .run_blocking(Options::new("nightly", 8).retry(Retry::attempts(3)))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod errors;
mod judge;
mod message;
mod openai;
mod reply;
mod wire;

use trialrun::{Error, Trial};

pub use self::{
    judge::Judge,
    message::{Message, Request, Role, Schema, Tool, ToolCall},
    openai::{OpenAi, Price},
    reply::Reply,
};
pub use crate::http::SetupError;

/// A chat model. Tasks call [`ask`](Self::ask); a provider writes the other two methods.
pub trait Chat: Send + Sync {
    /// Which model this is.
    fn model(&self) -> Model;

    /// Makes one call on behalf of `trial`, and never repeats it: the [kind](trialrun::ErrorKind)
    /// of an error tells the runner what to do, so that every attempt is in the history.
    fn reply<C: Send + Sync>(
        &self,
        trial: &Trial<C>,
        request: &Request,
    ) -> impl Future<Output = Result<Reply, Error>> + Send;

    /// Gets a reply to a [`Request`], or to the text of one user message, and reports its usage to
    /// `trial`. A reply with nothing in it is a permanent error, whose usage still counts.
    fn ask<C: Send + Sync>(
        &self,
        trial: &Trial<C>,
        request: impl Into<Request>,
    ) -> impl Future<Output = Result<Reply, Error>> + Send {
        let request = request.into();
        async move {
            let reply = self.reply(trial, &request).await?;
            trial.report(reply.spent());
            reply.check()?;
            Ok(reply)
        }
    }
}

impl<M: Chat> Chat for &M {
    fn model(&self) -> Model {
        M::model(self)
    }

    fn reply<C: Send + Sync>(
        &self,
        trial: &Trial<C>,
        request: &Request,
    ) -> impl Future<Output = Result<Reply, Error>> + Send {
        M::reply(self, trial, request)
    }
}

/// What tells one model from another, in reports and in cache keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Model {
    /// The kind of service, such as `openai`.
    pub provider: String,
    /// The name of the model there.
    pub name: String,
    /// Where it is served. It must not hold a key.
    pub endpoint: String,
}
