//! The protocol, with no processes and in virtual time.

use std::ops::RangeInclusive;

use trialrun::{millis, seconds};

use super::*;
use crate::process::protocol::Line;

/// Does at once all that the dispatcher asks for, and keeps a record of it.
struct Pool {
    dispatcher: Dispatcher,
    now: Time,
    /// Whether a worker reads its stdin as soon as it is spawned.
    starts_at_once: bool,
    /// By worker, the requests that it has been sent and has not answered.
    held: BTreeMap<u64, Vec<RequestId>>,
    started: u64,
    /// What was done to workers, besides starting them and sending requests.
    done: Vec<String>,
    /// The output of each request that has ended, or its error after `!`.
    results: BTreeMap<RequestId, String>,
    excused: BTreeMap<RequestId, Duration>,
}

impl Pool {
    fn new(in_flight: usize) -> Self {
        Self::with(Rules { in_flight, start_timeout: seconds(60), is_socket: false, cores: 2 })
    }

    fn socket(in_flight: usize) -> Self {
        Self::with(Rules { in_flight, start_timeout: seconds(60), is_socket: true, cores: 2 })
    }

    fn with(rules: Rules) -> Self {
        let (now, held, started, done, results, excused) = Default::default();
        let dispatcher = Dispatcher::new(rules);
        Self { dispatcher, now, starts_at_once: true, held, started, done, results, excused }
    }

    fn submit(&mut self, ids: RangeInclusive<RequestId>) {
        ids.for_each(|id| self.dispatcher.submit(id));
        self.wait(Duration::ZERO);
    }

    fn cancel(&mut self, id: RequestId) {
        self.dispatcher.cancel(self.now, id);
        self.wait(Duration::ZERO);
    }

    /// Says whether the line was taken for more than a log.
    fn says(&mut self, worker: u64, line: &str) -> bool {
        match Line::read(line) {
            Line::Signal(signal) => {
                self.dispatcher.handle_signal(self.now, WorkerId(worker), signal);
            }
            Line::Reply(id, reply) => {
                if !self.dispatcher.handle_reply(self.now, WorkerId(worker), id, reply) {
                    return false;
                }
                self.held.entry(worker).or_default().retain(|held| *held != id);
            }
            _ => return false,
        }
        self.wait(Duration::ZERO);
        true
    }

