//! The files that a script imports or reads, as far as its text shows.
//!
//! One rule serves all languages: a word of the script names a file if it is that file's path. After
//! `./`, or on a line with `import` or `require`, the script's extension may be left out.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

/// A larger file is data or a compiled program.
const LARGEST_SCRIPT: u64 = 1 << 20;

/// `named`, and the files under `folder` that they lead to. All paths are from `folder`.
pub(super) fn with_imports(folder: &Path, named: BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let (mut unread, mut found) = (Vec::from_iter(named.iter().cloned()), named);
    while let Some(script) = unread.pop() {
        for file in named_in(folder, &script) {
            // A file of another kind is data, whose words are not names of files.
            if found.insert(file.clone()) && file.extension() == script.extension() {
                unread.push(file);
            }
        }
    }
    found
}

fn named_in(folder: &Path, script: &Path) -> Vec<PathBuf> {
    let path = folder.join(script);
    let is_small = path.metadata().is_ok_and(|it| it.len() <= LARGEST_SCRIPT);
    let Some(Ok(text)) = is_small.then(|| fs::read_to_string(&path)) else { return Vec::new() };
    let mut names = BTreeSet::new();
    for line in text.lines() {
        let imports = line.contains("import ") || line.contains("require");
        for word in line.split(|it: char| !it.is_alphanumeric() && !"_-./".contains(it)) {
            let extension = script.extension().filter(|_| imports || word.starts_with("./"));
            // In `"$HERE/lib.sh"`, the path starts after the first slash.
            let paths = [word].into_iter().chain(word.split_once('/').map(|it| it.1));
            let paths = paths.filter(|it| it.contains(char::is_alphabetic) && !it.starts_with('/'));
            names.extend(paths.map(|name| (name, extension)));
        }
    }
    let mut files = Vec::new();
    for start in BTreeSet::from([folder, path.parent().unwrap_or(folder)]) {
        files.extend(
            names.iter().flat_map(|&(name, extension)| files_named(start, name, extension)),
        );
    }
    let from_folder =
        |file: PathBuf| Some(file.canonicalize().ok()?.strip_prefix(folder).ok()?.into());
    files.into_iter().filter(|it| fs::File::open(it).is_ok()).filter_map(from_folder).collect()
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
