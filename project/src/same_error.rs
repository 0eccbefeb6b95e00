//! Telling a target that is set up wrongly from one that fails.

use parking_lot::Mutex;
use trialrun::{Cancel, Event, Failure, ItemStatus, Json, summary::headline};

/// Fewer cases may well fail alike for reasons of their own.
const FEWEST_CASES: usize = 5;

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
    /// The first `count` cases to start, and whether a trial of each has finished.
    cases: Vec<(String, bool)>,
    failure: Option<Failure>,
    counts_timeouts: bool,
}

impl SameError {
    /// Watches a run of this many cases. Errors come sooner than outputs, so it waits for all the
    /// cases that start together. `counts_timeouts` is for a server: one that never answers is not there.
    pub(crate) fn watching(cases: usize, concurrency: u32, counts_timeouts: bool) -> Self {
        let count = cases.min(concurrency as usize).max(FEWEST_CASES);
        let watch = Watch { count, cases: Vec::new(), failure: None, counts_timeouts };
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
                if watch.cases.iter().filter(|(_, has_failed)| *has_failed).count() == watch.count {
                    self.found.cancel();
                }
            }
            _ => {}
        }
    }

    /// Why the run must stop, if it must.
    pub(crate) fn cause(&self) -> Option<String> {
        let Watch { count, failure, .. } =
            self.watch.lock().take().filter(|_| self.found.is_canceled())?;
        Some(format!(
            "the target gave no output, and the same error on each of its first {count} cases: {}",
            failure?
        ))
    }
}

/// The lines of an error that give its cause. Those between are logs, with times and the like.
fn cause(failure: &Failure) -> [&str; 2] {
    let message = failure.message();
    // A worker's traceback has its cause on the last line, and a command's error on the first.
    let last = message.trim_end().lines().next_back().unwrap_or_default().trim();
    let first = headline(message);
    [first, if message.contains("\n--- std") { "" } else { last }]
}
