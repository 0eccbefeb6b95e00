//! Giving slots to the requests that wait, and starting workers for them.
//!
//! Requests queue for a free slot. A worker is started for them if no slot becomes free within the
//! time that spawning a process takes: while slots become free faster than that, waiting is quicker.
//! So quick replies share a few workers, and slow ones each get a slot of their own.

use std::collections::BTreeSet;

use super::{Action, Dispatcher, Group, Phase, RequestId, Time, Update, Worker, WorkerId};

impl Dispatcher {
    /// Gives the free slots to the requests that wait, and plans a start if that leaves too many.
    pub(super) fn place_requests(&mut self, now: Time) {
        let (mut short_of_slots, mut next) = (None, self.queues.keys().next_back().copied());
        // Suspects have waited longest, and their groups come last in order.
        while let Some(group) = next {
            while self.queues.contains_key(&group)
                && let Some(worker) = self.free_worker(group)
            {
                self.assign_first(now, group, worker);
            }
            if self.queues.get(&group).is_some_and(|it| it.len() > self.slots_soon(now, group)) {
                short_of_slots = short_of_slots.or(Some(group));
            }
            next = self.queues.range(..group).next_back().map(|(&group, _)| group);
        }
        let at = self.next_start.map_or(now + self.spawn_time.unwrap_or_default(), |it| it.0);
        let group = short_of_slots.filter(|_| self.may_start_another());
        self.next_start = group.map(|group| (at.max(self.no_start_before), group));
    }

    /// A worker that is at work is filled first, so that there are no more than needed.
    fn free_worker(&self, group: Group) -> Option<WorkerId> {
        let has_room = |worker: &&WorkerId| {
            let state = &self.workers[*worker];
            (state.group == group || state.held() == 0) && state.has_free_slot(&self.rules)
        };
        self.open.iter().find(has_room).or(self.idle.first()).copied()
    }

    fn slots_soon(&self, now: Time, group: Group) -> usize {
        let of_group = self.open.iter().map(|it| &self.workers[it]).filter(|it| it.group == group);
        of_group.map(|state| state.slots_soon(now)).fold(0, usize::saturating_add)
    }

    /// Start-ups compete for the cores, so there is at most one for each core and one for each
    /// busy worker that has finished its own. The pool then doubles in the time of a start-up.
    fn may_start_another(&self) -> bool {
        if self.rules.is_socket {
            return self.workers.is_empty();
        }
        let busy = self.workers.len() - self.idle.len() - self.starting.len();
        self.starting.len() < self.rules.cores + busy
    }

    pub(super) fn start_worker(&mut self, now: Time) -> WorkerId {
        self.last_worker += 1;
        let worker = WorkerId(self.last_worker);
        let until = now.saturating_add(self.rules.start_timeout);
        self.workers.insert(worker, Worker::new(self.slots, until));
        self.actions.push_back(Action::Start(worker));
        self.refresh(now, worker);
        worker
    }

    pub(super) fn assign_first(&mut self, now: Time, group: Group, worker: WorkerId) {
        let Some(&id) = self.queues.get(&group).and_then(BTreeSet::first) else { return };
        self.dequeue(id);
        let state = self.workers.get_mut(&worker).expect("it was just chosen");
        state.take(now, id, group);
        self.holders.insert(id, worker);
        self.actions.push_back(Action::Send(worker, id));
        if state.phase == Phase::Serving {
            self.actions.push_back(Action::Tell(id, Update::Running));
        }
        self.next_start = None;
        self.refresh(now, worker);
    }

    pub(super) fn enqueue(&mut self, id: RequestId) {
        self.holders.remove(&id);
        self.queues.entry(self.crashes.group_of(id)).or_default().insert(id);
    }

    pub(super) fn dequeue(&mut self, id: RequestId) {
        let group = self.crashes.group_of(id);
        if self.queues.get_mut(&group).is_some_and(|it| it.remove(&id) && it.is_empty()) {
            self.queues.remove(&group);
        }
    }
}
