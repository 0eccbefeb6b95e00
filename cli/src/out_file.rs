//! Writing a file that the user named.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use trialrun::artifact;
use trialrun_project::RunFolder;

/// Writes `path` with `fill`. It refuses to overwrite a run's own files, or one of the `runs` read.
pub(crate) fn save(
    path: &Path,
    runs: &[&Path],
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let name = path.display();
    if let Ok(target) = path.canonicalize() {
        let folder = RunFolder::new(target.parent().unwrap_or(&target));
        let is_read =
            |path: &Path| runs.iter().flat_map(|run| run.canonicalize()).any(|run| run == path);
        let records = [folder.journal(), folder.artifact(), folder.project_file()];
        let is_run = folder.journal().exists() || is_read(folder.path());
        let is_record = is_read(&target) || (is_run && records.contains(&target));
        ensure!(!is_record, "{name} is the record of a run; choose another file");
    }
    let unwritable = || format!("cannot write {name}");
    path.parent().map(fs::create_dir_all).transpose().with_context(unwritable)?;
    // A link, a pipe or a device such as /dev/stdout is written in place: a rename would replace it.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return File::create(path).and_then(|mut file| fill(&mut file)).with_context(unwritable);
    }
    Ok(artifact::replace_file(path, fill)?)
}
