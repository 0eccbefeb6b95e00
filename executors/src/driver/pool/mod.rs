//! Where the workers of a run are polled: in the caller's future, or on the runtime's threads.

pub(super) mod local;
pub(super) mod parallel;
