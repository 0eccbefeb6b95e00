//! Which worker gets which request, and what follows a timeout or a crash. It has no I/O and no
//! clock.

mod crashes;
mod queue;
#[cfg(test)]
mod tests;
mod worker;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    mem,
    time::Duration,
};

use trialrun::{Error, ErrorKind};

pub(super) use self::worker::Fault;
use self::{
    crashes::{Crashes, Group},
    worker::{HEARTBEAT, Phase, Timer, Worker},
};
use super::{
    capacity::RECHECK,
    child::TERMINATION_GRACE,
    protocol::{Reply, RequestId, Signal},
};

/// How long workers have to exit once their stdin is closed.
const EXIT_GRACE: Duration = Duration::from_secs(2);

/// The time since any fixed moment.
pub(super) type Time = Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct WorkerId(u64);

#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// The most requests that one worker holds.
    pub in_flight: usize,
    pub start_timeout: Duration,
    /// Whether the one worker is at the end of a socket, and so cannot be replaced.
    pub is_socket: bool,
    pub cores: usize,
}

/// What the caller must do.
#[derive(Debug)]
pub(super) enum Action {
    /// Start it, and call `handle_spawned`, `handle_refused` or `handle_end`.
    Start(WorkerId),
    Send(WorkerId, RequestId),
    SendCancel(WorkerId, RequestId),
    CloseInput(WorkerId),
    /// Ask it to exit, because its only request was canceled.
    Terminate(WorkerId),
    /// Kill it, and call `handle_end`.
    Kill(WorkerId, Fault),
    Tell(RequestId, Update),
}

/// News for whoever made a request.
#[derive(Debug)]
pub(super) enum Update {
    /// A worker that has started holds it, so its timeout runs.
    Running,
    /// It lost its worker through no known fault of its own, and waits for another.
    Requeued,
    /// Something else kept its worker from running it for this long.
    Excused(Duration),
    Ended(Reply),
}

/// The state of all the workers of one program.
///
/// After any input, take every [action](Self::poll_action). At the [deadline](Self::deadline), first
/// pass in all that the workers have said, and then call [`handle_timers`](Self::handle_timers).
pub(super) struct Dispatcher {
    rules: Rules,
    actions: VecDeque<Action>,
    /// IDs rise, so the oldest request of a group is its first.
    queues: BTreeMap<Group, BTreeSet<RequestId>>,
    holders: HashMap<RequestId, WorkerId>,
    crashes: Crashes,
    workers: BTreeMap<WorkerId, Worker>,
    last_worker: u64,
    /// The workers that hold nothing.
    idle: BTreeSet<WorkerId>,
    /// The workers that hold something, and have a slot that is free or may soon be.
    open: BTreeSet<WorkerId>,
    starting: BTreeSet<WorkerId>,
    /// The slots that a new worker is expected to have: as many as the last one had.
    slots: usize,
    /// The shortest time that spawning a process has taken.
    spawn_time: Option<Duration>,
    /// When to start a worker for a group, unless a request finds a slot first.
    next_start: Option<(Time, Group)>,
    /// Set when the system has had no room for another process.
    no_start_before: Time,
    /// No timer of a worker is due before this.
    next_check: Time,
    has_put_off_check: bool,
    /// Why the socket can serve no more.
    lost: Option<Error>,
}

impl Dispatcher {
    pub(super) fn new(rules: Rules) -> Self {
        Self {
            rules,
            actions: VecDeque::new(),
            queues: BTreeMap::new(),
            holders: HashMap::new(),
            crashes: Crashes::default(),
            workers: BTreeMap::new(),
            last_worker: 0,
            idle: BTreeSet::new(),
            open: BTreeSet::new(),
            starting: BTreeSet::new(),
            slots: rules.in_flight,
            spawn_time: None,
            next_start: None,
            no_start_before: Time::ZERO,
            next_check: Time::MAX,
            has_put_off_check: false,
            lost: None,
        }
    }

