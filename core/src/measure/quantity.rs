//! What is measured of each trial.

use alloc::string::String;

use crate::{
    Invalid, ItemStatus,
    record::{Item, Metric, MetricValue, Severity},
};

/// The name of the metric that says whether a trial passed as a whole, if a run has one.
pub const PASSED: &str = "passed";

/// What is measured of each trial.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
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
    pub fn success<'a, C: 'a, O: 'a>(items: impl IntoIterator<Item = &'a Item<C, O>>) -> Self {
        let (mut first, mut has_output, mut has_evaluation) = (None, false, false);
        for item in items.into_iter().filter(|item| item.output().is_some()) {
            has_output = true;
            has_evaluation |= !evaluator_failed(item);
            for metric in item.metrics() {
                match metric.value() {
                    MetricValue::Boolean(_) | MetricValue::None if metric.name() == PASSED => {
                        return Self::Rate { metric: PASSED.into() };
                    }
                    MetricValue::Boolean(_) => first = first.or(Some(metric.name())),
                    _ => {}
                }
            }
        }
        let chosen = first.or((has_output && !has_evaluation).then_some(PASSED));
        chosen.map_or(Self::Task, |metric| Self::Rate { metric: metric.into() })
    }

    /// The name of the metric, if there is one.
    #[inline]
    pub fn metric(&self) -> Option<&str> {
        match self {
            Self::Task => None,
            Self::Rate { metric } | Self::Mean { metric, .. } => Some(metric),
        }
    }

    /// Whether each trial is a success or a failure.
    #[inline]
    pub fn is_rate(&self) -> bool {
        !matches!(self, Self::Mean { .. })
    }

    /// The least and greatest values, if they are known.
    #[inline]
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

/// Whether a metric says that its trial passed: by its value if that is a boolean, and otherwise by
/// its interpretation. It says nothing if it has an error, or is true but interpreted as failed.
#[inline]
pub fn metric_passed(metric: &Metric) -> Option<bool> {
    let opinion = metric.interpretation().map(|it| !it.failed);
    let passed = match metric.value() {
        MetricValue::Boolean(value) => value.filter(|&value| !value || opinion != Some(false)),
        MetricValue::Numeric(_) => metric.as_number().and(opinion),
        MetricValue::Text(Some(_)) => opinion,
        _ => None,
    };
    passed.filter(|_| metric_error(metric).is_none())
}

/// The message of the metric's first error diagnostic. With one, its value cannot be trusted.
#[inline]
pub(crate) fn metric_error(metric: &Metric) -> Option<&str> {
    let error = metric.diagnostics().iter().find(|it| it.severity == Severity::Error);
    error.map(|error| &*error.message)
}

/// Whether an evaluator failed on `item`: as an error, or as a metric that says so.
pub(super) fn evaluator_failed<C, O>(item: &Item<C, O>) -> bool {
    let has_erred = |it: &Metric| *it.value() == MetricValue::None && metric_error(it).is_some();
    item.status() == ItemStatus::EvaluationFailed || item.metrics().iter().any(has_erred)
}
