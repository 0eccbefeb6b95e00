//! Providers for [`trialrun`], each behind a feature of its name and built on the public API alone.

#[cfg(feature = "chat")]
pub mod chat;
#[cfg(feature = "checks")]
pub mod check;
#[cfg(any(feature = "chat", feature = "langfuse"))]
mod http;
#[cfg(feature = "langfuse")]
pub mod langfuse;
#[cfg(feature = "meai")]
pub mod meai;
#[cfg(all(feature = "process", unix))]
pub mod process;
#[cfg(any(feature = "chat", feature = "checks"))]
mod reasoning;
#[cfg(feature = "reports")]
pub mod report;
#[cfg(feature = "secrets")]
pub mod secrets;
#[cfg(feature = "checks")]
pub mod template;
