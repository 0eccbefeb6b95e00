//! `trialrun score` and `trialrun merge`: a new run from the journals of others.

use std::path::PathBuf;

use anyhow::Result;
use trialrun::journal::Journal;

use crate::{
    args::Verdict,
    exit::Exit,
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
    let (recording, mut recipe) = (dir.recording()?, dir.recipe()?);
    if config.is_some() || verdict != Verdict::default() {
        recipe.flags.verdict = verdict;
    }
    let mut setup = Setup::new(match config {
        Some(path) => recipe.with_config(&path)?,
        None => recipe.refreshed()?,
    })?;
    // The outputs are those of the old target, whatever the new config says.
    setup.config.target = Setup::new(dir.recipe()?)?.config.target;
    setup.config.name = Some(recording.experiment().into());

    let (judging, cases) = (setup.judging()?, recording.cases());
    for case in &cases.cases {
        let verified = judging.verify(&setup, &case.value);
        verified.map_err(|unfit| unfit.error(&format!("recorded case {:?}", case.id)))?;
    }
    let stops = Stops::listen()?;
    let options = setup.options(&stops.clean)?;
    let journal = setup.describe(Journal::create(out.journal()))?;
    let experiment = setup.experiment(cases, judging)?.journal(journal);
    out.claim(&setup)?;
    attend((&setup, out, &stops), experiment.rescore(recording, options))
}

/// The gates are those that the shards were started with, so no config need be at hand. No
/// check runs, so no judge's key need be either.
pub(super) fn merge(shards: &[RunDir], out: &RunDir) -> Result<Exit> {
    let recordings: Vec<_> = shards.iter().map(RunDir::recording).collect::<Result<_>>()?;
    let mut recipe = shards[0].recipe()?;
    recipe.flags.shard = None;
    let setup = Setup::new(recipe)?;

    let stops = Stops::listen()?;
    let options = setup.options(&stops.clean)?;
    let journal = setup.describe(Journal::create(out.journal()))?;
    let experiment = setup.experiment(recordings[0].cases(), Judging::default())?.journal(journal);
    out.claim(&setup)?;
    attend((&setup, out, &stops), experiment.merge(recordings, options))
}