    pub(super) fn poll_action(&mut self, now: Time) -> Option<Action> {
        if self.actions.is_empty() {
            self.place_requests(now);
        }
        self.actions.pop_front()
    }

    /// It may turn out that there is nothing to do by then.
    pub(super) fn deadline(&self) -> Time {
        self.next_start.map_or(self.next_check, |(at, _)| at.min(self.next_check))
    }

    pub(super) fn lost(&self) -> Option<&Error> {
        self.lost.as_ref()
    }

    pub(super) fn is_closing(&self) -> bool {
        self.workers.values().any(|it| matches!(it.phase, Phase::Stopping { .. }))
    }

    pub(super) fn submit(&mut self, id: RequestId) {
        match self.lost.clone() {
            Some(error) => self.end_request(id, error.into()),
            None => self.enqueue(id),
        }
    }

    /// Gives up a request. If that ends its worker, it gives that worker, and the request is
    /// [ended](Update::Ended) when the worker has. Otherwise the request is over at once.
    pub(super) fn cancel(&mut self, now: Time, id: RequestId) -> Option<WorkerId> {
        let Some(&worker) = self.holders.get(&id) else {
            self.dequeue(id);
            self.crashes.finish(id);
            return None;
        };
        let state = self.workers.get_mut(&worker)?;
        if state.blocker(&self.rules) == Some(id) {
            self.crashes.explain(id);
        }
        let is_starting = matches!(state.phase, Phase::Starting { .. });
        let ends_worker = !self.rules.is_socket && (self.rules.in_flight == 1 || is_starting);
        if !ends_worker {
            state.cancel(now, id);
            self.holders.remove(&id);
            self.crashes.finish(id);
            self.actions.push_back(Action::SendCancel(worker, id));
        } else if !matches!(state.phase, Phase::Stopping { .. }) {
            state.phase = Phase::Stopping { until: now + TERMINATION_GRACE };
            self.actions.push_back(Action::Terminate(worker));
        }
        self.refresh(now, worker);
        ends_worker.then_some(worker)
    }

    /// Opens the socket before any request needs it, so that its end is noticed.
    pub(super) fn connect(&mut self, now: Time) {
        if self.rules.is_socket && self.workers.is_empty() && self.lost.is_none() {
            self.start_worker(now);
        }
    }

    /// Lets each worker exit that holds no request that is still wanted.
    pub(super) fn close(&mut self, now: Time) {
        let unused = self.workers.iter().filter(|(_, state)| state.awaited.is_empty());
        for worker in Vec::from_iter(unused.map(|(&worker, _)| worker)) {
            if self.rules.is_socket {
                self.kill(now, worker, Fault::None);
            } else {
                self.set_phase(now, worker, Phase::Stopping { until: now + EXIT_GRACE });
                self.actions.push_back(Action::CloseInput(worker));
            }
        }
    }

    pub(super) fn handle_spawned(&mut self, took: Duration) {
        self.spawn_time = Some(self.spawn_time.unwrap_or(took).min(took));
    }

    /// Requests have been written. Only from now on does the wait for a free slot say that the
    /// workers are slow.
    pub(super) fn handle_written(&mut self) {
        self.next_start = None;
    }

    /// The system has no room for `worker` now.
    pub(super) fn handle_refused(&mut self, now: Time, worker: WorkerId) {
        for id in self.remove_worker(worker).into_iter().flat_map(|state| state.awaited) {
            self.enqueue(id);
        }
        self.no_start_before = now + RECHECK;
    }

    /// Some process has ended, so the system may have room again.
    pub(super) fn handle_freed(&mut self) {
        if mem::take(&mut self.no_start_before) > Time::ZERO {
            self.next_start = None;
        }
    }

