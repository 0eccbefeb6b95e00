//! The statistics behind the verdicts, on plain counts. Nothing here allocates.
//!
//! ```
//! use trialrun_core::{Decision, stats::{Requirement, Tally}};
//!
//! let seen = Tally { successes: 97, failures: 3 };
//! assert_eq!(Requirement::at_least(0.9).wilson(seen), Decision::Passed);
//! ```
//!
//! Every confidence level is one-sided: each end of an [`Interval`] holds with that probability.

mod distribution;
mod interval;
mod mean;
mod rate;
mod sequential;

pub use distribution::{normal_quantile, t_quantile};
pub use interval::{Bound, DEFAULT_CONFIDENCE, Interval};
pub use mean::Moments;
pub use rate::{Requirement, Tally, mcnemar};
pub use sequential::Sequential;
#[cfg(feature = "alloc")]
pub(crate) use {
    mean::bounded,
    rate::{check_confidence, wilson},
};
