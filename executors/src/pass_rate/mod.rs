//! Asserting, in a test, that a closure passes at a required rate.

mod quiet_panics;

use std::{fmt::Debug, future::poll_fn, pin::pin, task::Poll};

use self::quiet_panics::catch_quietly;
use crate::{
    Decision,
    stats::{Requirement, Sequential, Tally},
};

/// Asserts that a closure passes at a required rate, with 95% confidence.
///
/// It calls the closure, one trial at a time, until the evidence decides. A trial fails if it
/// panics, or returns `false` or an error. Those panics are not printed, and a failed assertion
/// shows the first failure. An inconclusive result fails too, unless it is
/// [allowed](Self::allow_inconclusive).
///
/// ```
/// use trialrun::PassRate;
///
/// let mut calls = 0;
/// PassRate::at_least(0.9).assert(|| {
///     calls += 1;
///     assert!(calls % 50 != 0, "the connection was reset");
/// });
/// assert!(calls < 200);
/// ```
///
/// For concurrency, timeouts or retries, use an [`Experiment`](crate::Experiment).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PassRate {
    rate: f64,
    max_trials: u32,
    allows_inconclusive: bool,
}

impl PassRate {
    /// Requires `rate`, which must be above 0 and below 1.
    pub fn at_least(rate: f64) -> Self {
        let max_trials = (100.0 / rate.min(1.0 - rate)).round() as u32;
        Self { rate, max_trials, allows_inconclusive: false }
    }

    /// Stops after this many trials. By default there are enough to expect 100 failures and 100
    /// passes at the required rate: 1,000 for 0.9, and 10,000 for 0.99.
    pub fn max_trials(self, max_trials: u32) -> Self {
        Self { max_trials, ..self }
    }

    /// Lets an inconclusive result pass, so that only a rate shown to be too low fails.
    pub fn allow_inconclusive(self) -> Self {
        Self { allows_inconclusive: true, ..self }
    }

    /// Calls `trial` until the rate is decided.
    ///
    /// # Panics
    ///
    /// If the rate is too low, the result is inconclusive, or a setting is out of range.
    #[track_caller]
    pub fn assert<R: TrialResult>(self, mut trial: impl FnMut() -> R) {
        let mut trials = Trials::new(self);
        while trials.needs_more() {
            trials.add(catch_quietly(|| trial().into_result()).flatten());
        }
        trials.assert();
    }

    /// [`assert`](Self::assert) for an async closure. It works on any runtime.
    pub async fn assert_async<R: TrialResult>(self, mut trial: impl AsyncFnMut() -> R) {
        let mut trials = Trials::new(self);
        while trials.needs_more() {
            let mut running = pin!(async { trial().await.into_result() });
            let ended = poll_fn(|cx| {
                let polled = catch_quietly(|| running.as_mut().poll(cx));
                polled.unwrap_or_else(|panic| Poll::Ready(Err(panic)))
            });
            trials.add(ended.await);
        }
        trials.assert();
    }
}

/// What a closure can return to [`PassRate`]: `()`, a `bool`, or a `Result` of either.
pub trait TrialResult {
    /// Whether the trial passed and, if not, why.
    fn into_result(self) -> Result<(), String>;
}

impl TrialResult for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

impl TrialResult for bool {
    fn into_result(self) -> Result<(), String> {
        if self { Ok(()) } else { Err("returned false".into()) }
    }
}

impl<T: TrialResult, E: Debug> TrialResult for Result<T, E> {
    fn into_result(self) -> Result<(), String> {
        self.map_err(|error| format!("returned an error: {error:?}"))?.into_result()
    }
}

/// The trials so far.
struct Trials {
    settings: PassRate,
    test: Sequential,
    tally: Tally,
    first_failure: Option<String>,
}

impl Trials {
    #[track_caller]
    fn new(settings: PassRate) -> Self {
        let test = Sequential::new(Requirement::at_least(settings.rate)).and_then(|test| {
            crate::Invalid::check_count("number of trials", settings.max_trials).map(|()| test)
        });
        match test {
            Ok(test) => Self { settings, test, tally: Tally::default(), first_failure: None },
            Err(invalid) => panic!("{invalid}"),
        }
    }

    fn needs_more(&self) -> bool {
        self.tally.samples() < self.settings.max_trials && self.test.early(self.tally).is_none()
    }

    fn add(&mut self, result: Result<(), String>) {
        self.tally.add(result.is_ok());
        if let Err(why) = result {
            let number = self.tally.samples();
            self.first_failure.get_or_insert_with(|| format!("\ntrial {number} {why}"));
        }
    }

    #[track_caller]
    fn assert(self) {
        let Self { settings: PassRate { rate, allows_inconclusive, .. }, test, tally, .. } = self;
        let seen = format!("{} of {} trials passed", tally.successes, tally.samples());
        let failure = self.first_failure.unwrap_or_default();
        match test.early(tally).unwrap_or_else(|| test.last(tally)) {
            Decision::Passed => {}
            Decision::Failed => panic!("failed: {seen}, so the rate is below {rate}{failure}"),
            _ if allows_inconclusive => {}
            _ => panic!(
                "inconclusive: {seen}, which cannot tell whether the rate is at least {rate}. \
                 That fails the test: raise `max_trials`, or call `allow_inconclusive`{failure}"
            ),
        }
    }
}
