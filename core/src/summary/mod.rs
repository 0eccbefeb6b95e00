//! An outcome in words.

mod text;

use core::fmt;

pub use text::printable;

use crate::record::Outcome;

impl<C, O> fmt::Display for Outcome<C, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} after {} trials", self.decision(), self.items().len())?;
        let mut policies = self.result.policies.iter();
        policies.try_for_each(|it| write!(f, "\n  {}: {}", printable(&it.name, 40), it.decision))
    }
}
