//! `trialrun run` and `trialrun resume`.

use std::num::NonZero;

use anyhow::{Error, Result, anyhow, ensure};
use trialrun::{
    Cases, Json, Notice, Plan, Policy, RunError,
    journal::{Difference, Journal, JournalError},
};
use trialrun_providers::template::Run;

use super::rework;
use crate::{
    args,
    exit::Exit,
    recipe::Recipe,
    run_dir::RunDir,
    session::attend,
    signals::Stops,
    terminal::{counted, say, warn},
    wiring::{Judging, Setup, Target},
};

/// How many cases a dry run shows.
const PREVIEWS: usize = 5;
/// How the names of the settings of checks start.
const CHECKS: &str = "check.";

pub(super) fn run(mut args: args::Run) -> Result<Exit> {
    let (out, is_dry) = (args.out.take(), args.dry_run);
    let setup = Setup::for_run(Recipe::of(args)?)?;
    let dir = out.map_or_else(|| RunDir::of(&setup.recipe), RunDir);
    let judging = setup.judging(&dir)?;
    let target = setup.target(&dir)?;
    let cases = load(&setup, &target, &judging)?;
    if is_dry {
        return preview(&setup, &target, cases);
    }
    let is_requeued = setup.recipe.flags.shard.is_some() && dir.journal().exists();
    let kept = (is_requeued && !dir.is_blank()).then(|| Journal::resume(dir.journal()));
    launch((&setup, &dir), (target, judging, cases), kept)
}

pub(super) fn resume(
    dir: &RunDir,
    retry_errors: bool,
    recheck: bool,
    concurrency: Option<NonZero<u32>>,
) -> Result<Exit> {
    let mut recipe = dir.recipe()?;
    recipe.flags.concurrency = concurrency.or(recipe.flags.concurrency);
    if let Some(origin) = recipe.origin.clone() {
        ensure!(
            !retry_errors,
            "{} was made by score or merge, which never call the target; retry the errors in the \
             run that it came from",
            dir.word()
        );
        ensure!(
            !recheck,
            "{} was made by score or merge; for other checks, use `trialrun score` with another --out",
            dir.word()
        );
        return rework::resume(origin, recipe, dir);
    }
    let setup = Setup::for_run(recipe.refreshed()?)?;
    let judging = setup.judging(dir)?;
    let target = setup.target(dir)?;
    // The file is read again so that a case which has been edited is noticed.
    let cases = match setup.case_file() {
        Some(file) if !file.exists() => dir.recording()?.cases(),
        _ => load(&setup, &target, &judging)?,
    };
    let journal = Journal::resume(dir.journal());
    let journal = if retry_errors { journal.retry_errors() } else { journal };
    let journal = if recheck { journal.evaluate_again() } else { journal };
    launch((&setup, dir), (target, judging, cases), (!dir.is_blank()).then_some(journal))
}

fn load(setup: &Setup, target: &Target<'_>, judging: &Judging) -> Result<Cases<Json>> {
    setup.verify_secrets()?;
    let cases =
        setup.cases(|case| target.verify(case).and_then(|()| judging.verify(setup, case)))?;
    target.warn_of_answers(&cases.cases[0].value)?;
    target.warn_of_a_fixed_prompt();
    setup.warn_of_single_braces(&cases.cases[0].value)?;
    Ok(cases)
}

/// Carries on the `kept` journal, or else starts afresh.
fn launch(
    (setup, dir): (&Setup, &RunDir),
    (target, judging, cases): (Target<'_>, Judging, Cases<Json>),
    kept: Option<Journal>,
) -> Result<Exit> {
    let stops = Stops::listen()?;
    let options = setup.options(&stops.clean)?;
    let experiment = setup.experiment(cases, judging)?;
    setup.prepare_caches()?;
    let journal = match kept {
        Some(kept) if shows_the_same(setup, dir) => kept.evaluator_settings(CHECKS),
        Some(kept) => kept,
        None => dir.claim(setup)?,
    };
    let experiment = experiment.journal(setup.describe(journal)?);
    attend((setup, dir, &stops), async {
        let outcome = experiment.task(|trial| target.attempt(trial)).run(options).await;
        target.close().await;
        outcome
    })
    .map_err(|error| advise(error, setup, dir))
}

/// Adds the way on, if `error` refuses a resume for its checks alone.
fn advise(error: Error, setup: &Setup, dir: &RunDir) -> Error {
    let Some(RunError::Journal(JournalError::Changed { differences, .. })) = error.downcast_ref()
    else {
        return error;
    };
    if !differences
        .iter()
        .all(|it| matches!(it, Difference::Setting { name, .. } if name.starts_with(CHECKS)))
    {
        error
    } else if shows_the_same(setup, dir) {
        anyhow!("{error}\n{}", rework::recheck_advice(dir))
    } else {
        anyhow!(
            "{error}\nThese checks would show the target other fields. Finish the run with checks \
             that hide the same ones, and then use `trialrun score`."
        )
    }
}

/// Whether the target gets the fields that it got when the run began, which depends on the checks.
fn shows_the_same(setup: &Setup, dir: &RunDir) -> bool {
    let compare = || anyhow::Ok(Setup::new(dir.recipe()?)?.view()? == setup.view()?);
    compare().unwrap_or(false)
}

/// Refuses all that a run would, and shows what it would send.
fn preview(setup: &Setup, target: &Target<'_>, cases: Cases<Json>) -> Result<Exit> {
    drop(setup.options(&Default::default())?);
    let plan = Plan::new(cases.cases, setup.trials())?;
    for gate in setup.gates()? {
        let policy: &dyn Policy<Json, Json> = &gate;
        if let Some(reason) = policy.cannot_pass(&plan) {
            warn(Notice::CannotPass { policy: policy.name().into(), reason });
        }
    }
    let (trials, count) = (counted(plan.len() as usize, "trial"), plan.cases().len());
    let (cases, concurrency) = (counted(count, "case"), setup.concurrency());
    say(format!("{trials} of {cases} would run, {concurrency} at once. The target would get:"))?;
    for case in plan.cases().iter().take(PREVIEWS) {
        let sent = target.preview(&case.value, Run { id: &setup.recipe.run_id, ..Run::PREVIEW })?;
        say(format!("\n{}\n{}", case.id, setup.secrets.text(&sent)))?;
    }
    if count > PREVIEWS {
        say(format!("\nand {} more; pick one with --case", count - PREVIEWS))?;
    }
    Ok(Exit::Passed)
}
