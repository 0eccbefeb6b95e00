//! Makes each move on a machine and on the model, and checks that they agree and keep the invariants.

use std::{
    fmt::Debug,
    hash::{Hash, Hasher},
    time::Duration,
    vec,
};

use trialrun_core::{
    AttemptStatus, Retry,
    machine::{
        Action, Adjustment, Config, Input, Interrupt, Machine, Next, Pending, Phase, Refused,
        Reply, Ruling, Step, Stop, Storage, Ticket,
    },
    time::Instant,
};

use super::model::{Model, Rules, ticket_of};
use crate::invariants::Invariants;

/// One call to a machine, legal or not, or a change to the clock that the calls read.
#[derive(Clone, Copy, Debug)]
pub enum Move {
    /// Asks for the next action.
    Poll,
    /// Reports the end of a step.
    Handle(Ticket, Input),
    /// Asks for a step that is out of time.
    PollInterrupt,
    /// Changes a step's deadline.
    Adjust(Ticket, Adjustment),
    /// Reports that the thread was blocked for this long, and by which step if that is known.
    Excuse(Duration, Option<Ticket>),
    /// Lets only this many items launch.
    LaunchUpTo(u32),
    /// Takes the items whose sequence leaves this remainder of 3 out of those left to launch.
    DropPending(u32),
    /// Launches no more items.
    StopLaunching,
    /// Stops the run.
    Cancel,
    /// Sets the time that later calls pass, which may be earlier than before.
    SetClock(Instant),
}

/// A machine and its model, which get the same calls.
#[derive(Clone)]
pub struct Lockstep<S> {
    /// The machine under test.
    pub machine: Machine<S, vec::IntoIter<Pending>>,
    /// What it must agree with.
    pub model: Model,
    invariants: Invariants,
    /// The time that the next call passes.
    pub clock: Instant,
    /// The steps that have begun and not ended, in the order of their slots.
    pub under_way: Vec<Action>,
    /// The sequence of the item that last had each slot.
    slots: Vec<u32>,
}

impl<S: Storage + Debug> Lockstep<S> {
    /// A run of the `pending` items. `capacity` is the number of live items that `S` has room for.
    pub fn new(rules: Rules, pending: Vec<Pending>, capacity: usize) -> Self {
        let kinds = [AttemptStatus::Failed, AttemptStatus::TimedOut, AttemptStatus::Canceled];
        let repeated = kinds.into_iter().zip(rules.repeats).filter(|on| on.1).map(|on| on.0);
        let retry = Retry::attempts(rules.most_attempts)
            .on(repeated.collect::<Vec<_>>())
            .after(rules.delay)
            .backoff(if rules.doubles { 2.0 } else { 1.0 });
        let items = pending.last().map_or(0, |last| last.sequence + 1);
        let mut invariants = Invariants::new(&rules.config, rules.most_attempts, items);
        pending.iter().for_each(|&item| invariants.start_from(item));
        Self {
            machine: Machine::new(Config { retry, ..rules.config }, pending.clone().into_iter())
                .unwrap(),
            model: Model::new(rules, pending, capacity),
            invariants,
            clock: Instant(0),
            under_way: Vec::new(),
            slots: Vec::new(),
        }
    }

    /// Makes the move on both, and panics if they disagree or an invariant is broken.
    pub fn play(&mut self, next: Move) {
        let (now, alarm) = (self.clock, self.machine.deadline());
        match next {
            Move::Poll => {
                self.model.tick(now);
                let action = self.machine.poll(now);
                assert_eq!(action.map(|action| self.begin(action)), self.model.poll());
            }
            Move::Handle(ticket, input) => self.handle(ticket, input),
            Move::PollInterrupt => self.poll_interrupt(),
            Move::Adjust(ticket, adjustment) => {
                let call = |machine: &mut Machine<_, _>| machine.adjust(now, ticket, adjustment);
                if let Some(action) = self.action_or_refused(ticket, call) {
                    call(&mut self.machine).unwrap();
                    self.model.tick(now);
                    self.model.adjust(action.sequence, adjustment);
                }
            }
            Move::Excuse(stall, culprit) => {
                let call = |machine: &mut Machine<_, _>| machine.excuse(stall, culprit);
                let action = culprit.map(|ticket| self.action_or_refused(ticket, call));
                if action != Some(None) {
                    call(&mut self.machine).unwrap();
                    self.model.excuse(stall, action.flatten().map(|action| action.sequence));
                }
            }
            Move::LaunchUpTo(horizon) => {
                self.machine.launch_up_to(horizon);
                self.model.launch_up_to(horizon);
            }
            Move::DropPending(remainder) => {
                let keeps = |item: &Pending| item.sequence % 3 != remainder;
                self.machine.retain_pending(|rest, next| {
                    *rest = Vec::from_iter(rest.filter(keeps)).into_iter();
                    keeps(&next)
                });
                self.model.retain_pending(keeps);
            }
            Move::StopLaunching => {
                self.machine.stop_launching();
                self.model.stop_launching();
            }
            Move::Cancel => {
                self.machine.cancel(now);
                self.model.tick(now);
                self.model.stop(Stop::Canceled);
                self.invariants.stop();
            }
            Move::SetClock(reading) => self.clock = reading,
        }
        self.compare(alarm);
    }

    /// Whether the run has finished or has stopped.
    pub fn is_over(&self) -> bool {
        matches!(self.machine.phase(), Phase::Finished | Phase::Stopped(_))
    }

