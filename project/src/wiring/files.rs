//! The files that a command names, such as its script, whose hashes the journal records.

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
};

use trialrun::journal::Journal;

use crate::Settings;

/// Adds the files that the target's arguments and variables name.
pub(crate) fn of_target(mut journal: Journal, settings: &Settings) -> Journal {
    for settings in settings.targets() {
        let target = &settings.config.target;
        let words = target.command.iter().chain(&target.worker).flat_map(|argv| &argv.0);
        let words = words.chain(target.env.values().map(|value| &value.0));
        journal = add(journal, &settings.recorded_name("target"), words, settings);
    }
    journal
}

/// Adds the files that the scorers' arguments name.
pub(crate) fn of_scorers(mut journal: Journal, settings: &Settings) -> Journal {
    for (name, check) in &settings.config.check {
        let words = check.command.iter().flat_map(|argv| &argv.0);
        journal = add(journal, &format!("check.{name}"), words, settings);
    }
    journal
}

/// A file may be a whole word, or a part of one, as in `--prompt=a.md` or `sh -c "./a.sh | sort"`.
fn add<'a>(
    mut journal: Journal,
    owner: &str,
    words: impl Iterator<Item = &'a String> + Clone,
    settings: &Settings,
) -> Journal {
    let Ok(folder) = settings.project.working_dir.canonicalize() else { return journal };
    let is_separator = |c: char| c.is_whitespace() || "=:,;&|<>()'\"@".contains(c);
    let parts = Vec::from_iter(words.clone().flat_map(|word| word.split(is_separator)));
    // `python -m evals.agent` runs one of two files.
    let modules =
        parts.windows(2).filter(|pair| pair[0] == "-m").map(|pair| pair[1].replace('.', "/"));
    let modules = modules.flat_map(|path| [format!("{path}.py"), format!("{path}/__main__.py")]);
    let names = parts.iter().map(|part| part.to_string()).chain(words.cloned()).chain(modules);
    for path in BTreeSet::from_iter(names.filter_map(|name| readable_file(&folder, &name))) {
        journal = journal.file(format!("{owner} ({})", path.display()), folder.join(path));
    }
    journal
}

/// The path from `folder` of the regular file that `name` leads to. A file elsewhere that is named by
/// an absolute path, such as an interpreter, belongs to the machine and not to the experiment.
fn readable_file(folder: &Path, name: &str) -> Option<PathBuf> {
    let path = folder.join(name).canonicalize().ok().filter(|path| path.is_file())?;
    File::open(&path).ok()?;
    let as_named = Some(Path::new(name)).filter(|name| name.is_relative());
    path.strip_prefix(folder).ok().or(as_named).map(Into::into)
}
