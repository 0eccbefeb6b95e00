//! Which summary an outcome has.

use alloc::string::String;
use core::fmt;

use super::{run, variants};
use crate::record::Outcome;

/// The summary, with no outputs in it.
impl<C, O> fmt::Display for Outcome<C, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&summary(self, None))
    }
}

impl<C, O> Outcome<C, O> {
    /// What `Display` gives, with one failing output for each of the worst cases. What `render`
    /// returns is cut and made [printable](super::printable).
    pub fn summary(&self, render: impl Fn(&O) -> String) -> String {
        summary(self, Some(&render))
    }
}

fn summary<C, O>(outcome: &Outcome<C, O>, render: run::RenderOutput<'_, O>) -> String {
    if outcome.variants.is_empty() {
        run::summary(outcome, render)
    } else {
        variants::summary(outcome)
    }
}
