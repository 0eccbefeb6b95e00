//! All that the machine knows about one live item.

use super::{Goal, Pending, Step};
use crate::time::Instant;

/// All that the machine knows about one live item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub(super) sequence: u32,
    /// Counts the actions issued here, across all the items that have had this slot.
    pub(super) serial: u32,
    pub(super) attempts: u32,
    /// The attempts that used up a retry.
    pub(super) counted: u32,
    pub(super) goal: Goal,
    pub(super) permit: Option<Permit>,
    /// Its work under `permit` is over, and it is giving back what it took for that.
    pub(super) releasing: bool,
    pub(super) leased: bool,
    /// The step under way.
    pub(super) step: Option<Step>,
    /// Whether that step has been signalled or abandoned.
    pub(super) interrupted: bool,
    pub(super) scopes: Scopes,
    /// The queue that the slot is linked into, its neighbours there, and its key. In a free slot,
    /// `next` is the next free one, or this one if there is none.
    pub(super) queue: Option<Queue>,
    pub(super) previous: u32,
    pub(super) next: u32,
    pub(super) deadline: Instant,
}

impl Slot {
    #[inline]
    pub(super) fn new(pending: Pending, scopes: u32, serial: u32) -> Self {
        Self {
            sequence: pending.sequence,
            serial,
            attempts: pending.attempts,
            counted: pending.counted,
            goal: pending.goal,
            permit: None,
            releasing: false,
            leased: false,
            step: None,
            interrupted: false,
            scopes: Scopes { unentered: ScopeSet::first_n(scopes), ..Scopes::default() },
            queue: None,
            previous: 0,
            next: 0,
            deadline: Instant::NEVER,
        }
    }

    /// This goes by the clock, because a busy thread may not have fired the signal yet.
    #[inline]
    pub(super) fn is_late(&self, now: Instant) -> bool {
        self.interrupted || (self.queue.is_some() && self.deadline <= now)
    }
}

/// What a slot is waiting for. It is in one queue at most.
///
/// Each kind of deadline is the same distance from its start for every item, so arrival order is
/// deadline order and a timer costs no more than a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Queue {
    /// An attempt slot, for a retry whose delay is over.
    Due,
    /// An evaluation slot.
    Backlog,
    /// To be told that the run has stopped.
    Stopping,
    /// The deadline of its attempt.
    Attempt,
    /// The deadline of its evaluation.
    Evaluation,
    /// The end of the grace period that follows a signal.
    Grace,
    /// The end of the cleanup timeout.
    Cleanup,
}

impl Queue {
    pub(super) const TIMERS: [Self; 5] =
        [Self::Stopping, Self::Attempt, Self::Evaluation, Self::Grace, Self::Cleanup];
}

/// The right to be one of the items that a bound of the run allows at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Permit {
    Attempt,
    Evaluation,
    Closing,
    /// The one item that is being cleaned up after a stop.
    Cleanup,
}

/// How far each of an item's scopes has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Scopes {
    /// Still to be entered.
    pub unentered: ScopeSet,
    /// Entered, and owed a disposal.
    pub undisposed: ScopeSet,
    /// Entered, and owed either a completion or an abort.
    pub open: ScopeSet,
    /// Entered and not active, and no activation has failed.
    pub inactive: ScopeSet,
    pub active: ScopeSet,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ScopeSet(pub u32);

impl ScopeSet {
    #[inline]
    fn first_n(count: u32) -> Self {
        Self(((1u64 << count) - 1) as u32)
    }

    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn contains(self, scope: u8) -> bool {
        self.0 & (1 << scope) != 0
    }

    pub(super) fn insert(&mut self, scope: u8) {
        self.0 |= 1 << scope;
    }

    /// Takes out the scope that was registered first.
    #[inline]
    pub(super) fn pop_first(&mut self) -> Option<u8> {
        (!self.is_empty()).then(|| self.take(self.0.trailing_zeros()))
    }

    /// Takes out the scope that was registered last.
    #[inline]
    pub(super) fn pop_last(&mut self) -> Option<u8> {
        self.0.checked_ilog2().map(|scope| self.take(scope))
    }

    #[inline]
    fn take(&mut self, scope: u32) -> u8 {
        self.0 &= !(1 << scope);
        scope as u8
    }
}
