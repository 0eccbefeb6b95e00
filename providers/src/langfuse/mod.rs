//! Cases from Langfuse datasets, and traces and scores back to Langfuse.
//!
//! ```no_run
//! use trialrun::{Experiment, Options};
//! use trialrun_providers::langfuse::Langfuse;
//!
//! let dataset = Langfuse::from_env()?.dataset::<String, String>("capitals");
//! let experiment = Experiment::new("geography", dataset.clone())
//!     .task(async |trial| Ok(format!("the capital of {}", trial.case().input)))
//!     .check("correct", |case, answer| case.expected.as_ref() == Some(answer));
//! let outcome = dataset.publisher().attach(experiment).run_blocking(Options::new("nightly", 8))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod api;
mod dataset;
mod destination;
mod publisher;
mod scope;
mod score;
mod sink;
mod span;

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

use self::api::Api;
pub use self::{
    dataset::{Dataset, DatasetItem},
    publisher::{Link, Publisher, Shown},
};
pub use crate::http::SetupError;
use crate::http::{Server, variable};

/// A Langfuse project, or none. Clones share their connections.
#[derive(Clone, Debug)]
#[must_use]
pub struct Langfuse(Option<Api>);

impl Langfuse {
    /// The environment variable that holds the public key.
    pub const PUBLIC_KEY: &str = "LANGFUSE_PUBLIC_KEY";
    /// The environment variable that holds the secret key.
    pub const SECRET_KEY: &str = "LANGFUSE_SECRET_KEY";

    /// The project whose keys are in the environment, at `LANGFUSE_BASE_URL` or else `LANGFUSE_HOST`.
    /// With neither key set, it is [`disabled`](Self::disabled). There is no default host.
    pub fn from_env() -> Result<Self, SetupError> {
        Self::with_env_keys(|| {
            variable("LANGFUSE_BASE_URL").or_else(|unset| variable("LANGFUSE_HOST").or(Err(unset)))
        })
    }

    /// [`from_env`](Self::from_env), at `url`.
    pub fn from_env_at(url: &str) -> Result<Self, SetupError> {
        Self::with_env_keys(|| Ok(url.into()))
    }

    fn with_env_keys(url: impl FnOnce() -> Result<String, SetupError>) -> Result<Self, SetupError> {
        match (variable(Self::PUBLIC_KEY), variable(Self::SECRET_KEY)) {
            (Err(_), Err(_)) => Ok(Self::disabled()),
            (public, secret) => Self::new(&url()?, &public?, &secret?),
        }
    }

    /// The project with these keys at `url`.
    pub fn new(url: &str, public_key: &str, secret_key: &str) -> Result<Self, SetupError> {
        let (public, secret) = (public_key.trim(), secret_key.trim());
        let token = BASE64_STANDARD.encode(format!("{public}:{secret}"));
        let mut server = Server::new(url, Duration::from_secs(30))?;
        server.authorize(&format!("Basic {token}"), &[&token, secret, public])?;
        Ok(Self(Some(Api::new(server))))
    }

    /// No project: publishers send nothing, and datasets cannot be loaded.
    pub fn disabled() -> Self {
        Self(None)
    }

    /// Whether there is a project.
    pub fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    /// Gives each request this long. The default is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.iter_mut().for_each(|api| api.server.timeout = timeout);
        self
    }
}

/// The first `digits` hex digits of the SHA-256 of `parts` as compact JSON.
fn id_of(parts: serde_json::Value, digits: usize) -> String {
    format!("{:x}", Sha256::digest(parts.to_string()))[..digits].into()
}

/// `text`, cut to about `limit` bytes.
fn clip(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        let whole = text.len();
        text.truncate(text.floor_char_boundary(limit));
        text += &format!("… (cut from {whole} bytes)");
    }
    text
}

/// `time` as Langfuse takes it: to the millisecond, with a `Z`.
fn utc(time: trialrun::Timestamp) -> String {
    let millis = jiff::Timestamp::from_millisecond((time.0 / 1_000_000) as i64);
    format!("{:.3}", millis.unwrap_or_default())
}
