//! Means of values that lie in a known range.

use super::{Interval, Risk, t_quantile};

/// The count, mean and spread of some numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Moments {
    count: u32,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

impl Moments {
    /// Takes in one more finite value.
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        let (before, n) = (self.mean, f64::from(self.count));
        // Dividing first keeps the mean finite, however large the values are.
        self.mean += value / n - before / n;
        self.squares += (value - before) * (value - self.mean);
    }

    /// Takes in all the values of `other`.
    pub(crate) fn merge(&mut self, other: Self) {
        let Some(other_mean) = other.mean() else { return };
        let (own, distance) = (f64::from(self.count), other_mean - self.mean);
        self.count += other.count;
        let share = f64::from(other.count) / f64::from(self.count);
        self.mean += other_mean * share - self.mean * share;
        self.squares += other.squares + own * share * distance * distance;
    }

    /// How many values there are.
    pub fn count(self) -> u32 {
        self.count
    }

    /// The mean, if there are values.
    #[inline]
    pub fn mean(self) -> Option<f64> {
        (self.count > 0).then_some(self.mean)
    }

    /// The sample variance, if there are at least two values.
    pub fn variance(self) -> Option<f64> {
        (self.count > 1).then(|| self.squares / f64::from(self.count - 1))
    }

    /// Bounds on the true mean of values that lie in `range`, if there are at least two.
    ///
    /// This generalises Wilson's interval. Unlike Student's, it allows for a rare extreme value
    /// that the sample happens to lack. Its coverage is checked by simulation, not proved.
    pub fn bounded(self, range: [f64; 2], confidence: f64) -> Option<Interval> {
        bounded(self.mean, self.variance()?, self.count, range, Risk::of(confidence))
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|value| moments.add(value));
        moments
    }
}

/// See [`Moments::bounded`].
pub(crate) fn bounded(
    mean: f64,
    variance: f64,
    count: u32,
    [least, most]: [f64; 2],
    risk: Risk,
) -> Option<Interval> {
    let freedom = count.checked_sub(1).filter(|&freedom| freedom > 0)?;
    let [below, above] = risk.map(|risk| t_quantile(1.0 - risk, freedom));
    let margin = |t: f64, to_end: f64| {
        let g = t * t / f64::from(count);
        let b = g * (to_end - variance / to_end);
        let root = libm::sqrt(b * b + 4.0 * g * (1.0 + g) * variance);
        (b + root) / (2.0 * (1.0 + g))
    };
    // If the mean is at an end of the range the margin is NaN, which `max` and `min` ignore.
    let (lower, upper) = (mean - margin(below, mean - least), mean + margin(above, most - mean));
    Some(Interval { lower: lower.max(least), upper: upper.min(most) })
}
