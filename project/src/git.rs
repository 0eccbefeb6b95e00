//! What git knows of the code in a folder. Outside a repository, or without git, that is nothing.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// The short name of the commit that is checked out.
pub(crate) fn commit(folder: &Path) -> Option<String> {
    Some(git(root(folder)?, &["rev-parse", "--short", "HEAD"])?.trim().into())
}

/// Each file of the repository, but for those `left_out`, with the hash of what it holds now.
/// Committing a change that was already there leaves this as it was.
pub(crate) fn tracked_files(folder: &Path, left_out: &[PathBuf]) -> Option<String> {
    let root = root(folder)?;
    let staged = git(root, &["ls-files", "-z", "--stage"])?;
    let mut hashes = BTreeMap::from_iter(staged.split('\0').filter_map(|line| {
        let (details, path) = line.split_once('\t')?;
        Some((path, details.split(' ').nth(1)?))
    }));
    let edited = git(root, &["ls-files", "-z", "--modified"])?;
    let (edited, gone): (Vec<_>, Vec<_>) =
        edited.split('\0').partition(|it| root.join(it).is_file());
    let of_edited = match edited.is_empty() {
        true => String::new(),
        false => git(root, &[&["hash-object", "--"], &edited[..]].concat())?,
    };
    hashes.extend(edited.into_iter().zip(of_edited.lines()));
    // A notebook is saved again whenever one of its cells prints.
    let is_left_out = |path: &str| path.ends_with(".ipynb") || left_out.contains(&root.join(path));
    hashes.retain(|path, _| !gone.contains(path) && !is_left_out(path));
    Some(format!("{hashes:?}"))
}

/// Those of `files` that git tracks. All paths are from `folder`.
pub(crate) fn tracked_among(folder: &Path, files: &[&PathBuf]) -> Vec<PathBuf> {
    // git refuses the whole list if one path is outside the repository.
    let is_inside = |it: &Path| {
        root(folder).is_some_and(|root| it.canonicalize().is_ok_and(|it| it.starts_with(root)))
    };
    let inside = files.iter().filter(|it| is_inside(&folder.join(it)));
    let names = Vec::from_iter(inside.filter_map(|it| it.to_str()));
    if names.is_empty() {
        return Vec::new();
    }
    let listed =
        git(folder, &[&["--literal-pathspecs", "ls-files", "-z", "--"], &names[..]].concat());
    listed.iter().flat_map(|it| it.split_terminator('\0')).map(PathBuf::from).collect()
}

/// Finding it here saves starting a process where there is no repository.
pub(crate) fn root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|it| it.join(".git").exists())
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    let output = git.args(arguments).current_dir(folder).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
}
