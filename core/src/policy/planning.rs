//! How many samples a gate needs.

use alloc::{format, string::String};

use super::{Detail, GateEvidence, Method, Missing, Over, Rule, judge::CaseTest};
use crate::{
    Decision,
    plan::{MAX_ITEMS, Plan},
    stats::{self, Interval, Tally},
};

/// What a sample looks like, apart from its size.
#[derive(Clone, Copy)]
struct Shape {
    value: f64,
    variance: f64,
    cases: u32,
}

pub(super) fn cannot_pass<C>(rule: &Rule, plan: &Plan<C>) -> Option<String> {
    let cases = plan.cases().len() as u32;
    let planned = match rule.over {
        Over::Trials => plan.len(),
        Over::Cases => cases,
        Over::EachCase => plan.sequences().map(|case| case.len() as u32).min().unwrap_or_default(),
    };
    let best = match rule.quantity.range() {
        Some(range) => range[usize::from(!rule.scoring().lower_is_better)],
        None => rule.bound.value(),
    };
    let perfect = Shape { value: best, variance: 0.0, cases };
    match smallest_size(rule.min_samples, |size| decide(rule, perfect, size) == Decision::Passed) {
        Some(needed) if needed <= planned => None,
        Some(needed) => Some(format!(
            "even with perfect results it needs {}, and the plan has {planned}",
            rule.over.counted(needed)
        )),
        None => Some("no sample can prove a perfect result; use an observed gate".into()),
    }
}

impl GateEvidence {
    /// About how large a sample, in the unit of [`samples`](Self::samples), would settle an
    /// inconclusive gate if results went on as they were seen.
    ///
    /// `None` if more of them is not what is missing, or if no run could hold enough.
    pub fn samples_to_settle(&self) -> Option<u32> {
        let mut shape = Shape { value: self.estimate?, variance: 0.0, cases: 1 };
        match self.detail {
            Some(Detail::Spread { variance }) => shape.variance = variance,
            Some(Detail::EachCase { cases, .. }) => shape.cases = cases,
            _ => {}
        }
        let decides = |size| decide(&self.rule, shape, size) != Decision::Inconclusive;
        let from = self.rule.min_samples.max(self.samples.saturating_add(1));
        let more_helps = matches!(self.missing(), None | Some(Missing::Samples));
        smallest_size(from, decides).filter(|_| more_helps)
    }
}

/// What the rule would decide about a sample of this shape and size.
fn decide(rule: &Rule, Shape { value, variance, cases }: Shape, size: u32) -> Decision {
    let successes = (libm::round(value * f64::from(size)) as u32).min(size);
    let tally = Tally { successes, failures: size - successes };
    if let Some(test) = rule.sequential() {
        return test.early(tally).unwrap_or_else(|| test.last(tally));
    }
    let claim = match (rule.method, rule.over, rule.quantity.range()) {
        (Method::Observed, ..) | (.., None) => Some(Interval::point(value)),
        (_, Over::EachCase, _) => return CaseTest::new(rule, cases).decide(tally),
        _ if rule.is_rate_over_trials() => {
            Some(stats::wilson(value, size.into(), stats::normal_quantile(rule.confidence)))
        }
        (.., Some(range)) => stats::bounded(value, variance, size, range, rule.confidence),
    };
    claim.map_or(Decision::Inconclusive, |claim| rule.bound.decide(claim))
}

/// The smallest size, `from` or more, that is `enough`. It assumes that larger ones are too.
pub(crate) fn smallest_size(from: u32, enough: impl Fn(u32) -> bool) -> Option<u32> {
    let (mut low, mut high) = (from, from);
    while !enough(high) {
        if high >= MAX_ITEMS {
            return None;
        }
        (low, high) = (high + 1, (high + 1).saturating_mul(2).min(MAX_ITEMS));
    }
    while low < high {
        let middle = low.midpoint(high);
        if enough(middle) { high = middle } else { low = middle + 1 }
    }
    Some(high)
}
