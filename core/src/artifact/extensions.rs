//! The trailing `extensions` property: all that we record and Foundry does not.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::policy::extended;
use crate::{
    plan::Shard,
    policy::{Evidence, GateEvidence, Stopped},
    record::{BuildItem, Fact, Item, RunResult, Timestamp, Usage},
};

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Extensions {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    usage: Vec<Spent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    annotations: Vec<Annotation>,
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
#[serde(rename_all = "camelCase")]
struct Annotation {
    sequence: u32,
    attempt_number: u32,
    name: String,
    text: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct GateWire {
    policy: String,
    evidence: GateEvidence,
}

impl Extensions {
    pub(super) fn of<C, O>(result: &RunResult<C, O>) -> Self {
        let (mut spent, mut annotations) = (Vec::new(), Vec::new());
        for item in &result.items {
            let sequence = item.sequence();
            for (attempt, attempt_number) in item.attempts().zip(1..) {
                spent.extend(attempt.usage.map(|it| Spent {
                    sequence,
                    attempt_number: Some(attempt_number),
                    usage: *it,
                }));
                for (name, text) in attempt.annotations {
                    annotations.push(Annotation { sequence, attempt_number, name, text });
                }
            }
            let evaluation = Some(item.evaluation_usage()).filter(|usage| !usage.is_empty());
            spent.extend(evaluation.map(|usage| Spent { sequence, attempt_number: None, usage }));
        }
        let gates = result.policies.iter().filter_map(|policy| {
            Some(GateWire { policy: policy.name.clone(), evidence: extended(policy)? })
        });
        Self {
            usage: spent,
            annotations,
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
        let absent = |what, sequence| {
            format!("{what} names an item or attempt of {sequence} that is absent")
        };
        for Spent { sequence, attempt_number, usage } in self.usage {
            let added = find(&mut result.items, sequence).and_then(|item| match attempt_number {
                None => {
                    item.record(Fact::Spent(usage));
                    Some(())
                }
                Some(number) => item.edit_attempt(number, |it| it.usage = Some(Box::new(usage))),
            });
            added.ok_or_else(|| absent("usage", sequence))?;
        }
        for Annotation { sequence, attempt_number, name, text } in self.annotations {
            let item = find(&mut result.items, sequence);
            let added = item.and_then(|it| {
                it.edit_attempt(attempt_number, |it| it.annotations.push((name, text)))
            });
            added.ok_or_else(|| absent("an annotation", sequence))?;
        }
        Ok(())
    }
}

fn find<C, O>(items: &mut [Item<C, O>], sequence: u32) -> Option<&mut Item<C, O>> {
    items.binary_search_by_key(&sequence, Item::sequence).ok().map(|index| &mut items[index])
}
