//! One quantity, in total and by case and tag.

use alloc::collections::{BTreeMap, BTreeSet};
use core::{cell::OnceCell, ptr};

use super::{Quantity, Scale, Score, retried};
use crate::{
    policy::Unknown,
    record::Item,
    stats::{Interval, Moments, Tally},
};

/// One [`Quantity`] over the items of a run.
#[derive(Debug)]
pub struct Scores<'a, C, O> {
    pub(crate) items: &'a [Item<C, O>],
    pub(crate) scale: Scale<'a>,
    /// A large run does not fit the cache, so the figures about cases share one pass over it.
    cases: OnceCell<Cases>,
}

#[derive(Debug, Default)]
struct Cases {
    count: usize,
    values: Moments,
    /// How many cases have each tally.
    tallies: BTreeMap<Tally, u32>,
}

/// How many cases always pass, sometimes do and never do. A case with no samples is in none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Consistency {
    /// Cases with successes alone.
    pub always_pass: u32,
    /// Cases with both successes and failures.
    pub flaky: u32,
    /// Cases with failures alone.
    pub always_fail: u32,
}

impl<'a, C, O> Scores<'a, C, O> {
    /// Scores `items`, which are in sequence order. Unknown trials are counted apart.
    pub fn new(items: &'a [Item<C, O>], quantity: &'a Quantity) -> Self {
        let scale = Scale { quantity, lower_is_better: false, unknown: Unknown::Inconclusive };
        Self::on(items, scale)
    }

    pub(crate) fn on(items: &'a [Item<C, O>], scale: Scale<'a>) -> Self {
        Self { items, scale, cases: OnceCell::new() }
    }

    /// The score of all trials.
    pub fn total(&self) -> Score {
        self.scale.score(self.items)
    }

    /// The items of each case, of which there is at least one, and their score, in source order.
    pub fn by_case(&self) -> impl Iterator<Item = (&'a [Item<C, O>], Score)> + use<'a, C, O> {
        let scale = self.scale;
        self.items.chunk_by(same_case).map(move |items| (items, scale.score(items)))
    }

    /// The score of the trials under each tag.
    pub fn by_tag(&self) -> BTreeMap<&'a str, Score> {
        let mut scores = BTreeMap::<&str, Score>::new();
        for items in self.items.chunk_by(same_case) {
            for tag in BTreeSet::from_iter(&items[0].case().tags) {
                let score = scores.entry(tag).or_default();
                items.iter().for_each(|item| _ = self.scale.add(score, item));
            }
        }
        scores
    }

    /// What to expect on other cases like these: bounds on the mean of the cases' values. It takes
    /// two cases and a range, and does not hold for a run that stopped early.
    pub fn across_cases(&self, confidence: f64) -> Option<Interval> {
        self.cases().values.bounded(self.scale.quantity.range()?, confidence)
    }

    /// pass@k: the chance that at least one of `k` trials of a case succeeds. `None` if any case
    /// has fewer than `k` samples.
    pub fn pass_any(&self, k: u32) -> Option<f64> {
        self.mean_over_cases(|tally| tally.pass_any(k))
    }

    /// pass^k: the chance that all of `k` trials of a case succeed. `None` if any case has fewer
    /// than `k` samples.
    pub fn pass_all(&self, k: u32) -> Option<f64> {
        self.mean_over_cases(|tally| tally.pass_all(k))
    }

    /// How many cases always pass, sometimes do and never do.
    pub fn consistency(&self) -> Consistency {
        let mut cases = Consistency::default();
        for (tally, count) in &self.cases().tallies {
            match (tally.successes, tally.failures) {
                (0, 0) => {}
                (_, 0) => cases.always_pass += count,
                (0, _) => cases.always_fail += count,
                _ => cases.flaky += count,
            }
        }
        cases
    }

    /// The score as it would be with no retries, so that they cannot hide flakiness.
    pub fn first_attempt(&self) -> Score {
        let mut score = self.scale.score(self.items.iter().filter(|item| !retried(item)));
        for _ in self.items.iter().filter(|item| retried(item)) {
            score.unknown += u32::from(self.scale.add_worst(&mut score).is_none());
        }
        score
    }

    /// The largest `k` for which pass@k and pass^k are available.
    pub(crate) fn fewest_samples(&self) -> u32 {
        self.cases().tallies.keys().map(|tally| tally.samples()).min().unwrap_or_default()
    }

    /// Whether any case has more than one trial.
    pub(crate) fn has_repeats(&self) -> bool {
        self.cases().count < self.items.len()
    }

    fn mean_over_cases(&self, of: impl Fn(Tally) -> Option<f64>) -> Option<f64> {
        let Cases { count, tallies, .. } = self.cases();
        let parts = tallies.iter().map(|(&tally, &cases)| Some(of(tally)? * f64::from(cases)));
        let sum: f64 = parts.sum::<Option<_>>()?;
        (*count > 0 && self.scale.quantity.is_rate()).then(|| sum / *count as f64)
    }

    fn cases(&self) -> &Cases {
        self.cases.get_or_init(|| {
            let mut cases = Cases::default();
            for (_, score) in self.by_case() {
                cases.count += 1;
                score.value().inspect(|&value| cases.values.add(value));
                *cases.tallies.entry(score.tally).or_default() += 1;
            }
            cases
        })
    }
}

pub(crate) fn same_case<C, O>(a: &Item<C, O>, b: &Item<C, O>) -> bool {
    ptr::eq(a.case(), b.case()) || a.case().id == b.case().id
}
