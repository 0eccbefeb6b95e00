//! Listing runs, and finding one by its ID.
//!
//! Each folder keeps its line of the list in `entry.json`, so that a list reads no outcome.

use std::{
    cmp::Reverse,
    env, fs, io, iter,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use trialrun::{Decision, Json, Outcome, Timestamp, summary::file_name};

use crate::{Error, Project, Result, RunFolder, folder::HOME, text::shell_word};

/// The name that stands for the run which started last.
const LATEST: &str = "latest";

/// One line of the list of runs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Entry {
    /// Its folder, as it was found.
    #[serde(default)]
    pub folder: PathBuf,
    /// The ID of the run.
    pub id: String,
    /// When it started.
    pub started_at: Timestamp,
    /// The name of the experiment.
    pub name: String,
    /// `None` until it has finished.
    pub verdict: Option<Decision>,
    /// Its pass rate or its mean, by the gate that decided. With variants, it is that of the best,
    /// or of the worst if the run failed.
    pub score: Option<f64>,
    /// Whether `score` is a mean.
    pub is_mean: bool,
    /// Whether it ran only some of the cases, as with `--limit`.
    pub is_partial: bool,
    /// What it has cost, judges included.
    pub cost: f64,
    /// The git commit that was checked out when it began.
    pub commit: Option<String>,
}

impl Entry {
    fn of(outcome: &Outcome<Json, Json>, project: Option<Project>) -> Self {
        let (run, scoring) = (&outcome.result, outcome.scoring());
        let ranked = run.ranking().map_or(&[][..], |it| &it.variants);
        let shown = if run.decision() == Decision::Failed { ranked.last() } else { ranked.first() };
        let shown = shown.and_then(|it| outcome.variant(&it.name)).unwrap_or(outcome);
        let score = scoring.score(shown.items());
        Self {
            folder: PathBuf::new(),
            id: run.run_id.clone(),
            started_at: run.started_at,
            name: run.experiment.clone(),
            verdict: run.unfinished.is_none().then(|| run.decision()),
            score: score.value(),
            is_mean: score.is_mean,
            cost: outcome.parts().iter().map(|part| part.result.usage().cost).sum(),
            is_partial: project.as_ref().is_some_and(|it| !it.overrides.takes_all_cases()),
            commit: project.and_then(|it| it.commit),
        }
    }
}

/// The nearest `.trialrun`: in the current folder, or above it.
fn home() -> PathBuf {
    let depth = env::current_dir().map_or(1, |folder| folder.ancestors().count());
    let places = iter::successors(Some(HOME.into()), |it| Some(Path::new("..").join(it)));
    places.take(depth).find(|it| it.is_dir()).unwrap_or(HOME.into())
}

impl RunFolder {
    /// Lets the list find a run that is outside `.trialrun`, if the current folder has one. Otherwise
    /// `latest` would stand for an older run.
    pub(crate) fn link_from_home(&self) -> io::Result<()> {
        let (home, path) = (Path::new(HOME).canonicalize()?, self.path().canonicalize()?);
        if !path.starts_with(&home) {
            let links = home.join(".elsewhere");
            fs::create_dir_all(&links)?;
            symlink(&path, links.join(file_name(&path.to_string_lossy())))?;
        }
        Ok(())
    }

    /// The runs in `.trialrun`, or else in `folder`, from the newest. Each shard has its own line.
    pub fn list(folder: Option<&Path>) -> Vec<Entry> {
        let folders_in =
            |path: &Path| fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path());
        let mut entries = Vec::new();
        for path in folders_in(&folder.map_or_else(home, Into::into)) {
            match Self::new(&path).entry() {
                Some(entry) => entries.push(entry),
                None => entries.extend(folders_in(&path).filter_map(|it| Self::new(it).entry())),
            }
        }
        entries.sort_by_cached_key(|it| {
            Reverse((it.started_at, it.verdict.is_some(), it.folder.clone()))
        });
        entries
    }

    /// The run that `name` stands for: a path that exists, or else the ID of a run in `.trialrun`, or
    /// `latest`. Any other name is taken for a path.
    pub fn find(name: impl AsRef<Path>) -> Result<Self> {
        let given = Self::new(name.as_ref());
        let is_run = |it: &Self| it.journal().exists() || it.artifact().exists();
        let Some(name) =
            given.path().to_str().filter(|_| !is_run(&given) && !given.path().is_file())
        else {
            return Ok(given);
        };
        // The name is also tried as it stands, because the list shows a shard as `ID/shard-1-of-2`.
        let home = home();
        let mut usual = [&file_name(name), name].map(|it| Self::new(home.join(it))).into_iter();
        if let Some(usual) = usual.find(|it| name != LATEST && is_run(it)) {
            return Ok(usual);
        }
        let mut runs =
            Self::list(Some(&home)).into_iter().filter(|it| name == LATEST || it.id == name);
        match (runs.next(), runs.next()) {
            (None, _) if name == LATEST => Err(Error::Invalid(format!("{HOME} holds no run yet"))),
            (Some(one), Some(other)) if name != LATEST => Err(Error::Invalid(format!(
                "several folders hold a run {name:?}, such as {} and {}; give one of them",
                one.folder.display(),
                other.folder.display()
            ))),
            (found, _) => Ok(found.map_or(given, |entry| Self::new(entry.folder))),
        }
    }

    /// As [`find`](Self::find), for the base of a comparison. If `latest` could be a run that did not
    /// pass against its own base, the same command would pass the second time.
    pub(crate) fn find_base(name: &Path) -> Result<Self> {
        let found = Self::find(name)?;
        let is_latest = name == Path::new(LATEST) && found.path() != name;
        let has_passed = || found.entry().is_some_and(|it| it.verdict == Some(Decision::Passed));
        match found.project().ok().and_then(|it| it.overrides.gates.against) {
            Some(base) if is_latest && !has_passed() => Err(Error::Invalid(format!(
                "the latest run did not pass against its own base, so it may hold a regression. Give \
                 --against {} to keep that base, or --against {} to accept the latest run",
                shell_word(&base),
                shell_word(found.path())
            ))),
            _ => Ok(found),
        }
    }

    pub(crate) fn entry_file(&self) -> PathBuf {
        self.path().join("entry.json")
    }

    /// A run with no entry is read whole: it is unfinished, or release 0.1 wrote it.
    fn entry(&self) -> Option<Entry> {
        let stored =
            fs::read(self.entry_file()).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let read = || self.journal().exists().then(|| Self::read_so_far(self.path()).ok())?;
        let entry = stored.or_else(|| Some(self.write_entry(&read()?)))?;
        Some(Entry { folder: self.path().read_link().unwrap_or(self.path().into()), ..entry })
    }

    /// Gives the entry of `outcome`, and keeps it if the run is over.
    pub(crate) fn write_entry(&self, outcome: &Outcome<Json, Json>) -> Entry {
        let entry = Entry::of(outcome, self.project().ok());
        if entry.verdict.is_some() && self.artifact().exists() {
            // It only saves time, so a folder that cannot be written is no error.
            let _ = serde_json::to_vec(&entry).map(|json| fs::write(self.entry_file(), json));
        }
        entry
    }
}
