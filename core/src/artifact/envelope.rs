//! The outcome and the result inside it.

use alloc::{borrow::Cow, format, vec::Vec};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use super::{
    extensions::Extensions,
    item::Items,
    parts::{Millis, PublicationWire},
    policy::Policies,
    wire::Each,
};
use crate::{
    Decision, PublicationStatus,
    record::{Outcome, Publication, RunEvaluation, RunResult, SourceInfo, Timestamp},
};

/// A schema version. Any other is refused before the rest of the object is looked at.
struct Version<const N: u32>;

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(N)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match u32::deserialize(from)? {
            found if found == N => Ok(Self),
            found => Err(D::Error::custom(format!("the schema version is {found}, not {N}"))),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a, Items, Sinks, Variants: Default> {
    schema_version: Version<4>,
    result: ResultWire<'a, Items>,
    publication_status: PublicationStatus,
    sink_results: Sinks,
    #[serde(default, skip_serializing_if = "Extensions::is_empty")]
    extensions: Extensions<Variants>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResultWire<'a, Items> {
    schema_version: Version<3>,
    run_id: Cow<'a, str>,
    experiment_name: Cow<'a, str>,
    source: Cow<'a, SourceInfo>,
    started_at: Timestamp,
    duration_milliseconds: Millis,
    max_concurrency: u32,
    worker_count: usize,
    items: Items,
    run_evaluations: Cow<'a, [RunEvaluation]>,
    policy_results: Policies<'a>,
    decision: Decision,
}

impl<C: Serialize, O: Serialize> Serialize for Outcome<C, O> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let result = &self.result;
        let envelope = Envelope {
            schema_version: Version,
            result: ResultWire {
                schema_version: Version,
                run_id: Cow::Borrowed(&result.run_id),
                experiment_name: Cow::Borrowed(&result.experiment),
                source: Cow::Borrowed(&result.source),
                started_at: result.started_at,
                duration_milliseconds: Millis(result.duration),
                max_concurrency: result.concurrency,
                worker_count: result.items.len().min(result.concurrency as usize),
                items: &result.items,
                run_evaluations: Cow::Borrowed(&result.evaluations),
                policy_results: Policies(Cow::Borrowed(&result.policies)),
                decision: result.decision(),
            },
            publication_status: self.publication_status(),
            sink_results: Each(self.sinks.iter().map(PublicationWire::of_sink)),
            extensions: Extensions::of(self),
        };
        envelope.serialize(serializer)
    }
}

impl<'de, C: Deserialize<'de>, O: Deserialize<'de>> Deserialize<'de> for Outcome<C, O> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Envelope { result: wire, sink_results: sinks, extensions, .. } =
            Envelope::<Items<C, O>, Vec<Publication>, Vec<Self>>::deserialize(from)?;
        let source = wire.source.into_owned();
        let mut result = RunResult {
            duration: wire.duration_milliseconds.0,
            concurrency: wire.max_concurrency,
            items: wire.items.0,
            evaluations: wire.run_evaluations.into_owned(),
            policies: wire.policy_results.0.into_owned(),
            ..RunResult::new(&wire.run_id, &wire.experiment_name, source, wire.started_at)
        };
        let variants = extensions.add_to(&mut result).map_err(D::Error::custom)?;
        if result.decision() != wire.decision {
            let (stated, reduced) = (wire.decision, result.decision());
            let why = format!("the decision is {stated}, but the policy results give {reduced}");
            return Err(D::Error::custom(why));
        }
        Ok(Self { result, sinks, variants })
    }
}
