//! Taking over the items of other journals, to score them again or to merge shards.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use trialrun_core::{plan::Plan, record::Fact};

use super::{JournalError, Recording, error::NAMED, format::Header};
use crate::{Json, Shard, Timestamp};

/// The items of finished runs, for a new run to start from.
pub(crate) struct Adoption {
    pub(super) recording: Recording,
    pub(super) timing: (Timestamp, Duration),
}

impl Adoption {
    /// Every output of `recording`, to be evaluated afresh.
    pub(crate) fn rescore(recording: Recording) -> Result<Self, JournalError> {
        let mut adoption = Self::of(recording)?;
        let items = adoption.recording.items.values_mut();
        for standing in items.filter(|standing| standing.item.output().is_some()) {
            standing.record(Fact::Reopened).expect("any item can be reopened");
        }
        Ok(adoption)
    }

    /// The items of all the shards of the run `run_id`.
    pub(crate) fn merge(
        shards: impl IntoIterator<Item = Recording>,
        run_id: &str,
    ) -> Result<Self, JournalError> {
        let mut seen = BTreeMap::new();
        let mut whole: Option<Self> = None;
        for recording in shards {
            let journal = recording.journal.clone();
            let refuse = |problem| JournalError::NotAShard { journal: journal.clone(), problem };
            let first = whole.as_ref().map_or(&recording, |whole| &whole.recording);
            let shard = check_shard(&recording, first, run_id).map_err(refuse)?;
            if let Some(other) = seen.insert(shard.index, journal.clone()) {
                return Err(refuse(format!("it is shard {shard}, and so is {other}")));
            }
            let part = Self::of(recording)?;
            match &mut whole {
                Some(whole) => whole.add(part),
                None => whole = Some(part),
            }
        }
        let mut whole = whole.ok_or(JournalError::MissingShards(Vec::new()))?;
        let count = whole.recording.header.shard.take().map_or(0, |shard| shard.count);
        let missing = (1..=count).filter(|index| !seen.contains_key(index));
        match missing.take(NAMED + 1).map(|index| Shard { index, count }).collect::<Vec<_>>() {
            missing if missing.is_empty() => Ok(whole),
            missing => Err(JournalError::MissingShards(missing)),
        }
    }

    /// The seed and the shard are those of the items, whatever the new run's options say.
    pub(crate) fn origin(&self) -> (u64, Option<Shard>) {
        (self.recording.seed(), self.recording.shard())
    }

    fn of(mut recording: Recording) -> Result<Self, JournalError> {
        if !recording.is_finished() {
            return Err(JournalError::Unfinished { journal: recording.journal });
        }
        // What an early stop left unfinished is no part of the run.
        recording.items.retain(|_, standing| standing.finished);
        Ok(Self { timing: recording.timing(), recording })
    }

    /// The whole lasts from the first shard's start to the last one's end.
    fn add(&mut self, part: Self) {
        let [(a, took_a), (b, took_b)] = [self.timing, part.timing];
        self.timing = (a.min(b), (a + took_a).max(b + took_b).since(a.min(b)));
        self.recording.items.extend(part.recording.items);
    }
}

fn check_shard(recording: &Recording, first: &Recording, run_id: &str) -> Result<Shard, String> {
    let shard = recording.shard().ok_or("it is a whole run, not a shard")?;
    if recording.run_id() != run_id {
        return Err(format!("it is of run {:?}, not {run_id:?}", recording.run_id()));
    }
    let count = first.shard().map_or(shard.count, |first| first.count);
    // The others are all compared with the first, so it is as if it had the same index.
    let first_header = Header { shard: Some(Shard { count, ..shard }), ..first.header.clone() };
    let mut differences = setting_changes(&first_header, &recording.header);
    differences.extend(
        case_changes(first, &recording.plan, |value| Ok(value.clone()))
            .map_err(|e| e.to_string())?,
    );
    let ids =
        |plan: &Plan<Json>| plan.cases().iter().map(|case| case.id.clone()).collect::<Vec<_>>();
    if differences.is_empty() && ids(&first.plan) != ids(&recording.plan) {
        differences.push("the cases are in another order".into());
    }
    match differences.first() {
        Some(difference) => Err(format!("against {}, {difference}", first.journal)),
        None => Ok(shard),
    }
}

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
    let mut unmatched: BTreeMap<_, _> =
        recording.plan.cases().iter().map(|case| (&*case.id, case)).collect();
    let mut changes = Vec::new();
    for case in new.cases() {
        let id = &*case.id;
        let unfit = |error| JournalError::Payload { what: format!("case {id:?}"), error };
        let change = match unmatched.remove(id) {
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
    }
    changes.extend(unmatched.keys().map(|id| format!("case {id:?} is gone")));
    changes.truncate(NAMED + 1);
    Ok(changes)
}

/// White space and the order of keys, which a `HashMap` does not keep, are no change.
fn same_value(old: &Json, new: &Json) -> bool {
    old == new || matches!((old.parse::<Value>(), new.parse::<Value>()), (Ok(a), Ok(b)) if a == b)
}
