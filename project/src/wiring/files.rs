//! The files that a command names, such as its script, and those that they name in turn. The journal
//! records their hashes.

use std::{
    cell::LazyCell,
    collections::BTreeSet,
    env,
    fs::File,
    path::{Path, PathBuf},
};

use trialrun::journal::Journal;
use trialrun_providers::process::PYTHON_SOCKET;

use super::imports::with_imports;
use crate::{
    Settings,
    config::{Argv, CheckConfig},
    git,
};

/// Adds the files that the target's arguments and variables name, and those that they lead to.
pub(crate) fn of_target(mut journal: Journal, settings: &Settings) -> Journal {
    let Ok(folder) = settings.project.working_dir.canonicalize() else { return journal };
    // A resume compares what the inputs say, and lets some of it change. The JUnit file is an output.
    let mut own = settings.input_files();
    own.extend(
        settings.project.overrides.junit.iter().flat_map(|it| folder.join(it).canonicalize()),
    );
    for target in settings.targets() {
        let mut files = with_imports(&folder, named_by_target(&folder, target));
        files.retain(|it| !own.contains(&folder.join(it)));
        journal = add(journal, &target.recorded_name("target"), &folder, files);
    }
    // A program may load any of its repository's files, in ways that its text does not show.
    let of_checks = of_each_scorer(&folder, settings).into_iter().flat_map(|it| it.1);
    let texts = settings.project.texts.keys().map(PathBuf::from);
    own.extend(of_checks.chain(texts).flat_map(|it| folder.join(it).canonicalize()));
    // The Python package hashes its own functions. Its repository is left out, because saving a
    // notebook there would block every resume.
    let is_program = !settings.is_chat() && env::var_os(PYTHON_SOCKET).is_none();
    match is_program.then(|| git::tracked_files(&folder, &own)).flatten() {
        Some(files) => journal.contents("target (a file in its git repository)", files.as_bytes()),
        None => journal,
    }
}

/// Adds the files of each scorer.
pub(crate) fn of_scorers(mut journal: Journal, settings: &Settings) -> Journal {
    let Ok(folder) = settings.project.working_dir.canonicalize() else { return journal };
    for (name, files) in of_each_scorer(&folder, settings) {
        journal = add(journal, &format!("check.{name}"), &folder, files);
    }
    journal
}

/// The files that a scorer's arguments name, and the code that those import. What a scorer merely
/// reads, or shares with the target, may be what is under test, and so is no part of the check.
fn of_each_scorer<'a>(folder: &Path, settings: &'a Settings) -> Vec<(&'a str, BTreeSet<PathBuf>)> {
    let targets = settings.targets().iter().flat_map(|it| named_by_target(folder, it));
    let of_targets = LazyCell::new(|| with_imports(folder, targets.collect()));
    let of_scorer = |(name, check): (&'a String, &CheckConfig)| {
        let named = named_by(folder, &words_of([&check.command, &check.worker], &check.python));
        let is_code = |file: &PathBuf| named.iter().any(|it| it.extension() == file.extension());
        let mut files = with_imports(folder, named.clone());
        files.retain(|it| named.contains(it) || is_code(it) && !of_targets.contains(it));
        (&**name, files)
    };
    settings.config.check.iter().map(of_scorer).collect()
}

fn add(mut journal: Journal, owner: &str, folder: &Path, files: BTreeSet<PathBuf>) -> Journal {
    for path in files {
        journal = journal.file(format!("{owner} ({})", path.display()), folder.join(path));
    }
    journal
}

fn named_by_target(folder: &Path, settings: &Settings) -> BTreeSet<PathBuf> {
    let target = &settings.config.target;
    let mut words = words_of([&target.command, &target.worker], &target.python);
    words.extend(target.env.values().map(|value| value.0.clone()));
    named_by(folder, &words)
}

/// The arguments of a program. A `python` function's module counts as if it came after `-m`.
fn words_of(commands: [&Option<Argv>; 2], python: &Option<String>) -> Vec<String> {
    let module = python.as_ref().and_then(|function| function.split_once(':'));
    let module = module.into_iter().flat_map(|(module, _)| ["-m".into(), module.into()]);
    commands.into_iter().flatten().flat_map(|argv| argv.0.clone()).chain(module).collect()
}

/// A file may be a whole word, or a part of one, as in `--prompt=a.md` or `sh -c "./a.sh | sort"`.
fn named_by(folder: &Path, words: &[String]) -> BTreeSet<PathBuf> {
    let is_separator = |c: char| c.is_whitespace() || "=:,;&|<>()'\"@".contains(c);
    let parts = Vec::from_iter(words.iter().flat_map(|word| word.split(is_separator)));
    // `python -m evals.agent` runs a file, or a package.
    let modules =
        parts.windows(2).filter(|pair| pair[0] == "-m").map(|pair| pair[1].replace('.', "/"));
    let modules = modules
        .flat_map(|path| [".py", "/__main__.py", "/__init__.py"].map(|end| format!("{path}{end}")));
    let names = parts.iter().map(|part| part.to_string()).chain(words.to_vec()).chain(modules);
    names.filter_map(|name| readable_file(folder, &name)).collect()
}

/// The path from `folder` of the regular file that `name` leads to. A file elsewhere that is named by
/// an absolute path, such as an interpreter, belongs to the machine and not to the experiment.
fn readable_file(folder: &Path, name: &str) -> Option<PathBuf> {
    let path = folder.join(name).canonicalize().ok().filter(|path| path.is_file())?;
    File::open(&path).ok()?;
    let as_named = Some(Path::new(name)).filter(|name| name.is_relative());
    path.strip_prefix(folder).ok().or(as_named).map(Into::into)
}
