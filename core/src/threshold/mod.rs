//! Fixed bounds on measurements, with no allowance for chance.
//!
//! The rules need no allocator. With one, `QualityGate` applies them to metrics by name.
//!
//! ```
//! use trialrun_core::threshold::{Expect, Reading, evaluate};
//! use trialrun_core::{Decision, Unknown};
//!
//! let supply = Expect::AtLeast(3.2).status_of(Reading::Number(3.3));
//! let fan = Expect::Is(true).status_of(Reading::Missing);
//! assert_eq!(evaluate([(supply, true), (fan, false)], Unknown::Inconclusive), Decision::Passed);
//! ```

mod expect;
#[cfg(feature = "alloc")]
mod gate;

pub use expect::{Expect, Reading, Status, evaluate};
#[cfg(feature = "alloc")]
pub use gate::{Check, Kind, QualityGate, Report};
