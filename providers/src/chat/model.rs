//! The trait that every chat model implements.

use trialrun::{Error, Trial};

use super::{message::Request, reply::Reply};

/// A chat model. Tasks call [`ask`](Self::ask); a provider writes the other two methods.
pub trait Chat: Send + Sync {
    /// Which model this is.
    fn model(&self) -> Model;

    /// Makes one call on behalf of `trial`, and leaves retries to the runner, so that every attempt
    /// is in the history. The [kind](trialrun::ErrorKind) of an error tells the runner what to do.
    fn reply<C: Send + Sync>(
        &self,
        trial: &Trial<C>,
        request: &Request,
    ) -> impl Future<Output = Result<Reply, Error>> + Send;

    /// Gets a reply to a [`Request`], or to the text of one user message, and reports its usage to
    /// `trial`. Reasoning is taken out of the text, and kept as the attempt's `reasoning` annotation.
    /// A reply with nothing in it is a permanent error, whose usage still counts.
    fn ask<C: Send + Sync>(
        &self,
        trial: &Trial<C>,
        request: impl Into<Request>,
    ) -> impl Future<Output = Result<Reply, Error>> + Send {
        let request = request.into();
        async move {
            let mut reply = self.reply(trial, &request).await?;
            trial.report(reply.spent());
            reply.separate_reasoning();
            if let Some(reasoning) = &reply.message.reasoning {
                trial.annotate("reasoning", reasoning);
            }
            reply.require_content()?;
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
