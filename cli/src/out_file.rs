//! Writing a report to a file that the user named, or to stdout.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, StdoutLock},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use trialrun::artifact;
use trialrun_project::RunFolder;

/// Writes `path` with `fill`. It refuses to overwrite a run's own files, or the `runs` read and their inputs.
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
        let holds_run = |path: &Path| RunFolder::new(path).journal().exists() || is_read(path);
        let variants = folder.path().parent().filter(|parent| parent.ends_with("variants"));
        let is_run =
            holds_run(folder.path()) || variants.and_then(Path::parent).is_some_and(holds_run);
        let is_record = is_read(&target) || (is_run && records.contains(&target));
        ensure!(!is_record, "{name} is the record of a run; choose another file");
        let is_input = runs.iter().any(|run| RunFolder::new(run).inputs().contains(&target));
        ensure!(!is_input, "{name} is the run's config or case file; choose another file");
    }
    let unwritable = || format!("cannot write {name}");
    path.parent().map(fs::create_dir_all).transpose().with_context(unwritable)?;
    // A link, a pipe or a device such as /dev/stdout is written in place: a rename would replace it.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return File::create(path).and_then(|mut file| fill(&mut file)).with_context(unwritable);
    }
    Ok(artifact::replace_file(path, fill)?)
}

/// Writes to stdout with `fill`, which must escape control codes itself. A closed pipe is no error.
pub(crate) fn print(fill: impl FnOnce(StdoutLock<'_>) -> io::Result<()>) -> Result<()> {
    match fill(io::stdout().lock()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            bail!("cannot write the report: {error}")
        }
        _ => Ok(()),
    }
}
