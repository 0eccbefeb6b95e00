//! Running a prepared job into its folder. Runs, resumes, scores and merges all end here.

use std::{collections::HashSet, io, pin::pin, sync::Arc};

use futures::future::{Either, select};
use trialrun::{
    Cancel, Cases, Event, Experiment, Json, Notice, Outcome, RunError, Trial, artifact,
    journal::{Journal, JournalError, Recording},
    measure::{self, PASSED, Quantity, Scoring},
    policy::Gate,
};
use trialrun_providers::{check::Checks, report::Format, secrets::is_redacted};

use crate::{
    Error, Observer, Result, RunFolder, Settings, Update,
    conditions::{
        CHECK_SETTINGS, keep_as_recorded, only_checks_changed, only_files_changed, record_settings,
        sends_the_same_fields,
    },
    real_text::{REDACTED_OUTPUT, RealChecks, RealText},
    same_error::SameError,
    text::shell_word,
    wiring::{checks, files, gates, model, options, publish, target::Target},
};

pub(crate) struct Job {
    pub settings: Settings,
    pub cases: Cases<Json>,
    pub checks: Checks,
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
    Target(Box<Target>),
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
        let Self { mut settings, mut cases, checks, outputs } = self;
        let (calls_target, has_checks) =
            (matches!(outputs, Outputs::Target(_)), !settings.config.check.is_empty());
        let real = Arc::new(redact_cases(&mut cases, &outputs, &mut settings)?);
        let is_old = resumed.is_some() && settings.project.is_from_0_1();
        let old = if is_old { Some(folder.recording()?) } else { None };
        let name = keep_as_recorded(&mut cases, calls_target, old.as_ref(), &settings)?;
        let same_error = Arc::new(match calls_target && has_checks && resumed.is_none() {
            true => SameError::watching(
                cases.cases.len(),
                settings.concurrency(),
                settings.config.target.url.is_some(),
            ),
            false => SameError::default(),
        });
        let mut options = options::build(&settings, observer)?.cancel_on(cancel);
        if checks::ignore_answers(&settings, &cases) {
            options = options.note("outputs were not checked, since the config has no check");
        }
        let gates = gates::build(&settings)?;
        let all_checks = || Scoring::new(Quantity::Rate { metric: PASSED.into() });
        let scoring = gates.first().map_or_else(all_checks, Gate::scoring);
        let (events, run_folder) = (observer.clone(), folder.clone());
        let (held, watch) = (real.clone(), same_error.clone());
        let experiment = Experiment::new(name, cases)
            .trials(settings.trials())
            .evaluator(RealChecks { checks, real: real.clone(), is_empty: !has_checks })
            .measure("measures", measure::metrics)
            .observe(move |event, _| {
                watch.record(event);
                match event {
                    Event::Started => run_folder.remove_verdict(),
                    Event::Finished(item) => held.release(item),
                    _ => {}
                }
            })
            .observe(move |event, progress| match event {
                Event::Notice(notice) if is_useful(notice) => events.warn(notice),
                Event::Notice(_) => {}
                event => events.send(Update::Event(event, progress)),
            });
        let experiment = gates.into_iter().fold(experiment, Experiment::policy);
        let experiment = publish::attach(experiment, &settings, observer)?;
        if calls_target {
            model::create_caches(&settings)?;
        }

        observer.send(Update::Starting(&scoring));
        let _lock = folder.lock()?;
        let may_change_checks = calls_target && sends_the_same_fields(&settings, folder);
        let mut journal = match resumed {
            Some(journal) if may_change_checks => journal.evaluator_settings(CHECK_SETTINGS),
            Some(journal) => journal,
            None => folder.claim(&settings)?,
        };
        if calls_target && has_checks {
            journal = journal.discard_unevaluated_with(REDACTED_OUTPUT);
        }
        journal = match &outputs {
            Outputs::Target(_) => {
                files::of_scorers(files::of_target(journal, &settings), &settings)
            }
            Outputs::Recording(_) => {
                files::of_scorers(journal.evaluator_settings(CHECK_SETTINGS), &settings)
            }
            Outputs::Shards(_) => journal,
        };
        if *accepts_changed_files {
            journal = journal.accept_changed_files();
        }
        let experiment = experiment.journal(record_settings(journal, &settings, old)?);
        let ending = match outputs {
            Outputs::Target(target) => {
                let attempt = async |trial: Trial<Json>| {
                    let trial = real.trial(trial)?;
                    real.hold(&trial, target.attempt(&trial, trial.case()).await)
                };
                let running = experiment.task(attempt).run(options);
                let ending = match select(pin!(running), pin!(same_error.found.canceled())).await {
                    Either::Left((ending, _)) => ending,
                    Either::Right(_) => Err(RunError::Canceled { cleanup: Vec::new() }),
                };
                target.close().await;
                ending
            }
            Outputs::Recording(recording) => experiment.rescore(*recording, options).await,
            Outputs::Shards(shards) if *accepts_changed_files => {
                let shards = shards.into_iter().map(Recording::accept_changed_files);
                experiment.merge(shards, options).await
            }
            Outputs::Shards(shards) => experiment.merge(shards, options).await,
        };
        observer.send(Update::Ended);

        if let Some(cause) = same_error.cause() {
            // The journal holds only those errors, and they are no samples.
            folder.empty_journal()?;
            return Err(Error::Stopped(cause));
        }
        match ending {
            Ok(outcome) => save(outcome, folder, observer),
            Err(RunError::Canceled { .. }) => Err(Error::Canceled),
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

/// Writes the report and the artifact.
fn save(
    mut outcome: Outcome<Json, Json>,
    folder: &RunFolder,
    observer: &Observer,
) -> Result<Outcome<Json, Json>> {
    outcome.result.notices.retain(is_useful);
    let has_journal = folder.journal().exists();
    if !has_journal {
        let journal = shell_word(folder.journal());
        observer.warn(format!(
            "{journal} was deleted during the run, so the run cannot be resumed, scored or merged; \
             if the target cleans its folder, choose an --out outside it"
        ));
        // If this fails, so do the writes, which say why.
        let _ = folder.create();
    }
    if let Err(error) =
        artifact::replace_file(folder.report(), |it| Format::Html.write(&outcome, it))
    {
        observer.warn(error);
    }
    match artifact::save(&outcome, folder.artifact()) {
        Ok(()) => {}
        Err(error) if has_journal => {
            let resume = format!("trialrun resume {}", shell_word(folder.path()));
            let message = format!("{error}\nThe journal is whole. To write it again: {resume}");
            return Err(io::Error::new(error.kind(), message).into());
        }
        // The verdict is now all that is left of the run.
        Err(error) => observer.warn(error),
    }
    Ok(outcome)
}
