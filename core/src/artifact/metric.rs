//! Metrics.

use alloc::{borrow::Cow, collections::BTreeMap, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::wire::through_wire;
use crate::{
    Invalid,
    record::{Diagnostic, Interpretation, Metric, MetricValue, Metrics},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Kind {
    Numeric,
    Boolean,
    String,
    None,
    Unknown,
}

/// The numbers that JSON cannot spell.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum NonFinite {
    Nan,
    PositiveInfinity,
    NegativeInfinity,
}

impl NonFinite {
    fn of(value: f64) -> Option<Self> {
        match value {
            f64::INFINITY => Some(Self::PositiveInfinity),
            f64::NEG_INFINITY => Some(Self::NegativeInfinity),
            _ => value.is_nan().then_some(Self::Nan),
        }
    }

    fn value(self) -> f64 {
        match self {
            Self::Nan => f64::NAN,
            Self::PositiveInfinity => f64::INFINITY,
            Self::NegativeInfinity => f64::NEG_INFINITY,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MetricWire<'a, const BRIEF: bool = false> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    kind: Kind,
    #[serde(default, skip_serializing_if = "omit::<BRIEF, _>")]
    numeric_value: Option<f64>,
    #[serde(default, skip_serializing_if = "omit::<BRIEF, _>")]
    non_finite_numeric_value: Option<NonFinite>,
    #[serde(default, skip_serializing_if = "omit::<BRIEF, _>")]
    boolean_value: Option<bool>,
    #[serde(default, skip_serializing_if = "omit::<BRIEF, _>")]
    string_value: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "omit::<BRIEF, _>")]
    reason: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "omit::<BRIEF, _>")]
    interpretation: Option<Cow<'a, Interpretation>>,
    #[serde(default, skip_serializing_if = "omit::<BRIEF, _>")]
    context_count: u32,
    #[serde(default, skip_serializing_if = "omit::<BRIEF, _>")]
    diagnostics: Cow<'a, [Diagnostic]>,
    #[serde(default, skip_serializing_if = "omit::<BRIEF, _>")]
    metadata: Cow<'a, BTreeMap<String, String>>,
}

through_wire!(Metric, MetricWire<'_>);

fn omit<const BRIEF: bool, T: Default + PartialEq>(value: &T) -> bool {
    BRIEF && *value == T::default()
}

/// The `serde` form of a [`Metric`], less what is null, zero or empty. It reads the full form too.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct BriefMetric<'a>(#[serde(borrow)] MetricWire<'a, true>);

impl<'a> From<&'a Metric> for BriefMetric<'a> {
    fn from(metric: &'a Metric) -> Self {
        Self(metric.into())
    }
}

impl From<BriefMetric<'_>> for Metric {
    fn from(BriefMetric(wire): BriefMetric<'_>) -> Self {
        wire.into()
    }
}

impl<'a, const BRIEF: bool> From<&'a Metric> for MetricWire<'a, BRIEF> {
    fn from(metric: &'a Metric) -> Self {
        let (kind, non_finite, text) = match metric.value() {
            MetricValue::Numeric(value) => (Kind::Numeric, value.and_then(NonFinite::of), None),
            MetricValue::Boolean(_) => (Kind::Boolean, None, None),
            MetricValue::Text(text) => (Kind::String, None, text.as_deref()),
            MetricValue::None => (Kind::None, None, None),
            MetricValue::Unknown => (Kind::Unknown, None, None),
        };
        Self {
            name: metric.name().into(),
            kind,
            numeric_value: metric.as_number(),
            non_finite_numeric_value: non_finite,
            boolean_value: metric.as_bool(),
            string_value: text.map(Cow::Borrowed),
            reason: metric.reason().map(Cow::Borrowed),
            interpretation: metric.interpretation().map(Cow::Borrowed),
            context_count: metric.context_count(),
            diagnostics: metric.diagnostics().into(),
            metadata: Cow::Borrowed(metric.metadata()),
        }
    }
}

impl<const BRIEF: bool> From<MetricWire<'_, BRIEF>> for Metric {
    fn from(wire: MetricWire<'_, BRIEF>) -> Self {
        let non_finite = wire.non_finite_numeric_value.map(NonFinite::value);
        let value = match wire.kind {
            Kind::Numeric => MetricValue::Numeric(wire.numeric_value.or(non_finite)),
            Kind::Boolean => MetricValue::Boolean(wire.boolean_value),
            Kind::String => MetricValue::Text(wire.string_value.map(Into::into)),
            Kind::None => MetricValue::None,
            Kind::Unknown => MetricValue::Unknown,
        };
        let mut metric = Self::new(wire.name, value).with_context_count(wire.context_count);
        if let Some(reason) = wire.reason {
            metric = metric.because(reason);
        }
        if let Some(interpretation) = wire.interpretation {
            metric = metric.with_interpretation(interpretation.into_owned());
        }
        for Diagnostic { severity, message } in wire.diagnostics.into_owned() {
            metric = metric.with_diagnostic(severity, message);
        }
        for (key, value) in wire.metadata.into_owned() {
            metric = metric.with_metadata(key, value);
        }
        metric
    }
}

impl BriefMetric<'_> {
    /// The metrics of one item.
    pub fn collect(brief: Vec<Self>) -> Result<Metrics, Invalid> {
        // Collecting in place would shrink the reader's larger block, and leave a hole for each item.
        let mut metrics = Vec::with_capacity(brief.len());
        metrics.extend(brief.into_iter().map(Metric::from));
        metrics.try_into()
    }
}
