//! A plan that holds its cases.

use alloc::{sync::Arc, vec::Vec};
use core::ops::Range;

use crate::{Invalid, record::Case};

/// Validated cases and the sequences of their items. Its size follows the cases alone.
#[derive(Debug)]
pub struct Plan<C> {
    cases: Vec<Arc<Case<C>>>,
    /// The first sequence of each case, then the number of items.
    starts: Vec<u32>,
}

/// Which trial an item of a plan is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TrialKey {
    /// The position of its case in the source, from 0.
    pub case: u32,
    /// Which trial of that case it is, from 1.
    pub trial: u32,
    /// Which variant of the task it runs, from 0. A plan has one variant.
    pub variant: u32,
}

impl<C> Plan<C> {
    /// Refuses cases that [`new`](Self::new) would.
    pub fn check(cases: &[Case<C>], default_trials: u32) -> Result<(), Invalid> {
        Invalid::check_count("trial count", default_trials)?;
        Invalid::check_names("case ID", cases.iter().map(|case| &*case.id))?;
        cases.iter().try_for_each(Case::validate)?;
        super::size::count(cases.iter().map(|case| case.trials.unwrap_or(default_trials))).map(drop)
    }

    /// Validates `cases`. Those with no trial count of their own get `default_trials`.
    pub fn new(cases: Vec<Case<C>>, default_trials: u32) -> Result<Self, Invalid> {
        Self::check(&cases, default_trials)?;
        let trials = |case: &Case<C>| case.trials.unwrap_or(default_trials);
        let ends = cases.iter().scan(0, |end, case| {
            *end += trials(case);
            Some(*end)
        });
        let mut starts = Vec::with_capacity(cases.len() + 1);
        starts.extend([0].into_iter().chain(ends));
        let share = |case| Arc::new(Case { trials: Some(trials(&case)), ..case });
        Ok(Self { cases: cases.into_iter().map(share).collect(), starts })
    }

    /// The number of items.
    pub fn len(&self) -> u32 {
        self.starts[self.cases.len()]
    }

    /// Whether there are no cases.
    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    /// The cases in source order, each with its trial count filled in.
    pub fn cases(&self) -> &[Arc<Case<C>>] {
        &self.cases
    }

    /// The sequences of each case's items, in source order.
    pub fn sequences(&self) -> impl ExactSizeIterator<Item = Range<u32>> + Clone + '_ {
        self.starts.windows(2).map(|pair| pair[0]..pair[1])
    }

    /// Which trial the item with this sequence is.
    ///
    /// # Panics
    ///
    /// If the plan has no such item.
    pub fn key(&self, sequence: u32) -> TrialKey {
        assert!(sequence < self.len(), "the plan has no item {sequence}");
        // The guess is right whenever all cases have as many trials as the first.
        let mut case = (sequence / self.starts[1]).min(self.cases.len() as u32 - 1) as usize;
        if !(self.starts[case]..self.starts[case + 1]).contains(&sequence) {
            case = self.starts.partition_point(|&start| start <= sequence) - 1;
        }
        TrialKey { case: case as u32, trial: sequence - self.starts[case] + 1, variant: 0 }
    }
}
