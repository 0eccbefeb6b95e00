//! A folder for each attempt, which its scorers also see.

use std::{
    collections::HashMap,
    fmt,
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use parking_lot::Mutex;
use trialrun::{AttemptStatus, Error, Event, Item, Progress, Trial};

use super::{program::Program, watchdog};

const PRIVATE: u32 = 0o700;
/// The time of modification that a new folder is given, from 1970. While it has that, it is empty.
/// This is any time long past that no tool would set.
const UNTOUCHED: Duration = Duration::from_secs(987_654_320);

/// An empty folder for each attempt of one run. Clones share them.
///
/// Give it to [each program](Program::attempt_dirs) of the run, and add its
/// [`observer`](Self::observer), which removes a folder once its trial is checked or waits for a
/// retry. If the attempt left files there, a scorer that comes later, as in a rescore, is unknown.
///
/// The folders are in the system's temporary folder or, if that cannot be written, in the program's
/// [`spill_dir`](Program::spill_dir). All are gone when the last clone is, or this process.
#[derive(Clone, Default)]
pub struct AttemptDirs(Arc<Mutex<Dirs>>);

#[derive(Default)]
struct Dirs {
    root: Option<PathBuf>,
    count: u64,
    /// By a trial's sequence: the number of its latest attempt, and that attempt's folder.
    in_use: HashMap<u32, (u32, PathBuf)>,
    /// Folders that were never used, under new names. Making and removing one costs several times
    /// as much as renaming it, which would slow quick trials.
    spare: Vec<PathBuf>,
}

impl AttemptDirs {
    /// The name of the [annotation](Trial::annotate) on an attempt that left files in its folder.
    pub const ANNOTATION: &str = "dir";

    /// Nothing is made until a program needs a folder.
    pub fn new() -> Self {
        Self::default()
    }

    /// For [`Experiment::observe`](trialrun::Experiment::observe).
    pub fn observer<C, O>(&self) -> impl FnMut(Event<'_, C, O>, Progress) + Send + use<C, O> {
        let dirs = self.clone();
        move |event, _| {
            if let Event::Finished(item) | Event::Parked(item, _) = event {
                dirs.0.lock().release(item);
            }
        }
    }

    /// Whether the attempt that gave the output of `item` left files, which are no longer there.
    pub(super) fn has_lost_files<C, O>(&self, item: &Item<C, O>) -> bool {
        let annotations = item.attempts().next_back().map(|last| last.annotations);
        annotations.into_iter().flatten().any(|(name, _)| name == Self::ANNOTATION)
            && !self.0.lock().in_use.contains_key(&item.sequence())
    }
}

impl Program {
    /// The folder of the attempt that `trial` is in, or is checking. It is made if there is none.
    pub(super) fn dir_of_attempt<C>(&self, trial: &Trial<C>) -> Result<Option<PathBuf>, Error> {
        let Some(AttemptDirs(dirs)) = &self.dirs else { return Ok(None) };
        let (mut dirs, sequence) = (dirs.lock(), trial.sequence());
        match dirs.in_use.get(&sequence) {
            Some((attempt, dir)) if *attempt == trial.attempt() => return Ok(Some(dir.clone())),
            Some((_, earlier)) => remove(earlier),
            None => {}
        }
        let failed = |error| Error::fatal(format!("cannot make a folder for an attempt: {error}"));
        let dir = dirs.make(&self.spill_dir).map_err(failed)?;
        dirs.in_use.insert(sequence, (trial.attempt(), dir.clone()));
        Ok(Some(dir))
    }
}

impl Dirs {
    fn make(&mut self, fallback: &Path) -> io::Result<PathBuf> {
        if let Some(dir) = self.spare.pop() {
            return Ok(dir);
        }
        if self.root.is_none() {
            let mut builder = tempfile::Builder::new();
            builder.prefix("trialrun-").permissions(Permissions::from_mode(PRIVATE));
            let root = builder.tempdir().or_else(|_| builder.tempdir_in(fallback))?.keep();
            watchdog::remove_at_exit(&root);
            self.root = Some(root);
        }
        let dir = self.next_name();
        create(&dir).map(|()| dir)
    }

    fn next_name(&mut self) -> PathBuf {
        self.count += 1;
        self.root.as_ref().expect("it is made first").join(format!("attempt-{}", self.count))
    }

    fn release<C, O>(&mut self, item: &Item<C, O>) {
        let Some((_, dir)) = self.in_use.remove(&item.sequence()) else { return };
        // After a timeout of the attempt or its checks, a worker may still be at work in the folder.
        let has_ended = match item.attempts().next_back().map(|last| last.status()) {
            Some(AttemptStatus::Failed) => true,
            Some(AttemptStatus::Succeeded) => item.failure().is_none(),
            _ => false,
        };
        if has_ended && is_as_new(&dir) {
            let renamed = self.next_name();
            if fs::rename(&dir, &renamed).is_ok() {
                return self.spare.push(renamed);
            }
        }
        remove(&dir);
    }
}

impl Drop for Dirs {
    fn drop(&mut self) {
        self.root.as_deref().into_iter().for_each(remove);
    }
}

impl fmt::Debug for AttemptDirs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AttemptDirs").finish_non_exhaustive()
    }
}

/// Records that an attempt which has succeeded left files, so that a later check knows.
pub(super) fn note_files<C>(trial: &Trial<C>, dir: Option<&Path>) {
    if dir.is_some_and(|dir| !is_empty(dir)) {
        trial.annotate(AttemptDirs::ANNOTATION, "the attempt left files in its folder");
    }
}

/// Removes what a worker that died has left in `dir`.
pub(super) fn empty(dir: &Path) {
    remove(dir);
    let _ = create(dir);
}

fn create(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE).create(dir)?;
    // If this fails, the folder is only not used again.
    let _ = File::open(dir).and_then(|it| it.set_modified(UNIX_EPOCH + UNTOUCHED));
    Ok(())
}

fn is_empty(dir: &Path) -> bool {
    is_as_new(dir) || fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none())
}

fn is_as_new(dir: &Path) -> bool {
    fs::symlink_metadata(dir).is_ok_and(|it| {
        it.is_dir()
            && it.permissions().mode() & 0o777 == PRIVATE
            && it.modified().is_ok_and(|time| time == UNIX_EPOCH + UNTOUCHED)
    })
}

/// What cannot be removed only takes up space, so that is no error.
fn remove(dir: &Path) {
    if fs::remove_dir_all(dir).is_ok() {
        return;
    }
    // Some tools, such as Go, make their folders read-only.
    let mut folders = vec![dir.to_owned()];
    while let Some(folder) = folders.pop() {
        if fs::symlink_metadata(&folder).is_ok_and(|it| it.is_dir()) {
            let _ = fs::set_permissions(&folder, Permissions::from_mode(PRIVATE));
            folders
                .extend(fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()));
        }
    }
    let _ = fs::remove_dir_all(dir);
}
