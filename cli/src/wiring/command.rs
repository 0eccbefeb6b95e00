//! A command whose arguments are templates.

use std::{collections::BTreeMap, path::PathBuf, slice};

use anyhow::Result;
use trialrun_providers::{
    process::Program,
    template::{Template, TemplateError},
};

use super::Setup;
use crate::{
    config::{Argv, Place, Text},
    run_dir::RunDir,
};

#[derive(Clone)]
pub(super) struct CommandLine {
    words: Vec<Word>,
    folder: PathBuf,
    env: BTreeMap<String, Text>,
    run_dir: Option<PathBuf>,
}

#[derive(Clone)]
enum Word {
    Plain(String),
    Template(Template),
}

impl CommandLine {
    /// The words after `--` are never templates: they are as the user's shell made them.
    pub(super) fn new(setup: &Setup, argv: &Argv, place: &Place<'_>) -> Result<Self> {
        let word = |word: &String| {
            let has_tags = ["{{", "{%"].iter().any(|tag| word.contains(tag));
            match has_tags && setup.recipe.config.is_some() {
                true => place.blame(Template::new(word)).map(Word::Template),
                false => Ok(Word::Plain(word.clone())),
            }
        };
        let words = argv.0.iter().map(word).collect::<Result<_>>()?;
        Ok(Self { words, folder: setup.recipe.folder.clone(), env: BTreeMap::new(), run_dir: None })
    }

    pub(super) fn with_env(self, env: &BTreeMap<String, Text>) -> Self {
        Self { env: env.clone(), ..self }
    }

    /// Long outputs will wait in `dir`, since the temporary folder may be memory, or read-only.
    pub(super) fn for_run_in(self, dir: &RunDir) -> Self {
        Self { run_dir: Some(dir.0.clone()), ..self }
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.words.iter().filter_map(|word| match word {
            Word::Plain(_) => None,
            Word::Template(template) => Some(template),
        })
    }

    /// Finds that the program is missing, unless its name depends on the case.
    pub(super) fn verify(&self) -> Result<(), String> {
        let Word::Plain(name) = &self.words[0] else { return Ok(()) };
        self.program(slice::from_ref(name)).verify().map_err(|error| error.message().into())
    }

    pub(super) fn words(
        &self,
        render: impl Fn(&Template) -> Result<String, TemplateError>,
    ) -> Result<Vec<String>, TemplateError> {
        let word = |word: &Word| match word {
            Word::Plain(text) => Ok(text.clone()),
            Word::Template(template) => render(template),
        };
        self.words.iter().map(word).collect()
    }

    pub(super) fn program(&self, words: &[String]) -> Program {
        let program = Program::new(&words[0]).args(&words[1..]).current_dir(&self.folder);
        let program = self.run_dir.iter().fold(program, Program::spill_dir);
        self.env.iter().fold(program, |program, (name, value)| program.env(name, &value.0))
    }
}
