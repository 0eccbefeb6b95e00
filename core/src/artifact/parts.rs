//! Times, failures, attempts, publications and run evaluations.

use alloc::{borrow::Cow, string::String};
use core::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use super::wire::through_wire;
use crate::{
    AttemptStatus,
    record::{
        Attempt, Correlation, Delivery, Failure, FailureCode, Metrics, Publication, RunEvaluation,
        Stage, Timestamp,
    },
};

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}

/// A duration in milliseconds, to 100 ns. Whole values are written as integers.
pub(super) struct Millis(pub Duration);

const TICKS_PER_MILLI: u64 = 10_000;

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ticks = crate::time::nanos(self.0) / 100;
        match ticks % TICKS_PER_MILLI {
            0 => serializer.serialize_u64(ticks / TICKS_PER_MILLI),
            _ => serializer.serialize_f64(ticks as f64 / TICKS_PER_MILLI as f64),
        }
    }
}

impl<'de> Deserialize<'de> for Millis {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let millis = f64::deserialize(from)?;
        if !(0.0..1e11).contains(&millis) {
            return Err(D::Error::custom(format_args!("{millis} ms is not a duration of a run")));
        }
        Ok(Self(Duration::from_nanos(libm::round(millis * TICKS_PER_MILLI as f64) as u64 * 100)))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FailureWire<'a> {
    code: FailureCode,
    stage: Stage,
    exception_type: Cow<'a, str>,
    message: Cow<'a, str>,
    is_retryable: bool,
}

through_wire!(Failure, FailureWire<'_>);

impl<'a> From<&'a Failure> for FailureWire<'a> {
    fn from(failure: &'a Failure) -> Self {
        Self {
            code: failure.code(),
            stage: failure.code().stage(),
            exception_type: failure.type_name().into(),
            message: failure.message().into(),
            is_retryable: false,
        }
    }
}

impl From<FailureWire<'_>> for Failure {
    fn from(wire: FailureWire<'_>) -> Self {
        Self::new(wire.code, wire.exception_type.into_owned(), wire.message)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AttemptWire<'a> {
    attempt_number: u32,
    status: AttemptStatus,
    started_at: Timestamp,
    duration_milliseconds: Millis,
    delay_before_next_attempt_milliseconds: Option<Millis>,
    failure: Option<FailureWire<'a>>,
}

/// An attempt and its number.
pub(super) struct Numbered(pub Attempt, pub u32);

impl Serialize for Numbered {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(attempt, number) = self;
        let is_retryable = attempt.retry_after.is_some();
        let wire = AttemptWire {
            attempt_number: *number,
            status: attempt.status(),
            started_at: attempt.started_at,
            duration_milliseconds: Millis(attempt.duration),
            delay_before_next_attempt_milliseconds: attempt.retry_after.map(Millis),
            failure: attempt.failure.as_ref().map(|f| FailureWire { is_retryable, ..f.into() }),
        };
        wire.serialize(serializer)
    }
}

impl From<AttemptWire<'_>> for Attempt {
    fn from(wire: AttemptWire<'_>) -> Self {
        let failure = wire.failure.map(Failure::from);
        Self {
            retry_after: wire.delay_before_next_attempt_milliseconds.map(|delay| delay.0),
            ..Self::stored(wire.started_at, wire.duration_milliseconds.0, failure)
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Operation {
    Succeeded,
    Failed,
    NotAttempted,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PublicationWire<'a> {
    name: Cow<'a, str>,
    is_required: bool,
    status: Operation,
    /// A sink's result has no such property.
    #[serde(skip_serializing_if = "Option::is_none")]
    correlations: Option<Cow<'a, [Correlation]>>,
    failure: Option<Failure>,
}

through_wire!(Publication, PublicationWire<'_>);

impl<'a> PublicationWire<'a> {
    pub(super) fn of_sink(sink: &'a Publication) -> Self {
        Self { correlations: None, ..sink.into() }
    }
}

impl<'a> From<&'a Publication> for PublicationWire<'a> {
    fn from(publication: &'a Publication) -> Self {
        let (status, failure) = match &publication.delivery {
            Delivery::Succeeded => (Operation::Succeeded, None),
            Delivery::NotAttempted => (Operation::NotAttempted, None),
            Delivery::Failed(failure) => (Operation::Failed, Some(failure.clone())),
        };
        Self {
            name: Cow::Borrowed(&publication.name),
            is_required: publication.required,
            status,
            correlations: Some(Cow::Borrowed(&publication.correlations)),
            failure,
        }
    }
}

impl TryFrom<PublicationWire<'_>> for Publication {
    type Error = &'static str;

    fn try_from(wire: PublicationWire<'_>) -> Result<Self, Self::Error> {
        let delivery = match (wire.status, wire.failure) {
            (Operation::Succeeded, None) => Delivery::Succeeded,
            (Operation::NotAttempted, None) => Delivery::NotAttempted,
            (Operation::Failed, Some(failure)) => Delivery::Failed(failure),
            _ => return Err("a publication must have a failure exactly when it failed"),
        };
        let correlations = wire.correlations.unwrap_or_default().into_owned();
        Ok(Self { name: wire.name.into(), required: wire.is_required, delivery, correlations })
    }
}

#[derive(Serialize, Deserialize)]
struct RunEvaluationWire<'a> {
    name: Cow<'a, str>,
    status: Operation,
    metrics: Cow<'a, Metrics>,
    failure: Option<Failure>,
}

through_wire!(RunEvaluation, RunEvaluationWire<'_>);

impl<'a> From<&'a RunEvaluation> for RunEvaluationWire<'a> {
    fn from(evaluation: &'a RunEvaluation) -> Self {
        let (status, metrics, failure) = match &evaluation.metrics {
            Ok(metrics) => (Operation::Succeeded, Cow::Borrowed(metrics), None),
            Err(failure) => (Operation::Failed, Cow::default(), Some(failure.clone())),
        };
        Self { name: Cow::Borrowed(&evaluation.name), status, metrics, failure }
    }
}

impl From<RunEvaluationWire<'_>> for RunEvaluation {
    fn from(wire: RunEvaluationWire<'_>) -> Self {
        let metrics = wire.failure.map_or(Ok(wire.metrics.into_owned()), Err);
        Self { name: wire.name.into(), metrics }
    }
}
