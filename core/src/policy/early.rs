//! Stopping a run once its decision is known.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};

use super::{Policy, Rule, Stopped};
use crate::{
    Decision,
    measure::Scoring,
    plan::{LaunchOrder, Plan},
    record::Item,
    stats::{Sequential, Tally},
};

/// How many unfinished trials the look-ahead can pass over.
const MAX_GAPS: usize = 8;

/// How far launches may go past the first trial at which a decision is possible, in multiples of
/// the concurrency.
const OVERSHOOT: u32 = 2;

/// How far launches may go past the finished prefix, in multiples of the concurrency.
const WINDOW: u32 = 64;

/// What the driver may launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    /// The first so many of the [`LaunchOrder`]. The number never falls.
    UpTo(u32),
    /// Nothing new. What was launched finishes and is recorded.
    Stop,
}

/// Tells a driver how far to go in the [`LaunchOrder`], and when to stop.
///
/// Evidence comes from the finished prefix of the order alone, since failures may finish sooner
/// than successes. Where the run stops therefore does not depend on the schedule. At most twice the
/// concurrency is launched past that point.
#[derive(Clone, Debug)]
pub struct EarlyStop {
    planned: u32,
    concurrency: u32,
    order: RankedOrder,
    /// The required gates that stop early.
    gates: Vec<RunningGate>,
    /// Whether the run passes once they all have.
    can_pass: bool,
    /// The sample that each finished trial is to each gate, by sequence, until it has been used.
    samples: BTreeMap<u32, Box<[Option<bool>]>>,
    /// The length of the prefix that the gates have been fed.
    fed: u32,
    is_decided: bool,
    /// No decision can come before this many trials, however the gaps turn out. Launching that far
    /// wastes nothing, so one slow trial need not hold up the rest.
    looked_ahead: u32,
    /// The sequences before that point that have not finished.
    gaps: heapless::Vec<u32, MAX_GAPS>,
    /// The rank and sequence of the last item that an earlier run left unfinished, until it finishes.
    last_resumed: Option<(u32, u32)>,
}

/// As much of the launch order as has been asked for.
#[derive(Clone, Debug)]
struct RankedOrder {
    known: Vec<u32>,
    rest: LaunchOrder,
}

