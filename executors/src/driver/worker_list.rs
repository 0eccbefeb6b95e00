//! The workers of a run: which has which item, and which are idle.

use std::{sync::Arc, task::Waker};

use trialrun_core::machine::Ticket;

use super::trial_state::TrialState;

pub(super) struct WorkerList<C> {
    /// By worker ID.
    workers: Vec<WorkerHandle<C>>,
    /// The ID of the worker that last had the item in each slot of the machine.
    by_slot: Vec<u32>,
    idle: Vec<u32>,
    /// How many workers have the status [`Status::Waking`].
    waking: u32,
}

/// What the supervisor and the pool need in order to interrupt or wake a worker.
pub(super) struct WorkerHandle<C> {
    pub waker: Waker,
    pub trial: Arc<TrialState<C>>,
    status: Status,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Idle,
    /// It has been started or woken for a waiting item, and has not yet asked for one.
    Waking,
    /// It has the item in this slot of the machine.
    Busy(u32),
}

impl<C> WorkerList<C> {
    pub(super) fn new() -> Self {
        Self { workers: Vec::new(), by_slot: Vec::new(), idle: Vec::new(), waking: 0 }
    }

    /// Adds a worker that is about to ask for a step, and gives its ID.
    pub(super) fn add(&mut self, waker: Waker, trial: Arc<TrialState<C>>) -> u32 {
        self.workers.push(WorkerHandle { waker, trial, status: Status::Waking });
        self.waking += 1;
        self.workers.len() as u32 - 1
    }

    pub(super) fn get(&mut self, id: u32) -> &mut WorkerHandle<C> {
        &mut self.workers[id as usize]
    }

    /// Picks an idle worker, which the caller must then wake or poll.
    pub(super) fn pick_idle(&mut self) -> Option<u32> {
        let id = self.idle.pop()?;
        self.get(id).status = Status::Waking;
        self.waking += 1;
        Some(id)
    }

    /// Whether a worker is about to ask for a step.
    pub(super) fn is_any_waking(&self) -> bool {
        self.waking > 0
    }

    /// Whether the pool woke this worker. If not, a waker that an old step left behind did.
    pub(super) fn accept_wake_up(&mut self, id: u32) -> bool {
        let was_woken = self.get(id).status == Status::Waking;
        self.waking -= u32::from(was_woken);
        was_woken
    }

    /// Notes that a worker has the item in `slot` or, with none, that it is idle.
    #[inline]
    pub(super) fn assign(&mut self, id: u32, slot: Option<u32>) {
        self.get(id).status = slot.map_or(Status::Idle, Status::Busy);
        let Some(slot) = slot.map(|slot| slot as usize) else { return self.idle.push(id) };
        if slot >= self.by_slot.len() {
            self.by_slot.resize(slot + 1, id);
        }
        self.by_slot[slot] = id;
    }

    /// The worker that is doing the step with this ticket.
    pub(super) fn doing(&self, ticket: Ticket) -> &WorkerHandle<C> {
        &self.workers[self.by_slot[ticket.slot as usize] as usize]
    }

    /// The slot of the item that this worker has.
    pub(super) fn slot_of(&self, id: u32) -> Option<u32> {
        if let Status::Busy(slot) = self.workers[id as usize].status { Some(slot) } else { None }
    }

    /// The slots of all the items that workers have.
    pub(super) fn busy_slots(&self) -> impl Iterator<Item = u32> {
        (0..self.workers.len() as u32).filter_map(|id| self.slot_of(id))
    }
}
