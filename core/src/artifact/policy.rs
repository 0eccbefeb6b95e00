//! Policy results.

use alloc::{borrow::Cow, boxed::Box, vec::Vec};

use serde::{Deserialize, Serialize, Serializer};

use super::wire::through_wire;
use crate::{
    Decision, ItemStatus,
    compare::{Comparison, Ranking},
    measure::Quantity,
    policy::{Counts, Evidence, GateEvidence, Kind, Method, Over, PolicyResult, Rule, Unknown},
    record::Failure,
    stats::{Bound, Interval, Tally},
    threshold::Report,
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicyWire<'a> {
    name: Cow<'a, str>,
    kind: Kind,
    is_required: bool,
    decision: Decision,
    deterministic_evidence: Option<ThresholdsWire<'a>>,
    statistical_evidence: Option<WilsonWire<'a>>,
    failure: Option<Failure>,
    /// The evidence of a gate that Foundry lacks. An artifact has it in `extensions` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gate_evidence: Option<Cow<'a, GateEvidence>>,
    /// So has the evidence of a comparison, and the ranking of variants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    comparison: Option<Cow<'a, Comparison>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ranking: Option<Cow<'a, Ranking>>,
}

through_wire!(PolicyResult, PolicyWire<'_>);

/// The policy results of an artifact: Foundry's properties alone.
#[derive(Deserialize)]
pub(super) struct Policies<'a>(pub Cow<'a, [PolicyResult]>);

impl Serialize for Policies<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bare = |result| PolicyWire {
            gate_evidence: None,
            comparison: None,
            ranking: None,
            ..PolicyWire::from(result)
        };
        serializer.collect_seq(self.0.iter().map(bare))
    }
}

/// The evidence of `result` for which Foundry has no form.
pub(super) fn extended(result: &PolicyResult) -> Option<GateEvidence> {
    PolicyWire::from(result).gate_evidence.map(Cow::into_owned)
}

impl<'a> From<&'a PolicyResult> for PolicyWire<'a> {
    fn from(result: &'a PolicyResult) -> Self {
        let mut wire = Self {
            name: Cow::Borrowed(&result.name),
            kind: result.kind,
            is_required: result.required,
            decision: result.decision,
            deterministic_evidence: None,
            statistical_evidence: None,
            failure: result.failure.clone(),
            gate_evidence: None,
            comparison: None,
            ranking: None,
        };
        match &result.evidence {
            Some(Evidence::Thresholds { evaluation, report }) => {
                wire.deterministic_evidence = Some(ThresholdsWire {
                    run_evaluation_name: evaluation.into(),
                    thresholds: report.as_ref().ok().map(Cow::Borrowed),
                    unavailable_reason: report.as_ref().err().map(Cow::from),
                });
            }
            Some(Evidence::Gate(gate)) => match WilsonWire::of(gate) {
                Some(wilson) => wire.statistical_evidence = Some(wilson),
                None => wire.gate_evidence = Some(Cow::Borrowed(gate)),
            },
            Some(Evidence::Comparison(it)) => wire.comparison = Some(Cow::Borrowed(it)),
            Some(Evidence::Ranking(it)) => wire.ranking = Some(Cow::Borrowed(it)),
            None => {}
        }
        wire
    }
}

impl TryFrom<PolicyWire<'_>> for PolicyResult {
    type Error = &'static str;

    fn try_from(wire: PolicyWire<'_>) -> Result<Self, Self::Error> {
        let PolicyWire { name, kind, is_required: required, decision, failure, .. } = wire;
        let kinds = [
            wire.deterministic_evidence.map(Evidence::from),
            wire.statistical_evidence.map(|wilson| Evidence::Gate(Box::new(wilson.into()))),
            wire.gate_evidence.map(|it| Evidence::Gate(Box::new(it.into_owned()))),
            wire.comparison.map(|it| Evidence::Comparison(Box::new(it.into_owned()))),
            wire.ranking.map(|it| Evidence::Ranking(Box::new(it.into_owned()))),
        ];
        let mut given = kinds.into_iter().flatten();
        let (evidence, None) = (given.next(), given.next()) else {
            return Err("a policy result has two kinds of evidence");
        };
        Ok(Self { name: name.into(), kind, required, decision, evidence, failure })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThresholdsWire<'a> {
    run_evaluation_name: Cow<'a, str>,
    thresholds: Option<Cow<'a, Report>>,
    unavailable_reason: Option<Cow<'a, str>>,
}

