//! The address and keys of a project.

use std::{env, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::api::Api;
use crate::http::{Server, SetupError, required};

/// A Langfuse project, or none. Clones share their connections.
#[derive(Clone, Debug)]
#[must_use]
pub struct Langfuse(pub(super) Option<Api>);

impl Langfuse {
    /// The environment variable that holds the public key.
    pub const PUBLIC_KEY: &str = "LANGFUSE_PUBLIC_KEY";
    /// The environment variable that holds the secret key.
    pub const SECRET_KEY: &str = "LANGFUSE_SECRET_KEY";

    /// The project whose keys are in the environment, at `LANGFUSE_BASE_URL` or else `LANGFUSE_HOST`.
    /// With neither key set, it is [`disabled`](Self::disabled). There is no default host.
    pub fn from_env() -> Result<Self, SetupError> {
        Self::from_variables(None, |name| env::var(name).ok())
    }

    /// [`from_env`](Self::from_env), at `url`.
    pub fn from_env_at(url: &str) -> Result<Self, SetupError> {
        Self::from_variables(Some(url), |name| env::var(name).ok())
    }

    /// The same, with `value_of` in place of the environment.
    pub fn from_variables(
        url: Option<&str>,
        value_of: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SetupError> {
        let variable = |name| required(name, value_of(name));
        let host = |unset| variable("LANGFUSE_HOST").or(Err(unset));
        let url =
            url.map_or_else(|| variable("LANGFUSE_BASE_URL").or_else(host), |it| Ok(it.into()));
        match (variable(Self::PUBLIC_KEY), variable(Self::SECRET_KEY)) {
            (Err(_), Err(_)) => Ok(Self::disabled()),
            (public, secret) => Self::new(&url?, &public?, &secret?),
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
        if let Some(api) = &mut self.0 {
            api.server.timeout = timeout;
        }
        self
    }
}
