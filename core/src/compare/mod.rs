//! The paired comparison of two runs, or of the variants of one.
//!
//! ```
//! # use trialrun_core::{Decision, compare::Compare, policy::SuccessRate, record::Outcome};
//! fn holds_up(base: &Outcome<String, String>, new: &Outcome<String, String>) -> bool {
//!     let compare = Compare::new(SuccessRate::of("correct")).margin(0.05);
//!     compare.between(base, new).is_ok_and(|it| it.decision == Decision::Passed)
//! }
//! ```

mod base_errors;
mod between;
mod comparison;
mod conditions;
mod differences;
mod pairing;
mod ranking;
mod settings;
mod words;

pub(crate) use between::{EarlyEvidence, InRun};
pub(crate) use comparison::mean_change;
pub use comparison::{Change, Comparison, Table};
pub(crate) use conditions::{check_rules, is_same_run};
pub(crate) use differences::{Differences, Pair};
pub(crate) use pairing::{Pairing, values_by_case};
pub use ranking::{RankedVariant, Ranking, Standing};
pub use settings::Compare;
pub(crate) use words::{amount, settling};
