//! The runner through its public API, in virtual time wherever a real clock is not the subject.

mod artifact;
mod cancellation;
mod conditions;
mod conformance;
mod cost;
mod crash;
mod each_case;
mod early_stop;
mod journal;
mod limiter;
mod panics;
mod recordings;
mod runtimes;
mod scheduling;
mod scopes;
mod search;
mod shards;
mod shared_writes;
mod simulation;
mod support;
mod sweeps;
mod throttling;
mod timeouts;
mod validation;
mod variants;
