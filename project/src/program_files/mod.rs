//! The files that a run's programs name, such as their scripts, and those that they name in turn.
//! All paths are from the config's folder.

mod arguments;
mod imports;

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    path::{Path, PathBuf},
};

use trialrun_providers::process::PYTHON_SOCKET;
use walkdir::WalkDir;

use self::{arguments::Named, imports::with_imports};
use crate::config::Config;

/// The variables in which the Python package lists the paths that its tasks and its checks name, one
/// to a line.
const PYTHON_FILES: [&str; 2] = ["TRIALRUN_PYTHON_FILES", "TRIALRUN_PYTHON_CHECK_FILES"];

#[derive(Default)]
pub(crate) struct ProgramFiles {
    /// In the order of the targets.
    pub of_targets: Vec<Files>,
    /// By the name of the check.
    pub of_scorers: BTreeMap<String, Files>,
    /// Those that the targets and the scorers name.
    pub all: BTreeSet<PathBuf>,
}

/// The files of one program.
#[derive(Clone, Default)]
pub(crate) struct Files {
    pub all: BTreeSet<PathBuf>,
    /// Those that it runs as code, and so does not write.
    pub scripts: BTreeSet<PathBuf>,
    /// The folders that it names, as whole paths.
    folders: BTreeSet<PathBuf>,
}

impl ProgramFiles {
    /// Those of the `targets`, and of the checks of `config`.
    pub(crate) fn find(working_dir: &Path, config: &Config, targets: &[&Config]) -> Self {
        let Ok(folder) = working_dir.canonicalize() else { return Self::default() };
        let (mut found, mut walked) = (Self::default(), BTreeMap::new());
        let [of_tasks, of_checks] = PYTHON_FILES.map(|name| env::var(name).unwrap_or_default());
        for target in targets.iter().map(|it| &it.target) {
            let mut named = Named::by(&folder, [&target.command, &target.worker], &target.python);
            let values = target.env.values().map(|value| &*value.0);
            named.add(&folder, &Vec::from_iter(values.chain(of_tasks.lines())));
            // Variants often share their program.
            let files = walked.entry(named).or_insert_with_key(|it| with_imports(&folder, it));
            found.of_targets.push(files.clone());
        }
        let target_folders = BTreeSet::from_iter(walked.values().flat_map(|it| it.folders.clone()));
        let of_targets = BTreeSet::from_iter(walked.into_values().flat_map(|it| it.all));
        for (name, check) in &config.check {
            let mut named = Named::by(&folder, [&check.command, &check.worker], &check.python);
            let in_command = named.files.clone();
            if check.python.is_some() {
                named.add(&folder, &Vec::from_iter(of_checks.lines()));
            }
            let Files { mut all, mut folders, .. } = with_imports(&folder, &named);
            found.all.extend(all.iter().cloned());
            // What a scorer shares with the target may be what is under test, and so is no part of
            // the check. What it imports may be what the target writes.
            all.retain(|it| in_command.contains(it) || !of_targets.contains(it));
            folders.retain(|it| {
                !target_folders.contains(it)
                    && !of_targets.iter().any(|file| folder.join(file).starts_with(it))
            });
            all.extend(folders.iter().flat_map(|it| files_below(&folder, it)));
            let scripts = named.script.into_iter().filter(|it| !of_targets.contains(it)).collect();
            found.of_scorers.insert(name.clone(), Files { all, scripts, folders });
        }
        found.all.extend(of_targets);
        found
    }
}

/// The first files in `inner`, if that is below `folder`, without hidden files and Python's cache.
fn files_below(folder: &Path, inner: &Path) -> Vec<PathBuf> {
    const MOST: usize = 1000;

    if inner == folder || !inner.starts_with(folder) {
        return Vec::new();
    }
    let is_made_by_tools = |name: &str| name.starts_with('.') || name == "__pycache__";
    let entries = WalkDir::new(inner).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(|it| !is_made_by_tools(&it.file_name().to_string_lossy()));
    let files = entries.flatten().filter(|it| it.file_type().is_file()).take(MOST);
    files.filter_map(|it| Some(it.path().strip_prefix(folder).ok()?.into())).collect()
}

/// Whether the Python package serves this run's functions, from its own process.
pub(crate) fn is_served_by_python() -> bool {
    env::var_os(PYTHON_SOCKET).is_some()
}

/// The text of a file, unless it is so large that it must be data or a compiled program.
pub(crate) fn read_small(path: &Path) -> Option<String> {
    const LARGEST: u64 = 1 << 20;

    let is_small = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST);
    is_small.then(|| fs::read_to_string(path).ok())?
}
