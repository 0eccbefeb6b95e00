//! Providers for [`trialrun`], each behind a feature of its name and built on the public API alone.

#[cfg(feature = "checks")]
pub mod check;
#[cfg(all(feature = "process", unix))]
pub mod process;
#[cfg(feature = "checks")]
pub mod template;
