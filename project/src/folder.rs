//! The folder that holds one run.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
};

use trialrun::{
    Json, Outcome, artifact,
    journal::{Journal, JournalError, Recording},
    summary::file_name,
};

use crate::{Error, Project, Result, Settings, text::shell_word};

/// Where runs go by default.
pub(crate) const HOME: &str = ".trialrun";

/// The folder that holds one run: its journal, its outcome and how it was started.
#[derive(Clone, Debug)]
pub struct RunFolder(PathBuf);

impl RunFolder {
    /// The folder at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// `.trialrun/<run ID>`, or a folder inside that for a shard.
    pub fn default_for(project: &Project) -> Self {
        // A run ID may be any text, such as the name of a branch.
        let name = file_name(&project.run_id);
        let shard = project.overrides.shard.map(|it| format!("shard-{}-of-{}", it.index, it.count));
        Self([HOME.into(), name].into_iter().chain(shard).collect())
    }

    /// The run that [`find`](Self::find) gives, which must have a journal.
    pub fn open(name: impl Into<PathBuf>) -> Result<Self> {
        let folder = Self::find(name.into())?;
        if folder.journal().exists() {
            return Ok(folder);
        }
        Err(Error::Invalid(format!(
            "{} holds no run: it has no journal.jsonl",
            shell_word(&folder.0)
        )))
    }

    /// The outcome of a finished run, from its folder or from an artifact file.
    pub fn read_outcome(path: &Path) -> Result<Outcome<Json, Json>> {
        let folder = Self::new(path);
        if path.is_file() {
            Ok(artifact::load(path)?)
        } else if !folder.journal().exists() && folder.artifact().exists() {
            Ok(artifact::load(folder.artifact())?)
        } else {
            // The journal is preferred, since large outputs then stay on disk.
            Ok(Self::open(path)?.recording()?.into_outcome()?)
        }
    }

    /// The same, or what has finished so far. Reading a run that is going on does not disturb it.
    pub fn read_so_far(path: &Path) -> Result<Outcome<Json, Json>> {
        match Self::new(path) {
            folder if folder.journal().exists() => Ok(folder.recording()?.into_outcome_so_far()),
            _ => Self::read_outcome(path),
        }
    }

    /// The outcome of a finished run, with what it measured and its seed. Release 0.1 kept those in the journal only.
    pub fn read_with_conditions(path: &Path) -> Result<Outcome<Json, Json>> {
        let mut outcome = Self::read_outcome(path)?;
        if outcome.result.conditions.settings.is_empty()
            && let Ok(recording) = Self::new(path).recording()
        {
            (outcome.result.conditions, outcome.result.seed) =
                (recording.conditions(), recording.seed());
        }
        Ok(outcome)
    }

    /// `variants/NAME`, which gets the artifact and the report of one variant at the end.
    pub fn variant(&self, name: &str) -> Self {
        Self(self.0.join("variants").join(file_name(name)))
    }

    /// The path of a variant's report from the report of its run.
    pub fn link_to_variant(name: &str) -> PathBuf {
        Self::new("").variant(name).report()
    }

    /// The path of the folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// `journal.jsonl`, which is written as the run goes.
    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    /// `outcome.json`, which is written at the end.
    pub fn artifact(&self) -> PathBuf {
        self.0.join("outcome.json")
    }

    /// `command.json`, the stored [`Project`].
    pub fn project_file(&self) -> PathBuf {
        self.0.join("command.json")
    }

    /// `report.html`, which is written at the end.
    pub fn report(&self) -> PathBuf {
        self.0.join("report.html")
    }

    /// `worker.log`, which exists if a worker printed anything besides its replies.
    pub fn worker_log(&self) -> PathBuf {
        self.0.join("worker.log")
    }

    /// Reads the journal, finished or not.
    pub fn recording(&self) -> Result<Recording> {
        Ok(Recording::open(self.journal())?)
    }

    pub(crate) fn finished_recording(&self) -> Result<Recording> {
        let unfinished = JournalError::Unfinished { journal: self.journal().display().to_string() };
        Ok(Some(self.recording()?).filter(Recording::is_finished).ok_or(unfinished)?)
    }

