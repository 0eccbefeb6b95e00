//! Items.

use alloc::{borrow::Cow, format, string::String, sync::Arc, vec::Vec};
use core::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, IgnoredAny, SeqAccess, Visitor},
};

use super::{
    BriefMetric,
    parts::{AttemptWire, Numbered},
    wire::Each,
};
use crate::{
    ItemStatus,
    record::{Attempt, BuildItem, Case, Fact, Failure, Item, Publication},
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ItemWire<'a, C, O, Attempts, Metrics, Correlations> {
    sequence: u32,
    case_id: Cow<'a, str>,
    case: C,
    tags: Cow<'a, [String]>,
    trial_index: u32,
    status: ItemStatus,
    attempts: Attempts,
    has_output: bool,
    #[serde(skip_serializing_if = "Option::is_none", default = "Option::default")]
    #[serde(deserialize_with = "present", bound(deserialize = "O: Deserialize<'de>"))]
    output: Option<O>,
    metrics: Metrics,
    correlations: Correlations,
    publications: Cow<'a, [Publication]>,
    failure: Option<Failure>,
}

type ReadItem<'de, C, O> =
    ItemWire<'de, C, O, Vec<AttemptWire<'de>>, Vec<BriefMetric<'de>>, IgnoredAny>;

/// An output of `null` is an output.
fn present<'de, D: Deserializer<'de>, O: Deserialize<'de>>(from: D) -> Result<Option<O>, D::Error> {
    O::deserialize(from).map(Some)
}

impl<C: Serialize, O: Serialize> Serialize for Item<C, O> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let wire = ItemWire {
            sequence: self.sequence(),
            case_id: Cow::Borrowed(&self.case().id),
            case: &self.case().value,
            tags: Cow::Borrowed(&self.case().tags),
            trial_index: self.trial(),
            status: self.status(),
            attempts: Each(self.attempts().zip(1..).map(|(attempt, n)| Numbered(attempt, n))),
            has_output: self.output().is_some(),
            output: self.output(),
            metrics: self.metrics(),
            correlations: Each(self.correlations()),
            publications: self.publications().into(),
            failure: self.failure().cloned(),
        };
        wire.serialize(serializer)
    }
}

/// The items of an artifact, converted as they are read. Items of one case share it.
pub(super) struct Items<C, O>(pub Vec<Item<C, O>>);

impl<'de, C: Deserialize<'de>, O: Deserialize<'de>> Deserialize<'de> for Items<C, O> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(ItemsVisitor(PhantomData))
    }
}

struct ItemsVisitor<C, O>(PhantomData<(C, O)>);

impl<'de, C: Deserialize<'de>, O: Deserialize<'de>> Visitor<'de> for ItemsVisitor<C, O> {
    type Value = Items<C, O>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of items")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
        let mut items: Vec<Item<C, O>> = Vec::new();
        let mut last_case = None;
        while let Some(wire) = array.next_element::<ReadItem<'de, C, O>>()? {
            let sequence = wire.sequence;
            let item = match items.last() {
                Some(last) if last.sequence() >= sequence => Err("is out of order".into()),
                _ => read(wire, &mut last_case),
            };
            items.push(item.map_err(|why| de::Error::custom(format!("item {sequence} {why}")))?);
        }
        Ok(Items(items))
    }
}

fn read<C, O>(
    wire: ReadItem<'_, C, O>,
    last_case: &mut Option<Arc<Case<C>>>,
) -> Result<Item<C, O>, String> {
    let case = last_case.take().filter(|case| case.id == wire.case_id).unwrap_or_else(|| {
        Arc::new(Case { tags: wire.tags.into_owned(), ..Case::new(wire.case_id, wire.case) })
    });
    let mut item = Item::new(last_case.insert(case).clone(), wire.sequence, wire.trial_index);

    let mut output = wire.output;
    for attempt in wire.attempts.into_iter().map(Attempt::from) {
        if item.output().is_some() {
            return Err("has an attempt after the one that succeeded".into());
        }
        let output = match attempt.failure {
            Some(_) => None,
            None => Some(output.take().ok_or("succeeded but has no output")?),
        };
        item.record(Fact::Attempted(attempt, output));
    }
    if !wire.metrics.is_empty() {
        let metrics = BriefMetric::collect(wire.metrics);
        item.record(Fact::Evaluated(metrics.map_err(|invalid| format!("is invalid: {invalid}"))?));
    }
    if let Some(failure) = wire.failure.filter(|failure| item.failure() != Some(failure)) {
        item.record(Fact::Failed(failure));
    }
    if !wire.publications.is_empty() {
        item.record(Fact::Published(wire.publications.into_owned()));
    }
    if item.status() != wire.status || output.is_some() {
        return Err(
            "has a status that does not follow from its attempts, output and failure".into()
        );
    }
    Ok(item)
}
