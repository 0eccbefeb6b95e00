//! The trailing `extensions` property: all that we record and Foundry does not.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::policy::extended;
use crate::{
    plan::Shard,
    policy::{Evidence, GateEvidence, Stopped},
    record::{BuildItem, Fact, RunResult, Timestamp, Usage},
};

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Extensions {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    usage: Vec<Spent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gates: Vec<GateWire>,
    #[serde(skip_serializing_if = "Option::is_none")]
    early_stop: Option<Stopped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<Shard>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resumed_at: Vec<Timestamp>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spent {
    sequence: u32,
    /// `None` stands for the evaluation.
    attempt_number: Option<u32>,
    #[serde(flatten)]
    usage: Usage,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct GateWire {
    policy: String,
    evidence: GateEvidence,
}

impl Extensions {
    pub(super) fn of<C, O>(result: &RunResult<C, O>) -> Self {
        let mut spent = Vec::new();
        for item in &result.items {
            let attempts = item.attempts().zip(1..).filter_map(|(a, n)| Some((Some(n), *a.usage?)));
            let evaluation = Some((None, item.evaluation_usage())).filter(|(_, u)| !u.is_empty());
            spent.extend(attempts.chain(evaluation).map(|(attempt_number, usage)| Spent {
                sequence: item.sequence(),
                attempt_number,
                usage,
            }));
        }
        let gates = result.policies.iter().filter_map(|policy| {
            Some(GateWire { policy: policy.name.clone(), evidence: extended(policy)? })
        });
        Self {
            usage: spent,
            gates: gates.collect(),
            early_stop: result.stopped,
            shard: result.shard,
            resumed_at: result.resumed_at.clone(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn add_to<C, O>(self, result: &mut RunResult<C, O>) -> Result<(), String> {
        result.stopped = self.early_stop;
        result.shard = self.shard;
        result.resumed_at = self.resumed_at;
        for GateWire { policy: name, evidence } in self.gates {
            let mut bare = result.policies.iter_mut().filter(|policy| policy.evidence.is_none());
            let unknown = || format!("policy {name:?} has evidence twice, or is absent");
            let policy = bare.find(|policy| policy.name == name).ok_or_else(unknown)?;
            policy.evidence = Some(Evidence::Gate(Box::new(evidence)));
        }
        for Spent { sequence, attempt_number, usage } in self.usage {
            let unknown = || format!("usage names an item or attempt of {sequence} that is absent");
            let index = result.items.binary_search_by_key(&sequence, |item| item.sequence());
            let item = &mut result.items[index.map_err(|_| unknown())?];
            match attempt_number {
                None => item.record(Fact::Spent(usage)),
                Some(number) => {
                    let index = (number as usize).wrapping_sub(1);
                    *item.usage_of_attempt(index).ok_or_else(unknown)? = Some(Box::new(usage));
                }
            }
        }
        Ok(())
    }
}
