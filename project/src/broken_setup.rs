//! Telling a target or a check that is set up wrongly from one that fails: its first trials all end
//! the same way.

use std::{
    collections::{BTreeSet, HashSet},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;
use serde_json::Value;
use trialrun::{
    Cancel, Case, Event, Failure, Item, ItemStatus, Json, RunResult, measure::Scoring,
    summary::headline, view::TrialResult,
};

/// Fewer trials, or the trials of fewer cases, may well fail alike for reasons of their own.
const FEWEST_TRIALS: usize = 5;
const FEWEST_CASES: usize = 3;

/// Watches the targets and the checks of a run.
pub(crate) struct BrokenSetup {
    /// Fires once one of them is found to be broken.
    pub found: Cancel,
    /// By variant. A watch is `None` once it can find nothing.
    targets: Vec<Mutex<Option<TargetWatch>>>,
    /// For the first outputs all being unknown for one reason.
    checks: Mutex<Option<Streak<String>>>,
    scoring: Scoring,
    /// Whether any variant has given an output.
    has_output: AtomicBool,
}

impl BrokenSetup {
    pub(crate) fn new(
        targets: impl IntoIterator<Item = Option<TargetWatch>>,
        watches_checks: bool,
        scoring: Scoring,
    ) -> Self {
        let checks = Mutex::new(watches_checks.then(|| Streak::new(FEWEST_CASES)));
        let targets = targets.into_iter().map(Mutex::new).collect();
        Self { found: Cancel::new(), targets, checks, scoring, has_output: false.into() }
    }

    pub(crate) fn record(&self, event: Event<'_, Json, Json>) {
        let (Event::AttemptStarted(item) | Event::AttemptEnded(item) | Event::Finished(item)) =
            event
        else {
            return;
        };
        if self.found.is_canceled() {
            return;
        }
        let mut target = self.targets[item.variant() as usize].lock();
        let has_output = item.output().is_some();
        target.take_if(|watch| !watch.goes_on(event, item));
        self.has_output.fetch_or(has_output, Relaxed);
        let mut checks = self.checks.lock();
        if matches!(event, Event::Finished(_)) && has_output {
            checks.take_if(|streak| {
                let is_unknown = self.scoring.result(item) == TrialResult::Unknown;
                let reason = self.scoring.why(item).map(headline).filter(|_| is_unknown);
                !reason.is_some_and(|it| streak.add(item, it.into(), String::eq))
            });
        }
        if target.as_ref().is_some_and(|it| it.errors.is_long_enough() && !it.needs_whole_run)
            || checks.as_ref().is_some_and(Streak::is_long_enough)
        {
            self.found.cancel();
        }
    }

    /// How the target of `variant` is broken, if it is. `run` is its result, if it got that far. One
    /// that stopped early may have been failed for its error before the watch was over.
    pub(crate) fn of_target(
        &self,
        variant: usize,
        run: Option<&RunResult<Json, Json>>,
    ) -> Option<String> {
        let TargetWatch { errors, has_enough_cases, needs_whole_run, .. } =
            self.targets[variant].lock().take()?;
        if needs_whole_run && (run.is_none() || self.has_output.load(Relaxed)) {
            return None;
        }
        let is_broken = errors.is_long_enough()
            || has_enough_cases && run.is_some_and(|it| it.stopped.is_some());
        let (count, failure) = (errors.cases.len(), errors.first.filter(|_| is_broken)?.failure);
        let advice = if needs_whole_run {
            ""
        } else {
            "\nIf only those cases fail, resume with no change to try the others."
        };
        Some(format!(
            "the target gave no output, and the same error on each of its first {count} cases: \
             {failure}{advice}"
        ))
    }

    /// How a check is broken, if one is.
    pub(crate) fn of_checks(&self) -> Option<String> {
        let Streak { first, trials, .. } =
            self.checks.lock().take().filter(Streak::is_long_enough)?;
        Some(format!(
            "none of the first {trials} outputs could be scored: {}\nThey are kept. Fix the \
             check, and resume with recheck.",
            first?
        ))
    }
}

/// Trials that have all ended the same way.
struct Streak<T> {
    first: Option<T>,
    trials: usize,
    cases: BTreeSet<String>,
    cases_needed: usize,
}

impl<T> Streak<T> {
    fn new(cases_needed: usize) -> Self {
        Self { first: None, trials: 0, cases: BTreeSet::new(), cases_needed }
    }

    /// Adds a trial, and says whether its `ending` is like the first.
    fn add(&mut self, item: &Item<Json, Json>, ending: T, is_alike: fn(&T, &T) -> bool) -> bool {
        self.trials += 1;
        self.cases.insert(item.case().id.clone());
        let goes_on = self.first.as_ref().is_none_or(|first| is_alike(first, &ending));
        self.first.get_or_insert(ending);
        goes_on
    }

    fn is_long_enough(&self) -> bool {
        self.trials >= FEWEST_TRIALS && self.cases.len() >= self.cases_needed
    }
}

/// Watches for a target that gives the same error on each of its first cases, and no output.
pub(crate) struct TargetWatch {
    errors: Streak<CaseError>,
    /// The first cases to start, as many as the streak needs.
    first_cases: BTreeSet<String>,
    /// Whether the run has that many.
    has_enough_cases: bool,
    /// Whether the fault may be the first cases' own, so that only a whole run with no output shows that
    /// it is not. That is so if the errors differ in what they quote of their cases.
    needs_whole_run: bool,
    counts_timeouts: bool,
}

impl TargetWatch {
    /// Watches a run of this many cases. Errors come sooner than outputs, so it waits for all the
    /// cases that start together. `counts_timeouts` is for a server: one that never answers is not there.
    pub(crate) fn new(cases: usize, concurrency: u32, counts_timeouts: bool) -> Self {
        let count = cases.min((concurrency as usize).max(FEWEST_TRIALS)).max(FEWEST_CASES);
        let (errors, first_cases) = (Streak::new(count), BTreeSet::new());
        Self {
            errors,
            first_cases,
            has_enough_cases: cases >= count,
            needs_whole_run: false,
            counts_timeouts,
        }
    }

    /// For a run that was stopped in this way before, and whose user has chosen to go on.
    pub(crate) fn over_whole_run(self, needs_whole_run: bool) -> Self {
        Self { needs_whole_run, ..self }
    }

    /// Takes in an `event` of `item`, and says whether the target may still be broken.
    fn goes_on(&mut self, event: Event<'_, Json, Json>, item: &Item<Json, Json>) -> bool {
        match event {
            _ if item.output().is_some() => false,
            Event::AttemptStarted(_) if self.first_cases.len() < self.errors.cases_needed => {
                self.first_cases.insert(item.case().id.clone());
                true
            }
            Event::Finished(_)
                if self.needs_whole_run || self.first_cases.contains(&item.case().id) =>
            {
                let counts = match item.status() {
                    // With no output, the second is an error that left the trial unknown.
                    ItemStatus::ExecutionFailed | ItemStatus::EvaluationFailed => true,
                    status => status == ItemStatus::TimedOut && self.counts_timeouts,
                };
                item.failure().filter(|_| counts).is_some_and(|failure| {
                    let first = self.errors.first.as_ref();
                    self.needs_whole_run |=
                        first.is_some_and(|it| cause(&it.failure).ne(cause(failure)));
                    let error = CaseError::new(failure, item.case());
                    self.errors.add(item, error, CaseError::has_cause_of)
                })
            }
            _ => true,
        }
    }
}

/// The error that a case got.
struct CaseError {
    failure: Failure,
    /// The words of the case, its ID included.
    case_words: HashSet<String>,
}

impl CaseError {
    fn new(failure: &Failure, case: &Case<Json>) -> Self {
        // An error may quote a text as it is, or with the escapes of JSON.
        let mut texts = vec![case.id.clone(), case.value.text().unwrap_or_default().into()];
        let mut pending = Vec::from_iter(case.value.parse::<Value>());
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => texts.push(text),
                Value::Array(values) => pending.extend(values),
                Value::Object(fields) => pending.extend(fields.into_values()),
                _ => {}
            }
        }
        let case_words = texts.iter().flat_map(|it| words(it)).map(String::from).collect();
        Self { failure: failure.clone(), case_words }
    }

    /// Whether the two differ only in what they quote of their cases.
    fn has_cause_of(&self, other: &Self) -> bool {
        let is_own = |word: &&str| [self, other].iter().all(|it| !it.case_words.contains(*word));
        cause(&self.failure).filter(is_own).eq(cause(&other.failure).filter(is_own))
    }
}

/// The words of an error that give its cause. Logs and the IDs of requests differ from call to call.
fn cause(failure: &Failure) -> impl Iterator<Item = &str> {
    let message = failure.message();
    // A command's error has its cause on the first line, and a worker's traceback on the last.
    let last = message.trim_end().lines().next_back().filter(|_| !message.contains("\n--- std"));
    let lines = [headline(message), last.unwrap_or_default()];
    let is_id = |name: &str| name.len() >= 8 && name.contains(char::is_numeric);
    let names =
        lines.into_iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '-'));
    names.filter(move |name| !is_id(name)).flat_map(words)
}

/// The runs of letters and the runs of digits, so that `case7.json` has the `7` of its case.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !c.is_alphabetic());
    runs.chain(text.split(|c: char| !c.is_numeric())).filter(|word| !word.is_empty())
}
