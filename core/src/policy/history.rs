//! The values of an earlier run, from which an early stop starts its guesses.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use crate::{
    measure::{Quantity, Scoring},
    plan::Plan,
    record::Item,
    stats::Moments,
};

/// What an earlier run scored. It is never evidence, so a wrong one only costs trials.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct History(Vec<Series>);

/// One quantity, for one variant of this run.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Series {
    variant: u32,
    quantity: Quantity,
    /// By case ID, and then by trial. `None` is a trial that could not be scored.
    cases: BTreeMap<String, Vec<Option<f64>>>,
}

impl History {
    pub(crate) const EMPTY: &Self = &Self(Vec::new());

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds what `items` scored, as the past of `variant`.
    pub(crate) fn add<C, O>(&mut self, variant: u32, scoring: &Scoring, items: &[Item<C, O>]) {
        if self.find(variant, &scoring.quantity).is_none() {
            let values = |items: &[_]| items.iter().map(|it| scoring.value(it).known()).collect();
            let cases = scoring.by_case(items).map(|case| (case.id.into(), values(case.items)));
            let quantity = scoring.quantity.clone();
            self.0.push(Series { variant, quantity, cases: cases.collect() });
        }
    }

    /// The values of `variant`, less those of `base` trial by trial, for each case of `plan` that has
    /// any, with the position of that case.
    pub(crate) fn values<C>(
        &self,
        plan: &Plan<C>,
        quantity: &Quantity,
        variant: u32,
        base: Option<u32>,
    ) -> Vec<(u32, Moments)> {
        let Some(own) = self.find(variant, quantity) else { return Vec::new() };
        let of_case = |id: &str| {
            let values = own.cases.get(id)?.iter();
            let Some(base) = base else { return Some(values.flatten().copied().collect()) };
            let pairs = values.zip(self.find(base, quantity)?.cases.get(id)?);
            Some(pairs.filter_map(|(&new, &base)| Some(new? - base?)).collect())
        };
        (0..).zip(plan.cases()).filter_map(|(at, case)| Some((at, of_case(&case.id)?))).collect()
    }

    fn find(&self, variant: u32, quantity: &Quantity) -> Option<&Series> {
        self.0.iter().find(|series| series.variant == variant && series.quantity == *quantity)
    }
}
