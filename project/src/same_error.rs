//! Telling a target that is set up wrongly from one that fails.

use parking_lot::Mutex;
use trialrun::{Cancel, Event, Failure, ItemStatus, Json, summary::headline};

/// Fewer trials, or the trials of fewer cases, may well fail alike for reasons of their own.
pub(crate) const FEWEST_TRIALS: usize = 5;
pub(crate) const FEWEST_CASES: usize = 3;

/// Watches for a target that gives the same error on each of its first cases, and no output.
#[derive(Default)]
pub(crate) struct SameError {
    /// Fires once that has happened.
    pub found: Cancel,
    /// `None` once it cannot happen.
    watch: Mutex<Option<Watch>>,
}

struct Watch {
    count: usize,
    /// Whether the run has that many cases.
    has_enough_cases: bool,
    /// The first `count` cases to start, and whether a trial of each has finished.
    cases: Vec<(String, bool)>,
    failure: Option<Failure>,
    failed_trials: usize,
    counts_timeouts: bool,
}

impl SameError {
    /// Watches a run of this many cases. Errors come sooner than outputs, so it waits for all the
    /// cases that start together. `counts_timeouts` is for a server: one that never answers is not there.
    pub(crate) fn watching(cases: usize, concurrency: u32, counts_timeouts: bool) -> Self {
        let count = cases.min((concurrency as usize).max(FEWEST_TRIALS)).max(FEWEST_CASES);
        let watch = Watch {
            count,
            has_enough_cases: cases >= count,
            cases: Vec::new(),
            failure: None,
            failed_trials: 0,
            counts_timeouts,
        };
        Self { found: Cancel::new(), watch: Mutex::new(Some(watch)) }
    }

    pub(crate) fn record(&self, event: Event<'_, Json, Json>) {
        let mut state = self.watch.lock();
        let Some(watch) = state.as_mut().filter(|_| !self.found.is_canceled()) else { return };
        let (Event::AttemptStarted(item) | Event::AttemptEnded(item) | Event::Finished(item)) =
            event
        else {
            return;
        };
        let position = watch.cases.iter().position(|(id, _)| *id == item.case().id);
        match (event, position) {
            _ if item.output().is_some() => *state = None,
            (Event::AttemptStarted(_), None) if watch.cases.len() < watch.count => {
                watch.cases.push((item.case().id.clone(), false));
            }
            (Event::Finished(_), Some(position)) => {
                let counts = item.status() == ItemStatus::ExecutionFailed
                    || item.status() == ItemStatus::TimedOut && watch.counts_timeouts;
                let failure = item.failure().filter(|_| counts);
                if failure.is_none_or(|it| {
                    cause(watch.failure.get_or_insert_with(|| it.clone())) != cause(it)
                }) {
                    return *state = None;
                }
                watch.cases[position].1 = true;
                watch.failed_trials += 1;
                let failed_cases = watch.cases.iter().filter(|(_, has_failed)| *has_failed).count();
                if failed_cases == watch.count && watch.failed_trials >= FEWEST_TRIALS {
                    self.found.cancel();
                }
            }
            _ => {}
        }
    }

    /// Why the run has no verdict, if it has none. A target that `stopped_early` may have been failed
    /// for that error before the watch was over.
    pub(crate) fn cause(&self, stopped_early: bool) -> Option<String> {
        let Watch { has_enough_cases, cases, failure, .. } = self.watch.lock().take()?;
        let failure =
            failure.filter(|_| self.found.is_canceled() || stopped_early && has_enough_cases)?;
        let count = cases.iter().filter(|(_, has_failed)| *has_failed).count();
        Some(format!(
            "the target gave no output, and the same error on each of its first {count} cases: {failure}"
        ))
    }
}

/// The words of an error that give its cause. Logs and the IDs of requests differ from call to call.
fn cause(failure: &Failure) -> Vec<&str> {
    let message = failure.message();
    // A command's error has its cause on the first line, and a worker's traceback on the last.
    let last = message.trim_end().lines().next_back().filter(|_| !message.contains("\n--- std"));
    let lines = [headline(message), last.unwrap_or_default()];
    let is_id = |word: &str| word.len() >= 8 && word.contains(char::is_numeric);
    let words =
        lines.into_iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '-'));
    words.filter(|word| !is_id(word)).collect()
}