impl RankedOrder {
    fn sequence_at(&mut self, rank: u32) -> Option<u32> {
        while self.known.len() <= rank as usize {
            self.known.push(self.rest.next()?);
        }
        Some(self.known[rank as usize])
    }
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
        let gates = Vec::from_iter(rules.filter_map(RunningGate::new));
        (!gates.is_empty()).then(|| Self {
            planned: plan.len(),
            concurrency: concurrency.max(1),
            order: RankedOrder { known: Vec::new(), rest: LaunchOrder::new(plan, seed) },
            can_pass: gates.len() == required.count(),
            gates,
            samples: BTreeMap::new(),
            fed: 0,
            is_decided: false,
            looked_ahead: 0,
            gaps: heapless::Vec::new(),
            last_resumed: None,
        })
    }

    /// Names the items that an earlier run left unfinished. They are launched even after the
    /// decision, so that no record stays half done.
    pub fn resume(&mut self, mut unfinished: BTreeSet<u32>) {
        let mut rank = 0;
        while !unfinished.is_empty()
            && let Some(sequence) = self.order.sequence_at(rank)
        {
            unfinished.remove(&sequence);
            self.last_resumed = Some((rank, sequence));
            rank += 1;
        }
    }

    /// Takes in an item to which nothing more will happen.
    pub fn add<C, O>(&mut self, item: &Item<C, O>) {
        self.last_resumed.take_if(|(_, sequence)| *sequence == item.sequence());
        if !self.is_decided && self.has_open_gate() {
            let samples = self.gates.iter().map(|gate| gate.scoring.sample(item));
            self.samples.insert(item.sequence(), samples.collect());
        }
    }

    /// What may be launched, given the items so far. A call takes amortised constant time.
    pub fn launch(&mut self) -> Launch {
        let already_fed = self.fed;
        while !self.is_decided
            && let Some(samples) =
                self.order.sequence_at(self.fed).and_then(|it| self.samples.get(&it))
        {
            self.gates.iter_mut().zip(samples).for_each(|(gate, &sample)| gate.feed(sample));
            let mut decisions = self.gates.iter().map(|gate| gate.decision);
            self.is_decided = decisions.clone().any(|it| it == Some(Decision::Failed))
                || self.can_pass && decisions.all(|it| it == Some(Decision::Passed));
            self.fed += 1;
        }
        match self.last_resumed {
            Some((rank, _)) if self.is_decided => return Launch::UpTo(rank + 1),
            None if self.is_decided => return Launch::Stop,
            _ if !self.has_open_gate() => return Launch::UpTo(self.planned),
            _ => self.look_ahead(),
        }
        // The look-ahead is never behind the prefix, so nothing needs these again.
        for sequence in &self.order.known[already_fed as usize..self.fed as usize] {
            self.samples.remove(sequence);
        }
        let past = |start: u32, times| start.saturating_add(self.concurrency.saturating_mul(times));
        let limit = past(self.looked_ahead, OVERSHOOT).min(past(self.fed, WINDOW));
        Launch::UpTo(limit.min(self.planned))
    }

    fn has_open_gate(&self) -> bool {
        self.gates.iter().any(|gate| gate.decision.is_none())
    }

    /// Goes on through the order, past unfinished trials, until a gate might decide.
    fn look_ahead(&mut self) {
        let Self { gates, gaps, samples, looked_ahead, .. } = self;
        let count_if_finished = |gates: &mut [RunningGate], sequence| {
            let Some(samples) = samples.get(&sequence) else { return false };
            for (gate, &sample) in gates.iter_mut().zip(samples) {
                if let Some(success) = sample {
                    gate.ahead.add(success);
                }
            }
            true
        };
        gaps.retain(|&sequence| !count_if_finished(gates, sequence));
        while let Some(sequence) = self.order.sequence_at(*looked_ahead)
            && !gates.iter().any(|gate| gate.may_decide(gaps.len() as u32))
            && (count_if_finished(gates, sequence) || gaps.push(sequence).is_ok())
        {
            *looked_ahead += 1;
        }
    }
}

/// A gate that stops early, part of the way through a run.
#[derive(Clone, Debug)]
struct RunningGate {
    scoring: Scoring,
    test: Sequential,
    /// The samples of the finished prefix.
    fed: Tally,
    /// The samples that the look-ahead has found, those of the prefix included.
    ahead: Tally,
    decision: Option<Decision>,
}

impl RunningGate {
    fn new(rule: &Rule) -> Option<Self> {
        let (fed, ahead, decision) = Default::default();
        Some(Self { scoring: rule.scoring(), test: rule.sequential()?, fed, ahead, decision })
    }

    /// Takes the next trial in launch order, unless it has decided already.
    fn feed(&mut self, sample: Option<bool>) {
        match (self.decision, sample) {
            (Some(_), _) => {}
            (None, None) => self.decision = Some(Decision::Inconclusive),
            (None, Some(success)) => {
                self.fed.add(success);
                self.decision = self.test.early(self.fed);
            }
        }
    }

    /// Whether it could reach a decision on what the look-ahead has found and `gaps` more trials.
    fn may_decide(&self, gaps: u32) -> bool {
        let Tally { successes, failures } = self.ahead;
        let best = Tally { successes: successes + gaps, failures };
        let worst = Tally { successes, failures: failures + gaps };
        self.decision.is_none() && self.test.early(best).or(self.test.early(worst)).is_some()
    }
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
        let decided_at = EarlyStop::new(policies, plan, seed, 1).and_then(|mut early| {
            items.iter().for_each(|item| early.add(item));
            early.launch();
            (early.is_decided && early.fed < planned).then_some(early.fed)
        });
        (decided_at.is_some() || ran < planned).then_some(Self { planned, ran, decided_at })
    }
}
