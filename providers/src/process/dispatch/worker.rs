//! What is known of one worker: the requests that it holds, and whether it still answers.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use super::{Action, Group, RequestId, Rules, Time, Update};

/// How often a worker that sends heartbeats sends one, while it holds a request that is wanted.
pub(super) const HEARTBEAT: Duration = Duration::from_millis(100);
/// With no heartbeat for this long, its loop is blocked. It has had time by then to say by what.
const OVERDUE: Duration = HEARTBEAT.saturating_mul(4);
/// How long a worker has to answer a cancel.
const CANCEL_GRACE: Duration = Duration::from_secs(2);
/// How long a loop may stay blocked past the time that was allowed for that.
const BLOCK_GRACE: Duration = Duration::from_secs(5);
/// How long a proper reply has to follow a misprinted one, before the worker's stdin is closed.
const MISPRINT_GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    /// It holds at most one request, whose timeout does not run yet.
    Starting {
        until: Time,
    },
    Serving,
    /// Its stdin is closed, and it may finish what it holds.
    Draining,
    /// It has been asked to exit.
    Stopping {
        until: Time,
    },
    Killed(Fault),
}

/// Why a worker is killed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::process) enum Fault {
    /// It is no longer needed, or was asked to exit.
    None,
    SlowStart,
    /// A request that has timed out still blocks its loop.
    Stuck,
    /// Its loop has been blocked for too long, by nothing that it has named.
    Silent,
    /// All that it holds has timed out, and it answers none of that.
    Hung,
}

pub(super) enum Timer {
    Kill(Fault),
    /// No proper reply has followed a misprinted one. That may have been a log, and closing stdin
    /// settles it: a worker that is still at work replies, and one that waits for more exits.
    Misprint,
    /// Its heartbeat is overdue.
    Heartbeat,
}

pub(super) struct Worker {
    pub phase: Phase,
    pub slots: usize,
    /// The group of all that it holds.
    pub group: Group,
    pub awaited: BTreeSet<RequestId>,
    /// Each keeps its slot until it is answered. The time is that of the cancel.
    canceled: BTreeMap<RequestId, Time>,
    pub misprinted: BTreeMap<RequestId, Time>,
    /// Whether it has held several requests at once since it last held none.
    pub is_shared: bool,
    /// The first cancel since it last said anything. It gets no more requests until it does.
    doubted_since: Option<Time>,
    /// When it last gave a sign of getting on with its work, or was given work after a pause.
    moved_at: Time,
    sends_heartbeats: bool,
    /// When its last heartbeat came, or the wait for one began.
    beat_at: Time,
    block: Option<Block>,
}

/// A time during which a worker's loop does not run.
struct Block {
    named: Option<RequestId>,
    /// The part before this has been excused already.
    excused_until: Time,
}

impl Worker {
    pub(super) fn new(slots: usize, start_by: Time) -> Self {
        Self {
            phase: Phase::Starting { until: start_by },
            slots,
            group: Group::default(),
            awaited: BTreeSet::new(),
            canceled: BTreeMap::new(),
            misprinted: BTreeMap::new(),
            is_shared: false,
            doubted_since: None,
            moved_at: Time::ZERO,
            sends_heartbeats: false,
            beat_at: Time::ZERO,
            block: None,
        }
    }

    pub(super) fn held(&self) -> usize {
        self.awaited.len() + self.canceled.len()
    }

    pub(super) fn has_free_slot(&self, rules: &Rules) -> bool {
        let is_trusted = self.doubted_since.is_none() || rules.is_socket;
        self.phase == Phase::Serving && self.held() < self.slots && is_trusted
    }

    /// The slots that are free, or will be if it starts and answers its cancels in time.
    pub(super) fn slots_soon(&self, now: Time) -> usize {
        let is_late = |since: &Time| now >= *since + CANCEL_GRACE;
        if self.doubted_since.as_ref().is_some_and(is_late) {
            return 0;
        }
        let kept = self.canceled.values().filter(|at| is_late(at)).count();
        self.slots.saturating_sub(self.awaited.len() + kept)
    }

    pub(super) fn expects_reply(&self, id: RequestId) -> bool {
        let is_ending = matches!(self.phase, Phase::Stopping { .. } | Phase::Killed(_));
        self.canceled.contains_key(&id) || self.awaited.contains(&id) && !is_ending
    }

    /// The request that blocks its loop, if the loop is blocked and that is known. A process with
    /// one request has no other, but the other end of a socket has work of its own.
    pub(super) fn blocker(&self, rules: &Rules) -> Option<RequestId> {
        let only = self.awaited.first().filter(|_| self.held() == 1 && !rules.is_socket);
        self.block.as_ref()?.named.or(only.copied())
    }

    pub(super) fn start_serving(&mut self, now: Time) {
        (self.phase, self.moved_at, self.beat_at) = (Phase::Serving, now, now);
    }

    pub(super) fn take(&mut self, now: Time, id: RequestId, group: Group) {
        if self.awaited.is_empty() {
            (self.moved_at, self.beat_at) = (now, now);
            self.block.take_if(|block| block.named.is_none());
            self.block.iter_mut().for_each(|block| block.excused_until = now);
        }
        (self.group, self.is_shared) = (group, self.held() > 0);
        self.awaited.insert(id);
    }

