//! How an item becomes a sample.

use alloc::string::String;

use crate::{
    Invalid, ItemStatus,
    policy::Unknown,
    record::{Item, Metric, MetricValue, Severity},
    stats::{Moments, Tally},
};

/// The name of the metric that says whether a trial passed as a whole, if a run has one.
pub const PASSED: &str = "passed";

/// Whether an evaluator failed on `item`: as an error, or as a metric that says so.
pub(super) fn is_unscored<C, O>(item: &Item<C, O>) -> bool {
    let has_erred = |metric: &Metric| {
        *metric.value() == MetricValue::None
            && metric.diagnostics().iter().any(|it| it.severity == Severity::Error)
    };
    item.status() == ItemStatus::EvaluationFailed || item.metrics().iter().any(has_erred)
}

/// What is measured of each trial.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Quantity {
    /// Whether the task gave an output.
    Task,
    /// Whether a boolean metric is true. A trial that fails or times out counts as false.
    Rate {
        /// The name of the metric.
        metric: String,
    },
    /// The value of a numeric metric.
    Mean {
        /// The name of the metric.
        metric: String,
        /// Its least and greatest values. A trial that fails or times out scores the worse of
        /// them, and a value outside them is unknown. With no range, such a trial is unknown.
        range: Option<[f64; 2]>,
    },
}

impl Quantity {
    /// The rate or the mean of `metric`, by its kind in `items`. `None` if no item has it as a
    /// boolean or a number.
    pub fn named<C, O>(items: &[Item<C, O>], metric: &str) -> Option<Self> {
        items.iter().find_map(|item| match item.metric(metric)?.value() {
            MetricValue::Boolean(_) => Some(Self::Rate { metric: metric.into() }),
            MetricValue::Numeric(_) => Some(Self::Mean { metric: metric.into(), range: None }),
            _ => None,
        })
    }

    /// What success most likely means in `items`: the metric `passed`, else the first boolean
    /// metric, else that the task gave an output. If every evaluation failed, it is still `passed`,
    /// so that success is unknown.
    pub fn success<C, O>(items: &[Item<C, O>]) -> Self {
        let mut first = None;
        for metric in items.iter().flat_map(Item::metrics) {
            match metric.value() {
                MetricValue::Boolean(_) | MetricValue::None if metric.name() == PASSED => {
                    return Self::Rate { metric: PASSED.into() };
                }
                MetricValue::Boolean(_) => first = first.or(Some(metric.name())),
                _ => {}
            }
        }
        let outputs = || items.iter().filter(|item| item.output().is_some());
        let is_hidden = || outputs().next().is_some() && outputs().all(is_unscored);
        let chosen = first.or_else(|| is_hidden().then_some(PASSED));
        chosen.map_or(Self::Task, |metric| Self::Rate { metric: metric.into() })
    }

    /// The name of the metric, if there is one.
    pub fn metric(&self) -> Option<&str> {
        match self {
            Self::Task => None,
            Self::Rate { metric } | Self::Mean { metric, .. } => Some(metric),
        }
    }

    /// Whether each trial is a success or a failure.
    pub fn is_rate(&self) -> bool {
        !matches!(self, Self::Mean { .. })
    }

    /// The least and greatest values, if they are known.
    pub fn range(&self) -> Option<[f64; 2]> {
        if let Self::Mean { range, .. } = self { *range } else { Some([0.0, 1.0]) }
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        self.metric().map_or(Ok(()), |metric| Invalid::check_name("metric name", metric))?;
        let Some([least, most]) = self.range() else { return Ok(()) };
        // Variances are squares, and must stay finite.
        if let Some(&value) = [least, most].iter().find(|end| !(..=1e100).contains(&end.abs())) {
            let expected = "between -1e100 and 1e100";
            return Err(Invalid::Number { what: "end of a range", expected, value });
        }
        if most <= least {
            let expected = "above its start";
            return Err(Invalid::Number { what: "end of a range", expected, value: most });
        }
        Ok(())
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
    /// Empty for a rate, which is exact from the tally.
    values: Moments,
}

impl Score {
    /// The rate or the mean, if there are samples.
    pub fn value(self) -> Option<f64> {
        self.values.mean().or(self.tally.rate())
    }

