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
#[cfg(feature = "alloc")]
mod guesses;
mod interval;
mod mean;
mod rate;
mod sequential;
mod stakes;
mod stratified;

pub use distribution::{normal_quantile, t_quantile};
pub(crate) use interval::Risk;
pub use interval::{Bound, DEFAULT_CONFIDENCE, Interval};
pub use mean::Moments;
pub use rate::{Requirement, Tally, mcnemar};
pub use sequential::Sequential;
pub use stratified::Strata;
#[cfg(feature = "alloc")]
pub(crate) use {
    guesses::{Guesses, Pool},
    mean::bounded,
    rate::{check_confidence, exact, wilson},
    stakes::{Observation, Stakes, furthest_proved},
    stratified::Spread,
};
