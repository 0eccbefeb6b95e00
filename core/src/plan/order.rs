//! The order in which a run that may stop early launches its trials.

use alloc::vec::Vec;
use core::{cmp::Reverse, ops::Range};

use super::Plan;
use crate::seed;

/// The sequences of a plan, shuffled so that every prefix is a fair sample of the plan. Source order
/// is not one, and nor is taking the cases in turn when their trial counts differ.
///
/// Trial `t` of a case with `n` trials, counted from 0, gets a random position between `t / n` and
/// `(t + 1) / n`, and trials come in order of position. They are sorted one round at a time, with
/// about one trial of each case in a round, so memory follows the cases and not the trials.
#[derive(Clone, Debug)]
pub struct LaunchOrder {
    cases: Vec<CaseTrials>,
    rounds: Range<u32>,
    takes_turns: bool,
    /// The positions and sequences that are left of this round, with the next one last.
    round: Vec<(u64, u32)>,
}

#[derive(Clone, Debug)]
struct CaseTrials {
    seed: u64,
    sequences: Range<u32>,
    /// How many of them have been put in a round.
    taken: u32,
}

impl LaunchOrder {
    /// The order that a run with this seed has.
    pub fn new<C>(plan: &Plan<C>, seed: u64) -> Self {
        let seed = seed::named(seed, "launch order");
        let cases = plan.cases().iter().zip(plan.sequences()).map(|(case, sequences)| CaseTrials {
            seed: seed::named(seed, &case.id),
            sequences,
            taken: 0,
        });
        let rounds = plan.len().checked_div(plan.cases().len() as u32).unwrap_or(0);
        Self { cases: cases.collect(), rounds: 0..rounds, takes_turns: false, round: Vec::new() }
    }

    /// The order for a comparison, in which all cases count alike: each round has one trial of every
    /// case that has any left. If the cases have equal trial counts, it is the usual order.
    pub fn in_turns<C>(plan: &Plan<C>, seed: u64) -> Self {
        let rounds = 0..plan.trial_counts().max().unwrap_or_default();
        Self { rounds, takes_turns: true, ..Self::new(plan, seed) }
    }

    fn fill_round(&mut self, round: u32) {
        let is_last = round + 1 == self.rounds.end;
        let end = f64::from(round + 1) / f64::from(self.rounds.end);
        for CaseTrials { seed, sequences, taken } in &mut self.cases {
            let trials = sequences.len() as u32;
            let spread_over = if self.takes_turns { self.rounds.end } else { trials };
            while *taken < trials {
                let offset = seed::uniform(*seed, (*taken).into());
                let position = (f64::from(*taken) + offset) / f64::from(spread_over);
                if position >= end && !is_last {
                    break;
                }
                // Positions are not negative, so their bits sort as they do.
                self.round.push((position.to_bits(), sequences.start + *taken));
                *taken += 1;
            }
        }
        self.cases.retain(|case| case.taken < case.sequences.len() as u32);
        self.round.sort_unstable_by_key(|&trial| Reverse(trial));
    }
}

impl Iterator for LaunchOrder {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        while self.round.is_empty() {
            let round = self.rounds.next()?;
            self.fill_round(round);
        }
        self.round.pop().map(|(_, sequence)| sequence)
    }
}
