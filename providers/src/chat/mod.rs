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

mod blame;
mod conversation;
mod errors;
mod history;
mod judge;
mod message;
mod model;
mod openai;
mod reply;
mod verdict;
mod wire;

pub use self::{
    judge::Judge,
    message::{Message, Request, Role, Schema, Tool, ToolCall},
    model::{Chat, Model},
    openai::OpenAi,
    reply::Reply,
    wire::Price,
};
pub use crate::http::SetupError;