    /// Whether any worker but `worker` is at work, so that there is a slot to wait for.
    pub(super) fn has_others(&self, worker: WorkerId) -> bool {
        self.workers.keys().any(|other| *other != worker && !self.idle.contains(other))
    }

    /// The worker has read its stdin, or has said that it is ready.
    pub(super) fn handle_started(&mut self, now: Time, worker: WorkerId) {
        let Some(state) = self.workers.get_mut(&worker) else { return };
        if let Phase::Starting { .. } = state.phase {
            state.start_serving(now);
            self.actions.extend(state.awaited.iter().map(|&id| Action::Tell(id, Update::Running)));
            self.refresh(now, worker);
        }
    }

    pub(super) fn handle_signal(&mut self, now: Time, worker: WorkerId, signal: Signal) {
        let Some(state) = self.workers.get_mut(&worker) else { return };
        match signal {
            Signal::Ready(slots) => {
                state.slots = slots.map_or(usize::MAX, usize::from).min(self.rules.in_flight);
                self.slots = state.slots;
                self.handle_started(now, worker);
            }
            Signal::Alive => {
                state.excuse(now, &self.rules, &mut self.actions);
                state.note_heartbeat(now);
            }
            Signal::BlockedBy(id) => {
                state.note_blocker(now, id);
                state.excuse(now, &self.rules, &mut self.actions);
            }
        }
        self.refresh(now, worker);
    }

    /// Says whether that reply was due. One that was not, such as a repeated one, changes nothing.
    pub(super) fn handle_reply(
        &mut self,
        now: Time,
        worker: WorkerId,
        id: RequestId,
        mut reply: Reply,
    ) -> bool {
        let is_due = self.workers.get(&worker).is_some_and(|state| state.expects_reply(id));
        if !is_due {
            return false;
        }
        self.handle_started(now, worker);
        let state = self.workers.get_mut(&worker).expect("it expects a reply");
        let is_wanted = state.note_reply(now, id);
        if state.phase == Phase::Draining && state.held() == 0 {
            self.kill(now, worker, Fault::None);
        }
        self.refresh(now, worker);
        if is_wanted {
            self.crashes.finish(id);
            if reply.result.is_ok()
                && let Some(crash) = self.crashes.take_unexplained()
            {
                reply.result = Err(crash);
            }
            self.end_request(id, reply);
        }
        true
    }

    /// The worker printed what looks like a reply to `id`, but not on a line of its own.
    pub(super) fn handle_misprint(&mut self, now: Time, worker: WorkerId, id: RequestId) {
        if let Some(state) = self.workers.get_mut(&worker).filter(|it| it.awaited.contains(&id)) {
            state.misprinted.entry(id).or_insert(now);
            self.refresh(now, worker);
        }
    }

    /// Closes the worker's stdin, and lets it finish what it holds.
    pub(super) fn drain(&mut self, now: Time, worker: WorkerId) {
        match self.workers.get(&worker).filter(|state| state.phase == Phase::Serving) {
            Some(state) if state.held() == 0 => self.kill(now, worker, Fault::None),
            Some(_) => {
                self.set_phase(now, worker, Phase::Draining);
                self.actions.push_back(Action::CloseInput(worker));
            }
            None => {}
        }
    }

