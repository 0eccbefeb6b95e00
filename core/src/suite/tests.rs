//! Reading the results of a suite from the items of a run.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use super::{FAILED, RAN};
use crate::{
    record::Item,
    stats::{self, DEFAULT_CONFIDENCE, Interval, Risk, Tally},
};

/// How the tests of a suite fared over all trials.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Tests {
    /// How many tests ran at all.
    pub count: usize,
    /// The tests that both passed and failed, from the lowest pass rate.
    pub flaky: Vec<Test>,
    /// The tests that never passed.
    pub always_failed: Vec<Test>,
    /// How many attempts gave results.
    pub attempts: u32,
    /// How many attempts gave no results, and so are in no test's count.
    pub attempts_without_results: u32,
}

/// A test that has failed.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Test {
    /// Its full name.
    pub name: String,
    /// The attempts in which it ran.
    pub tally: Tally,
    /// Where its true pass rate lies. With 95% confidence, that holds for all flaky tests at once.
    pub interval: Interval,
    /// What it said the first time that it failed.
    pub message: String,
}

/// The names that one process listed, and how often each ran.
#[derive(Default)]
struct List {
    names: BTreeMap<usize, String>,
    /// By each length that the list had, the number of attempts.
    attempts: BTreeMap<usize, u32>,
    /// By position, the attempts that left the test out.
    left_out: BTreeMap<usize, u32>,
}

impl Tests {
    /// `None` if no attempt has results.
    pub fn of<C, O>(items: &[Item<C, O>]) -> Option<Self> {
        let (mut lists, mut failures) = (BTreeMap::new(), BTreeMap::<String, (u32, String)>::new());
        let mut attempts_without_results = 0;
        for attempt in items.iter().flat_map(Item::attempts) {
            let annotation =
                |name| attempt.annotations.iter().find(|it| it.0 == name).map(|it| &*it.1);
            let was_read = annotation(RAN).and_then(|ran| add(&mut lists, ran, attempt.counts()));
            if attempt.counts() {
                attempts_without_results += u32::from(was_read.is_none());
                for (name, message) in annotation(FAILED)
                    .unwrap_or_default()
                    .lines()
                    .filter_map(|it| it.split_once('\t'))
                {
                    failures.entry(name.into()).or_insert_with(|| (0, message.into())).0 += 1;
                }
            }
        }
        let mut runs = BTreeMap::<&str, u32>::new();
        for List { names, attempts, left_out } in lists.values() {
            for (position, name) in names {
                let listed: u32 = attempts.range(position + 1..).map(|it| it.1).sum();
                *runs.entry(name).or_default() +=
                    listed.saturating_sub(*left_out.get(position).unwrap_or(&0));
            }
        }
        let tally = |name: &str, failures: u32| Tally {
            successes: runs.get(name).map_or(0, |runs| runs.saturating_sub(failures)),
            failures,
        };
        let flaky = failures.iter().filter(|(name, it)| tally(name, it.0).successes > 0).count();
        let risk = Risk::of(DEFAULT_CONFIDENCE).halved().divided_by(flaky.max(1) as f64);
        // Exact bounds take long to find, and few tests differ in their counts.
        let mut intervals = BTreeMap::new();
        let tests = failures.into_iter().map(|(name, (failures, message))| {
            let tally = tally(&name, failures);
            let exact = || stats::exact(tally.successes.into(), failures.into(), risk);
            Test { name, tally, interval: *intervals.entry(tally).or_insert_with(exact), message }
        });
        let (mut flaky, always_failed): (Vec<_>, _) = tests.partition(|it| it.tally.successes > 0);
        flaky.sort_by(|a, b| {
            a.tally.rate().partial_cmp(&b.tally.rate()).expect("rates are numbers")
        });
        (!lists.is_empty()).then_some(Self {
            count: runs.len(),
            attempts: lists.values().flat_map(|list| list.attempts.values()).sum(),
            flaky,
            always_failed,
            attempts_without_results,
        })
    }
}

/// Takes in a [`RAN`] annotation. An attempt that is no sample may still have added names.
fn add(lists: &mut BTreeMap<String, List>, ran: &str, is_sample: bool) -> Option<()> {
    let mut lines = ran.split('\n');
    let mut words = lines.next()?.split(' ');
    let (id, length) = (words.next()?, words.next()?.parse::<usize>().ok()?);
    let list = lists.entry(id.into()).or_default();
    list.names.extend((0..length).rev().zip(lines.rev().map(String::from)));
    if is_sample {
        *list.attempts.entry(length).or_default() += 1;
        for position in words.filter_map(|word| word.parse().ok()) {
            *list.left_out.entry(position).or_default() += 1;
        }
    }
    Some(())
}