impl From<ThresholdsWire<'_>> for Evidence {
    fn from(wire: ThresholdsWire<'_>) -> Self {
        let reason = wire.unavailable_reason.unwrap_or_default().into();
        let report = wire.thresholds.map(Cow::into_owned).ok_or(reason);
        Self::Thresholds { evaluation: wire.run_evaluation_name.into(), report }
    }
}

/// The evidence of the one gate that Foundry has.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WilsonWire<'a> {
    metric_name: Cow<'a, str>,
    total_trial_count: u32,
    attempt_count: u64,
    sample_count: u32,
    success_count: u32,
    failure_count: u32,
    execution_failure_count: u32,
    exclusion_count: u32,
    status_counts: Vec<StatusCount>,
    estimate: Option<f64>,
    one_sided_lower_bound: Option<f64>,
    one_sided_upper_bound: Option<f64>,
    confidence_level: f64,
    required_success_rate: f64,
    minimum_sample_count: u32,
    interval_method: IntervalMethod,
    unknown_sample_treatment: Unknown,
}

#[derive(Serialize, Deserialize)]
struct StatusCount {
    status: ItemStatus,
    count: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum IntervalMethod {
    WilsonScore,
}

impl<'a> WilsonWire<'a> {
    fn of(evidence: &'a GateEvidence) -> Option<Self> {
        let GateEvidence { rule, counts, estimate, interval, partial, .. } = evidence;
        let is_foundrys = rule.is_wilson_rate() && !partial;
        let metric = rule.quantity.metric().filter(|_| is_foundrys)?;
        let statuses = ItemStatus::ALL.iter().zip(counts.statuses);
        Some(Self {
            metric_name: metric.into(),
            total_trial_count: counts.trials(),
            attempt_count: counts.attempts,
            sample_count: counts.tally.samples(),
            success_count: counts.tally.successes,
            failure_count: counts.tally.failures,
            execution_failure_count: counts.statuses[ItemStatus::ExecutionFailed as usize],
            exclusion_count: counts.unknown,
            status_counts: statuses.map(|(&status, count)| StatusCount { status, count }).collect(),
            estimate: *estimate,
            one_sided_lower_bound: interval.map(|interval| interval.lower),
            one_sided_upper_bound: interval.map(|interval| interval.upper),
            confidence_level: rule.confidence,
            required_success_rate: rule.bound.value(),
            minimum_sample_count: rule.min_samples,
            interval_method: IntervalMethod::WilsonScore,
            unknown_sample_treatment: rule.unknown,
        })
    }
}

impl From<WilsonWire<'_>> for GateEvidence {
    fn from(wire: WilsonWire<'_>) -> Self {
        let mut counts = Counts {
            attempts: wire.attempt_count,
            tally: Tally { successes: wire.success_count, failures: wire.failure_count },
            unknown: wire.exclusion_count,
            ..Counts::default()
        };
        for StatusCount { status, count } in wire.status_counts {
            counts.statuses[status as usize] = count;
        }
        let bounds = wire.one_sided_lower_bound.zip(wire.one_sided_upper_bound);
        Self {
            rule: Rule {
                quantity: Quantity::Rate { metric: wire.metric_name.into() },
                bound: Bound::AtLeast(wire.required_success_rate),
                over: Over::Trials,
                method: Method::Wilson,
                confidence: wire.confidence_level,
                min_samples: wire.minimum_sample_count,
                unknown: wire.unknown_sample_treatment,
                stop_early: false,
            },
            counts,
            samples: counts.tally.samples(),
            estimate: wire.estimate,
            interval: bounds.map(|(lower, upper)| Interval { lower, upper }),
            partial: false,
            detail: None,
            strata: None,
            shared_by: None,
        }
    }
}
