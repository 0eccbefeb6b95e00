//! A project whose config has been parsed, with the defaults and overrides applied.

use std::{
    num::NonZero,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use trialrun::minutes;

use crate::{
    Error, Project, Redactor, Result,
    config::{Argv, CasesConfig, Config, ConfigKey},
    credentials,
};

const DEFAULT_TIMEOUT: Duration = minutes(10);
const DEFAULT_CHAT_CONCURRENCY: u32 = 8;

pub(crate) struct Settings {
    pub project: Project,
    pub config: Config,
    pub redactor: Redactor,
}

impl Settings {
    pub(crate) fn new(project: Project) -> Result<Self> {
        let mut config = Config::default();
        match &project.config {
            Some(file) => {
                config = file.parse().map_err(|error| {
                    let mut secrets = credentials::of(&config, &project.working_dir);
                    secrets.extend(credentials::in_text(&file.text));
                    Redactor::new(secrets, &config).run_error(error)
                })?
            }
            None if project.command.is_empty() => {
                return Err(Error::invalid("the command is empty"));
            }
            None => config.target.command = Some(Argv(project.command.clone())),
        }
        let mut secrets = credentials::of(&config, &project.working_dir);
        // What was secret in a run stays so when it is scored with another config.
        if let Some(file) = project.original.as_ref().and_then(|it| it.config.as_ref()) {
            secrets.extend(credentials::of(&file.parse()?, &project.working_dir));
        }
        Ok(Self { redactor: Redactor::new(secrets, &config), project, config })
    }

    /// A top-level key of the config, for errors to point at.
    pub(crate) fn key(&self, name: &str) -> ConfigKey {
        ConfigKey::new(self.project.config.clone(), name)
    }

    pub(crate) fn name(&self) -> String {
        let file = match &self.project.config {
            Some(config) => config.path.file_stem(),
            None => Path::new(&self.project.command[0]).file_name(),
        };
        let default: String =
            file.map_or("experiment".into(), |name| name.to_string_lossy().into());
        self.redactor.text(self.config.name.as_ref().unwrap_or(&default))
    }

    pub(crate) fn case_file(&self) -> Option<PathBuf> {
        let Some(CasesConfig::File(path)) = &self.config.cases else { return None };
        Some(self.project.working_dir.join(path))
    }

    pub(crate) fn exit_status_is_the_result(&self) -> bool {
        self.config.target.command.is_some() && self.config.check.is_empty()
    }

    pub(crate) fn trials(&self) -> u32 {
        self.project.overrides.trials.or(self.config.trials).map_or(1, NonZero::get)
    }

    pub(crate) fn concurrency(&self) -> u32 {
        match self.project.overrides.concurrency.or(self.config.concurrency) {
            Some(given) => given.get(),
            // Copies of a test that was not written for it may share files or ports.
            None if self.project.config.is_none() => 1,
            None if self.config.target.url.is_some() => DEFAULT_CHAT_CONCURRENCY,
            None => thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
        }
    }

    pub(crate) fn timeout(&self) -> Result<Duration> {
        match self.project.overrides.timeout {
            Some(span) => Ok(span.0),
            None => self.key("timeout").timeout(self.config.timeout, DEFAULT_TIMEOUT),
        }
    }
}
