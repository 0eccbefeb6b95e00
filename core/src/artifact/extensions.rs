//! The trailing `extensions` property: all that we record and Foundry does not.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use super::policy::extended;
use crate::{
    compare::{Comparison, Ranking},
    plan::Shard,
    policy::{Evidence, GateEvidence, PolicyResult, Stopped},
    record::{BuildItem, Conditions, Fact, Item, Outcome, RunResult, Timestamp, Usage},
    seed,
};

/// `V` holds the artifacts of the variants.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Extensions<V: Default> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    usage: Vec<Spent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    annotations: Vec<Annotation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gates: Vec<OfPolicy<GateEvidence>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    early_stop: Option<Stopped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<Shard>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resumed_at: Vec<Timestamp>,
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    conditions: Conditions,
    /// Only if it does not follow from the run's ID.
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    comparisons: Vec<OfPolicy<Comparison>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rankings: Vec<OfPolicy<Ranking>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variants: Option<V>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spent {
    sequence: u32,
    /// `None` stands for the evaluation.
    attempt_number: Option<u32>,
    #[serde(flatten)]
    usage: Usage,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Annotation {
    sequence: u32,
    attempt_number: u32,
    name: String,
    text: String,
}

#[derive(Serialize, Deserialize)]
struct OfPolicy<E> {
    policy: String,
    evidence: E,
}

/// The evidence that `find` gives for each policy of `result`.
fn of_policies<C, O, E>(
    result: &RunResult<C, O>,
    find: impl Fn(&PolicyResult) -> Option<E>,
) -> Vec<OfPolicy<E>> {
    let found = |it: &PolicyResult| Some(OfPolicy { policy: it.name.clone(), evidence: find(it)? });
    result.policies.iter().filter_map(found).collect()
}

fn add_evidence<E>(
    policies: &mut [PolicyResult],
    found: Vec<OfPolicy<E>>,
    wrap: fn(Box<E>) -> Evidence,
) -> Result<(), String> {
    for OfPolicy { policy: name, evidence } in found {
        let mut bare = policies.iter_mut().filter(|policy| policy.evidence.is_none());
        let unknown = || format!("policy {name:?} has evidence twice, or is absent");
        let policy = bare.find(|policy| policy.name == name).ok_or_else(unknown)?;
        policy.evidence = Some(wrap(Box::new(evidence)));
    }
    Ok(())
}

impl<'a, C, O> Extensions<&'a [Outcome<C, O>]> {
    pub(super) fn of(Outcome { result, variants, .. }: &'a Outcome<C, O>) -> Self {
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
        Self {
            usage: spent,
            annotations,
            gates: of_policies(result, extended),
            early_stop: result.stopped,
            shard: result.shard,
            resumed_at: result.resumed_at.clone(),
            conditions: result.conditions.clone(),
            seed: Some(result.seed).filter(|&seed| seed != seed::of_run(&result.run_id)),
            comparisons: of_policies(result, |policy| match &policy.evidence {
                Some(Evidence::Comparison(comparison)) => Some((**comparison).clone()),
                _ => None,
            }),
            rankings: of_policies(result, |policy| match &policy.evidence {
                Some(Evidence::Ranking(ranking)) => Some((**ranking).clone()),
                _ => None,
            }),
            variant: result.variant.clone(),
            variants: Some(&variants[..]).filter(|variants| !variants.is_empty()),
        }
    }
}

impl<V: Default> Extensions<V> {
    pub(super) fn is_empty(&self) -> bool {
        let lists = [
            self.usage.len(),
            self.annotations.len(),
            self.gates.len(),
            self.resumed_at.len(),
            self.comparisons.len(),
            self.rankings.len(),
        ];
        lists == [0; 6]
            && (self.early_stop, self.shard, self.seed) == (None, None, None)
            && self.conditions.is_empty()
            && self.variant.is_none()
            && self.variants.is_none()
    }

    /// Gives back the variants.
    pub(super) fn add_to<C, O>(self, result: &mut RunResult<C, O>) -> Result<V, String> {
        result.seed = self.seed.unwrap_or(result.seed);
        result.variant = self.variant;
        result.stopped = self.early_stop;
        result.shard = self.shard;
        result.resumed_at = self.resumed_at;
        result.conditions = self.conditions;
        add_evidence(&mut result.policies, self.gates, Evidence::Gate)?;
        add_evidence(&mut result.policies, self.comparisons, Evidence::Comparison)?;
        add_evidence(&mut result.policies, self.rankings, Evidence::Ranking)?;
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
        Ok(self.variants.unwrap_or_default())
    }
}

fn find<C, O>(items: &mut [Item<C, O>], sequence: u32) -> Option<&mut Item<C, O>> {
    items.binary_search_by_key(&sequence, Item::sequence).ok().map(|index| &mut items[index])
}
