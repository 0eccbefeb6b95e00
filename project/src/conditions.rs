//! What a run is held to when it is resumed or merged, and which changes to that can be accepted.

use std::collections::HashMap;

use serde_json::{Value, json};
use trialrun::{
    Cases, Json, Outcome,
    journal::{Difference, Journal, JournalError, Recording},
};

use crate::{Error, Result, RunFolder, Settings, wiring::checks};

/// How the names of the checks' settings start in the journal.
pub(crate) const CHECK_SETTINGS: &str = "check.";

pub(crate) fn only_checks_changed(error: &JournalError) -> bool {
    let JournalError::Changed { differences, .. } = error else { return false };
    differences.iter().all(|difference| match difference {
        Difference::Setting { name, .. } | Difference::File { name } => {
            name.starts_with(CHECK_SETTINGS)
        }
        _ => false,
    })
}

pub(crate) fn only_files_changed(error: &JournalError) -> bool {
    let JournalError::Changed { differences, .. } = error else { return false };
    differences.iter().all(|difference| matches!(difference, Difference::File { .. }))
}

/// Whether the checks hide the same fields from the target as when the run in `folder` began.
pub(crate) fn sends_the_same_fields(settings: &Settings, folder: &RunFolder) -> bool {
    let views = |it: &Settings| it.targets().iter().map(checks::view).collect::<Result<Vec<_>>>();
    let before = folder.project().and_then(Settings::new).and_then(|it| views(&it));
    matches!((before, views(settings)), (Ok(before), Ok(now)) if before == now)
}

/// Records each value that the results depend on under its dotted name, such as `target.model`. A
/// resume or a merge in which one differs is then refused by that name. As with cases, a value in the
/// `old` journal of release 0.1 stays if it differs only in what is redacted now.
pub(crate) fn record_settings(
    mut journal: Journal,
    settings: &Settings,
    base: Option<&Outcome<Json, Json>>,
    old: Option<Recording>,
) -> Result<Journal> {
    let Settings { config, project, redactor, .. } = settings;
    // A base is known by what it is, since shards on other machines may have it elsewhere.
    let mut flags = json!(project.overrides.gates);
    flags["against"] =
        json!(base.map(|it| format!("{} of {}", it.result.run_id, it.result.started_at)));
    let targets = settings.targets().iter();
    let mut pending =
        Vec::from_iter(targets.map(|it| (it.recorded_name("target"), json!(it.config.target))));
    pending.extend([
        ("check".to_owned(), json!(config.check)),
        ("gate".to_owned(), json!(config.gate)),
        ("compare".to_owned(), json!(config.compare)),
        ("flag".to_owned(), flags),
    ]);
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

/// Release 0.1 redacted less, and that is no change to a run. So the cases that differ from those
/// of its `old` journal only in what is redacted now stay as recorded. Gives the name, likewise.
pub(crate) fn keep_as_recorded(
    cases: &mut Cases<Json>,
    calls_target: bool,
    old: Option<&Recording>,
    settings: &Settings,
) -> Result<String> {
    let (redactor, name) = (&settings.redactor, settings.name());
    let Some(old) = old else { return Ok(name) };
    if calls_target {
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
