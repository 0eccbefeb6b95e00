//! How a run was started: what `resume`, `score` and `merge` need besides its journal.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::{
    args::{Flags, Run},
    config::{ConfigFile, DEFAULT_CONFIG},
};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Recipe {
    pub run_id: String,
    /// The target's working folder, from which paths start.
    pub folder: PathBuf,
    pub config: Option<ConfigFile>,
    /// What is run if there is no config.
    pub command: Vec<String>,
    pub flags: Flags,
    /// Where the outputs came from, if not from the target.
    pub origin: Option<Origin>,
    /// The recipe under which the target ran, if this one only scores its outputs.
    pub ran: Option<Box<Recipe>>,
}

/// The job that makes a run from others, with their folders in full.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Origin {
    Score(PathBuf),
    Merge(Vec<PathBuf>),
}

impl Recipe {
    pub(crate) fn of(Run { config, command, run_id, flags, .. }: Run) -> Result<Self> {
        let run_id = run_id.unwrap_or_else(|| {
            let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
            format!("{now}-{:06x}", fastrand::u32(..1 << 24))
        });
        let recipe = Self {
            run_id,
            folder: env::current_dir()?,
            config: None,
            command,
            flags,
            origin: None,
            ran: None,
        };
        if !recipe.command.is_empty() {
            return Ok(recipe);
        }
        recipe.with_config(&config.unwrap_or(DEFAULT_CONFIG.into()))
    }

    /// With the config at `path`, or in that folder.
    pub(crate) fn with_config(self, path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(DEFAULT_CONFIG) } else { path.into() };
        let config = ConfigFile::read(&path)?;
        let folder = config.path.parent().unwrap_or(&self.folder).into();
        Ok(Self { folder, config: Some(config), ..self })
    }

    /// With the config as it is now. If that is gone, the copy serves, unless it lost a secret.
    pub(crate) fn refreshed(self) -> Result<Self> {
        match self.config.clone() {
            Some(ConfigFile { path, .. }) if path.exists() => self.with_config(&path),
            Some(ConfigFile { path, text }) if text.contains("[redacted]") => bail!(
                "{} is gone, and the run's copy of it lacks the secrets that it held; put it back",
                path.display()
            ),
            _ => Ok(self),
        }
    }
}
