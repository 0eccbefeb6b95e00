//! One quantity, in total and by case and tag.

use alloc::collections::{BTreeMap, BTreeSet};

use super::{Quantity, Scale, Score, retried};
use crate::{
    policy::Unknown,
    record::Item,
    stats::{Interval, Moments, Tally},
};

/// One [`Quantity`] over the items of a run. Each method takes one pass over them.
#[derive(Debug)]
pub struct Scores<'a, C, O> {
    pub(crate) items: &'a [Item<C, O>],
    pub(crate) scale: Scale<'a>,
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
        Self { items, scale }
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
        let cases: Moments = self.by_case().filter_map(|(_, score)| score.value()).collect();
        cases.bounded(self.scale.quantity.range()?, confidence)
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
        for (_, Score { tally, .. }) in self.by_case() {
            match (tally.successes, tally.failures) {
                (0, 0) => {}
                (_, 0) => cases.always_pass += 1,
                (0, _) => cases.always_fail += 1,
                _ => cases.flaky += 1,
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
        self.by_case().map(|(_, score)| score.tally.samples()).min().unwrap_or_default()
    }

    fn mean_over_cases(&self, of: impl Fn(Tally) -> Option<f64>) -> Option<f64> {
        let values = self.by_case().map(|(_, score)| of(score.tally));
        values.collect::<Option<Moments>>()?.mean().filter(|_| self.scale.quantity.is_rate())
    }
}

pub(crate) fn same_case<C, O>(a: &Item<C, O>, b: &Item<C, O>) -> bool {
    a.case().id == b.case().id
}
