//! Taking over the items of other journals, to score them again or to merge shards.

use std::{collections::BTreeMap, mem, time::Duration};

use trialrun_core::internal::changed_files;

use super::{
    JournalError, Recording, differences,
    error::{Difference, MOST_NAMED},
    format::{Header, RecordedJsonItem},
};
use crate::{Shard, Timestamp};

/// The items of earlier runs, for a new run to start from.
pub(crate) struct ImportedItems {
    /// The journal that they came from, without its items.
    pub(super) recording: Recording,
    /// In sequence order.
    pub(super) items: Vec<RecordedJsonItem>,
    /// When they began, and how long they ran for.
    pub(super) timing: (Timestamp, Duration),
}

impl ImportedItems {
    /// Every output of `recording`, to be evaluated afresh.
    pub(crate) fn to_score_again(recording: Recording) -> Result<Self, JournalError> {
        let mut imported = Self::of_finished(recording)?;
        imported.items.iter_mut().for_each(RecordedJsonItem::score_again);
        Ok(imported)
    }

    /// The items of all the shards of the run `run_id`.
    pub(crate) fn from_shards(
        shards: impl IntoIterator<Item = Recording>,
        run_id: &str,
    ) -> Result<Self, JournalError> {
        let mut seen = BTreeMap::new();
        let mut whole: Option<Self> = None;
        for recording in shards {
            let journal = recording.name.clone();
            let refuse = |problem| JournalError::NotAShard { journal: journal.clone(), problem };
            let first = whole.as_ref().map_or(&recording, |whole| &whole.recording);
            let shard = check_shard(&recording, first, run_id).map_err(refuse)?;
            if let Some(other) = seen.insert(shard.index, journal.clone()) {
                return Err(refuse(format!("it is shard {shard}, and so is {other}")));
            }
            let changed = Vec::from_iter(
                changed_files(&first.header.files, &recording.header.files).cloned(),
            );
            if !changed.is_empty() && !recording.accepts_changed_files {
                let differences =
                    changed.iter().map(|name| Difference::File { name: name.clone() });
                return Err(JournalError::Changed { journal, differences: differences.collect() });
            }
            let mut part = Self::of_finished(recording)?;
            for name in changed {
                part.recording.header.note(format!("{name} was not the same for all shards"));
            }
            match &mut whole {
                Some(whole) => whole.add(part),
                None => whole = Some(part),
            }
        }
        let mut whole = whole.ok_or(JournalError::MissingShards(Vec::new()))?;
        let count = whole.recording.header.shard.take().map_or(0, |shard| shard.count);
        let missing = (1..=count).filter(|index| !seen.contains_key(index));
        let missing =
            Vec::from_iter(missing.take(MOST_NAMED + 1).map(|index| Shard { index, count }));
        if !missing.is_empty() {
            return Err(JournalError::MissingShards(missing));
        }
        // A stable sort merges the runs that are in order already.
        whole.items.sort_by_key(|recorded| recorded.item.sequence());
        Ok(whole)
    }

    /// The seed and the shard are those of the items, whatever the new run's options say.
    pub(crate) fn seed_and_shard(&self) -> (u64, Option<Shard>) {
        (self.recording.seed(), self.recording.shard())
    }

    pub(crate) fn variants(&self) -> &[String] {
        self.recording.variants()
    }

    /// Every item of `recording`, finished or not.
    pub(super) fn all(mut recording: Recording) -> Self {
        let items = mem::take(&mut recording.items).into_values().collect();
        Self { timing: recording.timing(), recording, items }
    }

    fn of_finished(recording: Recording) -> Result<Self, JournalError> {
        if !recording.is_finished() {
            return Err(JournalError::Unfinished { journal: recording.name });
        }
        let mut imported = Self::all(recording);
        // What an early stop left unfinished is no part of the run.
        imported.items.retain(|recorded| recorded.finished);
        Ok(imported)
    }

    /// The whole lasts from the first shard's start to the last one's end.
    fn add(&mut self, part: Self) {
        let [(a, took_a), (b, took_b)] = [self.timing, part.timing];
        self.timing = (a.min(b), (a + took_a).max(b + took_b).since(a.min(b)));
        self.items.extend(part.items);
        let (header, theirs) = (&mut self.recording.header, part.recording.header);
        theirs.notes.into_iter().for_each(|note| header.note(note));
        // A file that one shard changed is not compared for any.
        for (name, hash) in theirs.files {
            header.files.entry(name).or_insert(hash.clone()).take_if(|_| hash.is_none());
        }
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
    let mut changes = differences::in_settings(&first_header, &recording.header);
    let in_cases = differences::in_cases(first, &recording.plan, |value| Ok(value.clone()));
    changes.extend(in_cases.map_err(|error| error.to_string())?);
    let [ids, other_ids] = [first, recording].map(|it| it.plan.cases().iter().map(|case| &case.id));
    match changes.first() {
        Some(change) => Err(format!("against {}, {change}", first.name)),
        None if ids.ne(other_ids) => {
            Err(format!("against {}, the cases are in another order", first.name))
        }
        None => Ok(shard),
    }
}
