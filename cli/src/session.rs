//! Seeing a run through: progress, signals, the artifact and the summary.

use std::{fs, mem::ManuallyDrop, thread};

use anyhow::{Error, Result};
use trialrun::{Json, Outcome, RunError, artifact, journal::JournalError, runtime::block_on};
use trialrun_providers::report::Format;

use crate::{
    exit::Exit,
    progress,
    run_dir::RunDir,
    signals::Stops,
    summary,
    terminal::{self, remark},
    wiring::Setup,
};

/// Awaits `run`, which keeps its journal in `dir`, and reports how it ended.
pub(crate) fn attend(
    (setup, dir, stops): (&Setup, &RunDir, &Stops),
    run: impl Future<Output = Result<Outcome<Json, Json>, RunError>>,
) -> Result<Exit> {
    let shown = setup.meter.show(&stops.clean);
    let ending = block_on(stops.unless_abrupt(run));
    drop(shown);

    let resume = format!("trialrun resume {}", dir.word());
    let mut outcome = match ending {
        Some(Ok(outcome)) => outcome,
        None | Some(Err(RunError::Canceled { .. })) => {
            let kept = setup.meter.extent();
            remark(format!("Stopped with {kept} finished and kept. Continue with:\n  {resume}"));
            return Ok(stops.exit().unwrap_or(Exit::CouldNotRun));
        }
        Some(Err(
            error @ (RunError::Fatal { .. } | RunError::Journal(JournalError::Io { .. })),
        )) if dir.journal().exists() => {
            terminal::error(setup.secrets.text(&error.to_string()));
            remark(format!("There is no verdict. Once that is fixed, continue with:\n  {resume}"));
            return Ok(Exit::CouldNotRun);
        }
        Some(Err(error)) => {
            dir.release();
            return Err(error.into());
        }
    };
    outcome.result.notices.retain(progress::is_useful);
    let saved = thread::scope(|threads| {
        if thread::Builder::new().spawn_scoped(threads, || leave_report(&outcome, dir)).is_err() {
            leave_report(&outcome, dir);
        }
        artifact::save(&outcome, dir.artifact())
    });
    saved.map_err(|error| {
        Error::msg(format!("{error}\nThe journal is whole. To write it again: {resume}"))
    })?;
    summary::print(&outcome, dir)?;
    // The process is about to end, which frees the items faster than dropping each.
    let outcome = ManuallyDrop::new(outcome);
    Ok(Exit::of(&outcome))
}

/// The verdict stands even if this fails.
fn leave_report(outcome: &Outcome<Json, Json>, dir: &RunDir) {
    let path = dir.report();
    if let Err(error) = artifact::replace_file(&path, |file| Format::Html.write(outcome, file)) {
        terminal::warn(error);
        // That of an earlier part of the run would now mislead.
        let _ = fs::remove_file(path);
    }
}
