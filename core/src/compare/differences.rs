//! The mean change over paired cases, and its intervals.

use crate::{
    measure::Value,
    policy::Over,
    stats::{Interval, Moments, Risk, Spread, bounded},
};

/// The trials of one case on both sides, in order.
#[derive(Clone, Copy)]
pub(crate) struct Pair<'a> {
    pub id: &'a str,
    pub base: &'a [Value],
    pub new: &'a [Value],
}

impl Pair<'_> {
    /// The mean of each side, over the trials that could be scored.
    pub(crate) fn means(self) -> Option<(f64, f64)> {
        let mean = |values: &[Value]| {
            let known = values.iter().filter_map(|value| value.known());
            let count = known.clone().count();
            (count > 0).then(|| known.sum::<f64>() / count as f64)
        };
        mean(self.base).zip(mean(self.new))
    }
}

/// The changes of paired cases, at the lowest that unknown trials allow and at the highest.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Differences {
    lowest: Changes,
    highest: Changes,
    /// The fewest trials of any case on either side.
    fewest: u32,
    /// The width of the metric's range.
    width: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Changes {
    /// The change of each case's mean.
    cases: Moments,
    /// The sum of the variances of those changes, and its degrees of freedom. `None` if a case has
    /// one trial.
    within: Option<(f64, u32)>,
    /// What that sum would be with one trial of each case on each side.
    of_one_trial: f64,
}

impl Differences {
    /// If the two sides `share_seed`, a trial is not independent of its partner.
    pub(crate) fn of(pairs: &[Pair<'_>], width: f64, share_seed: bool) -> Self {
        Self::of_trials(pairs, width, share_seed, |_| true)
    }

    /// The same, as if the trials that ended in an error had not been run.
    pub(super) fn without_errors(pairs: &[Pair<'_>], width: f64, share_seed: bool) -> Self {
        Self::of_trials(pairs, width, share_seed, |value| !value.is_error)
    }

    fn of_trials(
        pairs: &[Pair<'_>],
        width: f64,
        share_seed: bool,
        keep: fn(&Value) -> bool,
    ) -> Self {
        let empty =
            Changes { cases: Moments::default(), within: Some((0.0, 0)), of_one_trial: 0.0 };
        let (mut lowest, mut highest) = (empty, empty);
        for Pair { base, new, .. } in pairs {
            if share_seed && base.len() == new.len() {
                let changes = new.iter().zip(*base).map(|(new, &base)| new.minus(base));
                let [low, high] = ends(changes.filter(keep));
                lowest.add(low, None);
                highest.add(high, None);
            } else {
                let [[new_low, new_high], [base_low, base_high]] =
                    [new, base].map(|side| ends(side.iter().copied().filter(keep)));
                lowest.add(new_low, Some(base_high));
                highest.add(new_high, Some(base_low));
            }
        }
        let fewest = pairs.iter().map(|pair| pair.base.len().min(pair.new.len()) as u32).min();
        Self { lowest, highest, fewest: fewest.unwrap_or_default(), width }
    }

    /// Where the true change plausibly lies, whatever the unknown trials were.
    pub(crate) fn interval(self, over: Over, risk: Risk) -> Option<Interval> {
        self.interval_at(self.size(over), over, risk)
    }

    /// Whether more of the interval's width comes from unknown trials than from chance.
    pub(crate) fn rests_on_unknowns(self, over: Over, risk: Risk) -> bool {
        let ends = self.lowest.cases.mean().zip(self.highest.cases.mean());
        ends.zip(self.interval(over, risk))
            .is_some_and(|((low, high), it)| 2.0 * (high - low) > it.upper - it.lower)
    }

    /// The cases, or the trials of each case.
    pub(crate) fn size(self, over: Over) -> u32 {
        if over == Over::Cases { self.lowest.cases.count() } else { self.fewest }
    }

    /// The interval that a sample of this [size](Self::size) has, or that one of another size on both
    /// sides would have if it varied alike.
    pub(crate) fn interval_at(self, size: u32, over: Over, risk: Risk) -> Option<Interval> {
        let of = |changes: Changes| {
            let (mean, limits) = (changes.cases.mean()?, [-self.width, self.width]);
            if over == Over::Cases {
                return bounded(mean, changes.cases.variance()?, size, limits, risk);
            }
            let cases = f64::from(changes.cases.count());
            let (variance, freedom) = match changes.within {
                Some((_, freedom)) if size != self.fewest => {
                    (changes.of_one_trial / f64::from(self.fewest) / (cases * cases), freedom)
                }
                Some((sum, freedom)) => (sum / (cases * cases), freedom),
                None => (changes.cases.variance()? / cases, changes.cases.count() - 1),
            };
            let growth = f64::from(size) / f64::from(self.fewest);
            let (variance, freedom) = (variance / growth, (f64::from(freedom) * growth) as u32);
            let trials = cases * f64::from(size);
            Spread { variance, freedom, trials, range: self.width }.around(mean, limits, risk)
        };
        let low = of(self.lowest)?;
        let high = if self.highest == self.lowest { low } else { of(self.highest)? };
        Some(Interval { lower: low.lower, upper: high.upper })
    }
}

impl Changes {
    /// Adds a case by its `values`, less those of its `base` unless they are differences already.
    fn add(&mut self, values: Moments, base: Option<Moments>) {
        let base_mean = base.map_or(Some(0.0), Moments::mean);
        let Some((mean, base_mean)) = values.mean().zip(base_mean) else { return };
        self.cases.add(mean - base_mean);
        for side in [values].into_iter().chain(base) {
            self.of_one_trial += side.variance().unwrap_or_default();
            self.within = self.within.zip(side.variance()).map(|((sum, freedom), variance)| {
                (sum + variance / f64::from(side.count()), freedom.saturating_add(side.count() - 1))
            });
        }
    }
}

/// The values at their lowest, and at their highest.
fn ends(values: impl Iterator<Item = Value>) -> [Moments; 2] {
    let [mut lowest, mut highest] = [Moments::default(); 2];
    for Value { bounds, .. } in values {
        lowest.add(bounds.lower);
        highest.add(bounds.upper);
    }
    [lowest, highest]
}
