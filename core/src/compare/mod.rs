//! The paired comparison of two runs.
//!
//! ```
//! # use trialrun_core::{Decision, compare::Compare, policy::SuccessRate, record::Outcome};
//! fn holds_up(base: &Outcome<String, String>, new: &Outcome<String, String>) -> bool {
//!     let compare = Compare::new(SuccessRate::of("correct")).margin(0.05);
//!     compare.between(base, new).is_ok_and(|it| it.decision == Decision::Passed)
//! }
//! ```

mod conditions;
mod paired;
mod words;

pub use paired::{Change, Compare, Comparison, Table};
