//! Stopping a run whose checks can score nothing, before it spends the budget of an early stop.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use trialrun::{Cancel, Item, Json, measure::Scoring, summary::headline, view::TrialResult};

use crate::same_error::{FEWEST_CASES, FEWEST_TRIALS};

/// Watches for the first outputs all being unknown for one reason.
pub(crate) struct BrokenCheck {
    /// Fires once that has happened.
    pub found: Cancel,
    scoring: Scoring,
    /// `None` once it cannot happen.
    watch: Mutex<Option<Watch>>,
}

#[derive(Default)]
struct Watch {
    reason: Option<String>,
    cases: BTreeSet<String>,
    trials: usize,
}

impl BrokenCheck {
    pub(crate) fn new(scoring: Scoring, is_watching: bool) -> Self {
        Self { found: Cancel::new(), scoring, watch: Mutex::new(is_watching.then(Watch::default)) }
    }

    pub(crate) fn record(&self, finished: &Item<Json, Json>) {
        let mut state = self.watch.lock();
        let is_open = finished.output().is_some() && !self.found.is_canceled();
        let Some(watch) = state.as_mut().filter(|_| is_open) else { return };
        let is_unknown = self.scoring.result(finished) == TrialResult::Unknown;
        let reason = self.scoring.why(finished).map(headline).filter(|_| is_unknown);
        if reason.is_none_or(|it| watch.reason.get_or_insert_with(|| it.into()) != it) {
            return *state = None;
        }
        watch.cases.insert(finished.case().id.clone());
        watch.trials += 1;
        if watch.trials >= FEWEST_TRIALS && watch.cases.len() >= FEWEST_CASES {
            self.found.cancel();
        }
    }

    /// Why the run was stopped, if it was.
    pub(crate) fn cause(&self) -> Option<String> {
        let Watch { reason, trials, .. } = self.watch.lock().take()?;
        let reason = reason.filter(|_| self.found.is_canceled())?;
        Some(format!(
            "none of the first {trials} outputs could be scored: {reason}\nThey are kept. Fix the \
             check, and resume with recheck."
        ))
    }
}
