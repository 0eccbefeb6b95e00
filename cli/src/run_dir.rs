//! The folder that holds one run.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use trialrun::{
    Json, Outcome, artifact,
    journal::{Journal, JournalError, Recording},
};

use crate::{recipe::Recipe, terminal::path_word, wiring::Setup};

/// Where runs go by default.
const HOME: &str = ".trialrun";

pub(crate) struct RunDir(pub PathBuf);

impl RunDir {
    /// The default folder. A run ID may be any text, such as the name of a branch.
    pub(crate) fn of(recipe: &Recipe) -> Self {
        let is_safe = |c: char| c.is_alphanumeric() || "-_.+@=,".contains(c);
        let name = recipe.run_id.replace(|c| !is_safe(c), "_");
        let name = if matches!(&*name, "." | "..") { name.replace('.', "_") } else { name };
        let mut path = Path::new(HOME).join(name);
        path.extend(recipe.flags.shard.map(|it| format!("shard-{}-of-{}", it.index, it.count)));
        Self(path)
    }

    /// A folder that has a journal.
    pub(crate) fn existing(path: PathBuf) -> Result<Self> {
        let dir = Self(path);
        if !dir.journal().exists() {
            let by_id = Self(Path::new(HOME).join(&dir.0));
            let hint =
                by_id.journal().exists().then(|| format!("; did you mean {}?", by_id.word()));
            anyhow::bail!(
                "{} holds no run: it has no journal.jsonl{}",
                dir.word(),
                hint.unwrap_or_default()
            );
        }
        Ok(dir)
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    pub(crate) fn artifact(&self) -> PathBuf {
        self.0.join("outcome.json")
    }

    pub(crate) fn recipe_file(&self) -> PathBuf {
        self.0.join("command.json")
    }

    pub(crate) fn report(&self) -> PathBuf {
        self.0.join("report.html")
    }

    pub(crate) fn worker_log(&self) -> PathBuf {
        self.0.join("worker.log")
    }

    /// The path, for a command that the user can paste.
    pub(crate) fn word(&self) -> String {
        path_word(&self.0)
    }

    pub(crate) fn recording(&self) -> Result<Recording> {
        Ok(Recording::open(self.journal())?)
    }

    pub(crate) fn recipe(&self) -> Result<Recipe> {
        let path = self.recipe_file();
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Whether a run began here, but left nothing to keep.
    pub(crate) fn is_blank(&self) -> bool {
        !self.artifact().exists()
            && match Recording::open(self.journal()) {
                Ok(recording) => recording.is_blank(),
                Err(error) => matches!(error, JournalError::NotBegun { .. }),
            }
    }

    /// Makes the folder ready for a new run, and gives its journal. One that holds a run with
    /// anything to keep is refused.
    pub(crate) fn claim(&self, setup: &Setup) -> Result<Journal> {
        let dir = self.word();
        // The lock keeps a run that has only just begun from being taken for an abandoned one.
        let old = File::options().write(true).open(self.journal()).ok();
        let is_in_use = |file: &File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        ensure!(!old.as_ref().is_some_and(is_in_use), "{dir} is in use by another run");
        ensure!(
            !self.journal().exists() && !self.artifact().exists() || self.is_blank(),
            "{dir} already holds a run; choose another --out or --run-id, or continue that run \
             with: trialrun resume {dir}"
        );
        if let Some(old) = &old {
            old.set_len(0).with_context(|| format!("cannot empty the journal in {dir}"))?;
        }
        fs::create_dir_all(&self.0).with_context(|| format!("cannot create {dir}"))?;
        let is_home =
            |path: &&Path| path.components().next_back() == Some(Component::Normal(HOME.as_ref()));
        let ignore = self.0.ancestors().find(is_home).map(|home| home.join(".gitignore"));
        if let Some(ignore) = ignore.filter(|ignore| !ignore.exists()) {
            fs::write(&ignore, "*\n")
                .with_context(|| format!("cannot write {}", ignore.display()))?;
        }
        let recipe = serde_json::to_string_pretty(&setup.recipe)?;
        let recipe = setup.secrets.text(&recipe);
        artifact::replace_file(self.recipe_file(), |file| writeln!(file, "{recipe}"))?;
        let journal = if old.is_some() { Journal::resume } else { Journal::create };
        Ok(journal(self.journal()))
    }

    /// Undoes a [`claim`](Self::claim) for a run that was refused before it began.
    pub(crate) fn release(&self) {
        if !self.journal().exists() {
            let _ = fs::remove_file(self.recipe_file()).and_then(|()| fs::remove_dir(&self.0));
        }
    }

    /// The outcome of a finished run. The journal serves best, since outputs stay in it.
    pub(crate) fn outcome(path: &Path) -> Result<Outcome<Json, Json>> {
        let dir = Self(path.into());
        if path.is_file() {
            Ok(artifact::load(path)?)
        } else if !dir.journal().exists() && dir.artifact().exists() {
            Ok(artifact::load(dir.artifact())?)
        } else {
            Ok(Self::existing(dir.0)?.recording()?.into_outcome()?)
        }
    }
}
