//! Stopping a run whose script or `.env` is edited, before it counts a trial of the new text.
//!
//! The same goes for a file in git that the target names, such as a prompt, if the first attempt left
//! it alone. The journal takes any other file that changes during a run to be written by that run.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use parking_lot::Mutex;
use trialrun::{Error, Evaluator, Item, Json, Metric, Trial};

use crate::{
    Settings, git,
    program_files::{Files, read_small},
    real_text::RealChecks,
};

/// The scripts of a run, as they were at its start.
#[derive(Default)]
pub(crate) struct Scripts {
    pub of_targets: Watched,
    pub of_scorers: Watched,
}

/// Scripts by their paths from the config's folder.
#[derive(Default)]
pub(crate) struct Watched(BTreeMap<PathBuf, Script>);

type Read = dyn Fn(&Path) -> Option<String> + Send + Sync;

struct Script {
    path: PathBuf,
    text: String,
    /// Gives what counts of its text now.
    read: Box<Read>,
    state: Mutex<State>,
}

struct State {
    role: Role,
    /// Its length and modification time when it was last known to have its first text.
    metadata: Option<(u64, SystemTime)>,
}

/// What a file is to the run.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Input,
    Output,
    /// The end of the first attempt will tell.
    Unknown,
}

impl Scripts {
    /// There are none unless they `are_watched`.
    pub(crate) fn read(settings: &Settings, are_watched: bool) -> Self {
        if !are_watched {
            return Self::default();
        }
        let (folder, files) = (&settings.project.working_dir, &settings.files);
        let file = |name: &PathBuf, role| {
            Some((name.clone(), Script::new(folder.join(name), role, read_small)?))
        };
        let watch = |programs: Vec<&Files>| {
            let names = BTreeSet::from_iter(programs.into_iter().flat_map(|it| &it.scripts));
            Watched(names.into_iter().filter_map(|it| file(it, Role::Input)).collect())
        };
        let mut of_targets = watch(files.of_targets.iter().collect());
        let named = BTreeSet::from_iter(files.of_targets.iter().flat_map(|it| &it.all));
        let others = Vec::from_iter(named.into_iter().filter(|it| !of_targets.0.contains_key(*it)));
        let tracked = git::tracked_among(folder, &others);
        of_targets.0.extend(tracked.iter().filter_map(|it| file(it, Role::Unknown)));
        // A command may load its variables again for each attempt.
        if settings.targets().iter().any(|it| it.config.target.command.is_some()) {
            for path in settings.env_files() {
                let read = settings.plain_variables();
                let read = move |it: &Path| it.exists().then(|| read(it));
                let script = Script::new(path.clone(), Role::Input, read);
                let name = folder.canonicalize().ok().and_then(|it| path.strip_prefix(it).ok());
                of_targets.0.extend(script.map(|it| (name.unwrap_or(&path).into(), it)));
            }
        }
        Self { of_targets, of_scorers: watch(files.of_scorers.values().collect()) }
    }
}

impl Watched {
    /// The text that the script `name` had at the start, if it is one of these.
    pub(crate) fn text(&self, name: &Path) -> Option<&str> {
        self.0.get(name).map(|script| &*script.text)
    }

    /// The result of `step`, or a fatal error if a script has been edited by its end.
    pub(crate) async fn unedited<T>(
        &self,
        step: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let result = step.await;
        let Some((name, _)) = self.0.iter().find(|it| it.1.is_edited()) else { return result };
        Err(Error::fatal(format!(
            "{} was edited during the run, so its trials would not all test the same thing. Undo \
             the edit, start a new run or, if the edit cannot affect a result or is the target's own, \
             give --accept-changed-files",
            name.display()
        )))
    }
}

impl Script {
    fn new(
        path: PathBuf,
        role: Role,
        read: impl Fn(&Path) -> Option<String> + Send + Sync + 'static,
    ) -> Option<Self> {
        let state = Mutex::new(State { role, metadata: metadata_of(&path) });
        Some(Self { text: read(&path)?, path, read: Box::new(read), state })
    }

    /// One that is gone, as after `git clean`, cannot have run with another text.
    fn is_edited(&self) -> bool {
        let state = &mut *self.state.lock();
        let now = metadata_of(&self.path);
        let was_written = now != state.metadata;
        if state.role == Role::Unknown {
            state.role = if was_written { Role::Output } else { Role::Input };
        }
        if !was_written || state.role == Role::Output {
            return false;
        }
        let is_edited = (self.read)(&self.path).is_some_and(|it| it != self.text);
        if !is_edited {
            state.metadata = now;
        }
        is_edited
    }
}

fn metadata_of(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// Checks whose grades count only while the scripts of their scorers are as they were.
pub(crate) struct UneditedChecks {
    pub checks: RealChecks,
    pub scripts: Arc<Scripts>,
}

impl Evaluator<Json, Json> for UneditedChecks {
    async fn evaluate(
        &self,
        trial: Trial<Json>,
        output: &Json,
        item: &Item<Json, Json>,
    ) -> Result<Vec<Metric>, Error> {
        self.scripts.of_scorers.unedited(self.checks.evaluate(trial, output, item)).await
    }
}
