//! The files whose hashes the journal records.

use std::path::PathBuf;

use trialrun::journal::Journal;

use crate::{
    Settings, git,
    program_files::{Files, is_served_by_python},
    scripts::{Scripts, Watched},
};

/// Adds the files of each target, the settings in files such as `.env`, and the git repository.
pub(crate) fn of_target(mut journal: Journal, settings: &Settings, scripts: &Scripts) -> Journal {
    let Ok(folder) = settings.project.working_dir.canonicalize() else { return journal };
    let mut own = own_files(settings);
    for (target, files) in settings.targets().iter().zip(&settings.files.of_targets) {
        let owner = target.recorded_name("target");
        journal = add(journal, &owner, files, &own, &scripts.of_targets, settings);
    }
    if !settings.is_chat() || settings.config.check.values().any(|it| it.is_scorer()) {
        let read = settings.plain_variables();
        let values = String::from_iter(settings.env_files().iter().map(|it| read(it)));
        journal = journal.contents("target (a setting in a .env file)", values.as_bytes());
    }
    // A program may load any of its repository's files, in ways that its text does not show.
    let of_checks = settings.files.of_scorers.values().flat_map(|it| it.all.iter().cloned());
    own.extend(of_checks.flat_map(|it| folder.join(it).canonicalize()));
    // The Python package hashes its own functions. Its repository is left out, because saving a
    // notebook there would block every resume.
    let is_program = !settings.is_chat() && !is_served_by_python();
    match is_program.then(|| git::tracked_files(&folder, &own)).flatten() {
        Some(files) => journal.contents("target (a file in its git repository)", files.as_bytes()),
        None => journal,
    }
}

/// Adds the files of each scorer.
pub(crate) fn of_scorers(mut journal: Journal, settings: &Settings, scripts: &Scripts) -> Journal {
    let own = own_files(settings);
    for (name, files) in &settings.files.of_scorers {
        let owner = format!("check.{name}");
        journal = add(journal, &owner, files, &own, &scripts.of_scorers, settings);
    }
    journal
}

/// The files that need no hash. A resume compares what the run's inputs say, and lets some of it
/// change. The JUnit file is an output.
fn own_files(settings: &Settings) -> Vec<PathBuf> {
    let project = &settings.project;
    let texts = project.texts.keys().map(PathBuf::from);
    let others = texts.chain(project.overrides.junit.clone()).chain(settings.env_files());
    let others = others.flat_map(|it| project.working_dir.join(it).canonicalize());
    others.chain(settings.input_files()).collect()
}

fn add(
    mut journal: Journal,
    owner: &str,
    files: &Files,
    own: &[PathBuf],
    scripts: &Watched,
    settings: &Settings,
) -> Journal {
    let folder = &settings.project.working_dir;
    let is_own =
        |path: &PathBuf| folder.join(path).canonicalize().is_ok_and(|it| own.contains(&it));
    for path in files.all.iter().filter(|it| !is_own(it)) {
        let name = format!("{owner} ({})", path.display());
        // The journal would drop the hash of a file that changes, and a resume needs that of a script.
        journal = match scripts.text(path) {
            Some(text) => journal.contents(name, text.as_bytes()),
            None => journal.file(name, folder.join(path)),
        };
    }
    journal
}
