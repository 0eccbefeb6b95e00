//! Matching the cases of a base with those of a new run.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use super::Compare;
use crate::{
    measure::{Scoring, Value, same_case},
    record::{Case, Item},
};

/// The values of each case's trials, in source order.
pub(crate) fn values_by_case<'a, C, O>(
    scoring: &Scoring,
    items: &'a [Item<C, O>],
) -> impl Iterator<Item = (&'a Case<C>, Vec<Value>)> {
    let values = |items: &[Item<C, O>]| items.iter().map(|item| scoring.value(item)).collect();
    items.chunk_by(same_case).map(move |items| (items[0].case(), values(items)))
}

/// The base's side of a comparison.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pairing {
    /// For each case of the new run, the values of the base. There are none if it is not paired.
    pub base: Vec<Vec<Value>>,
    pub only_in_base: Vec<String>,
    pub only_in_new: Vec<String>,
    pub edited: Vec<String>,
}

impl Pairing {
    pub(crate) fn new<'a, C: 'a, O>(
        compare: &Compare,
        base: &[Item<C, O>],
        new: impl Iterator<Item = &'a Case<C>>,
        is_same: fn(&C, &C) -> bool,
    ) -> Self {
        let (scoring, mut pairing) = (compare.base_scoring(), Self::default());
        let cases = values_by_case(&scoring, base).enumerate();
        let mut unpaired = BTreeMap::from_iter(cases.map(|(at, it)| (&*it.0.id, (at, it))));
        for case in new {
            let mut values = Vec::new();
            match unpaired.remove(&*case.id) {
                None => pairing.only_in_new.push(case.id.clone()),
                Some((_, (old, old_values))) => {
                    let is_edited = !is_same(&old.value, &case.value);
                    pairing.edited.extend(is_edited.then(|| case.id.clone()));
                    if !(is_edited && compare.common_cases) {
                        values = old_values;
                    }
                }
            }
            pairing.base.push(values);
        }
        let mut left = Vec::from_iter(unpaired.into_iter().map(|(id, (at, _))| (at, id)));
        left.sort_unstable();
        pairing.only_in_base = left.into_iter().map(|(_, id)| id.into()).collect();
        pairing
    }

    /// How many cases of the base the new run lacks or has edited.
    pub(crate) fn other_cases(&self) -> usize {
        self.only_in_base.len() + self.edited.len()
    }
}
