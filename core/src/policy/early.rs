//! Stopping a run once its decision is known.

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};

use super::{
    Policy, Rule,
    order::{finished_prefix, launch_order},
};
use crate::{
    Decision,
    plan::Plan,
    record::Item,
    stats::{Sequential, Tally},
};

/// How many unfinished trials the search for the first possible decision can pass over.
const MAX_GAPS: usize = 8;

/// In multiples of the concurrency: how far launches may go past the first trial at which a
/// decision is possible, and past the finished prefix.
const OVERSHOOT: u32 = 2;
const WINDOW: u32 = 64;

/// What the driver may launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    /// The first so many of the [order](EarlyStop::order). The number never falls.
    UpTo(u32),
    /// Nothing new. What was launched finishes and is recorded.
    Stop,
}

/// Tells a driver in which order to launch trials, how far, and when to stop.
///
/// Evidence comes from the finished prefix of the order alone, since failures may finish sooner
/// than successes. Where the run stops therefore does not depend on the schedule. At most twice the
/// concurrency is launched past that point.
#[derive(Clone, Debug)]
pub struct EarlyStop {
    order: Vec<u32>,
    concurrency: u32,
    /// The required sequential gates that are still undecided.
    watches: Vec<Watch>,
    /// Whether the run passes once they have.
    passing_ends_it: bool,
    /// The length of the prefix that they have been fed.
    fed: u32,
    stopped: bool,
    /// No decision can fall before this many trials, however the gaps turn out. Launching that far
    /// wastes nothing, so one slow trial need not hold up the rest.
    scouted: u32,
    /// The sequences of the scouted trials that have not finished.
    gaps: heapless::Vec<u32, MAX_GAPS>,
}

impl EarlyStop {
    /// `None` if the run can never stop early: no required policy is sequential.
    pub fn new<C, O>(
        policies: &[Box<dyn Policy<C, O> + '_>],
        plan: &Plan<C>,
        seed: u64,
        concurrency: u32,
    ) -> Option<Self> {
        let required = policies.iter().filter(|policy| policy.is_required());
        let rules = required.clone().filter_map(|policy| Some(&policy.sequential()?.rule));
        let watch = |(number, rule): (usize, &Rule)| {
            Some(Watch { number, ..Watch::new(rule.clone(), rule.sequential()?) })
        };
        let watches: Vec<_> = rules.enumerate().filter_map(watch).collect();
        (!watches.is_empty()).then(|| Self {
            order: launch_order(plan, seed),
            concurrency: concurrency.max(1),
            passing_ends_it: watches.len() == required.count(),
            watches,
            fed: 0,
            stopped: false,
            scouted: 0,
            gaps: heapless::Vec::new(),
        })
    }

    /// Every sequence of the plan, in the order to launch them.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// Call this at the start and whenever an item has finished. `finished` gives the item with a
    /// sequence, once nothing more will happen to it. A call takes amortised constant time.
    pub fn advance<'a, C: 'a, O: 'a>(
        &mut self,
        finished: impl Fn(u32) -> Option<&'a Item<C, O>>,
    ) -> Launch {
        while !self.stopped
            && let Some(item) = self.order.get(self.fed as usize).and_then(|&next| finished(next))
        {
            self.feed(|watch| watch.rule.scale().sample(item));
        }
        let planned = self.order.len() as u32;
        if self.stopped {
            return Launch::Stop;
        } else if self.watches.is_empty() {
            return Launch::UpTo(planned);
        }
        self.scout(finished);
        let past = |start: u32, times| start.saturating_add(self.concurrency.saturating_mul(times));
        Launch::UpTo(past(self.scouted, OVERSHOOT).min(past(self.fed, WINDOW)).min(planned))
    }

    /// How many trials the decision of the run takes, if `items` reach it.
    fn decided_at<C, O>(mut self, items: &[Item<C, O>]) -> Option<u32> {
        let samples: BTreeMap<_, _> =
            self.watches.iter().map(|watch| (watch.number, watch.samples(items))).collect();
        finished_prefix(&self.order, items).into_iter().find_map(|at| {
            self.feed(|watch| samples[&watch.number][at as usize]);
            self.stopped.then_some(self.fed)
        })
    }

