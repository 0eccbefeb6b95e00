//! How far a driver may launch, so that its slots stay busy and few trials are wasted.

use alloc::vec::Vec;

use super::{Criteria, monitor::Monitor};
use crate::{
    plan::{Plan, TrialKey},
    policy::EvidenceAhead,
    record::Item,
};

/// How many unfinished steps the look-ahead can pass over.
const MAX_GAPS: usize = 8;

/// How far launches may go past the first trial at which a decision is possible, in multiples of
/// the concurrency.
const OVERSHOOT: u32 = 2;

/// How far launches may go past the finished prefix, in multiples of the concurrency.
const WINDOW: u32 = 64;

/// Tells a driver how far to go in the launch order, and which variants to stop.
#[derive(Clone, Debug)]
pub struct EarlyStop {
    monitor: Monitor,
    concurrency: u32,
    ahead: LookAhead,
    /// The steps that may be launched.
    limit: u32,
    /// For each variant, whether the driver has been told to stop it.
    is_told: Vec<bool>,
}

/// Goes on through the order, past unfinished steps, until a test might decide. Launching that far
/// wastes nothing, so one slow trial need not hold up the rest.
#[derive(Clone, Debug, Default)]
struct LookAhead {
    steps: u32,
    /// The steps before that point that have not finished, each with its rank.
    gaps: Vec<(u32, u32, TrialKey)>,
    /// One for each series.
    evidence: Vec<EvidenceAhead>,
    /// Its guesses go out of date, so it starts afresh when the finished prefix is this long.
    restart_at: u32,
    is_stale: bool,
}

impl EarlyStop {
    /// `None` if the run can never stop early.
    pub fn new<C>(
        criteria: &Criteria<C>,
        plan: &Plan<C>,
        seed: u64,
        concurrency: u32,
    ) -> Option<Self> {
        Some(Self {
            monitor: Monitor::new(criteria, plan, seed)?,
            concurrency: concurrency.max(1),
            ahead: LookAhead { is_stale: true, ..LookAhead::default() },
            limit: 0,
            is_told: alloc::vec![false; plan.tasks() as usize],
        })
    }

    /// Takes in an item to which nothing more will happen.
    pub fn add<C, O>(&mut self, item: &Item<C, O>) {
        self.monitor.add(item.variant(), item);
        self.ahead.is_stale |= self.monitor.is_finished(item.sequence() % self.monitor.planned);
    }

    /// The [rank](crate::machine::Pending::rank) up to which items may be launched. It never falls.
    /// A call takes amortised constant time.
    pub fn launch_limit<C>(&mut self, plan: &Plan<C>) -> u32 {
        if self.ahead.is_stale {
            self.limit = self.limit.max(self.steps_to_launch(plan)).min(plan.len());
        }
        self.limit * plan.tasks()
    }

    /// A variant that is to get no more trials, as of the last limit. Each is given once.
    pub fn next_to_stop(&mut self) -> Option<u32> {
        let stops = self.monitor.stopped_at.iter().zip(&self.is_told);
        let variant = stops.into_iter().position(|(stop, &is_told)| stop.is_some() && !is_told)?;
        self.is_told[variant] = true;
        Some(variant as u32)
    }

    fn steps_to_launch<C>(&mut self, plan: &Plan<C>) -> u32 {
        let Self { monitor, ahead, .. } = self;
        // Reading a step uses up its values, so the look-ahead must count them first.
        ahead.fill_gaps(monitor);
        monitor.advance(plan);
        if !monitor.series.iter().any(|series| monitor.is_open(series)) {
            return u32::MAX;
        }
        if monitor.steps >= ahead.restart_at || monitor.steps > ahead.steps {
            ahead.restart(monitor);
        }
        ahead.fill_gaps(monitor);
        ahead.extend(monitor, plan);
        ahead.is_stale = false;
        let running = monitor.running().count() as u32;
        let past = |start: u32, times| {
            start.saturating_add(self.concurrency.saturating_mul(times).div_ceil(running))
        };
        past(ahead.steps, OVERSHOOT).min(past(monitor.steps, WINDOW))
    }
}

impl LookAhead {
    fn restart(&mut self, monitor: &Monitor) {
        // No step is then counted more than twice.
        self.restart_at = self.steps.max(monitor.steps + 1);
        self.steps = monitor.steps;
        self.gaps.clear();
        self.evidence.clear();
        self.evidence.extend(monitor.series.iter().map(|series| series.test.ahead()));
    }

    fn fill_gaps(&mut self, monitor: &Monitor) {
        let Self { gaps, evidence, .. } = self;
        gaps.retain(|&(rank, trial, key)| {
            rank >= monitor.steps && !count_if_finished(evidence, monitor, trial, key)
        });
    }

    fn extend<C>(&mut self, monitor: &mut Monitor, plan: &Plan<C>) {
        while let Some((trial, key)) = monitor.step(plan, self.steps)
            && !self.may_decide(monitor)
        {
            if !count_if_finished(&mut self.evidence, monitor, trial, key) {
                if self.gaps.len() == MAX_GAPS {
                    break;
                }
                self.gaps.push((self.steps, trial, key));
            }
            self.steps += 1;
        }
    }

    /// Whether a test could decide by now, however the gaps turn out.
    fn may_decide(&self, monitor: &Monitor) -> bool {
        let mut open = monitor.series.iter().zip(&self.evidence).filter(|it| monitor.is_open(it.0));
        open.any(|(series, evidence)| {
            let keys = self.gaps.iter().map(|gap| gap.2).filter(|&key| series.reads(key));
            let cases = heapless::Vec::<_, MAX_GAPS>::from_iter(keys.map(|key| key.case));
            series.test.may_prove(evidence, &cases)
        })
    }
}

fn count_if_finished(
    evidence: &mut [EvidenceAhead],
    monitor: &Monitor,
    trial: u32,
    key: TrialKey,
) -> bool {
    let is_finished = monitor.is_finished(trial);
    for (series, evidence) in monitor.series.iter().zip(evidence).filter(|_| is_finished) {
        if let Some(value) = monitor.value(series, trial, key) {
            series.test.add_ahead(evidence, key.case, value);
        }
    }
    is_finished
}