    fn answers(&mut self, worker: u64, id: RequestId) -> bool {
        self.says(worker, &format!(r#"{{"id":{id},"output":{id}}}"#))
    }

    fn dies(&mut self, worker: u64, unread: &[RequestId]) {
        self.held.remove(&worker);
        self.dispatcher.handle_end(WorkerId(worker), "it died".into(), unread);
        self.wait(Duration::ZERO);
    }

    /// Each worker dies if it holds a `guilty` request, and otherwise answers all that it holds.
    fn finish(&mut self, guilty: &[RequestId]) {
        while let Some((&worker, ids)) = self.held.iter().find(|(_, ids)| !ids.is_empty()) {
            if ids.iter().any(|id| guilty.contains(id)) {
                self.dies(worker, &[]);
            } else {
                assert!(self.answers(worker, ids[0]));
            }
        }
    }

    fn failed(&self) -> Vec<RequestId> {
        self.results.iter().filter(|(_, it)| it.starts_with('!')).map(|(&id, _)| id).collect()
    }

    fn wait(&mut self, time: Duration) {
        let end = self.now + time;
        loop {
            while let Some(action) = self.dispatcher.poll_action(self.now) {
                self.perform(action);
            }
            if self.dispatcher.deadline() > end {
                return self.now = end;
            }
            self.now = self.now.max(self.dispatcher.deadline());
            self.dispatcher.handle_timers(self.now);
        }
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Start(worker) => {
                self.started += 1;
                if self.starts_at_once {
                    self.dispatcher.handle_started(self.now, worker);
                }
            }
            Action::Send(worker, id) => self.held.entry(worker.0).or_default().push(id),
            Action::SendCancel(_, id) => self.done.push(format!("cancel {id}")),
            Action::CloseInput(worker) => self.done.push(format!("close {}", worker.0)),
            Action::Terminate(worker) => self.done.push(format!("terminate {}", worker.0)),
            Action::Kill(worker, fault) => {
                self.done.push(format!("kill {} {fault:?}", worker.0));
                self.held.remove(&worker.0);
                self.dispatcher.handle_end(worker, format!("{fault:?}").into(), &[]);
            }
            Action::Tell(id, Update::Ended(reply)) => {
                let result = match reply.result {
                    Ok(output) => output.plain().unwrap(),
                    Err(error) => format!("!{:?}: {}", error.kind(), error.message()),
                };
                assert_eq!(self.results.insert(id, result), None, "{id} has ended twice");
            }
            Action::Tell(id, Update::Excused(time)) => *self.excused.entry(id).or_default() += time,
            Action::Tell(_, Update::Running | Update::Requeued) => {}
        }
    }
}

const ALIVE: &str = r#"{"alive":true}"#;

#[test]
fn a_worker_is_filled_before_another_starts_and_answers_in_any_order() {
    let mut pool = Pool::new(3);
    pool.submit(1..=4);
    assert_eq!(pool.held, [(1, vec![1, 2, 3]), (2, vec![4])].into());
    assert!(pool.answers(1, 3) && pool.answers(2, 4) && pool.answers(1, 1));
    assert_eq!(pool.results, [(1, "1".into()), (3, "3".into()), (4, "4".into())].into());
}

#[test]
fn workers_start_a_few_at_a_time_and_no_more_than_are_needed() {
    for (in_flight, at_first, after_one) in [(1, 2, 4), (40, 2, 3), (usize::MAX, 1, 1)] {
        let mut pool = Pool::new(in_flight);
        pool.starts_at_once = false;
        pool.submit(1..=100);
        assert_eq!(pool.started, at_first, "{in_flight}");
        pool.says(1, r#"{"ready":{"in_flight":null}}"#);
        assert_eq!(pool.started, after_one, "{in_flight}");
    }
}

#[test]
fn the_time_before_a_request_is_written_starts_no_worker() {
    let mut pool = Pool::new(1);
    pool.submit(1..=1);
    pool.dispatcher.handle_spawned(millis(10));
    pool.submit(2..=2);
    pool.wait(millis(9));
    pool.dispatcher.handle_written();
    pool.wait(millis(9));
    assert_eq!(pool.started, 1);
    pool.wait(millis(1));
    assert_eq!(pool.started, 2);
}

#[test]
fn a_worker_may_say_that_it_holds_fewer_but_not_more() {
    for (said, holds) in [(2, 2), (9, 4)] {
        let mut pool = Pool::new(4);
        pool.starts_at_once = false;
        pool.submit(1..=4);
        pool.says(1, &format!(r#"{{"ready":{{"in_flight":{said}}}}}"#));
        pool.submit(5..=9);
        assert_eq!(pool.held[&1].len(), holds);
    }
}

#[test]
fn a_timeout_cancels_one_request_which_keeps_its_slot_until_it_is_answered() {
    let mut pool = Pool::new(2);
    pool.submit(1..=2);
    pool.cancel(1);
    pool.submit(3..=3);
    pool.wait(seconds(1));
    assert_eq!(pool.held, [(1, vec![1, 2])].into());
    assert!(pool.answers(1, 1));
    assert_eq!(pool.held, [(1, vec![2, 3])].into());
    pool.wait(seconds(600));
    pool.finish(&[]);
    assert_eq!(pool.results, [(2, "2".into()), (3, "3".into())].into());
    assert_eq!(pool.done, ["cancel 1"]);
}

#[test]
fn a_worker_with_one_request_gets_no_cancel_and_is_replaced() {
    let mut pool = Pool::new(1);
    pool.submit(1..=1);
    pool.cancel(1);
    assert!(!pool.answers(1, 1));
    pool.wait(seconds(1));
    assert_eq!(pool.done, ["terminate 1", "kill 1 None"]);
    assert_eq!(pool.failed(), [1]);
}

#[test]
fn a_worker_that_has_stopped_answering_gets_no_more_and_is_replaced() {
    let mut pool = Pool::new(64);
    pool.submit(1..=2);
    pool.cancel(1);
    pool.submit(3..=3);
    pool.wait(seconds(600));
    assert_eq!(pool.held, [(1, vec![1, 2]), (2, vec![3])].into());
    pool.cancel(2);
    pool.wait(seconds(2));
    assert_eq!(pool.done, ["cancel 1", "cancel 2", "kill 1 Hung"]);
}

#[test]
fn repeated_replies_and_those_of_other_workers_change_nothing() {
    let mut pool = Pool::new(2);
    pool.submit(1..=3);
    assert!(pool.answers(1, 1));
    assert!(!pool.says(1, r#"{"id":1,"error":"again"}"#));
    assert!(!pool.answers(1, 3) && !pool.answers(1, 99));
    assert_eq!(pool.results, [(1, "1".into())].into());
}

#[test]
fn only_the_requests_that_kill_a_worker_fail() {
    for (count, guilty, most_starts) in [
        (2, &[2][..], 3),
        (8, &[1, 8], 9),
        (256, &[100], 21),
        (256, &[1, 2, 9, 65, 256], 60),
        (16, &Vec::from_iter(1..=16), 25),
    ] {
        let mut pool = Pool::new(256);
        pool.submit(1..=count);
        pool.finish(guilty);
        assert_eq!((pool.results.len() as u64, &pool.failed()[..]), (count, guilty));
        assert!(guilty.iter().all(|id| pool.results[id] == "!Ordinary: it died"));
        assert!(pool.started <= most_starts, "{} starts for {guilty:?}", pool.started);
    }
}

#[test]
fn a_new_request_never_shares_a_worker_with_a_suspect() {
    let mut pool = Pool::new(8);
    pool.submit(1..=2);
    pool.dies(1, &[]);
    pool.submit(3..=4);
    let held = BTreeSet::from_iter(pool.held.into_values());
    assert_eq!(held, [vec![1], vec![2], vec![3, 4]].into());
}

#[test]
fn a_crash_that_does_not_come_again_counts_once() {
    for (count, crashes) in [(2, 1), (100, 1), (100, 2)] {
        let mut pool = Pool::new(256);
        pool.submit(1..=count);
        (1..=crashes).for_each(|worker| pool.dies(worker, &[]));
        pool.finish(&[]);
        let [stands_for_it] = pool.failed()[..] else { panic!("{:?}", pool.results) };
        assert!(pool.results[&stands_for_it].starts_with("!Unknown: this trial stands for"));
        assert!(pool.results[&stands_for_it].ends_with("it died"));
    }
}

#[test]
fn such_a_crash_takes_the_place_of_no_failure() {
    let mut pool = Pool::new(8);
    pool.submit(1..=2);
    pool.answers(1, 1);
    pool.dies(1, &[]);
    pool.says(2, r#"{"id":2,"error":"wrong"}"#);
    pool.submit(3..=4);
    pool.finish(&[]);
    assert_eq!((&*pool.results[&2], pool.failed()), ("!Ordinary: wrong", vec![2, 3]));
}

#[test]
fn requests_that_were_never_read_are_no_suspects() {
    let mut pool = Pool::new(8);
    pool.submit(1..=3);
    pool.answers(1, 1);
    pool.dies(1, &[2, 3]);
    assert_eq!(pool.held, [(2, vec![2, 3])].into());
    pool.finish(&[]);
    assert_eq!(pool.failed(), [0; 0]);
}

#[test]
fn a_misprinted_reply_fails_its_own_request_alone() {
    let mut pool = Pool::new(8);
    pool.submit(1..=3);
    pool.dispatcher.handle_misprint(pool.now, WorkerId(1), 2);
    pool.wait(seconds(1));
    assert_eq!(pool.done, ["close 1"]);
    pool.dies(1, &[]);
    pool.finish(&[]);
    assert_eq!((pool.results.len(), pool.failed()), (3, vec![2]));
}

#[test]
fn a_blocked_loop_is_charged_only_to_the_request_that_blocks_it() {
    let all = seconds(3) - HEARTBEAT;
    for (in_flight, named, excused) in [
        (2, Some(r#"{"blocked_by":1}"#), vec![(2, all)]),
        (2, Some(r#"{"blocked_by":null}"#), vec![(1, all), (2, all)]),
        (2, None, vec![(1, all), (2, all)]),
        (1, None, vec![]),
    ] {
        let mut pool = Pool::new(in_flight);
        pool.submit(1..=in_flight as u64);
        pool.says(1, ALIVE);
        pool.wait(millis(300));
        assert!(named.is_none_or(|line| pool.says(1, line)));
        pool.wait(millis(2700));
        for _ in 0..50 {
            pool.says(1, ALIVE);
            pool.wait(HEARTBEAT);
        }
        assert_eq!(Vec::from_iter(pool.excused), excused, "{named:?}");
    }
}

#[test]
fn heartbeats_that_are_only_read_late_excuse_nothing() {
    let mut pool = Pool::new(2);
    pool.submit(1..=2);
    for _ in 0..3 {
        pool.says(1, ALIVE);
        pool.now += seconds(100);
    }
    assert!(pool.excused.is_empty() && pool.done.is_empty());
}

#[test]
fn a_worker_that_sends_no_heartbeats_is_never_taken_to_be_blocked() {
    let mut pool = Pool::new(2);
    pool.submit(1..=2);
    pool.wait(seconds(600));
    assert!(pool.excused.is_empty() && pool.done.is_empty());
}

#[test]
fn a_loop_that_stays_blocked_ends_a_process_or_else_the_run() {
    for (mut pool, result) in [(Pool::new(8), "2"), (Pool::socket(8), "!Fatal: Stuck")] {
        pool.submit(1..=2);
        pool.says(1, r#"{"blocked_by":1}"#);
        pool.wait(seconds(600));
        pool.cancel(1);
        pool.wait(seconds(4));
        assert_eq!(pool.done, ["cancel 1"]);
        pool.wait(seconds(1));
        pool.finish(&[]);
        assert_eq!(pool.results, [(2, result.into())].into());
    }
}

#[test]
fn a_block_with_no_name_is_treated_as_a_crash_and_its_cause_then_times_out_alone() {
    let mut pool = Pool::new(8);
    pool.submit(1..=2);
    pool.says(1, ALIVE);
    pool.wait(seconds(65));
    assert_eq!(pool.held, [(2, vec![2]), (3, vec![1])].into());
    pool.says(3, ALIVE);
    pool.wait(seconds(1));
    pool.cancel(1);
    assert!(pool.answers(2, 2));
    assert_eq!(pool.results, [(2, "2".into())].into());
}

#[test]
fn a_socket_is_kept_while_it_has_a_free_slot_and_its_end_is_fatal_to_all() {
    let mut pool = Pool::socket(2);
    pool.submit(1..=1);
    pool.cancel(1);
    pool.wait(seconds(600));
    pool.submit(2..=3);
    assert_eq!(pool.held, [(1, vec![1, 2])].into());
    pool.cancel(2);
    pool.wait(seconds(60));
    pool.submit(4..=4);
    assert_eq!(pool.results, [3, 4].map(|id| (id, "!Fatal: Hung".into())).into());
    assert_eq!(pool.started, 1);
}
