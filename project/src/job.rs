//! Running a prepared job into its folder. Runs, resumes, scores and merges all end here.

use std::{collections::HashSet, pin::pin, sync::Arc};

use futures::future::{Either, join_all, pending, select, select_all};
use trialrun::{
    Cancel, Cases, Event, Experiment, Json, Notice, Outcome, Policy, RunError, Trial,
    journal::{Journal, JournalError, Recording},
    measure::{self, PASSED, Quantity, Scoring},
    policy::Gate,
};
use trialrun_providers::{
    check::Checks,
    process::{AttemptDirs, Workers},
    secrets::is_redacted,
};

use crate::{
    Error, Observer, Result, RunFolder, Settings, Update,
    broken_setup::{BrokenSetup, TargetWatch},
    conditions::{
        CHECK_SETTINGS, keep_as_recorded, only_checks_changed, only_files_changed, record_settings,
        sends_the_same_fields,
    },
    real_text::{REDACTED_OUTPUT, RealChecks, RealText},
    save::save,
    scripts::{Scripts, UneditedChecks},
    wiring::{checks, comparison, files, gates, model, options, publish, target::Target},
};

pub(crate) struct Job {
    pub settings: Settings,
    pub cases: Cases<Json>,
    pub checks: Checks,
    /// The workers of the checks.
    pub scorers: Vec<Arc<Workers>>,
    pub outputs: Outputs,
}

/// What the caller of a job has chosen, apart from the project.
#[derive(Clone, Default)]
pub(crate) struct Caller {
    pub observer: Observer,
    pub cancel: Cancel,
    pub accepts_changed_files: bool,
}

/// Where a job's outputs come from.
pub(crate) enum Outputs {
    /// One for each variant, or else the only one.
    Target(Vec<Target>),
    Recording(Box<Recording>),
    Shards(Vec<Recording>),
}

