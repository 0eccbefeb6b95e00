//! Finding the best variant: which are out, and whether one has won.

use alloc::{vec, vec::Vec};

use crate::{
    compare::{Compare, Standing},
    policy::SequentialTest,
    stats::{Bound, Risk},
};

/// The variants that may still be the best.
#[derive(Clone, Debug)]
pub(super) struct Contest {
    claims: [Bound; 4],
    remains: Vec<bool>,
    pub winner: Option<u32>,
}

impl Contest {
    pub(super) fn new(compare: &Compare, variants: u32) -> Self {
        Self { claims: Self::claims(compare), remains: vec![true; variants as usize], winner: None }
    }

    /// What there is to prove about the change from one variant to another: that the other is
    /// better, that it is within the margin, and the same two the other way round.
    pub(super) fn claims(compare: &Compare) -> [Bound; 4] {
        let margin = compare.margin.unwrap_or_default();
        let [better, close] = [0.0, margin].map(|it| compare.no_worse_than(it));
        [better, close, better.opposite(), Self::lead_allowed(compare)]
    }

    /// The bound on the change from the winner to any other variant.
    pub(super) fn lead_allowed(compare: &Compare) -> Bound {
        compare.no_worse_than(-compare.margin.unwrap_or_default()).opposite()
    }

    /// The risk of each pair. Half is for dropping the best variant, and half for a wrong winner.
    pub(super) fn risk(compare: &Compare, variants: u32) -> Risk {
        Risk::of(compare.confidence).divided_by((variants - 1).into())
    }

    /// Whether `variant` must run more trials.
    pub(super) fn needs(&self, variant: u32) -> bool {
        self.winner.is_none() && self.remains[variant as usize]
    }

    pub(super) fn standing(&self, variant: u32) -> Standing {
        match self.remains[variant as usize] {
            _ if self.winner == Some(variant) => Standing::Best,
            true => Standing::Remaining,
            false => Standing::Behind,
        }
    }

    /// Goes by the test of each variant's change from each base.
    pub(super) fn update<'a>(
        &mut self,
        pairs: impl Iterator<Item = (u32, u32, &'a SequentialTest)> + Clone,
    ) {
        self.decide(pairs, |test, claim| test.proves(claim));
    }

    /// Drops each variant that another is better than. The winner is the first that is within the
    /// margin of all that remain. `proves` says whether a pair's evidence proves a claim.
    pub(super) fn decide<E>(
        &mut self,
        pairs: impl Iterator<Item = (u32, u32, E)> + Clone,
        proves: impl Fn(&E, Bound) -> bool,
    ) {
        if self.winner.is_some() {
            return;
        }
        let [better, close, base_better, base_close] = self.claims;
        let pairs =
            pairs.map(|(variant, base, evidence)| (variant as usize, base as usize, evidence));
        let mut behind = vec![false; self.remains.len()];
        for (variant, base, evidence) in pairs.clone() {
            if self.remains[variant] && self.remains[base] {
                behind[base] |= proves(&evidence, better);
                behind[variant] |= proves(&evidence, base_better);
            }
        }
        // If each were behind another, some proof would be false, and none can be trusted.
        if self.remains.iter().zip(&behind).any(|(&remains, &is_behind)| remains && !is_behind) {
            self.remains
                .iter_mut()
                .zip(behind)
                .for_each(|(remains, is_behind)| *remains &= !is_behind);
        }
        let mut could_win = self.remains.clone();
        for (variant, base, evidence) in pairs {
            if self.remains[variant] && self.remains[base] {
                could_win[variant] &= proves(&evidence, close);
                could_win[base] &= proves(&evidence, base_close);
            }
        }
        self.winner = could_win.iter().position(|&could| could).map(|variant| variant as u32);
    }
}
