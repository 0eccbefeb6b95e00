//! The sans-IO state machine that schedules a run.
//!
//! Most programs use the driver in the `trialrun` crate and never see this module. It is for
//! writing another driver, such as one for a microcontroller. Start at [`Machine`].

mod admit;
mod advance;
mod config;
mod protocol;
mod queues;
mod rule;
mod slot;
mod stop;
mod storage;
mod throttle;
mod timers;

pub use config::{Config, MAX_SCOPES};
pub use protocol::{
    Action, Adjustment, Goal, Input, Interrupt, Load, Next, Pending, Phase, Refused, Reply, Ruling,
    Step, Stop, Ticket,
};
#[cfg(feature = "alloc")]
pub use storage::Growable;
pub use storage::{Fixed, Storage};

use self::{
    advance::Move,
    queues::{Queue, Queues},
    slot::Slot,
    throttle::Throttle,
};
use crate::{Invalid, ItemStatus, time::Instant};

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
    config: Config,
    /// Whether an attempt is all there is to an item, and the run has not been stopped.
    is_plain: bool,
    storage: S,
    /// The slot that was freed last. It links to the one before.
    free: Option<u32>,
    queues: Queues,
    /// The next item to launch, and those behind it.
    upcoming: Option<Pending>,
    pending: Q,
    /// Items of this rank or more are held back.
    horizon: u32,
    load: Load,
    /// Steps under way.
    working: u32,
    /// Counts delayed retries, so that those due at one time keep the order they were scheduled in.
    parkings: u32,
    throttle: Throttle,
    /// A judge has a rate limit of its own.
    evaluation_throttle: Throttle,
    now: Instant,
    /// No timer is earlier than this. Between interrupts it only moves earlier, and so may be stale.
    alarm: Instant,
    stop: Option<Stop>,
    /// The deadline that all clean-up after a stop shares, once that has begun.
    cleanup_deadline: Option<Instant>,
}

impl<S: Storage, Q: Iterator<Item: Into<Pending>>> Machine<S, Q> {
    /// A machine that launches `pending` in order: for a fresh run, `0..items`.
    pub fn new(config: Config, mut pending: Q) -> Result<Self, Invalid> {
        config.validate()?;
        Ok(Self {
            is_plain: !config.limited && config.scopes == 0 && !config.evaluated,
            storage: S::default(),
            free: None,
            queues: Queues::EMPTY,
            upcoming: pending.next().map(Into::into),
            pending,
            horizon: u32::MAX,
            load: Load::default(),
            working: 0,
            parkings: 0,
            throttle: Throttle::new(config.concurrency),
            evaluation_throttle: Throttle::new(config.evaluation_bound),
            now: Instant(0),
            alarm: Instant::NEVER,
            stop: None,
            cleanup_deadline: None,
            config,
        })
    }

    /// Takes the report of a step, and says how it counts and what its item does next.
    pub fn handle(&mut self, now: Instant, ticket: Ticket, input: Input) -> Result<Reply, Refused> {
        if input == Input::Done && self.finish_if_plain(now, ticket) {
            return Ok(Reply {
                ruling: Ruling::Accepted,
                next: Next::Finished(ItemStatus::Succeeded),
            });
        }
        let step = self.step_of(ticket)?;
        let id = ticket.slot;
        if !rule::fits(step, input, self.slot(id).interrupted) {
            return Err(Refused::Input { step, input });
        }
        self.tick(now);
        let late = self.end_step(id);
        let ruling = self.rule(id, step, input, late);
        let moved = match (input, ruling) {
            (Input::Retry(delay), Ruling::Accepted) => self.park(id, delay),
            _ => self.advance(id),
        };
        let next = match moved {
            Move::Step(step) => Next::Action(self.issue(id, step)),
            Move::Parked(delay) => Next::Parked(delay),
            Move::Queued => Next::Queued,
            Move::Finished(status) => Next::Finished(status),
            Move::Dropped => Next::Dropped,
        };
        Ok(Reply { ruling, next })
    }

    /// The short way through [`handle`](Self::handle), for the commonest report of all: an attempt
    /// that succeeded in time, in a run with no limiter, scope or evaluator, which finishes its item.
    /// In any other case it changes nothing and gives `false`.
    #[inline(always)]
    pub fn finish_if_plain(&mut self, now: Instant, ticket: Ticket) -> bool {
        let slots = self.storage.slots_mut();
        let Some(slot) = slots.get_mut(ticket.slot as usize).filter(|_| self.is_plain) else {
            return false;
        };
        if (slot.serial, slot.step) != (ticket.serial, Some(Step::Attempt))
            || slot.is_late(self.now.max(now))
        {
            return false;
        }
        (slot.step, slot.seat) = (None, None);
        self.queues.remove(slots, ticket.slot);
        self.working -= 1;
        self.load.attempting -= 1;
        self.throttle.pass(true);
        self.release(ticket.slot);
        self.tick(now);
        true
    }

    /// How far the run is.
    #[inline]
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

    #[inline]
    fn step_of(&self, ticket: Ticket) -> Result<Step, Refused> {
        let slot = self.storage.slots().get(ticket.slot as usize);
        let current = slot.filter(|slot| slot.serial == ticket.serial);
        current.and_then(|slot| slot.step).ok_or(Refused::Ticket(ticket))
    }

    #[inline]
    fn slot(&mut self, id: u32) -> &mut Slot {
        &mut self.storage.slots_mut()[id as usize]
    }

    #[inline]
    fn enqueue(&mut self, queue: Queue, id: u32) {
        self.queues.push(self.storage.slots_mut(), queue, id);
    }

    #[inline]
    fn dequeue(&mut self, queue: Queue) -> Option<u32> {
        self.queues.pop(self.storage.slots_mut(), queue)
    }
}
