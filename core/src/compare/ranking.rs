//! How the variants of a run stand.

use alloc::{string::String, vec::Vec};
use core::time::Duration;

use crate::{
    Decision,
    measure::Scoring,
    stats::{Bound, Interval},
};

/// The variants of a run, from the best, each with its change from one reference.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct Ranking {
    /// Why the run has its decision: one sentence without its full stop, safe to print to a terminal.
    pub reason: String,
    /// How the trials were scored.
    pub scoring: Scoring,
    /// The variant that changes are measured from. `None` is a recorded run.
    pub reference: Option<String>,
    /// What each change must be, if the variants were compared: no worse than a baseline by more
    /// than the margin, or no better than the leader by more than that.
    pub bound: Option<Bound>,
    /// The variants.
    pub variants: Vec<RankedVariant>,
}

impl Ranking {
    /// The name of the variant that was found to be the best, or within the margin of it.
    pub fn winner(&self) -> Option<&str> {
        self.variants.iter().find(|it| it.standing == Standing::Best).map(|it| &*it.name)
    }

    /// The change of `row`, which is zero for the reference.
    pub(crate) fn change(&self, row: &RankedVariant) -> Option<f64> {
        row.change.or((Some(&row.name) == self.reference.as_ref()).then_some(0.0))
    }
}

/// One row of a [`Ranking`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub struct RankedVariant {
    /// The name of the variant.
    pub name: String,
    /// Its part in the comparison.
    pub standing: Standing,
    /// The worst decision of its required gates and its own regression gate.
    pub decision: Decision,
    /// The trials that it ran.
    pub trials: u32,
    /// Those of them that could not be scored.
    pub unknown: u32,
    /// Its rate or mean in those trials. Variants that stopped at different points saw different
    /// cases, so only their changes compare.
    pub estimate: Option<f64>,
    /// Its change from the reference, on the trials that both ran.
    pub change: Option<f64>,
    /// Where the true change plausibly lies.
    pub interval: Option<Interval>,
    /// What its attempts and evaluations cost.
    pub cost: f64,
    /// The median time that its task took.
    pub latency: Option<Duration>,
}

/// The part of a variant in a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
#[non_exhaustive]
pub enum Standing {
    /// The others are gated against it.
    Baseline,
    /// It has only its own decision.
    Gated,
    /// It is the best, or within the margin of the best.
    Best,
    /// No other was shown to be better.
    Remaining,
    /// Another was shown to be better.
    Behind,
}
