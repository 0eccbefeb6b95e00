//! How trials become scores: in total, by case and by tag.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};
use core::{cmp::Ordering, ptr};

use super::quantity::{Quantity, metric_error, metric_passed};
use crate::{
    ItemStatus, Unknown,
    record::{Attempt, Item, Metric},
    stats::{Bound, Moments, Tally},
};

/// How trials are scored. Gates, comparisons and the [view](crate::view) all score through one.
///
/// Methods that take a slice of items need them in sequence order.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Scoring {
    /// What is measured of each trial.
    pub quantity: Quantity,
    /// What the rate or mean must be, if a gate says so.
    pub bound: Option<Bound>,
    /// Whether a lower mean is the better one.
    pub lower_is_better: bool,
    /// What a trial that could not be scored means.
    pub unknown: Unknown,
}

impl Scoring {
    /// With no bound. Higher is better, and unknown trials are left out.
    pub fn new(quantity: Quantity) -> Self {
        Self { quantity, bound: None, lower_is_better: false, unknown: Unknown::Inconclusive }
    }

    /// The score of `items` together.
    #[inline]
    pub fn score<'a, C: 'a, O: 'a>(
        &self,
        items: impl IntoIterator<Item = &'a Item<C, O>>,
    ) -> Score {
        let mut score = Score::empty(!self.quantity.is_rate());
        for item in items {
            self.add(&mut score, item);
        }
        score
    }

    /// Whether `item` counts toward a rate as a success or a failure. `None` if it is left out.
    pub fn sample<C, O>(&self, item: &Item<C, O>) -> Option<bool> {
        let tally = self.score([item]).tally;
        (tally.samples() > 0).then_some(tally.successes > 0)
    }

    /// Each case with its score, in source order.
    pub fn by_case<'a, C, O>(
        &self,
        items: &'a [Item<C, O>],
    ) -> impl Iterator<Item = ScoredCase<'a, C, O>> {
        let cases = items.chunk_by(same_case);
        cases.map(|items| ScoredCase { id: &items[0].case().id, items, score: self.score(items) })
    }

    /// The score of the trials under each tag.
    pub fn by_tag<'a, C, O>(&self, items: &'a [Item<C, O>]) -> BTreeMap<&'a str, Score> {
        let mut scores = BTreeMap::new();
        for items in items.chunk_by(same_case) {
            for tag in BTreeSet::from_iter(&items[0].case().tags) {
                let score = scores.entry(&**tag).or_insert(Score::empty(!self.quantity.is_rate()));
                items.iter().for_each(|item| self.add(score, item));
            }
        }
        scores
    }

    /// How repeatable the cases are.
    pub fn reliability<C, O>(&self, items: &[Item<C, O>]) -> Reliability {
        let mut cases = Reliability::default();
        for ScoredCase { score, .. } in self.by_case(items) {
            cases.count += 1;
            if let Some(value) = score.value() {
                cases.values.add(value);
            }
            if !score.is_mean {
                *cases.tallies.entry(score.tally).or_default() += 1;
                match (score.tally.successes, score.tally.failures) {
                    (0, 0) => {}
                    (_, 0) => cases.always_pass += 1,
                    (0, _) => cases.always_fail += 1,
                    _ => cases.flaky += 1,
                }
            }
        }
        cases
    }

    /// The score as it would be with no retries, so that they cannot hide flakiness.
    pub fn first_attempt<C, O>(&self, items: &[Item<C, O>]) -> Score {
        let mut score = self.score(items.iter().filter(|item| !retried(item)));
        for _ in items.iter().filter(|item| retried(item)) {
            score.unknown += u32::from(self.worst().is_none());
            score.add(self.worst());
        }
        score
    }

    /// A key that sorts values from the worst to the best. Having no value is worst.
    pub fn sort_key(&self, value: Option<f64>) -> f64 {
        value.map_or(f64::NEG_INFINITY, |value| if self.lower_is_better { -value } else { value })
    }

    #[inline]
    fn add<C, O>(&self, score: &mut Score, item: &Item<C, O>) {
        let range = self.quantity.range();
        let sample = match self.quantity.metric() {
            _ if task_failed(item) => self.worst(),
            None => item.output().map(|_| Sample::Passed(true)),
            Some(name) => item.metric(name).and_then(|it| Sample::of(it, score.is_mean, range)),
        };
        score.unknown += u32::from(sample.is_none());
        score.add(sample.or(self.worst().filter(|_| self.unknown == Unknown::CountAsFailure)));
    }

    /// What a trial scores when its task fails. A mean with no range has no such value.
    #[inline]
    fn worst(&self) -> Option<Sample> {
        let Quantity::Mean { range, .. } = self.quantity else {
            return Some(Sample::Passed(false));
        };
        Some(Sample::WorstValue(range?[usize::from(self.lower_is_better)]))
    }
}

/// What one trial adds to a score.
#[derive(Clone, Copy)]
pub(super) enum Sample {
    Passed(bool),
    Value(f64),
    /// The worse end of the range, for a trial that gave no value.
    WorstValue(f64),
}

