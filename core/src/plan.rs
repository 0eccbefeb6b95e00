//! Cases expanded into items: in source order, then by trial.

use crate::Invalid;

/// The most items that one run can hold.
pub const MAX_ITEMS: u32 = i32::MAX as u32 - 1;

/// The number of items in a plan whose cases have these trial counts.
pub fn count(trials: impl IntoIterator<Item = u32>) -> Result<u32, Invalid> {
    let items = trials.into_iter().try_fold(0u64, |items, trials| {
        Invalid::check_count("trial count", trials).map(|()| items.saturating_add(trials.into()))
    })?;
    u32::try_from(items).ok().filter(|&n| n <= MAX_ITEMS).ok_or(Invalid::TooManyItems { items })
}

/// One of the equal parts into which a plan is dealt, so that several machines can share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Shard {
    /// Which part this is, from 1.
    pub index: u32,
    /// How many parts there are.
    pub count: u32,
}

impl Shard {
    /// Refuses a part that does not exist.
    pub fn validate(self) -> Result<(), Invalid> {
        if (1..=self.count).contains(&self.index) {
            return Ok(());
        }
        let expected = "between 1 and the number of shards";
        Err(Invalid::Number { what: "shard index", expected, value: self.index.into() })
    }

    /// How many of a plan's `items` belong to this part.
    pub fn share_of(self, items: u32) -> u32 {
        items.saturating_sub(self.index.saturating_sub(1)).div_ceil(self.count.max(1))
    }

    /// Whether the item with this sequence belongs to this part. Items are dealt in turn.
    pub fn contains(self, sequence: u32) -> bool {
        sequence.checked_rem(self.count).is_some_and(|part| part + 1 == self.index)
    }
}

impl core::fmt::Display for Shard {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(feature = "alloc")]
pub use expanded::{Place, Plan};

#[cfg(feature = "alloc")]
mod expanded {
    use alloc::{sync::Arc, vec::Vec};
    use core::ops::Range;

    use crate::{
        Invalid,
        record::{Case, Item},
    };

    /// Validated cases and the sequences of their items. Its size follows the cases alone.
    #[derive(Debug)]
    pub struct Plan<C> {
        cases: Vec<Arc<Case<C>>>,
        /// The first sequence of each case, then the number of items.
        starts: Vec<u32>,
    }

    /// Where an item is in its plan.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Place {
        /// The position of the item in the whole plan, from 0.
        pub sequence: u32,
        /// The position of its case in the source, from 0.
        pub case: u32,
        /// Which trial of that case it is, from 1.
        pub trial: u32,
    }

    impl<C> Plan<C> {
        /// Refuses cases that [`new`](Self::new) would.
        pub fn check(cases: &[Case<C>], default_trials: u32) -> Result<(), Invalid> {
            Invalid::check_count("trial count", default_trials)?;
            Invalid::check_names("case ID", cases.iter().map(|case| &*case.id))?;
            cases.iter().try_for_each(Case::validate)?;
            super::count(cases.iter().map(|case| case.trials.unwrap_or(default_trials))).map(drop)
        }

        /// Validates `cases`. Those with no trial count of their own get `default_trials`.
        pub fn new(cases: Vec<Case<C>>, default_trials: u32) -> Result<Self, Invalid> {
            Self::check(&cases, default_trials)?;
            let trials = |case: &Case<C>| case.trials.unwrap_or(default_trials);
            let ends = cases.iter().scan(0, |end, case| {
                *end += trials(case);
                Some(*end)
            });
            let starts = [0].into_iter().chain(ends).collect();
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

        /// Finds an item. It takes no search if the item is of the same case as `near`.
        ///
        /// # Panics
        ///
        /// If the plan has no such item.
        #[inline(always)]
        pub fn locate(&self, sequence: u32, near: Place) -> Place {
            let mut case = near.case as usize;
            if !matches!(self.starts.get(case..case + 2), Some(&[start, end]) if (start..end).contains(&sequence))
            {
                assert!(sequence < self.len(), "the plan has no item {sequence}");
                case = self.starts.partition_point(|&start| start <= sequence) - 1;
            }
            Place { sequence, case: case as u32, trial: sequence - self.starts[case] + 1 }
        }

        /// The record of the item at `place`, before its first attempt.
        #[inline]
        pub fn item<O>(&self, place: Place) -> Item<C, O> {
            Item::new(self.cases[place.case as usize].clone(), place.sequence, place.trial)
        }
    }
}
