//! Running a prepared job into its folder. Runs, resumes, scores and merges all end here.

use std::{fs, io};

use serde_json::{Value, json};
use trialrun::{
    Cases, Event, Experiment, Json, Notice, Outcome, RunError, artifact,
    journal::{Difference, Journal, JournalError, Recording},
    measure::{self, PASSED, Quantity, Scoring},
    policy::Gate,
};
use trialrun_providers::{check::Checks, report::Format};

use crate::{
    Error, Observer, Result, RunFolder, Runner, Settings, Update,
    text::shell_word,
    wiring::{checks, files, gates, model, options, publish, target::Target},
};

/// How the names of the checks' settings start in the journal.
const CHECK_SETTINGS: &str = "check.";

pub(crate) struct Job {
    pub settings: Settings,
    pub cases: Cases<Json>,
    pub checks: Checks,
    pub outputs: Outputs,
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
        runner: &Runner,
    ) -> Result<Outcome<Json, Json>> {
        let Runner { observer, cancel, accepts_changed_files } = runner;
        let Self { settings, cases, checks, outputs } = self;
        let mut options = options::build(&settings, observer)?.cancel_on(cancel);
        if checks::ignore_answers(&settings, &cases) {
            options = options.note("outputs were not checked, since the config has no check");
        }
        let gates = gates::build(&settings)?;
        let all_checks = || Scoring::new(Quantity::Rate { metric: PASSED.into() });
        let scoring = gates.first().map_or_else(all_checks, Gate::scoring);
        let events = observer.clone();
        let experiment = Experiment::new(settings.name(), cases)
            .trials(settings.trials())
            .evaluator(settings.redactor.evaluator(checks))
            .measure("measures", measure::metrics)
            .observe(move |event, progress| match event {
                Event::Notice(notice) if is_useful(notice) => events.warn(notice),
                Event::Notice(_) => {}
                event => events.send(Update::Event(event, progress)),
            });
        let experiment = gates.into_iter().fold(experiment, Experiment::policy);
        let experiment = publish::attach(experiment, &settings, observer)?;
        let calls_target = matches!(outputs, Outputs::Target(_));
        if calls_target {
            model::create_caches(&settings)?;
        }

        observer.send(Update::Starting(&scoring));
        let may_change_checks = calls_target && sends_the_same_fields(&settings, folder);
        let journal = match resumed {
            Some(journal) if may_change_checks => journal.evaluator_settings(CHECK_SETTINGS),
            Some(journal) => journal,
            None => folder.claim(&settings)?,
        };
        let journal = match &outputs {
            Outputs::Target(_) => {
                files::of_scorers(files::of_target(journal, &settings), &settings)
            }
            Outputs::Recording(_) => {
                files::of_scorers(journal.evaluator_settings(CHECK_SETTINGS), &settings)
            }
            Outputs::Shards(_) => journal,
        };
        let journal = if *accepts_changed_files { journal.accept_changed_files() } else { journal };
        let experiment = experiment.journal(record_settings(journal, &settings)?);
        let ending = match outputs {
            Outputs::Target(target) => {
                let attempt = async |trial: &_, case: &_| target.attempt(trial, case).await;
                let experiment = experiment.task(|trial| settings.redactor.task(trial, attempt));
                let ending = experiment.run(options).await;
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

        match ending {
            Ok(outcome) => save(outcome, folder, observer),
            Err(RunError::Canceled { .. }) => Err(Error::Canceled),
            Err(error @ (RunError::Fatal { .. } | RunError::Journal(JournalError::Io { .. })))
                if folder.journal().exists() =>
            {
                Err(Error::Stopped(settings.redactor.text(&error.to_string())))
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

/// A stall here means only that a busy machine was slow to start a process.
fn is_useful(notice: &Notice) -> bool {
    !matches!(notice, Notice::Stall { .. })
}

fn only_checks_changed(error: &JournalError) -> bool {
    let JournalError::Changed { differences, .. } = error else { return false };
    differences.iter().all(|difference| match difference {
        Difference::Setting { name, .. } | Difference::File { name } => {
            name.starts_with(CHECK_SETTINGS)
        }
        _ => false,
    })
}

fn only_files_changed(error: &JournalError) -> bool {
    let JournalError::Changed { differences, .. } = error else { return false };
    differences.iter().all(|difference| matches!(difference, Difference::File { .. }))
}

/// Whether the checks hide the same fields from the target as when the run in `folder` began.
fn sends_the_same_fields(settings: &Settings, folder: &RunFolder) -> bool {
    let before = folder.project().and_then(Settings::new).and_then(|it| checks::view(&it));
    matches!((before, checks::view(settings)), (Ok(before), Ok(now)) if before == now)
}

/// Records each value that the results depend on under its dotted name, such as `target.model`. A
/// resume or a merge in which one differs is then refused by that name.
fn record_settings(mut journal: Journal, settings: &Settings) -> Result<Journal> {
    let Settings { config, project, redactor } = settings;
    let mut pending = vec![
        ("target".to_owned(), json!(config.target)),
        ("check".to_owned(), json!(config.check)),
        ("gate".to_owned(), json!(config.gate)),
        ("flag".to_owned(), json!(project.overrides.gates)),
    ];
    while let Some((name, value)) = pending.pop() {
        if let Value::Object(table) = value {
            pending.extend(table.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)));
        } else if !value.is_null() {
            let value = redactor.json(Json::new(&value).map_err(Error::invalid)?)?;
            journal = journal.setting(name, value.parse::<Value>().map_err(Error::invalid)?);
        }
    }
    Ok(journal)
}

/// Writes the report and the artifact.
fn save(
    mut outcome: Outcome<Json, Json>,
    folder: &RunFolder,
    observer: &Observer,
) -> Result<Outcome<Json, Json>> {
    outcome.result.notices.retain(is_useful);
    if let Err(error) =
        artifact::replace_file(folder.report(), |it| Format::Html.write(&outcome, it))
    {
        // The verdict stands, but a report from before a resume would now mislead.
        observer.warn(error);
        let _ = fs::remove_file(folder.report());
    }
    artifact::save(&outcome, folder.artifact()).map(|()| outcome).map_err(|error| {
        let resume = format!("trialrun resume {}", shell_word(folder.path()));
        let message = format!("{error}\nThe journal is whole. To write it again: {resume}");
        io::Error::new(error.kind(), message).into()
    })
}
