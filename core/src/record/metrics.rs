//! All the metrics of one evaluation.

use alloc::{sync::Arc, vec::Vec};
use core::{ops::Deref, ptr};

use super::Metric;
use crate::Invalid;

/// How many different sets of answers a [`MetricsBuilder`] keeps: all those of four checks.
const MOST_SHARED: usize = 16;

/// The metrics of one evaluation: sorted by name, with no name blank or repeated.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "Vec<Metric>"))]
pub struct Metrics(Option<Arc<[Metric]>>);

impl Metrics {
    /// The metric with this name.
    #[inline]
    pub fn named(&self, name: &str) -> Option<&Metric> {
        self.binary_search_by(|metric| metric.name().cmp(name)).ok().map(|index| &self[index])
    }
}

impl TryFrom<Vec<Metric>> for Metrics {
    type Error = Invalid;

    fn try_from(mut metrics: Vec<Metric>) -> Result<Self, Invalid> {
        sort_by_name(&mut metrics);
        take_sorted(&mut metrics)
    }
}

impl Deref for Metrics {
    type Target = [Metric];

    #[inline]
    fn deref(&self) -> &[Metric] {
        self.0.as_deref().unwrap_or_default()
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Metrics {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

/// Makes the [`Metrics`] of one evaluation after another.
///
/// Evaluations whose checks give the same yes or no answers share theirs, and so allocate nothing.
#[derive(Debug, Default)]
pub struct MetricsBuilder {
    /// Those of the evaluation under way, in any order.
    pub metrics: Vec<Metric>,
    shared: Vec<Metrics>,
}

impl MetricsBuilder {
    /// Takes all of [`metrics`](Self::metrics).
    #[inline]
    pub fn finish(&mut self) -> Result<Metrics, Invalid> {
        sort_by_name(&mut self.metrics);
        let Some(same) = self.shared.iter().find(|it| are_same_answers(it, &self.metrics)) else {
            return self.finish_new();
        };
        self.metrics.clear();
        Ok(same.clone())
    }

    fn finish_new(&mut self) -> Result<Metrics, Invalid> {
        let new = take_sorted(&mut self.metrics)?;
        if self.shared.len() < MOST_SHARED && new.iter().all(|it| it.as_bare_bool().is_some()) {
            self.shared.push(new.clone());
        }
        Ok(new)
    }
}

#[inline]
fn are_same_answers(shared: &[Metric], new: &[Metric]) -> bool {
    let is_same = |(a, b): (&Metric, &Metric)| {
        a.as_bool() == b.as_bare_bool() && (ptr::eq(a.name(), b.name()) || a.name() == b.name())
    };
    shared.len() == new.len() && shared.iter().zip(new).all(is_same)
}

#[inline]
fn sort_by_name(metrics: &mut [Metric]) {
    metrics.sort_unstable_by(|a, b| a.name().cmp(b.name()));
}

fn take_sorted(metrics: &mut Vec<Metric>) -> Result<Metrics, Invalid> {
    let what = "metric name";
    metrics.iter().try_for_each(|metric| Invalid::check_name(what, metric.name()))?;
    match metrics.windows(2).find(|pair| pair[0].name() == pair[1].name()) {
        Some(pair) => Err(Invalid::Repeated { what, name: pair[0].name().into() }),
        None => Ok(Metrics((!metrics.is_empty()).then(|| metrics.drain(..).collect()))),
    }
}
