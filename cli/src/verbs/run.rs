//! `trialrun run` and `replay`, and the terminal's side of `resume`, `score` and `merge`.

use std::{
    io,
    sync::{Arc, mpsc},
    thread,
};

use anyhow::{Context, Result};
use trialrun::{Json, Outcome, runtime::block_on, summary::counted};
use trialrun_project::{
    DEFAULT_CONFIG, DryRun, Error, Project, Replay, Resume, RunFolder, Runner, Update,
    text::shell_word,
};
use trialrun_providers::process;

use crate::{
    args::{self, Output},
    exit::Exit,
    json,
    progress::ProgressDisplay,
    signals::SignalHandler,
    summary,
    terminal::{self, remark, say},
};

pub(super) fn run(args: args::Run) -> Result<Exit> {
    let mut project = match args.config {
        _ if !args.command.is_empty() => Project::command(args.command)?,
        Some(path) if path == *"-" => {
            Project::from_text(io::read_to_string(io::stdin()).context("cannot read stdin")?)?
        }
        path => Project::load(path.unwrap_or(DEFAULT_CONFIG.into()))?,
    };
    project.run_id = args.run_id.unwrap_or(project.run_id);
    project.overrides = args.overrides;
    if args.dry_run {
        return dry_run(&project);
    }
    let folder = args.out.map_or_else(|| RunFolder::default_for(&project), RunFolder::new);
    let mut how = Resume::default();
    (how.retry_errors, how.recheck) = (args.retry_errors, args.recheck);
    // Giving a finished run's verdict again would pass it off as that of a new run.
    let has_work_left = !folder.artifact().exists() || how.retry_errors || how.recheck;
    watch(&folder, args.output, async |runner| {
        let runner = runner.accept_changed_files(args.accept_changed_files);
        match args.resume && has_work_left {
            true => runner.run_or_resume(&project, &folder, how).await,
            false => runner.run(&project, &folder).await,
        }
    })
}

/// Runs `job`, which writes to `folder`, with progress and signal handling. Prints how it ended.
pub(super) fn watch(
    folder: &RunFolder,
    output: Output,
    job: impl AsyncFnOnce(Runner) -> Result<Outcome<Json, Json>, Error>,
) -> Result<Exit> {
    process::check_limits()?;
    let signals = SignalHandler::install().context("cannot handle signals")?;
    let progress = Arc::new(ProgressDisplay::new(output.progress));
    let (handler, display) = (signals.clone(), progress.clone());
    let runner = Runner::new().cancel_on(&signals.cancel).observe(move |update| {
        if let Update::Starting(_) = update {
            handler.activate();
        }
        display.update(update);
    });
    let ending = thread::scope(|threads| {
        let (_open, channel) = mpsc::channel();
        // If no thread can be had, the run goes on with no progress shown.
        let draw = || progress.draw_until(channel, &signals.cancel);
        let _ = thread::Builder::new().spawn_scoped(threads, draw);
        block_on(signals.unless_aborted(job(runner)))
    });

    let resume = format!("trialrun resume {}", shell_word(folder.path()));
    let resumable = Some(folder).filter(|folder| folder.journal().exists());
    let (kind, message, exit) = match ending {
        Some(Ok(outcome)) => {
            let print = if output.json { json::print_outcome } else { summary::print };
            return print(&outcome, folder).map(|()| Exit::of(&outcome));
        }
        None | Some(Err(Error::Canceled)) if resumable.is_none() => {
            let journal = shell_word(folder.journal());
            let message = format!("Stopped. There is no {journal}, so the run cannot be resumed.");
            remark(&message);
            ("interrupted", message, signals.exit())
        }
        None | Some(Err(Error::Canceled)) => {
            let message = format!("Stopped with {} finished and kept.", progress.finished_trials());
            remark(format!("{message} Continue with:\n  {resume}"));
            ("interrupted", message, signals.exit())
        }
        Some(Err(Error::Stopped(cause))) => {
            terminal::error(&cause);
            remark(format!("There is no verdict. Once that is fixed, continue with:\n  {resume}"));
            ("stopped", cause, None)
        }
        Some(Err(Error::CapSpent(cause))) => {
            terminal::error(&cause);
            let advice = "There is no verdict. Continue with a higher cap for the whole run";
            remark(format!("{advice}:\n  {resume} --max-cost COST"));
            ("stopped", cause, None)
        }
        Some(Err(error)) => return Err(error.into()),
    };
    if output.json {
        json::print_no_verdict(kind, message, resumable)?;
    }
    Ok(exit.unwrap_or(Exit::CouldNotRun))
}

fn dry_run(project: &Project) -> Result<Exit> {
    process::check_limits()?;
    let runner = Runner::new().observe(|update| {
        if let Update::Warning(text) = update {
            terminal::warn(text);
        }
    });
    let DryRun { plan, concurrency, previews, forecast, .. } = block_on(runner.dry_run(project))?;
    let (trials, count) = (counted(plan.total(), "trial"), plan.cases().len());
    let mut cases = counted(count, "case");
    if !plan.variants().is_empty() {
        cases += &format!(" and {}", counted(plan.variants().len(), "variant"));
    }
    say(format!("{trials} of {cases} would run, {concurrency} at once. The target would get:"))?;
    for case in &previews {
        say(format!("\n{}\n{}", case.id, case.value))?;
    }
    if let more @ 1.. = count - previews.len() / plan.tasks() as usize {
        say(format!("\nand {more} more; pick one with --case"))?;
    }
    if let Some(forecast) = forecast {
        say(format!("\n{forecast}"))?;
    }
    Ok(Exit::Passed)
}

pub(super) fn replay(folder: &RunFolder) -> Result<Exit> {
    match folder.replay()? {
        Replay::Identical(trials) => {
            let (trials, path) = (counted(trials, "trial"), folder.artifact());
            let path = path.display();
            say(format!("IDENTICAL: the journal of {trials} gives {path} again, byte for byte."))?;
            Ok(Exit::Passed)
        }
        Replay::Different(how) => say(format!("DIFFERENT: {how}.")).map(|()| Exit::Failed),
    }
}
