//! The least of drivers, in virtual time, and the verdict that follows.

use std::{cmp::Reverse, collections::BinaryHeap};

use trialrun_core::{
    internal::{Comparing, Criteria, EarlyStop, PendingItems, Review, split_by_variant},
    plan::Plan,
    policy::PolicyResult,
    record::{Outcome, RunEvaluation, RunResult, SourceInfo, Timestamp},
};

use crate::runs::{Policies, Run, Script, Trial, play};

pub(crate) struct Schedule<'a> {
    pub concurrency: u32,
    /// How long the trial with a sequence takes.
    pub time: &'a dyn Fn(u32) -> u64,
}

pub(crate) const ONE_BY_ONE: Schedule<'_> = Schedule { concurrency: 1, time: &|_| 1 };

pub(crate) struct Driven {
    pub run: Run,
    pub elapsed: u64,
}

/// A run with `policies` and no comparison.
pub(crate) fn drive(
    plan: Plan<u32>,
    seed: u64,
    policies: &Policies,
    schedule: Schedule<'_>,
    script: impl Fn(u32) -> Script,
) -> Driven {
    let (items, elapsed) = launch(&plan, seed, &criteria(policies), schedule, script);
    Driven { run: Run { plan, seed, items, evaluations: Vec::new() }, elapsed }
}

pub(crate) fn criteria(policies: &Policies) -> Criteria<u32> {
    Criteria::new(policies, Comparing::default(), &[]).unwrap()
}

/// The items that run, in sequence order, and how long they take.
pub(crate) fn launch(
    plan: &Plan<u32>,
    seed: u64,
    criteria: &Criteria<u32>,
    Schedule { concurrency, time }: Schedule<'_>,
    script: impl Fn(u32) -> Script,
) -> (Vec<Trial>, u64) {
    let mut early = EarlyStop::new(criteria, plan, seed, concurrency);
    let order = early.is_some().then(|| criteria.launch_order(plan, seed));
    let mut pending = PendingItems::new(plan, order, None);
    let (mut next, mut limit) = (pending.next(), 0);
    let (mut running, mut items, mut now) = (BinaryHeap::new(), Vec::new(), 0);
    loop {
        let before = limit;
        limit = early.as_mut().map_or(u32::MAX, |early| early.launch_limit(plan));
        assert!(limit >= before, "the limit fell");
        while let Some(variant) = early.as_mut().and_then(EarlyStop::next_to_stop) {
            if next.is_some_and(|next| !pending.stop_variant(variant, next)) {
                next = pending.next();
            }
        }
        while let Some(item) =
            next.filter(|it| it.rank < limit && running.len() < concurrency as usize)
        {
            running.push(Reverse((now + time(item.sequence), item.sequence)));
            next = pending.next();
        }
        let Some(Reverse((end, sequence))) = running.pop() else { break };
        now = end;
        items.push(play(plan, sequence, script(sequence)));
        early.iter_mut().for_each(|early| early.add(&items[items.len() - 1]));
    }
    assert_eq!(next, None, "the run is stuck");
    items.sort_unstable_by_key(Trial::sequence);
    (items, now)
}

pub(crate) fn conclude(
    plan: &Plan<u32>,
    seed: u64,
    criteria: &Criteria<u32>,
    policies: &Policies,
    items: Vec<Trial>,
    evaluations: Vec<RunEvaluation>,
) -> Outcome<u32, String> {
    let mut whole =
        RunResult::new(&format!("run{seed}"), "support", SourceInfo::named("cases"), Timestamp(0));
    (whole.seed, whole.items, whole.evaluations) = (seed, items, evaluations);
    let mut variants = split_by_variant(&mut whole, plan);
    let runs =
        if variants.is_empty() { std::slice::from_mut(&mut whole) } else { &mut variants[..] };
    let review = Review::new(criteria, plan, seed, runs);
    for (variant, run) in (0..).zip(&mut *runs) {
        let measured = review.measured(variant, run);
        run.policies =
            policies.iter().map(|it| PolicyResult::new(&**it, it.decide(&measured))).collect();
    }
    let ranking = review.conclude(runs);
    whole.policies.extend(ranking);
    let mut outcome = Outcome::new(whole, Vec::new());
    outcome.variants = variants.into_iter().map(|run| Outcome::new(run, Vec::new())).collect();
    outcome
}
