//! A plan that holds its cases.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::ops::Range;

use crate::{Invalid, record::Case, text::file_name};

/// Finding the best compares every variant with every other.
const MAX_VARIANTS: usize = 256;

/// Validated cases and the sequences of their items. Its size follows the cases alone.
#[derive(Debug)]
pub struct Plan<C> {
    cases: Vec<Arc<Case<C>>>,
    /// The first sequence of each case, then the number of items.
    starts: Vec<u32>,
    variants: Vec<String>,
}

/// Which trial an item of a plan is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TrialKey {
    /// The position of its case in the source, from 0.
    pub case: u32,
    /// Which trial of that case it is, from 1.
    pub trial: u32,
    /// Which variant of the task it runs, from 0.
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
        Ok(Self { cases: cases.into_iter().map(share).collect(), starts, variants: Vec::new() })
    }

    /// The same plan for each of these variants of the task. The sequences of each follow those of
    /// the one before.
    pub fn with_variants(self, variants: Vec<String>) -> Result<Self, Invalid> {
        Self::check_variants(&variants)?;
        if !self.is_empty() {
            super::size::count(variants.iter().map(|_| self.len()))?;
        }
        Ok(Self { variants, ..self })
    }

    /// Refuses names that [`with_variants`](Self::with_variants) would.
    pub fn check_variants(names: &[String]) -> Result<(), Invalid> {
        if names.len() > MAX_VARIANTS {
            let (what, value) = ("number of variants", names.len() as f64);
            return Err(Invalid::Number { what, expected: "at most 256", value });
        }
        Invalid::check_names("variant name", names.iter().map(|name| &**name))?;
        // Some file systems ignore letter case.
        let files = Vec::from_iter(names.iter().map(|name| file_name(name).to_lowercase()));
        Invalid::check_names("file name of a variant", files.iter().map(|name| &**name))
    }

    /// The names of the variants. A run with one task has none.
    pub fn variants(&self) -> &[String] {
        &self.variants
    }

    /// How many times each trial is run: once for each variant, or else once.
    pub fn tasks(&self) -> u32 {
        (self.variants.len() as u32).max(1)
    }

    /// The number of items of all variants together.
    pub fn total(&self) -> u32 {
        self.len() * self.tasks()
    }

    /// The trial count of each case, in source order.
    pub(crate) fn trial_counts(&self) -> impl Iterator<Item = u32> + Clone + '_ {
        self.sequences().map(|case| case.len() as u32)
    }

    /// The trial count of the case at this position.
    pub(crate) fn trials_of(&self, case: u32) -> u32 {
        self.starts[case as usize + 1] - self.starts[case as usize]
    }

    pub(crate) fn fewest_trials(&self) -> u32 {
        self.trial_counts().min().unwrap_or_default()
    }

    /// Whether all cases have the same number of trials.
    pub(crate) fn is_even(&self) -> bool {
        self.fewest_trials() * self.cases.len() as u32 == self.len()
    }

    /// The same cases, with `factor` times the trials of each.
    pub(crate) fn times(&self, factor: u32) -> Option<Self> {
        self.total().checked_mul(factor).filter(|&total| total <= super::MAX_ITEMS)?;
        Some(self.with_trials(self.trial_counts().map(|count| count * factor)))
    }

    /// The same cases, with these trial `counts`.
    pub(crate) fn with_trials(&self, counts: impl Iterator<Item = u32>) -> Self {
        let ends = counts.scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        let starts = [0].into_iter().chain(ends).collect();
        Self { cases: self.cases.clone(), starts, variants: self.variants.clone() }
    }

    /// The number of items, of each variant if there are several.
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
    #[inline]
    pub fn key(&self, sequence: u32) -> TrialKey {
        assert!(sequence < self.total(), "the plan has no item {sequence}");
        let (variant, sequence) = (sequence / self.len(), sequence % self.len());
        // The guess is right whenever all cases have as many trials as the first.
        let mut case = (sequence / self.starts[1]).min(self.cases.len() as u32 - 1) as usize;
        if !(self.starts[case]..self.starts[case + 1]).contains(&sequence) {
            case = self.starts.partition_point(|&start| start <= sequence) - 1;
        }
        TrialKey { case: case as u32, trial: sequence - self.starts[case] + 1, variant }
    }
}