    pub(crate) fn project(&self) -> Result<Project> {
        let path = self.project_file();
        let project = fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?));
        project.map_err(Error::cannot(format!("read {}", path.display())))
    }

    /// The journal to continue, unless there is none or it holds nothing worth keeping.
    pub(crate) fn journal_to_resume(&self) -> Option<Journal> {
        (self.journal().exists() && !self.is_blank()).then(|| Journal::resume(self.journal()))
    }

    /// Whether a run began here, but recorded nothing worth keeping.
    fn is_blank(&self) -> bool {
        !self.artifact().exists()
            && match Recording::open(self.journal()) {
                Ok(recording) => recording.is_blank(),
                Err(error) => matches!(error, JournalError::NotBegun { .. }),
            }
    }

    /// Makes the folder, and has git ignore it if it is in the usual place.
    pub(crate) fn create(&self) -> Result<()> {
        let action = format!("create {}", shell_word(&self.0));
        fs::create_dir_all(&self.0).map_err(Error::cannot(action))?;
        let home = self.0.ancestors().find(|path| path.ends_with(HOME));
        if let Some(ignore) = home.map(|home| home.join(".gitignore")).filter(|it| !it.exists()) {
            let action = format!("write {}", ignore.display());
            fs::write(ignore, "*\n").map_err(Error::cannot(action))?;
        }
        Ok(())
    }

    /// Makes the folder and keeps other runs out of it. This comes before any change to its files.
    pub(crate) fn lock(&self) -> Result<Lock> {
        self.create()?;
        let action = format!("open {}", shell_word(&self.0));
        let folder = File::open(&self.0).map_err(Error::cannot(action))?;
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) => Err(Error::FolderInUse(self.0.clone())),
            // Some network file systems lock only files. The journal's own lock still holds there.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Lock(folder)),
        }
    }

    /// Prepares the locked folder for a new run, unless it holds one that is worth keeping.
    pub(crate) fn claim(&self, settings: &Settings) -> Result<Journal> {
        if (self.journal().exists() || self.artifact().exists()) && !self.is_blank() {
            return Err(Error::FolderTaken(self.0.clone()));
        }
        self.empty_journal()?;
        let project = settings.redactor.project(&settings.project);
        let project = serde_json::to_string_pretty(&project).map_err(Error::invalid)?;
        artifact::replace_file(self.project_file(), |file| writeln!(file, "{project}"))?;
        Ok(Journal::create_or_resume(self.journal()))
    }

    /// Whether the last run here has [emptied](Self::empty_journal) its journal.
    pub(crate) fn has_emptied_journal(&self) -> bool {
        self.journal().metadata().is_ok_and(|it| it.len() == 0)
    }

    /// Drops all that the journal holds, if there is one, so that the run starts afresh.
    pub(crate) fn empty_journal(&self) -> Result<()> {
        let Ok(journal) = File::options().write(true).open(self.journal()) else { return Ok(()) };
        if let Err(TryLockError::WouldBlock) = journal.try_lock() {
            return Err(Error::FolderInUse(self.0.clone()));
        }
        let action = format!("empty the journal in {}", shell_word(&self.0));
        let emptied = journal.set_len(0).map_err(Error::cannot(action));
        drop(Lock(journal));
        emptied
    }

    /// Deletes the artifacts and the reports, which a journal that goes on has outdated.
    pub(crate) fn remove_verdict(&self, variants: &[String]) {
        let folders = [self.clone()].into_iter().chain(variants.iter().map(|it| self.variant(it)));
        for path in
            folders.flat_map(|folder| [folder.entry_file(), folder.artifact(), folder.report()])
        {
            let _ = fs::remove_file(path);
        }
    }

    /// Undoes a [`claim`](Self::claim) for a run that was refused before it began.
    pub(crate) fn release(&self) {
        if !self.journal().exists() {
            let _ = fs::remove_file(self.project_file()).and_then(|()| fs::remove_dir(&self.0));
        }
    }
}

/// Holds the lock on a folder or a file until it is dropped.
pub(crate) struct Lock(File);

impl Drop for Lock {
    /// A child that is being spawned holds a copy of the descriptor, so closing is not enough.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
