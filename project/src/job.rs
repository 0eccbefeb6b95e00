//! Running a prepared job into its folder. Runs, resumes, scores and merges all end here.

use std::{
    collections::{HashMap, HashSet},
    io,
    pin::pin,
    sync::Arc,
};

use futures::future::{Either, select};
use serde_json::{Value, json};
use trialrun::{
    Cancel, Cases, Event, Experiment, Json, Notice, Outcome, RunError, Trial, artifact,
    journal::{Difference, Journal, JournalError, Recording},
    measure::{self, PASSED, Quantity, Scoring},
    policy::Gate,
};
use trialrun_providers::{check::Checks, report::Format, secrets::is_redacted};

use crate::{
    Error, Observer, Result, RunFolder, Settings, Update,
    real_text::{REDACTED_OUTPUT, RealChecks, RealText},
    same_error::SameError,
    text::shell_word,
    wiring::{checks, gates, model, options, publish, target::Target},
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
        observer: &Observer,
        cancel: &Cancel,
    ) -> Result<Outcome<Json, Json>> {
        let Self { mut settings, mut cases, checks, outputs } = self;
        let (calls_target, has_checks) =
            (matches!(outputs, Outputs::Target(_)), !settings.config.check.is_empty());
        let real = Arc::new(redact_cases(&mut cases, &outputs, &mut settings)?);
        let is_old = resumed.is_some() && settings.project.is_from_0_1();
        let old = if is_old { Some(folder.recording()?) } else { None };
        let name = keep_as_recorded(&mut cases, &outputs, old.as_ref(), &settings)?;
        let same_error = Arc::new(match calls_target && has_checks && resumed.is_none() {
            true => SameError::watching(cases.cases.len(), settings.concurrency()),
            false => SameError::default(),
        });
        let options = options::build(&settings, observer)?.cancel_on(cancel);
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

/// Release 0.1 redacted less, and that is no change to a run. So the cases that differ from those
/// of its `old` journal only in what is redacted now stay as recorded. Gives the name, likewise.
fn keep_as_recorded(
    cases: &mut Cases<Json>,
    outputs: &Outputs,
    old: Option<&Recording>,
    settings: &Settings,
) -> Result<String> {
    let (redactor, name) = (&settings.redactor, settings.name());
    let Some(old) = old else { return Ok(name) };
    if let Outputs::Target(_) = outputs {
        let by_id = old.cases().cases.into_iter().map(|case| (redactor.text(&case.id), case));
        let mut recorded: HashMap<_, _> = by_id.collect();
        for case in &mut cases.cases {
            let Some(recorded) = recorded.remove(&case.id) else { continue };
            let mut clean = recorded.clone();
            redactor.case(&mut clean)?;
            if clean.value == case.value && clean.tags == case.tags {
                (case.id, case.value, case.tags) = (recorded.id, recorded.value, recorded.tags);
            }
        }
    }
    Ok(if redactor.text(old.experiment()) == name { old.experiment().into() } else { name })
}

/// A stall here means only that a busy machine was slow to start a process.
fn is_useful(notice: &Notice) -> bool {
    !matches!(notice, Notice::Stall { .. })
}

fn only_checks_changed(error: &JournalError) -> bool {
    let JournalError::Changed { differences, .. } = error else { return false };
    differences.iter().all(
        |it| matches!(it, Difference::Setting { name, .. } if name.starts_with(CHECK_SETTINGS)),
    )
}

/// Whether the checks hide the same fields from the target as when the run in `folder` began.
fn sends_the_same_fields(settings: &Settings, folder: &RunFolder) -> bool {
    let before = folder.project().and_then(Settings::new).and_then(|it| checks::view(&it));
    matches!((before, checks::view(settings)), (Ok(before), Ok(now)) if before == now)
}

/// Records each value that the results depend on under its dotted name, such as `target.model`. A
/// resume or a merge in which one differs is then refused by that name. As with cases, a value in the
/// `old` journal of release 0.1 stays if it differs only in what is redacted now.
fn record_settings(
    mut journal: Journal,
    settings: &Settings,
    old: Option<Recording>,
) -> Result<Journal> {
    let Settings { config, project, redactor } = settings;
    let mut pending = vec![
        ("target".to_owned(), json!(config.target)),
        ("check".to_owned(), json!(config.check)),
        ("gate".to_owned(), json!(config.gate)),
        ("flag".to_owned(), json!(project.overrides.gates)),
    ];
    let redacted = |value: &Value| -> Result<Value> {
        redactor.json(&Json::new(value).map_err(Error::invalid)?)?.parse().map_err(Error::invalid)
    };
    while let Some((name, value)) = pending.pop() {
        if let Value::Object(table) = value {
            pending.extend(table.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)));
        } else if !value.is_null() {
            let (value, recorded) =
                (redacted(&value)?, old.as_ref().and_then(|it| it.setting(&name)));
            let same = recorded.filter(|it| redacted(it).is_ok_and(|it| it == value));
            journal = journal.setting(name, same.cloned().unwrap_or(value));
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
