//! `trialrun rerun`.

use anyhow::{Context, Result};
use trialrun::{runtime::block_on, view::TrialResult};
use trialrun_project::{Error, Rerun, RunFolder, Runner, Update};
use trialrun_providers::process;

use super::show;
use crate::{exit::Exit, signals::SignalHandler, terminal};

/// Prints the trial in full. Its exit status is that of a run with this one trial.
pub(super) fn rerun(folder: &RunFolder, which: &Rerun) -> Result<Exit> {
    process::check_limits()?;
    let signals = SignalHandler::install().context("cannot handle signals")?;
    signals.activate();
    let runner = Runner::new().cancel_on(&signals.cancel).observe(|update| {
        if let Update::Warning(text) = update {
            terminal::warn(text);
        }
    });
    let outcome = match block_on(signals.unless_aborted(runner.rerun(folder, which))) {
        None | Some(Err(Error::Canceled)) => {
            return Ok(signals.exit().unwrap_or(Exit::CouldNotRun));
        }
        Some(outcome) => outcome?,
    };
    let scoring = folder.first_gate().map_or_else(|| outcome.scoring(), |gate| gate.scoring());
    let mut parts = outcome.parts().iter();
    let (part, item) =
        parts.find_map(|it| Some((it, it.items().first()?))).context("no trial ran")?;
    show::show_case([part], &scoring, &item.case().id)?;
    Ok(match scoring.result(item) {
        TrialResult::Passed => Exit::Passed,
        TrialResult::Unknown => Exit::Inconclusive,
        _ => Exit::Failed,
    })
}
