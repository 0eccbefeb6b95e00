//! How many samples a gate needs.

use alloc::{format, string::String};

use super::{Detail, GateEvidence, Missing, Over, Rule};
use crate::{
    Decision,
    plan::{MAX_ITEMS, Plan},
    stats::{Risk, Strata},
};

pub(super) fn cannot_pass<C>(rule: &Rule, plan: &Plan<C>) -> Option<String> {
    let planned = match rule.over {
        Over::Trials => plan.len(),
        Over::Cases => plan.cases().len() as u32,
        Over::EachCase => plan.fewest_trials(),
    };
    let best = match rule.quantity.range() {
        Some(range) => range[usize::from(!rule.scoring().lower_is_better)],
        None => rule.bound.value(),
    };
    let perfect = Strata { cases: plan.cases().len() as u32, ..of_one_case(best, 0.0) };
    let passes = |size| decide(rule, perfect, size, rule.fixed_risk(1, 1)) == Decision::Passed;
    if planned >= rule.min_samples && passes(planned) {
        return None;
    }
    Some(match smallest_size(rule.min_samples.max(planned), passes) {
        Some(needed) => format!(
            "even with perfect results it needs {}, and the plan has {planned}",
            rule.over.counted(needed)
        ),
        None => "no sample can prove a perfect result; use an observed gate".into(),
    })
}

impl GateEvidence {
    /// About how large a sample, in the unit of [`samples`](Self::samples), would settle an
    /// inconclusive gate if results went on as they were seen.
    ///
    /// `None` if more of them is not what is missing, or if no run could hold enough.
    pub fn samples_to_settle(&self) -> Option<u32> {
        let (mut seen, mut cases) = (self.strata.unwrap_or(of_one_case(self.estimate?, 0.0)), 1);
        match self.detail {
            Some(Detail::Spread { variance }) => seen.variance = variance,
            Some(Detail::EachCase { cases: count, .. }) => cases = count,
            _ => {}
        }
        let decides =
            |size| decide(&self.rule, seen, size, self.risk(cases)) != Decision::Inconclusive;
        let from = self.rule.min_samples.max(self.samples.saturating_add(1));
        let more_helps = matches!(self.missing(), None | Some(Missing::Samples))
            && self.outweighed_mean().is_none()
            // Unknown trials would come with the rest, and those may be what keeps it open.
            && (self.left_out() == 0 || self.rule.bound.holds(seen.mean) && self.strata.is_some());
        more_helps.then(|| smallest_size(from, decides))?
    }
}

fn of_one_case(mean: f64, variance: f64) -> Strata {
    Strata { cases: 1, trials: 1, mean, variance, within: None, mean_of_cases: None }
}

/// What the rule would decide about a sample like `seen`, of this size.
fn decide(rule: &Rule, seen: Strata, size: u32, risk: Risk) -> Decision {
    let cases = if rule.over == Over::Trials { seen.cases.min(size) } else { 1 };
    // Until cases are repeated, all variation must be taken for chance.
    let within = Some(seen.within.unwrap_or(seen.variance)).filter(|_| size / 2 >= cases);
    rule.decide(rule.claim(Strata { cases, trials: size, within, ..seen }, risk))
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