impl Job {
    /// Continues the `resumed` journal in `folder`. Without one, it claims the folder for a new run.
    pub(crate) async fn run(
        self,
        folder: &RunFolder,
        resumed: Option<Journal>,
        Caller { observer, cancel, accepts_changed_files }: &Caller,
    ) -> Result<Outcome<Json, Json>> {
        let Self { mut settings, mut cases, checks, scorers, outputs } = self;
        let (calls_target, has_checks) =
            (matches!(outputs, Outputs::Target(_)), !settings.config.check.is_empty());
        let real = Arc::new(redact_cases(&mut cases, &outputs, &mut settings)?);
        let is_old = resumed.is_some() && settings.project.is_from_0_1();
        let old = if is_old { Some(folder.recording()?) } else { None };
        let name = keep_as_recorded(&mut cases, calls_target, old.as_ref(), &settings)?;
        let is_new = calls_target && resumed.is_none();
        let mut options = options::build(&settings, observer)?.cancel_on(cancel);
        if checks::ignore_answers(&settings, &cases) {
            options = options.note("outputs were not checked, since the config has no check");
        }
        if settings.project.failed_cases.is_some() && calls_target {
            options = options.note("it ran only the cases that had not passed before");
        }
        if let Some(cap) = options::max_cost(&settings, &outputs)? {
            options = options.max_cost(cap);
        }
        let gates = gates::build(&settings)?;
        let all_checks = || Scoring::new(Quantity::Rate { metric: PASSED.into() });
        let compared = comparison::build(&settings)?.map(|compare| compare.scoring().clone());
        let scoring = gates.first().map(Gate::scoring).or(compared).unwrap_or_else(all_checks);
        let stops_early = comparison::stops_early(&settings)
            || gates.iter().any(|gate| Policy::<Json, Json>::sequential(gate).is_some());
        let was_stopped = folder.has_emptied_journal();
        let watches = settings.targets().iter().map(|target| {
            let concurrency = settings.concurrency().div_ceil(settings.targets().len() as u32);
            let is_server = target.config.target.url.is_some();
            let watch = TargetWatch::new(cases.cases.len(), concurrency, is_server);
            (is_new && has_checks).then(|| watch.over_whole_run(was_stopped))
        });
        let broken = Arc::new(BrokenSetup::new(watches, is_new && stops_early, scoring.clone()));
        let scripts = Arc::new(Scripts::read(&settings, !accepts_changed_files));
        let checks = RealChecks { checks, real: real.clone(), is_empty: !has_checks };
        let (variants, events, run_folder) =
            (settings.variant_names(), observer.clone(), folder.clone());
        let (held, watch) = (real.clone(), broken.clone());
        let experiment = Experiment::new(name, cases)
            .trials(settings.trials())
            .evaluator(UneditedChecks { checks, scripts: scripts.clone() })
            .measure("measures", measure::metrics)
            .observe(move |event, _| {
                watch.record(event);
                match event {
                    Event::Started => run_folder.remove_verdict(&variants),
                    Event::Finished(item) => held.release(item),
                    _ => {}
                }
            })
            .observe(settings.attempt_dirs.observer())
            .observe(move |event, progress| match event {
                Event::Notice(notice) if is_useful(notice) => events.warn(notice),
                Event::Notice(_) => {}
                event => events.send(Update::Event(event, progress)),
            });
        let experiment = gates.into_iter().fold(experiment, Experiment::policy);
        let base = comparison::base(&settings)?;
        let experiment =
            comparison::attach(experiment, &settings, base.as_ref(), is_new, observer)?;
        let experiment = publish::attach(experiment, &settings, observer)?;
        if calls_target {
            settings.targets().iter().try_for_each(model::create_caches)?;
        }

        observer.send(Update::Starting(&scoring));
        let _lock = folder.lock()?;
        let may_change_checks = calls_target && sends_the_same_fields(&settings, folder);
        let mut journal = match resumed {
            Some(journal) if may_change_checks => journal.evaluator_settings(CHECK_SETTINGS),
            Some(journal) => journal,
            None => folder.claim(&settings)?,
        };
        if is_new {
            let _ = folder.link_from_home();
        }
        if calls_target && has_checks {
            journal = journal.discard_unevaluated_with(REDACTED_OUTPUT);
        }
        if calls_target && settings.config.check.values().any(|check| check.is_scorer()) {
            journal = journal.discard_unevaluated_with(AttemptDirs::ANNOTATION);
        }
        journal = match &outputs {
            Outputs::Target(_) => {
                let journal = files::of_target(journal, &settings, &scripts);
                files::of_scorers(journal, &settings, &scripts)
            }
            Outputs::Recording(_) => {
                files::of_scorers(journal.evaluator_settings(CHECK_SETTINGS), &settings, &scripts)
            }
            Outputs::Shards(_) => journal,
        };
        if *accepts_changed_files {
            journal = journal.accept_changed_files();
        }
        let experiment =
            experiment.journal(record_settings(journal, &settings, base.as_ref(), old)?);
        drop(base);
        let scorers = scorers.iter().map(|workers| &**workers);
        let ending = match outputs {
            Outputs::Target(targets) => {
                let task =
                    |trial| scripts.of_targets.unedited(attempt(trial, &targets, &settings, &real));
                let running = Box::pin(experiment.task(task).run(options));
                let running = async {
                    match select(running, pin!(broken.found.canceled())).await {
                        Either::Left((ending, _)) => ending,
                        Either::Right(_) => Err(RunError::Canceled { cleanup: Vec::new() }),
                    }
                };
                let workers = targets.iter().filter_map(Target::workers).chain(scorers);
                with_workers(running, workers.collect()).await?
            }
            Outputs::Recording(recording) => {
                let scoring = Box::pin(experiment.rescore(*recording, options));
                with_workers(scoring, scorers.collect()).await?
            }
            Outputs::Shards(shards) if *accepts_changed_files => {
                let shards = shards.into_iter().map(Recording::accept_changed_files);
                experiment.merge(shards, options).await
            }
            Outputs::Shards(shards) => experiment.merge(shards, options).await,
        };
        observer.send(Update::Ended);

        if let Some(cause) = settings.targets().iter().enumerate().find_map(|(variant, target)| {
            let part = ending.as_ref().ok().and_then(|outcome| outcome.parts().get(variant));
            Some(target.recorded_name(&broken.of_target(variant, part.map(|it| &it.result))?))
        }) {
            // The journal holds only those errors, and they are no samples.
            folder.empty_journal()?;
            return Err(Error::Stopped(cause));
        }
        match ending {
            Ok(mut outcome) => {
                outcome.result.notices.retain(is_useful);
                save(&outcome, folder, observer).map(|()| outcome)
            }
            Err(RunError::Canceled { .. }) => {
                Err(broken.of_checks().map_or(Error::Canceled, Error::Stopped))
            }
            Err(error @ RunError::CapSpent { .. }) => Err(Error::CapSpent(error.to_string())),
            Err(error @ (RunError::Fatal { .. } | RunError::Journal(JournalError::Io { .. })))
                if folder.journal().exists() =>
            {
                Err(Error::Stopped(error.to_string()))
            }
            Err(RunError::Journal(error)) if may_change_checks && only_checks_changed(&error) => {
                Err(Error::NeedsRecheck(error, folder.path().into()))
            }
            Err(RunError::Journal(error)) if calls_target && only_checks_changed(&error) => {
                Err(Error::Invalid(format!(
                    "{error}\nThese checks would show the target other fields. Finish the run with \
                     checks that hide the same ones, and then use `trialrun score`."
                )))
            }
            Err(error) => {
                folder.release();
                match error {
                    RunError::Journal(error) if only_files_changed(&error) => {
                        Err(Error::ChangedFiles(error))
                    }
                    RunError::Journal(error) => Err(error.into()),
                    error => Err(Error::invalid(error)),
                }
            }
        }
    }
}

