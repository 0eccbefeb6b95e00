//! Judging a finished run. Its trials are read again from the start, so that the verdict follows from
//! the items alone.

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};

use super::{
    Criteria,
    criteria::COMPARISON,
    monitor::{Base, Monitor, Series},
};
use crate::{
    compare::{Compare, Comparison, EarlyEvidence, InRun},
    plan::Plan,
    policy::{Evidence, Kind, Measured, PolicyResult, Stopped},
    record::{Notice, RunResult},
};

/// A finished run that is being judged. `runs` are its variants, or else the whole run alone.
///
/// Call [`new`](Self::new), have each policy decide on what [`measured`](Self::measured) gives, and
/// then call [`conclude`](Self::conclude).
#[derive(Debug)]
pub struct Review<'a, C> {
    pub(super) criteria: &'a Criteria<C>,
    pub(super) plan: &'a Plan<C>,
    pub(super) seed: u64,
    pub(super) monitor: Option<Monitor>,
}

impl<'a, C> Review<'a, C> {
    /// Finds whether and where each of `runs` stopped early, and notes that in it.
    pub fn new<O>(
        criteria: &'a Criteria<C>,
        plan: &'a Plan<C>,
        seed: u64,
        runs: &mut [RunResult<C, O>],
    ) -> Self {
        let mut review = Self { criteria, plan, seed, monitor: None };
        review.monitor =
            review.read(runs, |it| it.bound.is_some() && !matches!(it.base, Base::None));
        for (variant, run) in runs.iter_mut().enumerate() {
            let (planned, ran) = (plan.len(), run.items.len() as u32);
            let stopped_at =
                review.monitor.as_ref().and_then(|monitor| monitor.stopped_at[variant]);
            let decided_at = stopped_at.filter(|&steps| steps < planned);
            run.stopped = (decided_at.is_some() || ran < planned).then_some(Stopped {
                planned,
                ran,
                decided_at,
            });
        }
        review
    }

    /// What the policies of one variant decide on.
    pub fn measured<'r, O>(&self, variant: u32, run: &'r RunResult<C, O>) -> Measured<'r, C, O>
    where
        'a: 'r,
    {
        let RunResult { items, evaluations, stopped, .. } = run;
        let (plan, seed, setting) = (self.plan, self.seed, self.criteria.setting(variant));
        Measured { plan, seed, items, evaluations, stopped: *stopped, setting }
    }

    /// Adds its regression gate to each run that has one. If they are variants, gives the result that
    /// decides the whole.
    pub fn conclude<O>(&self, runs: &mut [RunResult<C, O>]) -> Option<PolicyResult> {
        let compare = self.criteria.comparing.compare.as_ref();
        for variant in 0..runs.len() {
            if let Some(found) = compare.and_then(|it| self.regression(it, variant as u32, runs)) {
                runs[variant].policies.push(PolicyResult {
                    name: COMPARISON.into(),
                    kind: Kind::Statistical,
                    required: true,
                    decision: found.decision,
                    evidence: Some(Evidence::Comparison(Box::new(found))),
                    failure: None,
                });
            }
        }
        (!self.plan.variants().is_empty()).then(|| self.rank(runs))
    }

    /// The note to give if the history was dropped part of the way through.
    pub fn note<O>(&self, runs: &[RunResult<C, O>]) -> Option<Notice> {
        let is_replayed = || runs.iter().any(|run| run.replay_note().is_some());
        let note = "the history was ignored once replies came from a cache, which it may share";
        (!self.criteria.history.is_empty() && is_replayed()).then(|| Notice::Other(note.into()))
    }

    /// Feeds all items to the rule for stopping early. The series to `keep` keep what they read.
    pub(super) fn read<O>(
        &self,
        runs: &[RunResult<C, O>],
        keep: impl Fn(&Series) -> bool,
    ) -> Option<Monitor> {
        let mut monitor = Monitor::new(self.criteria, self.plan, self.seed)?;
        for series in monitor.series.iter_mut() {
            series.kept = keep(series).then(Vec::new);
        }
        for (variant, run) in (0..).zip(runs) {
            run.items.iter().for_each(|item| monitor.add(variant, item));
        }
        monitor.advance(self.plan);
        Some(monitor)
    }

    fn regression<O>(
        &self,
        compare: &Compare,
        variant: u32,
        runs: &[RunResult<C, O>],
    ) -> Option<Comparison> {
        let (Criteria { baseline, decisions, comparing, .. }, new) =
            (self.criteria, &runs[variant as usize]);
        let mut series = self.monitor.iter().flat_map(|monitor| &monitor.series);
        let series = series.find(|series| series.variant == variant && series.kept.is_some());
        let base = baseline.map(|baseline| &runs[baseline as usize]);
        let is_whole = new.stopped.is_none() && base.is_none_or(|base| base.stopped.is_none());
        let early =
            series.filter(|it| it.decision().is_some() || !is_whole).map(|it| self.evidence(it));
        let in_run = InRun {
            plan: Some(self.plan),
            is_same: comparing.is_same,
            decisions: *decisions,
            is_variant: base.is_some(),
            early,
        };
        match base {
            Some(base) => (*baseline != Some(variant)).then(|| compare.judge(base, new, in_run)),
            None => Some(compare.judge(self.criteria.recorded(self.plan, variant)?, new, in_run)),
        }
    }

    /// Where a series that has kept its values stands.
    pub(super) fn evidence(&self, series: &Series) -> EarlyEvidence<'a> {
        let (mut pairs, mut observations) = (BTreeMap::new(), Vec::new());
        for &(case, observation) in series.kept.iter().flatten() {
            *pairs.entry(&*self.plan.cases()[case as usize].id).or_default() += 1;
            observations.push(observation);
        }
        EarlyEvidence {
            decision: series.decision(),
            interval: series.test.interval(&observations),
            pairs,
        }
    }
}
