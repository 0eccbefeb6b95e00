//! How the set-up of a run differs from that of a journal, in words.

use serde_json::Value;
use trialrun_core::plan::{ById, Plan};

use super::{JournalError, Recording, error::NAMED, format::Header};
use crate::Json;

/// Each setting that differs, in words.
pub(super) fn setting_changes(old: &Header, new: &Header) -> Vec<String> {
    let all = |header: &Header| {
        let mut settings = header.settings.clone();
        settings.extend([
            ("run ID".into(), header.run_id.clone().into()),
            ("experiment".into(), header.experiment.clone().into()),
            ("seed".into(), header.seed.into()),
            ("shard".into(), header.shard.map(|shard| shard.to_string()).into()),
        ]);
        settings
    };
    let (old, new) = (all(old), all(new));
    let show = |value: &Value| match value.to_string() {
        _ if value.is_null() => "unset".into(),
        text => trialrun_core::summary::printable(&text, 120).to_string(),
    };
    let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
    let changes = names.filter_map(|name| {
        let [was, is] = [&old, &new].map(|settings| settings.get(name).unwrap_or(&Value::Null));
        (was != is).then(|| format!("{name} was {} and is now {}", show(was), show(is)))
    });
    changes.collect()
}

/// The first few cases that differ, in words. They are matched by ID.
pub(super) fn case_changes<C>(
    recording: &Recording,
    new: &Plan<C>,
    to_json: impl Fn(&C) -> serde_json::Result<Json>,
) -> Result<Vec<String>, JournalError> {
    let mut unmatched = ById::new(recording.plan.cases().iter().map(|case| (&*case.id, case)));
    let mut changes = Vec::new();
    for case in new.cases() {
        let id = &*case.id;
        let unfit = |error| JournalError::unfit_case(id, error);
        let change = match unmatched.take(id) {
            None => "is new",
            Some(old) if recording.accepts_edits && old.trials == case.trials => continue,
            Some(old) if !same_value(&old.value, &to_json(&case.value).map_err(unfit)?) => {
                "has changed"
            }
            Some(old) if old.tags != case.tags => "has other tags",
            Some(old) if old.trials != case.trials => "has another number of trials",
            Some(_) => continue,
        };
        changes.push(format!("case {id:?} {change}"));
        if changes.len() > NAMED {
            return Ok(changes);
        }
    }
    changes.extend(unmatched.rest().take(NAMED + 1).map(|id| format!("case {id:?} is gone")));
    Ok(changes)
}

/// White space and the order of keys, which a `HashMap` does not keep, are no change.
fn same_value(old: &Json, new: &Json) -> bool {
    old == new || matches!((old.parse::<Value>(), new.parse::<Value>()), (Ok(a), Ok(b)) if a == b)
}
