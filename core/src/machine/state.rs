//! The machine and its state. The files beside this one add its other methods.

use super::{
    Action, Config, Hold, Load, Pending, Phase, Refused, Step, Stop, Storage, Ticket,
    queues::Queues,
    slot::{Queue, Slot},
    throttle::Throttle,
};
use crate::{Invalid, time::Instant};

/// Decides what a run does and when. It does none of it, and reads no clock.
///
/// A driver repeats these calls until [`phase`](Self::phase) is `Finished` or `Stopped`:
///
/// 1. [`poll`](Self::poll) until it gives `None`, and start each action.
/// 2. When a step ends, [`handle`](Self::handle) it, and start the action in the reply, if any.
/// 3. When [`deadline`](Self::deadline) comes, [`poll_interrupt`](Self::poll_interrupt) until it
///    gives `None`, and pass each interrupt on to its step.
///
/// The same calls always get the same answers. A `now` that is earlier than the last counts as the
/// last. Items are known by sequence alone, and `Q` yields them as they are needed, so memory
/// follows the live items and not the plan.
///
/// ```
/// use trialrun_core::machine::{Config, Fixed, Input, Machine, Next, Phase};
/// use trialrun_core::{ErrorKind, ItemStatus, Retry, time::Instant};
///
/// let config = Config { retry: Retry::attempts(2), ..Config::new(1) };
/// let mut machine = Machine::<Fixed<4>, _>::new(config, 0..10)?;
/// let (now, mut successes) = (Instant(0), 0);
/// while let Some(action) = machine.poll(now) {
///     // Item 3 fails once.
///     let flake = (action.sequence, action.attempt) == (3, 1);
///     let input = if flake { Input::Failed(ErrorKind::Ordinary) } else { Input::Done };
///     if machine.handle(now, action.ticket, input)?.next == Next::Finished(ItemStatus::Succeeded) {
///         successes += 1;
///     }
/// }
/// assert_eq!((machine.phase(), successes), (Phase::Finished, 10));
/// # Ok::<(), Box<dyn core::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Machine<S, Q> {
    pub(super) config: Config,
    pub(super) storage: S,
    /// The slot that was freed last. It links to the one before.
    pub(super) free: Option<u32>,
    pub(super) queues: Queues,
    /// The next item to launch, and those behind it.
    pub(super) upcoming: Option<Pending>,
    pub(super) pending: Q,
    /// Items of this rank or more are held back.
    pub(super) launch_limit: u32,
    pub(super) load: Load,
    /// How many steps are under way.
    pub(super) steps_under_way: u32,
    /// Counts delayed retries, so that those due at one time keep the order they were scheduled in.
    pub(super) delayed_retries: u32,
    pub(super) throttle: Throttle,
    /// Evaluations are paused apart from attempts, as a judge has a rate limit of its own.
    pub(super) evaluation_throttle: Throttle,
    pub(super) now: Instant,
    /// No timer is earlier than this. Between interrupts it only moves earlier, and so may be stale.
    pub(super) next_wake_up: Instant,
    pub(super) hold: Option<Hold>,
    pub(super) stop: Option<Stop>,
    /// The deadline that all clean-up after a stop shares, once that has begun.
    pub(super) cleanup_deadline: Option<Instant>,
}

impl<S: Storage, Q: Iterator<Item: Into<Pending>>> Machine<S, Q> {
    /// A machine that launches `pending` in order: for a fresh run, `0..items`.
    pub fn new(config: Config, mut pending: Q) -> Result<Self, Invalid> {
        config.validate()?;
        Ok(Self {
            storage: S::default(),
            free: None,
            queues: Queues::EMPTY,
            upcoming: pending.next().map(Into::into),
            pending,
            launch_limit: u32::MAX,
            load: Load::default(),
            steps_under_way: 0,
            delayed_retries: 0,
            throttle: Throttle::new(config.concurrency),
            evaluation_throttle: Throttle::new(config.evaluation_bound),
            now: Instant(0),
            next_wake_up: Instant::NEVER,
            hold: None,
            stop: None,
            cleanup_deadline: None,
            config,
        })
    }

    /// How far the run is.
    #[inline(always)]
    pub fn phase(&self) -> Phase {
        match (self.stop, self.load.live) {
            (Some(stop), 0) => Phase::Stopped(stop),
            (Some(stop), _) => Phase::Stopping(stop),
            (None, 0) if self.upcoming.is_none() => Phase::Finished,
            (None, _) => Phase::Running,
        }
    }

    /// What the machine is holding.
    pub fn load(&self) -> Load {
        Load { backlog: self.queues.len(Queue::Backlog), ..self.load }
    }

    /// The step that is under way in `slot`, if any.
    pub fn action_in(&self, slot: u32) -> Option<Action> {
        let Slot { serial, sequence, attempts, step, queue, deadline, .. } =
            *self.storage.slots().get(slot as usize)?;
        let deadline = queue.map_or(Instant::NEVER, |_| deadline);
        Some(Action {
            ticket: Ticket { slot, serial },
            sequence,
            attempt: attempts,
            step: step?,
            deadline,
        })
    }

    #[inline(always)]
    pub(super) fn step_of(&self, ticket: Ticket) -> Result<Step, Refused> {
        let slot = self.storage.slots().get(ticket.slot as usize);
        let current = slot.filter(|slot| slot.serial == ticket.serial);
        current.and_then(|slot| slot.step).ok_or(Refused::Ticket(ticket))
    }

    #[inline(always)]
    pub(super) fn slot(&mut self, id: u32) -> &mut Slot {
        &mut self.storage.slots_mut()[id as usize]
    }

    pub(super) fn enqueue(&mut self, queue: Queue, id: u32) {
        self.queues.push(self.storage.slots_mut(), queue, id);
    }

    pub(super) fn dequeue(&mut self, queue: Queue) -> Option<u32> {
        self.queues.pop(self.storage.slots_mut(), queue)
    }
}
