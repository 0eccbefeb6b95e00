//! What the driver does differently on tokio and in a simulation. It is not part of [`Runtime`],
//! because no other runtime needs any of it.
//!
//! [`Runtime`]: crate::Runtime

use trialrun_core::machine::Action;

/// A step, and the trial that it is part of.
#[cfg_attr(not(feature = "sim"), expect(dead_code, reason = "only a simulation reads it"))]
pub(crate) struct StepInfo<'a> {
    pub case_id: &'a str,
    pub trial: u32,
    pub variant: &'a str,
    pub action: Action,
}

pub(crate) trait DriverHooks: Send + Sync {
    /// Which of the `ready` workers of a local run to poll next, from 0 for the one that has waited
    /// longest, or `None` if the runtime wants its thread back first.
    fn pick_worker(&self, _ready: usize) -> Option<usize> {
        Some(0)
    }

    /// A worker of a parallel run has woken a task, which should not wait for this thread.
    fn after_wake(&self) {}
}

/// The hooks of any other runtime.
pub(crate) struct NoDriverHooks;

impl DriverHooks for NoDriverHooks {}
