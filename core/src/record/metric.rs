//! Named measurements of an output or of a run.

use alloc::{boxed::Box, collections::BTreeMap, string::String, sync::Arc, vec::Vec};

/// A named measurement.
///
/// ```
/// # use trialrun_core::record::Metric;
/// let metric = Metric::new("correct", false).because("expected 18, found 16");
/// assert_eq!(metric.as_bool(), Some(false));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    name: Arc<str>,
    value: MetricValue,
    reason: Option<Box<str>>,
    details: Option<Box<Details>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Details {
    interpretation: Option<Interpretation>,
    context_count: u32,
    diagnostics: Vec<Diagnostic>,
    metadata: BTreeMap<String, String>,
}

/// The kind and value of a [`Metric`]. A value of `None` means that the evaluator could not tell.
#[derive(Clone, Debug, PartialEq)]
pub enum MetricValue {
    /// A number. NaN and the infinities are kept, and no gate takes them for a valid sample.
    Numeric(Option<f64>),
    /// A yes or no.
    Boolean(Option<bool>),
    /// A label.
    Text(Option<Box<str>>),
    /// A metric that has no value by design.
    None,
    /// A kind that only the program which wrote the artifact knows.
    Unknown,
}

impl From<f64> for MetricValue {
    fn from(value: f64) -> Self {
        Self::Numeric(Some(value))
    }
}

impl From<bool> for MetricValue {
    fn from(value: bool) -> Self {
        Self::Boolean(Some(value))
    }
}

impl From<&str> for MetricValue {
    fn from(value: &str) -> Self {
        Self::Text(Some(value.into()))
    }
}

impl From<String> for MetricValue {
    fn from(value: String) -> Self {
        Self::Text(Some(value.into()))
    }
}

impl Metric {
    /// A metric whose value is a `bool`, an `f64`, text or a [`MetricValue`].
    #[inline]
    pub fn new(name: impl Into<Arc<str>>, value: impl Into<MetricValue>) -> Self {
        Self { name: name.into(), value: value.into(), reason: None, details: None }
    }

    /// Says why the metric has its value.
    #[must_use]
    pub fn because(self, reason: impl Into<Box<str>>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Says how good the value is.
    #[must_use]
    pub fn with_interpretation(mut self, interpretation: Interpretation) -> Self {
        self.details.get_or_insert_default().interpretation = Some(interpretation);
        self
    }

    /// Adds a remark about the measurement. One of [`Severity::Error`] makes the sample unknown.
    #[must_use]
    pub fn with_diagnostic(mut self, severity: Severity, message: impl Into<String>) -> Self {
        let diagnostic = Diagnostic { severity, message: message.into() };
        self.details.get_or_insert_default().diagnostics.push(diagnostic);
        self
    }

    /// Adds a free-form entry.
    #[must_use]
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.details.get_or_insert_default().metadata.insert(key.into(), value.into());
        self
    }

    /// Says how many pieces of context the evaluator consulted.
    #[must_use]
    pub fn with_context_count(mut self, count: u32) -> Self {
        if count != self.context_count() {
            self.details.get_or_insert_default().context_count = count;
        }
        self
    }

    /// The name.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The kind and value.
    #[inline]
    pub fn value(&self) -> &MetricValue {
        &self.value
    }

    /// The value, if there is one and it is a boolean.
    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let MetricValue::Boolean(value) = self.value { value } else { None }
    }

    /// The value, if there is one and it is a finite number.
    #[inline]
    pub fn as_number(&self) -> Option<f64> {
        let MetricValue::Numeric(value) = self.value else { return None };
        value.filter(|value| value.is_finite())
    }

    /// Why the metric has its value.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// How good the value is.
    #[inline]
    pub fn interpretation(&self) -> Option<&Interpretation> {
        self.details.as_ref()?.interpretation.as_ref()
    }

    /// Remarks about the measurement, in the order added.
    #[inline]
    pub fn diagnostics(&self) -> &[Diagnostic] {
        self.details.as_ref().map_or(&[], |details| &details.diagnostics)
    }

    /// Free-form entries.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        static EMPTY: BTreeMap<String, String> = BTreeMap::new();
        self.details.as_ref().map_or(&EMPTY, |details| &details.metadata)
    }

    /// How many pieces of context the evaluator consulted.
    pub fn context_count(&self) -> u32 {
        self.details.as_ref().map_or(0, |details| details.context_count)
    }

    /// Its value, if that is a boolean and it has nothing else but a name.
    #[inline]
    pub(super) fn as_bare_bool(&self) -> Option<bool> {
        self.as_bool().filter(|_| self.reason.is_none() && self.details.is_none())
    }
}

/// An evaluator's opinion of a metric's value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Interpretation {
    /// How good the value is.
    pub rating: Rating,
    /// Whether the value is a miss.
    pub failed: bool,
    /// Why.
    pub reason: Option<String>,
}

/// How good a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Rating {
    Unknown,
    Inconclusive,
    Unacceptable,
    Poor,
    Average,
    Good,
    Exceptional,
}

/// A remark about a measurement.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// The remark.
    pub message: String,
}

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Severity {
    /// The value stands.
    Informational,
    /// The value stands, but deserves a look.
    Warning,
    /// The value cannot be trusted.
    Error,
    /// A severity that only the program which wrote the artifact knows.
    Unknown,
}
