//! The rows of a summary that name the failing tests of a suite.

use alloc::{format, string::String, vec::Vec};

use super::{
    numbers::NumberFormat,
    rows::{Rows, more},
};
use crate::{
    suite::{Test, Tests},
    text::{counted, printable},
};

/// How many tests of each kind are named, and how many characters of a name or a message are shown.
const NAMED: usize = 50;
const WIDTH: usize = 160;

pub(super) fn add_rows(tests: &Tests, rows: &mut Rows) {
    let Tests { count, flaky, always_failed, attempts, attempts_without_results } = tests;
    let (flaky_count, failed_count) = (flaky.len(), always_failed.len());
    let always = count.saturating_sub(flaky_count + failed_count);
    let kinds =
        format!("{always} always passed, {flaky_count} flaky, {failed_count} always failed");
    let without = Some(*attempts_without_results).filter(|&count| count > 0);
    let without = without.map(|count| format!("{} gave no results", counted(count, "trial")));
    rows.add("Tests", [kinds].into_iter().chain(without));
    rows.add(
        "Flaky",
        lines(flaky, |test| {
            let (format, tally) = (NumberFormat::new(true, None), test.tally);
            let (rate, span) =
                (format.show(tally.rate().unwrap_or_default()), format.span(test.interval));
            format!("passed {} of {} ({rate}; true rate {span})", tally.successes, tally.samples())
        }),
    );
    rows.add(
        "Failing",
        lines(always_failed, |test| {
            match test.tally.failures {
                // As does a module that sometimes fails to load, which is then reported as a test.
                some if some < *attempts => {
                    format!("failed whenever it was reported, in {some} of {attempts} trials")
                }
                all => format!("always failed, in {}", counted(all, "trial")),
            }
        }),
    );
}

fn lines(tests: &[Test], figures: impl Fn(&Test) -> String) -> Vec<String> {
    let mut lines = Vec::new();
    for test in tests.iter().take(NAMED) {
        lines.push(format!("{}: {}", printable(&test.name, WIDTH), figures(test)));
        if !test.message.is_empty() {
            lines.push(format!("  {}", printable(&test.message, WIDTH)));
        }
    }
    lines.extend(more(tests.len().saturating_sub(NAMED), "test"));
    lines
}
