//! What the page shows when a trial is opened.

use std::io;

use serde::Serialize;
use trialrun::{
    Attempt, AttemptStatus, Delivery, Item, Metric, RunResult, Timestamp, Usage,
    measure::{PASSED, Scoring, metric_passed},
    summary::{NumberFormat, message, metric_value},
};

use super::text::{self, Text, ends};
use crate::report::{
    numbers::millis,
    text::{NAME, clipped},
};

/// How many attempts of a trial are listed: the first ones, and the last.
const ATTEMPTS: u32 = 50;
/// A longer link would be cut, and so lead elsewhere.
const LINK: usize = 2000;

/// What the trials of one run in a page share.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    /// Those of the gates.
    pub scorings: &'a [Scoring],
    pub start: Timestamp,
    /// How many bytes of each text are kept.
    pub limit: usize,
}

#[derive(Serialize)]
pub(super) struct Trial {
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    metrics: Vec<Measurement>,
    /// Each gate on a mean whose bound it misses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shortfalls: Vec<String>,
    attempts: Vec<AttemptLine>,
    #[serde(skip_serializing_if = "Usage::is_empty")]
    usage: Usage,
    /// Where it is in other systems, or why it did not get there: a label and a value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    links: Vec<(String, String)>,
}

#[derive(Serialize)]
pub(super) struct Measurement {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    passed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    /// Its reason, interpretation, diagnostics and metadata.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

/// An attempt. Times are in milliseconds, from the start of the run.
#[derive(Serialize)]
struct AttemptLine {
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<u32>,
    at: f64,
    took: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed: Option<(AttemptStatus, String)>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    throttled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    annotations: Vec<(String, Text)>,
}

impl Trial {
    /// Adds the length of each text of `item` that may be long.
    pub(super) fn add_lengths<C, O: Serialize>(
        item: &Item<C, O>,
        lengths: &mut Vec<usize>,
    ) -> io::Result<()> {
        lengths.extend(item.output().map(text::length).transpose()?);
        lengths.extend(item.failure().map(|failure| failure.message().len()));
        lengths.extend(item.metrics().iter().filter_map(Metric::reason).map(str::len));
        for attempt in item.attempts().take(ATTEMPTS as usize) {
            lengths.extend(attempt.annotations.iter().map(|(_, text)| text.len()));
            lengths.extend(attempt.failure.map(|failure| failure.message().len()));
        }
        Ok(())
    }

    pub(super) fn of<C, O: Serialize>(item: &Item<C, O>, context: Context<'_>) -> io::Result<Self> {
        let Context { scorings, start, limit } = context;
        let listed =
            |&(_, number): &(Attempt, u32)| number < ATTEMPTS || number == item.attempt_count();
        let attempts = item.attempts().zip(1..).filter(listed).map(|(attempt, number)| {
            let annotations = (attempt.annotations.iter())
                .map(|(name, text)| Ok((clipped(name, NAME), Text::of(text, limit)?)));
            Ok(AttemptLine {
                number: Some(number).filter(|&number| number > 1),
                at: millis(attempt.started_at.since(start)),
                took: millis(attempt.duration),
                failed: (attempt.failure.as_ref())
                    .map(|failure| (attempt.status(), ends(message(failure), limit))),
                throttled: attempt.is_throttled(),
                annotations: annotations.collect::<io::Result<_>>()?,
            })
        });
        let label = |first: &str, second: &str| clipped(&format!("{first} {second}"), NAME);
        let links = item
            .correlations()
            .map(|it| (label(&it.namespace, &it.name), clipped(&it.value, LINK)));
        let undelivered = item.publications().iter().filter_map(|it| match &it.delivery {
            Delivery::Failed(failure) => {
                Some((label(&it.name, "failed"), ends(message(failure), limit)))
            }
            _ => None,
        });
        Ok(Self {
            output: item.output().map(|output| Text::of(output, limit)).transpose()?,
            error: item.failure().map(|failure| ends(message(failure), limit)),
            metrics: checks(item).map(|metric| Measurement::of(metric, limit)).collect(),
            shortfalls: scorings.iter().filter_map(|it| it.shortfall(item)).collect(),
            attempts: attempts.collect::<io::Result<_>>()?,
            usage: item.usage(),
            links: links.chain(undelivered).collect(),
        })
    }
}

/// The metrics of a trial, with those that passed last. `passed` only sums up the others, so it is
/// left out if one of them says the same.
fn checks<C, O>(item: &Item<C, O>) -> impl Iterator<Item = &Metric> {
    let is_explained = |sum: &Metric| {
        item.metrics()
            .iter()
            .any(|it| it.name() != PASSED && metric_passed(it) == metric_passed(sum))
    };
    let mut shown =
        Vec::from_iter(item.metrics().iter().filter(|it| it.name() != PASSED || !is_explained(it)));
    shown.sort_by_key(|metric| metric_passed(metric) == Some(true));
    shown.into_iter()
}

impl Measurement {
    /// A metric of a run evaluator. Its number was computed, so it is shown rounded.
    pub(super) fn rounded(metric: &Metric) -> Self {
        let exact = Self::of(metric, NAME);
        let value =
            metric.as_number().map(|number| NumberFormat::PLAIN.show(number)).or(exact.value);
        Self { value, ..exact }
    }

    fn of(metric: &Metric, limit: usize) -> Self {
        let rated = metric.interpretation().map(|it| {
            let reason = it.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            format!("Rated {:?}{}{reason}", it.rating, if it.failed { ", a miss" } else { "" })
        });
        let remarks =
            metric.diagnostics().iter().filter(|it| Some(&*it.message) != metric.reason());
        let remarks = remarks.map(|it| format!("{:?}: {}", it.severity, it.message));
        let metadata = metric.metadata().iter().map(|(key, value)| format!("{key}: {value}"));
        let more = rated.into_iter().chain(remarks).chain(metadata);
        let more = more.map(|note| ends(&note, limit));
        let value = metric_value(metric).filter(|_| metric.as_bool().is_none());
        Self {
            name: clipped(metric.name(), NAME),
            passed: metric.as_bool().or(metric_passed(metric)),
            value: value.map(|value| ends(&value, limit)),
            notes: metric
                .reason()
                .map(|reason| ends(reason, limit))
                .into_iter()
                .chain(more)
                .collect(),
        }
    }
}

/// The fields of a case that a check takes whole as what it expects, as in `equals = "{{ answer }}"`.
pub(super) fn expected_fields<C, O>(run: &RunResult<C, O>) -> Vec<String> {
    let settings = run.conditions.settings.iter();
    let checks = settings.filter(|(key, _)| key.starts_with("check.") && !is_other_use(key));
    let fields = checks.filter_map(|(_, it)| it.trim().strip_prefix("{{")?.strip_suffix("}}"));
    fields.map(|field| clipped(field.trim(), NAME)).collect()
}

/// Whether a setting of a check says something else than what the output should be.
fn is_other_use(key: &str) -> bool {
    [".not_contains", ".when", ".rubric"].iter().any(|end| key.ends_with(end))
}