    /// Whether it is the mean of a numeric metric.
    pub fn is_mean(self) -> bool {
        self.values.count() > 0
    }

    /// Takes in the value of `metric`, if it can be trusted.
    pub(super) fn add_metric(&mut self, metric: &Metric) {
        match (flag(metric), number(metric)) {
            (Some(success), _) => self.tally.add(success),
            (_, Some(value)) => self.add_number(value, true),
            _ => {}
        }
    }

    fn add_number(&mut self, value: f64, given: bool) {
        self.tally.add(given);
        self.values.add(value);
    }
}

/// A quantity, and what to make of a trial that lacks it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale<'a> {
    pub quantity: &'a Quantity,
    pub lower_is_better: bool,
    pub unknown: Unknown,
}

impl Scale<'_> {
    /// Adds `item` to `score`, and says whether that made it a sample.
    pub(crate) fn add<C, O>(self, score: &mut Score, item: &Item<C, O>) -> bool {
        let metric = self.quantity.metric().and_then(|name| item.metric(name));
        let within =
            |value: &f64| self.quantity.range().is_none_or(|[a, b]| (a..=b).contains(value));
        let known = match self.quantity {
            _ if crashed(item) => self.add_worst(score),
            Quantity::Task => item.output().map(|_| score.tally.add(true)),
            Quantity::Rate { .. } => metric.and_then(flag).map(|success| score.tally.add(success)),
            Quantity::Mean { .. } => {
                metric.and_then(number).filter(within).map(|value| score.add_number(value, true))
            }
        };
        score.unknown += u32::from(known.is_none());
        known.is_some()
            || (self.unknown == Unknown::CountAsFailure && self.add_worst(score).is_some())
    }

    /// Whether `item` is a success, if it is a sample.
    pub(crate) fn sample<C, O>(self, item: &Item<C, O>) -> Option<bool> {
        let mut score = Score::default();
        self.add(&mut score, item).then_some(score.tally.successes > 0)
    }

    pub(crate) fn score<'i, C: 'i, O: 'i>(
        self,
        items: impl IntoIterator<Item = &'i Item<C, O>>,
    ) -> Score {
        let mut score = Score::default();
        for item in items {
            self.add(&mut score, item);
        }
        score
    }

    /// `value`, negated if need be so that more is better.
    pub(crate) fn merit(self, value: f64) -> f64 {
        if self.lower_is_better { -value } else { value }
    }

    pub(super) fn add_worst(self, score: &mut Score) -> Option<()> {
        match self.quantity {
            Quantity::Task | Quantity::Rate { .. } => score.tally.add(false),
            Quantity::Mean { range, .. } => {
                score.add_number((*range)?[usize::from(self.lower_is_better)], false);
            }
        }
        Some(())
    }
}

/// Whether the system under test failed, as opposed to the measuring of it.
pub(super) fn crashed<C, O>(item: &Item<C, O>) -> bool {
    use ItemStatus::{Canceled, ExecutionFailed, TimedOut};
    matches!(item.status(), ExecutionFailed | TimedOut | Canceled)
}

fn flag(metric: &Metric) -> Option<bool> {
    // A true value that is marked as a miss contradicts itself. A false one is simply a miss.
    let missed = metric.interpretation().is_some_and(|interpretation| interpretation.failed);
    metric.as_bool().filter(|&value| is_sound(metric) && !(value && missed))
}

fn number(metric: &Metric) -> Option<f64> {
    metric.as_number().filter(|_| is_sound(metric))
}

fn is_sound(metric: &Metric) -> bool {
    metric.diagnostics().iter().all(|diagnostic| diagnostic.severity != Severity::Error)
}
