//! Finding how the set-up of a run differs from that of a journal.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    Recording,
    error::{Difference, JournalError, MOST_NAMED},
    format::Header,
};
use crate::{Json, Plan};

pub(super) fn in_settings(old: &Header, new: &Header) -> Vec<Difference> {
    let mut differences = Vec::new();
    for name in BTreeSet::from_iter(old.settings.keys().chain(new.settings.keys())) {
        let [was, is] = [old, new].map(|it| it.settings.get(name).cloned().unwrap_or_default());
        if was != is {
            differences.push(Difference::Setting { name: name.clone(), was, is });
        }
    }
    for ((what, was), (_, is)) in options(old).zip(options(new)) {
        if was != is {
            differences.push(Difference::Option { what, was, is });
        }
    }
    differences
}

fn options(header: &Header) -> impl Iterator<Item = (&'static str, Value)> {
    let identity = [
        ("experiment", json!(header.experiment)),
        ("run ID", json!(header.run_id)),
        ("seed", json!(header.seed)),
        ("the list of variants", json!(header.variants)),
        ("shard", json!(header.shard.map(|shard| shard.to_string()))),
    ];
    identity.into_iter().chain(header.runner.described())
}

/// The first few cases that differ. They are matched by ID.
pub(super) fn in_cases<C>(
    recording: &Recording,
    new: &Plan<C>,
    to_json: impl Fn(&C) -> serde_json::Result<Json>,
) -> Result<Vec<Difference>, JournalError> {
    let mut unmatched =
        BTreeMap::from_iter(recording.plan.cases().iter().map(|case| (&*case.id, case)));
    let mut differences = Vec::new();
    for case in new.cases() {
        let json = || to_json(&case.value).map_err(|error| JournalError::bad_case(&case.id, error));
        let change = match unmatched.remove(&*case.id) {
            None => "is new",
            Some(old) if recording.accepts_edits && old.trials == case.trials => continue,
            Some(old) if old.value != json()? => "has changed",
            Some(old) if old.tags != case.tags => "has other tags",
            Some(old) if old.trials != case.trials => "has another number of trials",
            Some(_) => continue,
        };
        differences.push(Difference::Case { id: case.id.clone(), change });
        if differences.len() > MOST_NAMED {
            return Ok(differences);
        }
    }
    let removed = |id: &str| Difference::Case { id: id.into(), change: "is gone" };
    differences.extend(unmatched.into_keys().take(MOST_NAMED + 1).map(removed));
    Ok(differences)
}
