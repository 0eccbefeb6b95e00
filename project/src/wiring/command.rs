//! Commands: arguments that may be templates, and the program that they start.

use std::{collections::BTreeMap, path::PathBuf};

use trialrun_providers::{
    process::{AttemptDirs, Program},
    template::{Template, TemplateError},
};

use crate::{
    Redactor, Result, RunFolder, Settings,
    config::{Argv, ConfigKey, Text},
};

/// An argument of a command, or a message to a model.
pub(super) enum Part {
    Plain(String),
    Template(Template),
}

impl Part {
    /// The arguments of a bare command are never templates: the user's shell has made them.
    pub(super) fn of_command(
        argv: &Argv,
        key: &ConfigKey,
        settings: &Settings,
    ) -> Result<Vec<Self>> {
        let part = |word: &String| {
            if settings.project.config.is_some() && (word.contains("{{") || word.contains("{%")) {
                return key.locate(settings.template(word)).map(Self::Template);
            }
            Ok(Self::Plain(word.clone()))
        };
        argv.0.iter().map(part).collect()
    }

    pub(super) fn template(&self) -> Option<&Template> {
        if let Self::Template(template) = self { Some(template) } else { None }
    }

    pub(super) fn render_all(
        parts: &[Self],
        render: impl Fn(&Template) -> Result<String, TemplateError>,
    ) -> Result<Vec<String>, TemplateError> {
        let text = |part: &Self| match part {
            Self::Plain(text) => Ok(text.clone()),
            Self::Template(template) => render(template),
        };
        parts.iter().map(text).collect()
    }
}

/// The folders and variables with which a target or a scorer starts.
pub(super) struct Launcher {
    working_dir: PathBuf,
    /// Long outputs wait in the run's folder, since the temporary one may be memory, or read-only.
    spill_dir: PathBuf,
    env: BTreeMap<String, Text>,
    redactor: Redactor,
    attempt_dirs: AttemptDirs,
}

impl Launcher {
    pub(super) fn new(
        settings: &Settings,
        folder: &RunFolder,
        mut env: BTreeMap<String, Text>,
    ) -> Self {
        for (name, value) in settings.added_variables.clone() {
            env.entry(name).or_insert(Text(value));
        }
        env.extend(settings.variant.clone().map(|name| ("TRIALRUN_VARIANT".into(), Text(name))));
        Self {
            working_dir: settings.project.working_dir.clone(),
            spill_dir: folder.path().into(),
            env,
            redactor: settings.redactor.clone(),
            attempt_dirs: settings.attempt_dirs.clone(),
        }
    }

    pub(super) fn program(&self, words: &[String]) -> Program {
        let redactor = self.redactor.clone();
        let program = Program::new(&words[0]).args(&words[1..]).redact(move |it| redactor.text(it));
        let program = program.current_dir(&self.working_dir).spill_dir(&self.spill_dir);
        let program = program.attempt_dirs(&self.attempt_dirs);
        self.env.iter().fold(program, |program, (name, value)| program.env(name, &value.0))
    }
}