    /// The worker is gone, for the reason in `error`. It had not begun to read the `unread` requests.
    pub(super) fn handle_end(&mut self, worker: WorkerId, error: Error, unread: &[RequestId]) {
        let Some(state) = self.remove_worker(worker) else { return };
        self.handle_freed();
        if self.rules.is_socket && state.phase != Phase::Killed(Fault::None) {
            let error = Error::fatal(error);
            let queued = mem::take(&mut self.queues).into_values().flatten();
            for id in state.awaited.into_iter().chain(queued) {
                self.end_request(id, error.clone().into());
            }
            self.lost = Some(error);
            return;
        }
        let was_canceled =
            matches!(state.phase, Phase::Stopping { .. } | Phase::Killed(Fault::None));
        let ends_all = was_canceled || error.kind() != ErrorKind::Ordinary;
        let cause_is_known =
            !state.misprinted.is_empty() || state.phase == Phase::Killed(Fault::Stuck);
        let (mut guilty, mut suspects, mut innocent) = (Vec::new(), Vec::new(), Vec::new());
        for &id in &state.awaited {
            if ends_all || state.misprinted.contains_key(&id) {
                guilty.push(id);
            } else if cause_is_known || unread.contains(&id) {
                innocent.push(id);
            } else if state.is_shared {
                suspects.push(id);
            } else {
                guilty.push(id);
            }
        }
        for id in guilty {
            self.crashes.explain(id);
            self.crashes.finish(id);
            self.end_request(id, error.clone().into());
        }
        self.crashes.record(&error, &suspects);
        for id in suspects.into_iter().chain(innocent) {
            self.actions.push_back(Action::Tell(id, Update::Requeued));
            self.enqueue(id);
        }
    }

    pub(super) fn handle_timers(&mut self, now: Time) {
        if let Some((_, group)) = self.next_start.take_if(|(at, _)| *at <= now) {
            let worker = self.start_worker(now);
            self.assign_first(now, group, worker);
        }
        if now < self.next_check {
            return;
        }
        // A late check means that this process stood still, and may not have heard the workers yet.
        self.has_put_off_check = now > self.next_check + HEARTBEAT && !self.has_put_off_check;
        if self.has_put_off_check {
            self.next_check = now + HEARTBEAT;
            return;
        }
        self.next_check = Time::MAX;
        for worker in Vec::from_iter(self.workers.keys().copied()) {
            let state = self.workers.get_mut(&worker).expect("no timer removes a worker");
            match state.first_timer(&self.rules).filter(|(at, _)| *at <= now) {
                Some((_, Timer::Kill(fault))) => self.kill(now, worker, fault),
                Some((_, Timer::Misprint)) => self.drain(now, worker),
                Some((_, Timer::Heartbeat)) => {
                    state.note_overdue_heartbeat();
                    state.excuse(now, &self.rules, &mut self.actions);
                }
                None => {}
            }
            self.refresh(now, worker);
        }
    }

    fn end_request(&mut self, id: RequestId, reply: Reply) {
        self.holders.remove(&id);
        self.actions.push_back(Action::Tell(id, Update::Ended(reply)));
    }

    fn kill(&mut self, now: Time, worker: WorkerId, fault: Fault) {
        self.set_phase(now, worker, Phase::Killed(fault));
        self.actions.push_back(Action::Kill(worker, fault));
    }

    fn set_phase(&mut self, now: Time, worker: WorkerId, phase: Phase) {
        self.workers.entry(worker).and_modify(|state| state.phase = phase);
        self.refresh(now, worker);
    }

    fn remove_worker(&mut self, worker: WorkerId) -> Option<Worker> {
        for set in [&mut self.idle, &mut self.open, &mut self.starting] {
            set.remove(&worker);
        }
        self.workers.remove(&worker)
    }

    /// Brings the sets of workers, and the next check, in line with a change to `worker`.
    fn refresh(&mut self, now: Time, worker: WorkerId) {
        let state = &self.workers[&worker];
        let is_starting = matches!(state.phase, Phase::Starting { .. });
        let is_serving = state.phase == Phase::Serving;
        let is_idle = is_serving && state.held() == 0;
        let is_open = (is_starting || is_serving && !is_idle) && state.awaited.len() < state.slots;
        for (set, belongs) in [
            (&mut self.idle, is_idle),
            (&mut self.open, is_open),
            (&mut self.starting, is_starting),
        ] {
            if belongs {
                set.insert(worker);
            } else {
                set.remove(&worker);
            }
        }
        self.next_check = self.next_check.min(state.next_check(now, &self.rules));
    }
}
