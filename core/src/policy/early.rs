//! Stopping a run once its decision is known.

use alloc::{boxed::Box, vec::Vec};

use super::{Measured, Policy, Rule};
use crate::{
    Decision,
    measure::Score,
    plan::Plan,
    record::Item,
    seed,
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
        let watches: Vec<_> =
            rules.filter_map(|rule| Some(Watch::new(rule.clone(), rule.sequential()?))).collect();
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
            self.feed(item);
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

    fn feed<C, O>(&mut self, item: &Item<C, O>) {
        self.fed += 1;
        self.watches.retain_mut(|watch| {
            let decision = watch.feed(item);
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
    rule: Rule,
    test: Sequential,
    fed: Score,
    scouted: Score,
}

impl Watch {
    pub(super) fn new(rule: Rule, test: Sequential) -> Self {
        Self { rule, test, fed: Score::default(), scouted: Score::default() }
    }

    /// Takes the next trial in launch order. Any answer is for good.
    pub(super) fn feed<C, O>(&mut self, item: &Item<C, O>) -> Option<Decision> {
        match self.rule.scale().add(&mut self.fed, item) {
            true => self.test.early(self.fed.tally),
            false => Some(Decision::Inconclusive),
        }
    }

    pub(super) fn tally(&self) -> Tally {
        self.fed.tally
    }

    fn scout<C, O>(&mut self, item: &Item<C, O>) {
        self.rule.scale().add(&mut self.scouted, item);
    }

    fn may_decide(&self, gaps: u32) -> bool {
        let Tally { successes, failures } = self.scouted.tally;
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
    /// goes in both [`Measured`] and [`RunResult`](crate::record::RunResult). It is not for a shard.
    pub fn find<C, O>(
        policies: &[Box<dyn Policy<C, O> + '_>],
        plan: &Plan<C>,
        seed: u64,
        items: &[Item<C, O>],
    ) -> Option<Self> {
        let (planned, ran) = (plan.len(), items.len() as u32);
        let decided_at = EarlyStop::new(policies, plan, seed, 1).and_then(|mut early| {
            let stopped = early.advance(|sequence| with_sequence(items, sequence)) == Launch::Stop;
            Some(early.fed).filter(|&trials| stopped && trials < planned)
        });
        (decided_at.is_some() || ran < planned).then_some(Self { planned, ran, decided_at })
    }
}

/// The order in which a run that may stop early launches the sequences of `plan`.
///
/// Every prefix of this order is a fair sample of the plan. Source order is not, and nor is taking
/// the cases in turn when their trial counts differ.
pub fn launch_order<C>(plan: &Plan<C>, seed: u64) -> Vec<u32> {
    let seed = seed::named(seed, "launch order");
    let mut keyed = Vec::with_capacity(plan.len() as usize);
    for (case, sequences) in plan.cases().iter().zip(plan.sequences()) {
        let (stream, trials) = (seed::named(seed, &case.id), sequences.len() as f64);
        keyed.extend(sequences.zip(0..).map(|(sequence, trial)| {
            // Keys are not negative, so their bits sort as they do.
            (((trial as f64 + seed::uniform(stream, trial)) / trials).to_bits(), sequence)
        }));
    }
    keyed.sort_unstable();
    keyed.iter().map(|&(_, sequence)| sequence).collect()
}

/// The finished prefix of the launch order, up to the decision of the run.
pub(super) fn in_launch_order<'a, C, O>(run: &Measured<'a, C, O>) -> Vec<&'a Item<C, O>> {
    let end = run.stopped.and_then(|stopped| stopped.decided_at).unwrap_or(u32::MAX);
    let order = launch_order(run.plan, run.seed).into_iter().take(end as usize);
    order.map_while(|sequence| with_sequence(run.items, sequence)).collect()
}

fn with_sequence<C, O>(items: &[Item<C, O>], sequence: u32) -> Option<&Item<C, O>> {
    let in_place = items.get(sequence as usize).filter(|item| item.sequence() == sequence);
    in_place.or_else(|| items.get(items.binary_search_by_key(&sequence, Item::sequence).ok()?))
}
