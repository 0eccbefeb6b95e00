//! The workers of a run: who is doing what, and who is idle.

use std::{sync::Arc, task::Waker};

use trialrun_core::machine::Ticket;

use super::{
    link::{Link, RunInfo},
    queueing::Queueing,
    table::entry,
};

pub(super) struct Roster<C> {
    members: Vec<Member<C>>,
    /// The worker that last had each slot.
    by_slot: Vec<Option<u32>>,
    idle: Vec<u32>,
    /// Workers that have been hired or woken for waiting work, and have not yet come for it.
    called: u32,
}

pub(super) struct Member<C> {
    pub waker: Waker,
    pub link: Arc<Link<C>>,
    pub status: Status,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Idle,
    Called,
    /// It has the item in this slot of the machine.
    Holding(u32),
}

impl<C> Roster<C> {
    pub(super) fn new() -> Self {
        Self { members: Vec::new(), by_slot: Vec::new(), idle: Vec::new(), called: 0 }
    }

    #[inline]
    pub(super) fn member(&mut self, id: u32) -> &mut Member<C> {
        &mut self.members[id as usize]
    }

    /// Adds a worker that is about to come for work, and gives its ID and its link.
    pub(super) fn enrol(
        &mut self,
        info: &Arc<RunInfo<C>>,
        waker: Waker,
        queueing: Arc<Queueing>,
    ) -> (u32, Arc<Link<C>>) {
        let link = Link::new(info.clone(), queueing);
        self.members.push(Member { waker, link: link.clone(), status: Status::Called });
        self.called += 1;
        (self.members.len() as u32 - 1, link)
    }

    /// Picks an idle worker, which the caller must then wake or poll.
    pub(super) fn call(&mut self) -> Option<u32> {
        let id = self.idle.pop()?;
        self.member(id).status = Status::Called;
        self.called += 1;
        Some(id)
    }

    #[inline]
    pub(super) fn is_anyone_coming(&self) -> bool {
        self.called > 0
    }

    /// Whether `id` was called, as opposed to woken by a waker that an old task left behind.
    pub(super) fn arrive(&mut self, id: u32) -> bool {
        let was_called = self.member(id).status == Status::Called;
        self.called -= u32::from(was_called);
        was_called
    }

    #[inline]
    pub(super) fn assign(&mut self, id: u32, slot: Option<u32>) {
        self.member(id).status = slot.map_or(Status::Idle, Status::Holding);
        match slot {
            Some(slot) => *entry(&mut self.by_slot, slot) = Some(id),
            None => self.idle.push(id),
        }
    }

    /// The worker that is doing the step with this ticket.
    pub(super) fn holder(&self, ticket: Ticket) -> &Member<C> {
        let id = self.by_slot[ticket.slot as usize].expect("every step under way was assigned");
        &self.members[id as usize]
    }

    /// The slots whose items are in a worker's hands.
    #[cfg(feature = "sim")]
    pub(super) fn slots(&self) -> impl Iterator<Item = u32> {
        self.members.iter().filter_map(Member::slot)
    }
}

impl<C> Member<C> {
    pub(super) fn slot(&self) -> Option<u32> {
        if let Status::Holding(slot) = self.status { Some(slot) } else { None }
    }
}