    pub(super) fn cancel(&mut self, now: Time, id: RequestId) {
        self.awaited.remove(&id);
        self.misprinted.remove(&id);
        self.canceled.insert(id, now);
        self.doubted_since.get_or_insert(now);
    }

    /// Says whether the request was still wanted.
    pub(super) fn note_reply(&mut self, now: Time, id: RequestId) -> bool {
        (self.moved_at, self.doubted_since) = (now, None);
        if let Some(block) = &mut self.block {
            block.named.take_if(|named| *named == id);
        }
        self.canceled.remove(&id);
        self.misprinted.remove(&id);
        self.awaited.remove(&id)
    }

    pub(super) fn note_heartbeat(&mut self, now: Time) {
        (self.sends_heartbeats, self.beat_at, self.block) = (true, now, None);
        (self.moved_at, self.doubted_since) = (now, None);
    }

    pub(super) fn note_blocker(&mut self, now: Time, id: Option<RequestId>) {
        let named = id.filter(|id| self.awaited.contains(id) || self.canceled.contains_key(id));
        (self.sends_heartbeats, self.moved_at) = (true, now);
        let excused_until = self.beat_at + HEARTBEAT;
        self.block.get_or_insert(Block { named, excused_until }).named = named;
    }

    /// Only a timer tells this. A heartbeat that is read late may have been sent on time.
    pub(super) fn note_overdue_heartbeat(&mut self) {
        let excused_until = self.beat_at + HEARTBEAT;
        self.block.get_or_insert(Block { named: None, excused_until });
    }

    /// If its loop is blocked, gives that time back to every request but the one that blocks it.
    pub(super) fn excuse(&mut self, now: Time, rules: &Rules, actions: &mut VecDeque<Action>) {
        let blocker = self.blocker(rules);
        let Some(block) = self.block.as_mut().filter(|it| it.excused_until < now) else { return };
        let time = now - std::mem::replace(&mut block.excused_until, now);
        let others = self.awaited.iter().filter(|id| Some(**id) != blocker);
        actions.extend(others.map(|&id| Action::Tell(id, Update::Excused(time))));
    }

    /// When a timer is due, or [`slots_soon`](Self::slots_soon) falls.
    pub(super) fn next_check(&self, now: Time, rules: &Rules) -> Time {
        let graces = self.canceled.values().map(|at| *at + CANCEL_GRACE).filter(|end| *end > now);
        graces.chain(self.first_timer(rules).map(|(at, _)| at)).min().unwrap_or(Time::MAX)
    }

    pub(super) fn first_timer(&self, rules: &Rules) -> Option<(Time, Timer)> {
        match self.phase {
            Phase::Starting { until } => return Some((until, Timer::Kill(Fault::SlowStart))),
            Phase::Stopping { until } => return Some((until, Timer::Kill(Fault::None))),
            Phase::Killed(_) => return None,
            Phase::Serving | Phase::Draining => {}
        }
        let may_drain = self.phase == Phase::Serving && !rules.is_socket;
        let misprint = self.misprinted.values().min().filter(|_| may_drain);
        let timers = [
            misprint.map(|at| (*at + MISPRINT_GRACE, Timer::Misprint)),
            self.next_heartbeat_check().map(|at| (at, Timer::Heartbeat)),
            self.end_of_block(rules).map(|(at, fault)| (at, Timer::Kill(fault))),
            self.end_of_hang(rules).map(|at| (at, Timer::Kill(Fault::Hung))),
        ];
        timers.into_iter().flatten().min_by_key(|(at, _)| *at)
    }

    fn next_heartbeat_check(&self) -> Option<Time> {
        let at =
            self.block.as_ref().map_or(self.beat_at + OVERDUE, |it| it.excused_until + HEARTBEAT);
        (self.sends_heartbeats && !self.awaited.is_empty()).then_some(at)
    }

    /// When a blocked loop is given up. A blocker that is still awaited has its own timeout.
    fn end_of_block(&self, rules: &Rules) -> Option<(Time, Fault)> {
        self.block.as_ref()?;
        let (allowed_until, fault) = match self.blocker(rules) {
            Some(id) => (self.moved_at.max(*self.canceled.get(&id)?), Fault::Stuck),
            None if self.awaited.is_empty() => return None,
            None => (self.moved_at.saturating_add(rules.start_timeout), Fault::Silent),
        };
        Some((allowed_until.saturating_add(BLOCK_GRACE), fault))
    }

    /// When a worker that holds only canceled requests is given up. Losing a socket stops the run,
    /// so that needs every slot to be taken, and for longer.
    fn end_of_hang(&self, rules: &Rules) -> Option<Time> {
        if !self.awaited.is_empty() || rules.is_socket && self.held() < self.slots {
            return None;
        }
        let since = self.moved_at.max(*self.canceled.values().max()?);
        Some(since.saturating_add(if rules.is_socket { rules.start_timeout } else { CANCEL_GRACE }))
    }
}
