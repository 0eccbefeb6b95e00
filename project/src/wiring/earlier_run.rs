//! Running the failures of an earlier run again, which must not pass by asking other questions.

use std::collections::{BTreeSet, HashMap};

use trialrun::{Case, Json, Outcome, summary::counted};

use crate::{Error, Observer, Result, Settings};

/// What `--failed` needs to know of the run that it names.
#[derive(Clone, Debug)]
pub(crate) struct EarlierRun {
    /// The cases that had a trial not pass, as they were then.
    pub failed: Vec<Case<Json>>,
    /// Its `--set` flags.
    set: Vec<String>,
    is_finished: bool,
}

impl EarlierRun {
    pub(crate) fn new(run: &Outcome<Json, Json>, set: Vec<String>) -> Self {
        let mut ids = BTreeSet::from_iter(run.cases_not_passed());
        let cases = run.parts().iter().flat_map(|part| part.items()).map(|item| item.case());
        let failed = cases.filter(|case| ids.remove(&*case.id)).cloned().collect();
        Self { failed, set, is_finished: run.result.unfinished.is_none() }
    }

    /// Refuses if a failed case has another ID among the cases `now`, and says what else keeps this
    /// run from repeating the failures.
    pub(super) fn verify(
        &self,
        now: &[Case<Json>],
        settings: &Settings,
        observer: &Observer,
    ) -> Result<()> {
        refuse_moved(&self.failed, now)?;
        let ids = BTreeSet::from_iter(now.iter().map(|case| settings.redactor.text(&case.id)));
        let gone = Vec::from_iter(self.failed.iter().filter(|case| !ids.contains(&case.id)));
        if let Some(Case { id, .. }) = gone.first() {
            let cases = counted(gone.len(), "failed case");
            observer
                .warn(format!("{cases}, such as {id:?}, cannot run again: none has that ID now"));
        }
        if !self.is_finished {
            observer
                .warn("the earlier run is unfinished, and the cases that it lacks are left out");
        }
        let set = Vec::from_iter(settings.project.overrides.set.iter().map(|it| key_of(it)));
        for flag in self.set.iter().filter(|it| !set.contains(&key_of(it))) {
            observer.warn(format!("the earlier run had --set {flag}, and this one does not"));
        }
        Ok(())
    }
}

fn key_of(flag: &str) -> &str {
    flag.split_once('=').map_or(flag, |(key, _)| key)
}

/// Cases with no IDs of their own are numbered, so a new row gives those below it other IDs.
pub(crate) fn refuse_moved(recorded: &[Case<Json>], now: &[Case<Json>]) -> Result<()> {
    let mut ids_by_value = HashMap::<_, Vec<_>>::new();
    for case in now {
        ids_by_value.entry(case.value.text()?).or_default().push(&case.id);
    }
    for Case { id, value, .. } in recorded {
        if let Some(ids) = ids_by_value.get(&value.text()?).filter(|ids| !ids.contains(&id)) {
            return Err(Error::Invalid(format!(
                "case {id:?} of the earlier run is now case {0:?}; start a new run, as with \
                 --case {0}. An `id` field keeps a case's ID when rows move",
                ids[0]
            )));
        }
    }
    Ok(())
}