impl Sample {
    /// The value of `metric`, if it is trusted, of the right kind and within `range`.
    #[inline]
    pub(super) fn of(metric: &Metric, is_mean: bool, range: Option<[f64; 2]>) -> Option<Self> {
        if !is_mean {
            return metric.as_bool().and(metric_passed(metric)).map(Self::Passed);
        }
        let value = metric.as_number().filter(|_| metric_error(metric).is_none())?;
        range
            .is_none_or(|[least, most]| (least..=most).contains(&value))
            .then_some(Self::Value(value))
    }
}

/// What some trials scored.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Score {
    /// The samples. Of a mean, the successes are the trials that gave a value, and the failures
    /// those that were given the worst.
    pub tally: Tally,
    /// Trials that could not be scored, whether or not they then counted as failures.
    pub unknown: u32,
    /// Those of them that did not count as failures, and so are not in the tally.
    pub left_out: u32,
    /// Whether it is the mean of a numeric metric.
    pub is_mean: bool,
    /// Empty for a rate, which is exact from the tally.
    values: Moments,
}

impl Score {
    /// The rate or the mean, if there are samples.
    #[inline]
    pub fn value(self) -> Option<f64> {
        self.values.mean().or(self.tally.rate())
    }

    pub(super) fn empty(is_mean: bool) -> Self {
        Self { is_mean, ..Self::default() }
    }

    #[inline]
    pub(super) fn add(&mut self, sample: Option<Sample>) {
        let Some(sample) = sample else { return self.left_out += 1 };
        self.tally.add(matches!(sample, Sample::Passed(true) | Sample::Value(_)));
        if let Sample::Value(value) | Sample::WorstValue(value) = sample {
            self.values.add(value);
        }
    }
}

/// The trials of one case, and their score.
#[derive(Debug)]
#[non_exhaustive]
pub struct ScoredCase<'a, C, O> {
    /// The ID of the case.
    pub id: &'a str,
    /// Its trials, of which there is at least one.
    pub items: &'a [Item<C, O>],
    /// Their score.
    pub score: Score,
}

/// How repeatable the cases are. Only a case with samples of a rate passes or fails.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reliability {
    /// All cases.
    pub count: u32,
    /// Cases with successes alone.
    pub always_pass: u32,
    /// Cases with both successes and failures.
    pub flaky: u32,
    /// Cases with failures alone.
    pub always_fail: u32,
    /// The rate or mean of each case.
    pub(crate) values: Moments,
    /// How many cases have each tally.
    tallies: BTreeMap<Tally, u32>,
}

impl Reliability {
    /// pass@k: the chance that at least one of `k` trials of a case succeeds. `None` for a mean, or
    /// if any case has fewer than `k` samples.
    pub fn pass_any(&self, k: u32) -> Option<f64> {
        self.mean_over_cases(|tally| tally.pass_any(k))
    }

    /// pass^k: the same for the chance that all `k` succeed.
    pub fn pass_all(&self, k: u32) -> Option<f64> {
        self.mean_over_cases(|tally| tally.pass_all(k))
    }

    fn mean_over_cases(&self, of: impl Fn(Tally) -> Option<f64>) -> Option<f64> {
        let parts = self.tallies.iter().map(|(&tally, &cases)| Some(of(tally)? * f64::from(cases)));
        let sum: f64 = parts.sum::<Option<_>>()?;
        (!self.tallies.is_empty()).then(|| sum / f64::from(self.count))
    }
}

/// The start of a list, and the length of the whole list.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Top<T> {
    /// The entries that were kept.
    pub first: Vec<T>,
    /// How many there were.
    pub total: usize,
}

impl<T> Top<T> {
    /// The first `limit` of `all`.
    pub fn of(all: impl ExactSizeIterator<Item = T>, limit: usize) -> Self {
        Self { total: all.len(), first: all.take(limit).collect() }
    }

    /// The `limit` entries with the smallest keys, in order. Equals keep their order.
    pub(crate) fn smallest<K: PartialOrd>(
        all: impl Iterator<Item = T>,
        limit: usize,
        key: impl Fn(&T) -> K,
    ) -> Self {
        let trim = |kept: &mut Vec<T>| {
            kept.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal));
            kept.truncate(limit);
        };
        let (mut first, mut total) = (Vec::new(), 0);
        for next in all {
            if first.len() / 2 > limit {
                trim(&mut first);
            }
            first.push(next);
            total += 1;
        }
        trim(&mut first);
        Self { first, total }
    }
}

/// Whether the task had to be tried again. Throttled and interrupted attempts do not count.
pub fn retried<C, O>(item: &Item<C, O>) -> bool {
    item.attempt_count() > 1 && item.attempts().filter(Attempt::counts).nth(1).is_some()
}

/// Whether the system under test failed, as opposed to the measuring of it.
#[inline]
pub(crate) fn task_failed<C, O>(item: &Item<C, O>) -> bool {
    use ItemStatus::{Canceled, ExecutionFailed, TimedOut};
    matches!(item.status(), ExecutionFailed | TimedOut | Canceled)
}

pub(crate) fn same_case<C, O>(a: &Item<C, O>, b: &Item<C, O>) -> bool {
    ptr::eq(a.case(), b.case()) || a.case().id == b.case().id
}
