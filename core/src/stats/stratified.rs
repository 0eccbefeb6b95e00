//! The stratified interval: bounds on a mean over given cases, in which only the variation within a
//! case is chance.

use super::{Interval, Moments, Risk, mean::bounded, rate::exact, t_quantile};

/// The trials of some cases, as the stratified interval needs them. Collect it from the values of
/// each case.
///
/// ```
/// use trialrun_core::stats::{Moments, Strata};
///
/// // Nine cases always pass, and one never does.
/// let case = |rate: f64| Moments::from_iter([rate; 20]);
/// let strata = Strata::from_iter([1., 1., 1., 1., 1., 1., 1., 1., 1., 0.].map(case));
/// assert!(strata.rate_interval(0.95).unwrap().lower > 0.88);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Strata {
    /// The cases that have trials.
    pub cases: u32,
    /// All their trials.
    pub trials: u32,
    /// The mean of those trials.
    pub mean: f64,
    /// Their sample variance.
    pub variance: f64,
    /// The mean, over trials, of the variance within their case. `None` if a case has one trial.
    pub within: Option<f64>,
    /// The plain mean of the cases' means, if the cases have unequal numbers of trials.
    pub mean_of_cases: Option<f64>,
}

impl FromIterator<Moments> for Strata {
    fn from_iter<I: IntoIterator<Item = Moments>>(cases: I) -> Self {
        let ([mut all, mut means], mut within) = ([Moments::default(); 2], Some(0.0));
        let mut most = 0;
        for case in cases {
            let Some(mean) = case.mean() else { continue };
            all.merge(case);
            means.add(mean);
            within =
                within.zip(case.variance()).map(|(sum, it)| sum + it * f64::from(case.count()));
            most = case.count().max(most);
        }
        let is_even = u64::from(most) * u64::from(means.count()) == u64::from(all.count());
        Self {
            cases: means.count(),
            trials: all.count(),
            mean: all.mean().unwrap_or_default(),
            variance: all.variance().unwrap_or_default(),
            within: within.map(|sum| sum / f64::from(all.count().max(1))),
            mean_of_cases: means.mean().filter(|_| !is_even),
        }
    }
}

impl Strata {
    /// Bounds on the true rate on these cases, if there are trials. Every value must be 0 or 1.
    pub fn rate_interval(self, confidence: f64) -> Option<Interval> {
        self.rate_bounds(Risk::of(confidence))
    }

    /// Bounds on the true mean on these cases of values that lie in `range`, if there are two.
    pub fn mean_interval(self, range: [f64; 2], confidence: f64) -> Option<Interval> {
        self.mean_bounds(range, Risk::of(confidence))
    }

    pub(crate) fn rate_bounds(self, risk: Risk) -> Option<Interval> {
        let trials = f64::from(self.trials);
        let exact = exact(self.mean * trials, (1.0 - self.mean) * trials, risk);
        let stratified = self.stratified([0.0, 1.0], risk).filter(|_| self.cases > 1);
        let Interval { lower, upper } = stratified.unwrap_or(exact);
        let tighter = Interval { lower: lower.max(exact.lower), upper: upper.min(exact.upper) };
        (self.trials > 0).then_some(tighter)
    }

    pub(crate) fn mean_bounds(self, range: [f64; 2], risk: Risk) -> Option<Interval> {
        self.stratified(range, risk).or_else(|| self.pooled_bounds(range, risk))
    }

    /// The bounds that take no notice of which case a trial is from.
    pub(crate) fn pooled_bounds(self, range: [f64; 2], risk: Risk) -> Option<Interval> {
        bounded(self.mean, self.variance, self.trials, range, risk)
    }

    fn stratified(self, [least, most]: [f64; 2], risk: Risk) -> Option<Interval> {
        let trials = f64::from(self.trials);
        let freedom = self.trials.saturating_sub(self.cases);
        let spread =
            Spread { variance: self.within? / trials, freedom, trials, range: most - least };
        spread.around(self.mean, [least, most], risk)
    }
}

/// How far chance may have moved an estimate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    /// The variance of the estimate itself.
    pub variance: f64,
    /// The degrees of freedom of that variance.
    pub freedom: u32,
    pub trials: f64,
    /// The width of the metric's range.
    pub range: f64,
}

impl Spread {
    /// The bounds around `estimate`, kept within `limits`.
    pub(crate) fn around(self, estimate: f64, limits: [f64; 2], risk: Risk) -> Option<Interval> {
        let half_width = |risk: f64| {
            // This term leaves room for failures too rare to have been seen.
            let unseen = -self.range * libm::log(risk) / self.trials;
            let t = t_quantile(1.0 - risk, self.freedom);
            f64::midpoint(unseen, libm::sqrt(unseen * unseen + 4.0 * t * t * self.variance))
        };
        (self.freedom > 0).then(|| {
            let [below, above] = risk.map(half_width);
            let (lower, upper) = (estimate - below, estimate + above);
            Interval { lower: lower.max(limits[0]), upper: upper.min(limits[1]) }
        })
    }
}
