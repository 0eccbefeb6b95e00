//! The files that a script imports or reads, as far as its text shows.
//!
//! One rule serves all languages: a word of the script names a file if it is that file's path, or its
//! path from a folder that another word names. After `./`, or on a line that imports, the script's
//! extension may be left out. Such a module is also looked for in the folders above the script, and
//! in each folder that the program has named.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
};

use super::{Files, arguments::Named, read_small};
use crate::git;

/// The `named` files, and those that they lead to.
pub(super) fn with_imports(folder: &Path, named: &Named) -> Files {
    let top = git::root(folder).or(folder.parent()).unwrap_or(folder);
    let mut search = Search { folder, top, module_folders: named.folders.clone() };
    let (mut all, mut unread) = (named.files.clone(), Vec::from_iter(named.files.iter().cloned()));
    let (mut imports, mut may_be_written) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    while let Some(script) = unread.pop() {
        for (file, is_imported) in search.named_in(&script) {
            // A file of another kind is data, whose words are not names of files.
            let is_code = file.extension() == script.extension();
            if !is_imported {
                may_be_written.insert(file.clone());
            } else if is_code {
                imports.entry(script.clone()).or_default().push(file.clone());
            }
            if all.insert(file.clone()) && is_code {
                unread.push(file);
            }
        }
    }
    let (mut scripts, mut pending) = (BTreeSet::new(), Vec::from_iter(named.script.clone()));
    while let Some(script) = pending.pop() {
        // A module that is also named as a file may be one that the program writes and then imports.
        let imported = imports.remove(&script).into_iter().flatten();
        pending.extend(imported.filter(|it| !may_be_written.contains(it)));
        scripts.insert(script);
    }
    Files { all, scripts, folders: search.module_folders }
}

struct Search<'a> {
    folder: &'a Path,
    /// The highest folder that is searched without being named.
    top: &'a Path,
    /// The folders that the program has named so far, as in `sys.path.append("../lib")`.
    module_folders: BTreeSet<PathBuf>,
}

impl Search<'_> {
    /// The files that `script` names, and whether it imports each.
    fn named_in(&mut self, script: &Path) -> Vec<(PathBuf, bool)> {
        let Ok(path) = self.folder.join(script).canonicalize() else { return Vec::new() };
        let text = read_small(&path).unwrap_or_default();
        let names = names_in(&text);
        let near = BTreeSet::from([self.folder, path.parent().unwrap_or(self.folder)]);
        let above = path.ancestors().skip(1).take_while(|it| it.starts_with(self.top));
        let around = BTreeSet::from_iter(above.chain(near.iter().copied()));
        let mut files = Vec::new();
        for &(name, usage) in &names {
            let is_import = usage == Usage::Import;
            let extension = script.extension().filter(|_| is_import || name.starts_with("./"));
            let found = near.iter().flat_map(|start| files_named(start, name, extension));
            files.extend(found.map(|it| (it, is_import)));
            if usage == Usage::ModulePath || name.ends_with('/') {
                let named = around.iter().map(|start| start.join(name)).filter(|it| it.is_dir());
                self.module_folders.extend(named.flat_map(|it| it.canonicalize()));
            }
        }
        let words = BTreeSet::from_iter(names.iter().map(|it| it.0));
        files.extend(files_named_in_parts(&near, &words).into_iter().map(|it| (it, false)));
        let far = around.iter().copied().chain(self.module_folders.iter().map(|it| &**it));
        for start in far.filter(|it| !near.contains(it)) {
            for (name, _) in names.iter().filter(|it| it.1 == Usage::Import) {
                let modules = files_named(start, name, script.extension()).into_iter();
                let modules = modules.filter(|it| it.extension() == script.extension());
                files.extend(modules.map(|it| (it, true)));
            }
        }
        files.into_iter().filter_map(|(file, is)| Some((self.path_to(&file)?, is))).collect()
    }

    /// The path from the folder to a readable `file`. A link that leads out of the folder, as a
    /// virtual environment's interpreter does, leads to a file of the machine.
    fn path_to(&self, file: &Path) -> Option<PathBuf> {
        let real = file.canonicalize().ok().filter(|it| fs::File::open(it).is_ok())?;
        if !real.starts_with(self.folder) && file.ancestors().any(Path::is_symlink) {
            return None;
        }
        self.folder.ancestors().enumerate().find_map(|(levels, above)| {
            let up = PathBuf::from_iter(vec![Component::ParentDir; levels]);
            Some(up.join(real.strip_prefix(above).ok()?))
        })
    }
}

/// What the line of a word does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    Import,
    /// It may say where modules are, as one with `sys.path` or `PYTHONPATH` does.
    ModulePath,
    Other,
}

/// The words of `text` that may be relative paths.
fn names_in(text: &str) -> BTreeSet<(&str, Usage)> {
    let mut names = BTreeSet::new();
    // A line may have several statements.
    for line in text.split(['\n', ';']) {
        let is_sourced = [". ", "source "].iter().any(|it| line.trim_start().starts_with(it));
        let usage = match line.contains("import ") || line.contains("require") || is_sourced {
            true => Usage::Import,
            false if line.to_lowercase().contains("path") => Usage::ModulePath,
            false => Usage::Other,
        };
        for word in line.split(|it: char| !it.is_alphanumeric() && !"_-./".contains(it)) {
            // In `"$HERE/lib.sh"`, the path starts after the first slash.
            let paths = [word].into_iter().chain(word.split_once('/').map(|it| it.1));
            let paths = paths.filter(|it| it.contains(char::is_alphabetic) && !it.starts_with('/'));
            names.extend(paths.map(|name| (name, usage)));
        }
    }
    names
}

/// The files below the `starts` whose paths are several of the `words`, as in `join("prompts", "a.md")`.
fn files_named_in_parts(starts: &BTreeSet<&Path>, words: &BTreeSet<&str>) -> Vec<PathBuf> {
    let below = |folder: &Path| {
        Vec::from_iter(words.iter().filter(|it| !it.contains("..")).map(|it| folder.join(it)))
    };
    let mut unseen =
        Vec::from_iter(starts.iter().flat_map(|it| below(it)).filter(|it| it.is_dir()));
    let (mut folders, mut files) = (BTreeSet::new(), Vec::new());
    while let Some(path) = unseen.pop() {
        match path.metadata() {
            Ok(it) if it.is_file() => files.push(path),
            Ok(it) if it.is_dir() && path.canonicalize().is_ok_and(|it| folders.insert(it)) => {
                unseen.extend(below(&path));
            }
            _ => {}
        }
    }
    files
}

/// The file at `name`, or else the module: one file with the `extension`, or a folder of them.
fn files_named(start: &Path, name: &str, extension: Option<&OsStr>) -> Vec<PathBuf> {
    let file = start.join(name);
    let Some(extension) = extension.filter(|_| !file.is_file()) else {
        return Vec::from_iter(file.is_file().then_some(file));
    };
    let module = match name.contains('/') {
        true => file,
        false => start.join(name.trim_start_matches('.').replace('.', "/")),
    };
    let inside = fs::read_dir(&module).into_iter().flatten().flatten().map(|it| it.path());
    let files = inside.chain([module.with_added_extension(extension)]);
    files.filter(|it| it.extension() == Some(extension) && it.is_file()).collect()
}
