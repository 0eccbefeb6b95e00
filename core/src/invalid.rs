//! Why a set-up is refused before any item starts.

#[cfg(feature = "alloc")]
use alloc::{string::String, vec::Vec};
use core::time::Duration;

/// A set-up that is refused before any item starts.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Invalid {
    /// A name is empty or only white space.
    #[error("the {what} is blank")]
    Blank {
        /// What the name is for, such as `run ID`.
        what: &'static str,
    },
    /// Two entries of one list have the same name.
    #[cfg(feature = "alloc")]
    #[error("the {what} {name:?} is used twice")]
    Repeated {
        /// What the name is for, such as `case ID`.
        what: &'static str,
        /// The repeated name.
        name: String,
    },
    /// A case cannot be run as it is.
    #[cfg(feature = "alloc")]
    #[error("case {id:?} {problem}")]
    Case {
        /// The ID of the case.
        id: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A number is outside its range.
    #[error("the {what} must be {expected}, not {value}")]
    Number {
        /// The setting.
        what: &'static str,
        /// Its range, in words.
        expected: &'static str,
        /// The refused value.
        value: f64,
    },
    /// A duration is outside its range.
    #[error("the {what} must be {expected}, not {value:?}")]
    Duration {
        /// The setting.
        what: &'static str,
        /// Its range, in words.
        expected: &'static str,
        /// The refused value.
        value: Duration,
    },
    /// The plan has more items than a run can hold.
    #[error("the plan has {items} trials; a run holds at most {limit}")]
    TooManyItems {
        /// The size of the plan.
        items: u64,
        /// The most that a run can hold.
        limit: u32,
    },
    /// Settings that are each valid cannot be used together.
    #[error("{0}")]
    Conflict(&'static str),
}

impl Invalid {
    /// Refuses a name that is empty or only white space.
    pub fn check_name(what: &'static str, name: &str) -> Result<(), Self> {
        if name.trim().is_empty() { Err(Self::Blank { what }) } else { Ok(()) }
    }

    /// Refuses a list with a blank or repeated name.
    #[cfg(feature = "alloc")]
    pub fn check_names<'a>(
        what: &'static str,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Self> {
        let mut sorted = Vec::new();
        for name in names {
            Self::check_name(what, name)?;
            // There may be millions, and hashes sort much faster than the names that they point to.
            sorted.push((crate::seed::named(0, name), name));
        }
        sorted.sort_unstable();
        let repeated = sorted.windows(2).find(|pair| pair[0] == pair[1]);
        repeated.map_or(Ok(()), |pair| Err(Self::Repeated { what, name: pair[0].1.into() }))
    }

    /// Refuses a count of zero.
    pub fn check_count(what: &'static str, count: u32) -> Result<(), Self> {
        match count {
            0 => Err(Self::Number { what, expected: "at least 1", value: 0.0 }),
            _ => Ok(()),
        }
    }
}
