//! A run's errors, with like ones in one group.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    vec::Vec,
};
use core::cmp::Reverse;

use super::View;
use crate::{
    measure::{PASSED, metric_error},
    record::{Attempt, Failure, Item},
    text::{headline, id, message},
};

/// A place in a line that holds more different numbers than this is no status code.
const CODES: usize = 5;
const TIME_UNITS: [&str; 7] = ["ms", "millisecond", "s", "sec", "second", "min", "minute"];

/// Errors whose [headlines](headline) differ only in words with a digit, such as a request ID or a
/// duration. Status codes keep errors apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ErrorGroup {
    /// The headline, with `…` for each word that differs. If the error is that of a check or a run
    /// evaluator, its name comes first.
    pub message: String,
    /// How often it ended a trial, a check or a run evaluator.
    pub ended: u32,
    /// How often another attempt followed.
    pub retried: u32,
    /// The sequences of the trials that had it, in order.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub trials: Vec<u32>,
}

impl<C, O> View<'_, C, O> {
    /// The errors of the trials, their checks and the run evaluators, from the one that ended the
    /// most.
    pub fn errors(&self) -> Vec<ErrorGroup> {
        let mut lines = Lines::default();
        for evaluation in &self.run.evaluations {
            if let Err(failure) = &evaluation.metrics {
                lines.entry(Some(&evaluation.name), message(failure)).ended += 1;
            }
        }
        for item in &self.run.items {
            if let Some((check, error)) = final_error(item) {
                let group = lines.entry(check, error);
                group.ended += 1;
                group.trials.push(item.sequence());
            }
            let earlier = item.attempts().rev().skip(1).filter(Attempt::counts);
            for failure in earlier.filter_map(|attempt| attempt.failure) {
                let group = lines.entry(None, message(&failure));
                group.retried += 1;
                group.trials.push(item.sequence());
            }
        }
        lines.grouped()
    }
}

/// The error that ended a trial, or else the name and the error of its first check that had one.
pub(super) fn final_error<C, O>(item: &Item<C, O>) -> Option<(Option<&str>, &str)> {
    let mut checks = item.metrics().iter().filter(|metric| metric.name() != PASSED);
    let of_check = || checks.find_map(|it| Some((Some(it.name()), metric_error(it)?)));
    item.failure().map(|failure| (None, message(failure))).or_else(of_check)
}

/// Groups failures that were final, each with the name of its source.
pub(crate) fn group_errors<'a>(
    ended: impl Iterator<Item = (Option<&'a str>, &'a Failure)>,
    retried: impl IntoIterator<Item = Failure>,
) -> Vec<ErrorGroup> {
    let mut lines = Lines::default();
    for (source, failure) in ended {
        lines.entry(source, message(failure)).ended += 1;
    }
    for failure in retried {
        lines.entry(None, message(&failure)).retried += 1;
    }
    lines.grouped()
}

/// The errors with exactly the same source and headline. The groups have no message yet.
#[derive(Default)]
struct Lines(BTreeMap<(String, String), ErrorGroup>);

impl Lines {
    fn entry(&mut self, source: Option<&str>, message: &str) -> &mut ErrorGroup {
        let source = source.map(|name| format!("{}: ", id(name))).unwrap_or_default();
        self.0.entry((source, headline(message).into())).or_default()
    }

    fn grouped(self) -> Vec<ErrorGroup> {
        let mut by_wording = BTreeMap::<_, Vec<_>>::new();
        for ((source, line), counts) in &self.0 {
            let parts = parts(line);
            let wording = Vec::from_iter(parts.iter().copied().step_by(2));
            by_wording.entry((source, wording)).or_default().push((parts, counts));
        }
        let mut groups = Vec::new();
        for ((source, _), lines) in &by_wording {
            let places = Vec::from_iter(
                (1..lines[0].0.len()).step_by(2).filter(|&at| holds_codes(lines, at)),
            );
            let mut by_codes = BTreeMap::<_, Vec<_>>::new();
            for line in lines {
                let codes = Vec::from_iter(places.iter().map(|&at| line.0[at]));
                by_codes.entry(codes).or_default().push(line);
            }
            groups.extend(by_codes.values().map(|lines| merged(source, lines)));
        }
        groups.sort_by(|a, b| {
            let key = |group: &ErrorGroup| Reverse((group.ended, group.retried));
            key(a).cmp(&key(b)).then_with(|| a.message.cmp(&b.message))
        });
        groups
    }
}

/// The [parts] of a headline, and how often it occurred.
type Line<'a> = (Vec<&'a str>, &'a ErrorGroup);

/// Splits a line so that the parts at odd places are the words with a digit, and those at even places
/// the text around them.
fn parts(line: &str) -> Vec<&str> {
    let is_joint = |c: char| "-_.,".contains(c);
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == 'µ' || is_joint(c);
    let (mut parts, mut taken) = (Vec::new(), 0);
    while let Some(found) = line[taken..].find(|c: char| c.is_ascii_digit()) {
        let digit = taken + found;
        let before = &line[taken..digit];
        let word =
            line[taken + before.trim_end_matches(is_in_word).len()..].trim_start_matches(is_joint);
        let start = line.len() - word.len();
        let word = word.split(|c| !is_in_word(c)).next().unwrap_or(word).trim_end_matches(is_joint);
        parts.extend([&line[taken..start], word]);
        taken = start + word.len();
    }
    parts.push(&line[taken..]);
    parts
}

/// Whether `lines` have a status code at a place: one of a few whole numbers below 1,000, with no unit
/// of time after it.
fn holds_codes(lines: &[Line<'_>], at: usize) -> bool {
    let next = lines[0].0[at + 1].trim_start().split(|c: char| !c.is_alphabetic()).next();
    let is_next = |unit: &&str| matches!(next.and_then(|it| it.strip_prefix(unit)), Some("" | "s"));
    let words = BTreeSet::from_iter(lines.iter().map(|(parts, _)| parts[at]));
    words.len() <= CODES
        && words.iter().all(|word| word.parse().is_ok_and(|code: u16| code < 1000))
        && !TIME_UNITS.iter().any(is_next)
}

fn merged(source: &str, lines: &[&Line<'_>]) -> ErrorGroup {
    let mut group = ErrorGroup { message: source.into(), ..ErrorGroup::default() };
    for (at, &part) in lines[0].0.iter().enumerate() {
        group.message +=
            if lines.iter().all(|(parts, _)| parts[at] == part) { part } else { "…" };
    }
    for (_, counts) in lines {
        group.ended += counts.ended;
        group.retried += counts.retried;
        group.trials.extend(&counts.trials);
    }
    group.trials.sort_unstable();
    group.trials.dedup();
    group
}
