//! `trialrun score` and `trialrun merge`: a new run from the journals of others.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use trialrun::journal::{Journal, JournalError, Recording};
use trialrun_providers::process;

use crate::{
    args::Verdict,
    exit::Exit,
    recipe::{Origin, Recipe},
    run_dir::RunDir,
    session::attend,
    signals::Stops,
    wiring::{Judging, Setup},
};

pub(super) fn score(
    dir: &RunDir,
    config: Option<PathBuf>,
    verdict: Verdict,
    out: &RunDir,
) -> Result<Exit> {
    let mut recipe = dir.recipe()?;
    let recording = finished(dir).map_err(|error| match error.downcast_ref() {
        Some(JournalError::Unfinished { .. }) if recipe.origin.is_none() => {
            anyhow!("{error}\n{}", recheck_advice(dir))
        }
        _ => error,
    })?;
    recipe.ran = recipe.ran.take().or_else(|| Some(recipe.clone().into()));
    recipe.origin = Some(Origin::Score(dir.0.canonicalize()?));
    if config.is_some() || verdict != Verdict::default() {
        recipe.flags.verdict = verdict;
    }
    let recipe = match config {
        Some(path) => recipe.with_config(&path)?,
        None => recipe.refreshed()?,
    };
    let is_repeated = is_cut_short(&recipe, out);
    rescore(recording, recipe, out, is_repeated)
}

/// The gates are those that the shards were started with, so no config need be at hand. No
/// check runs, so no judge's key need be either.
pub(super) fn merge(shards: &[RunDir], out: &RunDir) -> Result<Exit> {
    // Each journal stays open, since the outputs stay in it.
    process::reserve_files(shards.len() as u64);
    let recordings = shards.iter().map(finished).collect::<Result<_>>()?;
    let mut recipe = shards[0].recipe()?;
    recipe.flags.shard = None;
    let folders = shards.iter().map(|shard| shard.0.canonicalize());
    recipe.origin = Some(Origin::Merge(folders.collect::<Result<_, _>>()?));
    let is_repeated = is_cut_short(&recipe, out);
    join(recordings, recipe, out, is_repeated)
}

/// Finishes the job that made `out`, which never calls the target.
pub(super) fn resume(origin: Origin, recipe: Recipe, out: &RunDir) -> Result<Exit> {
    let source = |path| {
        let recording = RunDir::existing(path).and_then(|dir| finished(&dir));
        recording.with_context(|| format!("{} needs the run that it is made from", out.word()))
    };
    match origin {
        Origin::Score(dir) => rescore(source(dir)?, recipe.refreshed()?, out, true),
        Origin::Merge(dirs) => {
            process::reserve_files(dirs.len() as u64);
            join(dirs.into_iter().map(source).collect::<Result<_>>()?, recipe, out, true)
        }
    }
}

/// How a run that its checks have stopped is finished with others.
pub(super) fn recheck_advice(dir: &RunDir) -> String {
    format!(
        "To finish it with changed checks, which keeps every output and checks each again:\n  \
         trialrun resume {} --recheck",
        dir.word()
    )
}

fn rescore(recording: Recording, recipe: Recipe, out: &RunDir, goes_on: bool) -> Result<Exit> {
    let mut ran = Setup::new(recipe.ran.as_deref().unwrap_or(&recipe).clone())?;
    let mut setup = Setup::for_run(recipe)?;
    setup.verify_secrets()?;
    let (judging, cases) = (setup.judging(out)?, setup.edited_cases(recording.cases(), &ran)?);
    // The outputs are those of the old target, whatever the new config says.
    setup.config.target = std::mem::take(&mut ran.config.target);
    setup.config.name = Some(recording.experiment().into());

    for case in &cases.cases {
        let verified = judging.verify(&setup, &case.value);
        verified.map_err(|unfit| unfit.error(&format!("recorded case {:?}", case.id)))?;
    }
    let stops = Stops::listen()?;
    let options = setup.options(&stops.clean)?;
    let experiment = setup.experiment(cases, judging)?.journal(journal(&setup, out, goes_on)?);
    attend((&setup, out, &stops), experiment.rescore(recording.accept_edited_cases(), options))
}

fn join(shards: Vec<Recording>, recipe: Recipe, out: &RunDir, goes_on: bool) -> Result<Exit> {
    let setup = Setup::for_run(recipe)?;
    let stops = Stops::listen()?;
    let options = setup.options(&stops.clean)?;
    let cases = shards.first().context("there are no shards")?.cases();
    let experiment = setup.experiment(cases, Judging::default())?;
    let experiment = experiment.journal(journal(&setup, out, goes_on)?);
    attend((&setup, out, &stops), experiment.merge(shards, options))
}

fn finished(dir: &RunDir) -> Result<Recording> {
    let unfinished = || JournalError::Unfinished { journal: dir.journal().display().to_string() };
    Ok(Some(dir.recording()?).filter(Recording::is_finished).ok_or_else(unfinished)?)
}

/// Whether the same job began in `out`, and did not end.
fn is_cut_short(recipe: &Recipe, out: &RunDir) -> bool {
    let is_unfinished = out.journal().exists() && !out.artifact().exists();
    is_unfinished && out.recipe().is_ok_and(|old| old.origin == recipe.origin)
}

fn journal(setup: &Setup, out: &RunDir, goes_on: bool) -> Result<Journal> {
    let keeps = goes_on && !out.is_blank();
    setup.describe(if keeps { Journal::resume(out.journal()) } else { out.claim(setup)? })
}