    /// Takes the next trial of the order, as the sample that it is to each watch.
    fn feed(&mut self, sample: impl Fn(&Watch) -> Option<bool>) {
        self.fed += 1;
        self.watches.retain_mut(|watch| {
            let decision = watch.feed(sample(watch));
            self.stopped |= decision == Some(Decision::Failed);
            self.passing_ends_it &= decision != Some(Decision::Inconclusive);
            decision.is_none()
        });
        self.stopped |= self.passing_ends_it && self.watches.is_empty();
    }

    fn scout<'a, C: 'a, O: 'a>(&mut self, finished: impl Fn(u32) -> Option<&'a Item<C, O>>) {
        let Self { watches, gaps, scouted, .. } = self;
        let take_in = |watches: &mut [Watch], sequence| {
            let item = finished(sequence);
            item.inspect(|item| watches.iter_mut().for_each(|watch| watch.scout(item))).is_some()
        };
        gaps.retain(|&sequence| !take_in(watches, sequence));
        while let Some(&sequence) = self.order.get(*scouted as usize)
            && !watches.iter().any(|watch| watch.may_decide(gaps.len() as u32))
            && (take_in(watches, sequence) || gaps.push(sequence).is_ok())
        {
            *scouted += 1;
        }
    }
}

/// One sequential gate, part of the way through a run.
#[derive(Clone, Debug)]
pub(super) struct Watch {
    /// Tells it from the other watches of its run.
    number: usize,
    rule: Rule,
    test: Sequential,
    pub fed: Tally,
    scouted: Tally,
}

impl Watch {
    pub(super) fn new(rule: Rule, test: Sequential) -> Self {
        Self { number: 0, rule, test, fed: Tally::default(), scouted: Tally::default() }
    }

    /// Whether each of `items` is a success, if it is a sample.
    pub(super) fn samples<C, O>(&self, items: &[Item<C, O>]) -> Vec<Option<bool>> {
        items.iter().map(|item| self.rule.scale().sample(item)).collect()
    }

    /// Takes the next trial in launch order. Any answer is for good.
    pub(super) fn feed(&mut self, sample: Option<bool>) -> Option<Decision> {
        let Some(success) = sample else { return Some(Decision::Inconclusive) };
        self.fed.add(success);
        self.test.early(self.fed)
    }

    fn scout<C, O>(&mut self, item: &Item<C, O>) {
        self.rule.scale().sample(item).inspect(|&success| self.scouted.add(success));
    }

    fn may_decide(&self, gaps: u32) -> bool {
        let Tally { successes, failures } = self.scouted;
        let best = Tally { successes: successes + gaps, failures };
        let worst = Tally { successes, failures: failures + gaps };
        self.test.early(best).or(self.test.early(worst)).is_some()
    }
}

/// The record of a run that stopped once its decision was known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub struct Stopped {
    /// The trials in the plan.
    pub planned: u32,
    /// The trials that ran. This depends on the schedule.
    pub ran: u32,
    /// How many trials, in launch order, the decision took. This does not depend on the schedule.
    /// `None` if a stopped run was scored again by policies that would not have stopped it.
    pub decided_at: Option<u32>,
}

impl Stopped {
    /// Whether and where a run stopped early, given all its items in sequence order. The answer
    /// goes in both [`Measured`](super::Measured) and [`RunResult`](crate::record::RunResult). It is not for a shard.
    pub fn find<C, O>(
        policies: &[Box<dyn Policy<C, O> + '_>],
        plan: &Plan<C>,
        seed: u64,
        items: &[Item<C, O>],
    ) -> Option<Self> {
        let (planned, ran) = (plan.len(), items.len() as u32);
        let decided_at = EarlyStop::new(policies, plan, seed, 1)
            .and_then(|early| early.decided_at(items))
            .filter(|&trials| trials < planned);
        (decided_at.is_some() || ran < planned).then_some(Self { planned, ran, decided_at })
    }
}
