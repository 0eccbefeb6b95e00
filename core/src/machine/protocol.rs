//! The inputs and outputs of a machine.

use core::time::Duration;

use crate::{AttemptStatus, ErrorKind, ItemStatus, time::Instant};

/// An item that waits to be launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pending {
    /// Its position in the plan, which identifies it.
    pub sequence: u32,
    /// Its position in the launch order. See [`Machine::launch_up_to`](crate::machine::Machine::launch_up_to).
    pub rank: u32,
    /// The attempts that an earlier run made.
    pub attempts: u32,
    /// How many of those used up a retry.
    pub counted: u32,
    /// Where an earlier run left off.
    pub goal: Goal,
}

/// A fresh item that is launched in sequence order.
impl From<u32> for Pending {
    #[inline]
    fn from(sequence: u32) -> Self {
        Self { sequence, rank: sequence, attempts: 0, counted: 0, goal: Goal::Attempt }
    }
}

/// What an item needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Goal {
    /// An attempt.
    Attempt,
    /// A decision on whether to repeat an attempt that ended this way.
    Retry(AttemptStatus),
    /// The evaluation of its output.
    Evaluate,
    /// The completion and disposal of its scopes, having ended this way.
    Close(ItemStatus),
}

/// Names one [`Action`], so that a stale or repeated answer can be refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    /// Where the item is kept while it is live. Slots are numbered densely from 0 and are reused,
    /// so a driver can keep its own data for an item in an array.
    pub slot: u32,
    /// How many actions that slot has issued.
    pub serial: u32,
}

/// A step for the driver to carry out and then report to [`Machine::handle`](crate::machine::Machine::handle).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Action {
    /// Goes with the report.
    pub ticket: Ticket,
    /// The item.
    pub sequence: u32,
    /// The number of the item's latest attempt, counting one that this action starts.
    pub attempt: u32,
    /// What to do.
    pub step: Step,
    /// When the step will be interrupted as things stand, or [`Instant::NEVER`].
    pub deadline: Instant,
}

/// One thing done for an item, in the order in which they come. A number names a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Step {
    /// Take a lease from the shared limiter.
    Lease,
    /// Enter a scope.
    Enter(u8),
    /// Activate a scope, for an attempt or for the evaluation.
    Activate(u8),
    /// Run the task.
    Attempt,
    /// Nothing: it stands in for the attempt of an item that an earlier run took past its attempts.
    Resume,
    /// End the activation of a scope.
    Deactivate(u8),
    /// Give the lease back.
    Release,
    /// Ask whether to retry: [`Input::Retry`] says yes and [`Input::Done`] says no.
    AskRetry,
    /// Evaluate the output.
    Evaluate,
    /// Tell a scope how its item ended.
    Complete(u8),
    /// Tell a scope that its item will not end.
    Abort(u8),
    /// Dispose of a scope.
    Dispose(u8),
}

impl Step {
    /// Whether it can take time, and so can be interrupted. A driver does the others on the spot.
    pub fn may_wait(self) -> bool {
        !matches!(
            self,
            Self::Activate(_) | Self::Resume | Self::Deactivate(_) | Self::Release | Self::AskRetry
        )
    }
}

/// What came of a [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Input {
    /// It went well.
    Done,
    /// It returned an error or panicked.
    Failed(ErrorKind),
    /// It was dropped after an [`Interrupt`].
    Abandoned,
    /// The scope was entered, but one of its features was already taken.
    Clashed,
    /// The attempt is to be repeated after this delay.
    Retry(Duration),
}

/// The machine's answer to an [`Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reply {
    /// How the step is to be recorded.
    pub ruling: Ruling,
    /// What becomes of the item.
    pub next: Next,
}

/// How a step is to be recorded. Only an accepted output or evaluation may be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Ruling {
    /// It succeeded.
    Accepted,
    /// It failed.
    Failed,
    /// It failed, and its scope is one without which the task must not run.
    Blocked,
    /// It ended after its deadline, whatever it returned.
    TimedOut,
    /// The task gave up by itself.
    Canceled,
    /// It hit a rate limit. Steps of its kind are paused for this long, and it is then repeated.
    Throttled(Duration),
    /// It stopped the run.
    Fatal,
    /// The run had been stopped, so whatever it returned says nothing.
    Interrupted,
}

/// What becomes of an item after a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Next {
    /// It goes straight on.
    Action(Action),
    /// A retry follows after this delay. Until then the item holds nothing.
    Parked(Duration),
    /// It waits its turn: for the end of a pause, for an evaluation slot, or for clean-up.
    Queued,
    /// It is finished.
    Finished(ItemStatus),
    /// The run has stopped and the item is gone, unfinished.
    Dropped,
}

/// Something to do to a step that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interrupt {
    /// Fire its cancellation signal, and go on waiting for it.
    Signal(Ticket),
    /// Drop it, and report [`Input::Abandoned`] unless it has just finished.
    Abandon(Ticket),
}

/// A change to the timeout of an attempt or an evaluation. See [`Machine::adjust`](crate::machine::Machine::adjust).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "camelCase"))]
pub enum Adjustment {
    /// The step is waiting for something that its timeout is not meant to measure.
    Suspend,
    /// That wait is over, and the timeout starts afresh.
    Restart,
    /// The step has had to wait this long for a thread, and gets that time back.
    Extend(Duration),
}

/// Why an input was refused. The machine is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refused {
    /// The ticket is stale, was used already, or was never issued.
    #[error("{0:?} is not that of a step under way")]
    Ticket(Ticket),
    /// The step cannot end that way.
    #[error("{input:?} is no answer to {step:?}")]
    Input {
        /// The step under way.
        step: Step,
        /// The refused input.
        input: Input,
    },
}

/// How far a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Items are pending or under way.
    Running,
    /// The run was stopped, and steps under way or clean-up remain.
    Stopping(Stop),
    /// The run was stopped, and nothing remains to do. There is no verdict.
    Stopped(Stop),
    /// Every item that was launched has finished, and no more will be.
    Finished,
}

/// Why a run was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// The caller asked.
    Canceled,
    /// A step reported a broken set-up.
    Fatal,
    /// Throttling outlasted its budget.
    Throttled,
    /// All that was left had been [held](super::Machine::hold).
    Held,
}

/// What a machine is holding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// Items that were launched and have not ended.
    pub live: u32,
    /// Items that hold an attempt slot.
    pub attempting: u32,
    /// Items that wait for an evaluation slot.
    pub backlog: u32,
    /// Items that hold an evaluation slot.
    pub evaluating: u32,
    /// Items whose scopes are being completed and disposed.
    pub closing: u32,
}
