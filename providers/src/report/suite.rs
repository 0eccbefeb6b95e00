//! The flaky and the failing tests of a suite, for the page and the Markdown.

use serde::Serialize;
use trialrun::{
    measure::Top,
    suite::{Test, Tests},
    summary::NumberFormat,
};

use super::{
    numbers::count,
    text::{MESSAGE, NAME, clipped},
};

/// How many tests are named.
const NAMED: usize = 500;

#[derive(Serialize)]
pub(super) struct TestRow {
    pub name: String,
    /// `5 of 8`.
    pub passed: String,
    /// Where its true pass rate lies.
    pub rate: String,
    pub message: String,
}

/// The tests that did not always pass, the flaky ones first.
pub(super) fn rows(tests: Option<&Tests>) -> Top<TestRow> {
    let row = |Test { name, tally, interval, message, .. }: &Test| TestRow {
        name: clipped(name, NAME),
        passed: format!("{} of {}", count(tally.successes), count(tally.samples())),
        rate: NumberFormat::new(true, None).span(*interval),
        message: clipped(message, MESSAGE),
    };
    let tests = tests.into_iter().flat_map(|it| it.flaky.iter().chain(&it.always_failed));
    Top::of(Vec::from_iter(tests).into_iter().map(row), NAMED)
}