/// One attempt at `trial`, by the target of its variant.
pub(crate) async fn attempt(
    trial: Trial<Json>,
    targets: &[Target],
    settings: &Settings,
    real: &RealText,
) -> Result<Json, trialrun::Error> {
    let trial = real.trial(trial)?;
    let position =
        settings.variants.iter().position(|it| it.variant.as_deref() == Some(trial.variant()));
    real.hold(&trial, targets[position.unwrap_or_default()].attempt(&trial, trial.case()).await)
}

/// Awaits a run, and then lets its workers exit. The loss of one that cannot be replaced stops the run
/// at once, even if nothing is being asked of it.
pub(crate) async fn with_workers<T>(
    run: impl Future<Output = T>,
    workers: Vec<&Workers>,
) -> Result<T> {
    let lost = async {
        if workers.is_empty() {
            return pending().await;
        }
        select_all(workers.iter().map(|it| Box::pin(it.disconnected()))).await.0
    };
    let ending = match select(pin!(run), pin!(lost)).await {
        Either::Left((ending, _)) => Ok(ending),
        Either::Right((error, _)) => Err(Error::Stopped(error.message().into())),
    };
    join_all(workers.iter().map(|it| it.close())).await;
    ending
}

/// Takes the secrets out of `cases`, and notes in the project which of them lack one.
fn redact_cases(
    cases: &mut Cases<Json>,
    outputs: &Outputs,
    settings: &mut Settings,
) -> Result<RealText> {
    let (mut real, noted) = (RealText::new(settings), &mut settings.project.redacted.cases);
    match outputs {
        Outputs::Target(_) => real.take_from(cases, false)?,
        Outputs::Recording(_) => {
            // A case that the case file no longer has is known only as it was recorded.
            let noted = HashSet::<_>::from_iter(&*noted);
            for case in cases.cases.iter().filter(|case| noted.contains(&case.id)) {
                if is_redacted(&case.value.text()?) {
                    real.note_redacted(&case.id);
                }
            }
            real.take_from(cases, true)?;
        }
        Outputs::Shards(_) => return Ok(real),
    }
    *noted = real.redacted_cases();
    Ok(real)
}

/// A stall here means only that a busy machine was slow to start a process.
fn is_useful(notice: &Notice) -> bool {
    !matches!(notice, Notice::Stall { .. })
}
