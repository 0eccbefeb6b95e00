//! The files that a command's arguments name, and which of them is its script.

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
};

use super::is_served_by_python;
use crate::config::Argv;

/// The words that may stand before a script, without their versions.
const INTERPRETERS: [&str; 19] = [
    "bash", "bun", "dash", "deno", "env", "exec", "node", "npx", "perl", "php", "poetry", "pytest",
    "python", "ruby", "run", "sh", "tsx", "uv", "zsh",
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Named {
    pub files: BTreeSet<PathBuf>,
    /// The one that the command runs.
    pub script: Option<PathBuf>,
    /// The folders that it names, as in `PYTHONPATH=../lib`.
    pub folders: BTreeSet<PathBuf>,
}

impl Named {
    /// A `python` function's module counts as if it came after `-m`.
    pub(super) fn by(folder: &Path, commands: [&Option<Argv>; 2], python: &Option<String>) -> Self {
        let function = python.as_ref().filter(|_| !is_served_by_python());
        let module = function.and_then(|it| it.split_once(':')).map(|(module, _)| ["-m", module]);
        let words = commands.into_iter().flatten().flat_map(|argv| &argv.0).map(String::as_str);
        let words = Vec::from_iter(words.chain(module.into_iter().flatten()));
        let script = script(folder, &words);
        let mut named =
            Self { files: script.iter().cloned().collect(), script, folders: BTreeSet::new() };
        named.add(folder, &words);
        named
    }

    /// A file may be a whole word, or a part of one, as in `--prompt=a.md` or `sh -c "./a.sh | sort"`.
    pub(super) fn add(&mut self, folder: &Path, words: &[&str]) {
        let is_separator = |c: char| c.is_whitespace() || "=:,;&|<>()'\"@".contains(c);
        let parts = Vec::from_iter(words.iter().flat_map(|word| word.split(is_separator)));
        let modules = parts.windows(2).filter(|pair| pair[0] == "-m");
        self.files.extend(modules.flat_map(|pair| module_files(folder, pair[1])));
        self.files.extend(parts.iter().chain(words).filter_map(|it| readable_file(folder, it)));
        // `gold/{{ id }}.txt` and `gold/$ID.txt` name a folder too.
        let folders = parts.iter().filter_map(|it| it.split(['{', '$', '*']).next());
        let folders = folders.filter(|it| !it.is_empty() && !it.starts_with('/'));
        let folders = folders.flat_map(|it| folder.join(it).canonicalize());
        self.folders.extend(folders.filter(|it| it.is_dir()));
    }
}

/// The first word that is no interpreter, flag or variable, if it names a file or a module. A later
/// file may be one that the program writes.
fn script(folder: &Path, words: &[&str]) -> Option<PathBuf> {
    let words = words.iter().flat_map(|word| match folder.join(word).is_file() {
        true => vec![*word],
        false => word.split_whitespace().collect(),
    });
    let mut before = "";
    for word in words {
        let file = match before {
            "-m" => module_files(folder, word).next(),
            _ => readable_file(folder, word),
        };
        let program =
            word.rsplit('/').next()?.trim_end_matches(|c: char| c.is_numeric() || c == '.');
        let is_interpreter =
            INTERPRETERS.contains(&program) && (file.is_none() || word.contains("bin/"));
        if !is_interpreter && !word.starts_with('-') && !word.contains('=') {
            // It may be the value of a flag, as in `pytest --junitxml out.xml`.
            return file.filter(|_| !before.starts_with("--") || before.contains('='));
        }
        before = word;
    }
    None
}

/// `python -m evals.agent` runs a file, or a package.
fn module_files(folder: &Path, module: &str) -> impl Iterator<Item = PathBuf> {
    let path = module.replace('.', "/");
    let endings = [".py", "/__main__.py", "/__init__.py"].into_iter();
    endings.filter_map(move |end| readable_file(folder, &format!("{path}{end}")))
}

/// The path from `folder` of the regular file that `name` leads to. A file elsewhere that is named by
/// an absolute path, such as an interpreter, belongs to the machine and not to the experiment.
fn readable_file(folder: &Path, name: &str) -> Option<PathBuf> {
    let path = folder.join(name).canonicalize().ok().filter(|path| path.is_file())?;
    File::open(&path).ok()?;
    let as_named = Some(Path::new(name)).filter(|name| name.is_relative());
    path.strip_prefix(folder).ok().or(as_named).map(Into::into)
}