    fn compare(&self, old_alarm: Option<Instant>) {
        let (machine, model) = (&self.machine, &self.model);
        assert_eq!(machine.phase(), model.phase());
        assert_eq!(machine.load(), model.load());
        assert_eq!(machine.has_work(), model.has_work());
        let (alarm, event) = (machine.deadline(), model.next_event());
        let is_stale = alarm == old_alarm && event.is_none_or(|_| alarm.is_some() && alarm < event);
        assert!(alarm == event || is_stale, "the alarm is at {alarm:?} for an event at {event:?}");
        if self.is_over() {
            self.invariants.over(machine.phase() == Phase::Finished);
        }
    }

    fn handle(&mut self, ticket: Ticket, input: Input) {
        let clock = self.clock;
        let call = |machine: &mut Machine<_, _>| machine.handle(clock, ticket, input);
        let Some(Action { sequence, step, .. }) = self.action_or_refused(ticket, call) else {
            return;
        };
        if !self.model.accepts(sequence, input) {
            return self.expect_refusal(Refused::Input { step, input }, call);
        }
        let Reply { ruling, mut next } = call(&mut self.machine).unwrap();
        self.under_way.retain(|action| action.ticket != ticket);
        self.model.tick(clock);
        let now = self.model.state.now;

        self.invariants.ended(sequence, matches!(input, Input::Done | Input::Clashed));
        match ruling {
            Ruling::Fatal => self.invariants.stop(),
            Ruling::Throttled(wait) if step == Step::Evaluate => {
                self.invariants.evaluation_throttled(sequence, now + wait);
            }
            Ruling::Throttled(wait) => self.invariants.throttled(now, wait),
            Ruling::Interrupted => {}
            _ if step == Step::Attempt => {
                self.invariants.counted(sequence, ruling == Ruling::Accepted);
            }
            _ => {}
        }
        match &mut next {
            Next::Action(action) => {
                assert_eq!(action.ticket.slot, ticket.slot, "an item keeps its slot");
                assert_ne!(action.ticket, ticket, "a ticket is used once");
                *action = self.begin(*action);
            }
            Next::Parked(delay) => self.invariants.parked(now, sequence, *delay),
            Next::Finished(_) => self.invariants.finished(sequence),
            Next::Queued | Next::Dropped => {}
        }
        assert_eq!(Reply { ruling, next }, self.model.handle(sequence, input));
    }

    fn poll_interrupt(&mut self) {
        self.model.tick(self.clock);
        let overdue = self.model.overdue();
        let Some(mut interrupt) = self.machine.poll_interrupt(self.clock) else {
            assert_eq!(overdue, [0; 0], "these should have been interrupted");
            let is_ahead = self.machine.deadline().is_none_or(|alarm| alarm > self.model.state.now);
            return assert!(is_ahead, "the deadline has passed, so a driver would never sleep");
        };
        let (Interrupt::Signal(ticket) | Interrupt::Abandon(ticket)) = &mut interrupt;
        let sequence = self.action_of(*ticket).expect("only a step is interrupted").sequence;
        assert!(overdue.contains(&sequence), "{sequence} went before {overdue:?}");
        *ticket = ticket_of(sequence);
        assert_eq!(interrupt, self.model.interrupt(sequence));
    }

    /// Notes that `action` is under way, and gives it with the model's kind of ticket.
    fn begin(&mut self, action: Action) -> Action {
        let Action { ticket, sequence, step, .. } = action;
        self.invariants.began(self.model.state.now, sequence, step);
        if ticket.slot as usize == self.slots.len() {
            assert_eq!(self.machine.load().live, ticket.slot + 1, "a free slot is used again");
            self.slots.push(sequence);
        }
        self.slots[ticket.slot as usize] = sequence;
        let index = self.under_way.binary_search_by_key(&ticket.slot, |other| other.ticket.slot);
        self.under_way.insert(index.expect_err("two items share a slot"), action);
        Action { ticket: ticket_of(sequence), ..action }
    }

    fn action_of(&self, ticket: Ticket) -> Option<Action> {
        self.under_way.iter().copied().find(|action| action.ticket == ticket)
    }

    /// The step that has `ticket`. If there is none, checks that the machine refuses `call`.
    fn action_or_refused<T>(
        &mut self,
        ticket: Ticket,
        call: impl FnOnce(&mut Machine<S, vec::IntoIter<Pending>>) -> Result<T, Refused>,
    ) -> Option<Action> {
        let action = self.action_of(ticket);
        if action.is_none() {
            self.expect_refusal(Refused::Ticket(ticket), call);
        }
        action
    }

    fn expect_refusal<T>(
        &mut self,
        refusal: Refused,
        call: impl FnOnce(&mut Machine<S, vec::IntoIter<Pending>>) -> Result<T, Refused>,
    ) {
        let before = format!("{:?}", self.machine);
        assert_eq!(call(&mut self.machine).err(), Some(refusal));
        assert_eq!(format!("{:?}", self.machine), before, "a refused input changes nothing");
    }
}

/// The hash leaves out the serial numbers of tickets and the order of free slots, so that a search
/// can tell when it reaches a state again by another path.
impl<S: Storage> Hash for Lockstep<S> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let alarm = self.machine.deadline();
        (&self.model.state, &self.invariants, self.clock, alarm, &self.slots).hash(hasher);
    }
}
