//! Retry delays and settings, as a driver of the machine sees them.

use std::{iter, ops::Range, time::Duration};

use trialrun_core::{
    AttemptStatus, ErrorKind, Retry,
    machine::{Config, Fixed, Input, Machine, Next},
    time::{Instant, MAX_WAIT, millis, minutes, seconds},
};

const FAILED: Input = Input::Failed(ErrorKind::Ordinary);

fn machine(config: Config, items: Range<u32>) -> Machine<Fixed<4>, Range<u32>> {
    Machine::new(config, items).unwrap()
}

/// The delays, in whole milliseconds, of an item whose every attempt ends with `input`.
fn delays(retry: Retry, sequence: u32, input: Input) -> Vec<u128> {
    let mut machine = machine(Config { retry, seed: 7, ..Config::new(1) }, sequence..sequence + 1);
    let mut now = Instant(0);
    let next_delay = || {
        let ticket = machine.poll(now).unwrap().ticket;
        let Next::Parked(delay) = machine.handle(now, ticket, input).unwrap().next else {
            return None;
        };
        now = now + delay;
        Some(delay.as_millis())
    };
    iter::from_fn(next_delay).collect()
}

#[test]
fn delays_grow_by_the_factor_up_to_the_longest() {
    let patient = Retry::attempts(5).after(seconds(1));
    let longest = MAX_WAIT.as_millis();
    let table: [(Retry, &[u128]); 8] = [
        (Retry::NEVER, &[]),
        (Retry::attempts(3), &[0, 0]),
        (Retry::attempts(4).backoff(1e300), &[0, 0, 0]),
        (patient, &[1000; 4]),
        (patient.up_to(millis(300)), &[300; 4]),
        (patient.backoff(3.0), &[1000, 3000, 9000, 27_000]),
        (patient.backoff(3.0).up_to(seconds(5)), &[1000, 3000, 5000, 5000]),
        (patient.backoff(1e300), &[1000, longest, longest, longest]),
    ];
    for (retry, expected) in table {
        assert_eq!(delays(retry, 0, FAILED), expected, "{retry:?}");
    }
}

#[test]
fn jitter_depends_on_the_seed_the_item_and_the_attempt() {
    let retry = Retry::attempts(3).after(seconds(1)).jitter();
    assert_eq!([delays(retry, 0, FAILED), delays(retry, 1, FAILED)], [[675, 725], [624, 548]]);
}

#[test]
fn a_task_that_gave_up_is_retried_only_on_request() {
    let (retry, gave_up) = (Retry::attempts(2), Input::Failed(ErrorKind::Canceled));
    assert!(delays(retry, 0, gave_up).is_empty());
    assert_eq!(delays(retry.on([AttemptStatus::Canceled]), 0, gave_up), [0]);
}

#[test]
fn retries_that_are_due_together_keep_the_order_they_were_scheduled_in() {
    let config = Config { retry: Retry::attempts(2).after(seconds(1)), ..Config::new(3) };
    let mut machine = machine(config, 0..3);
    let first_round: Vec<_> = iter::from_fn(|| machine.poll(Instant(0))).collect();
    for sequence in [2, 0, 1] {
        machine.handle(Instant(0), first_round[sequence].ticket, FAILED).unwrap();
    }
    let second_round = iter::from_fn(|| machine.poll(Instant(0) + seconds(1)));
    assert_eq!(second_round.map(|action| action.sequence).collect::<Vec<_>>(), [2, 0, 1]);
}

#[test]
fn the_defaults_are_the_documented_ones() {
    let config = Config::new(8);
    assert_eq!((config.grace, config.cleanup_timeout), (Some(seconds(2)), seconds(30)));
    assert_eq!((config.evaluation_bound, config.throttle_budget), (8, minutes(10)));
    assert_eq!((config.live_bound, Config::new(2000).live_bound), (4096, 8000));
}

#[test]
fn settings_at_their_limits_are_taken_and_those_beyond_are_named() {
    let (plain, too_long) = (Config::new(1), MAX_WAIT + Duration::from_nanos(1));
    let retrying = |retry| Config { retry, ..plain };
    let longest = Retry::NEVER.after(MAX_WAIT);
    assert_eq!(
        Config { scopes: 32, timeout: Some(MAX_WAIT), ..retrying(longest) }.validate(),
        Ok(())
    );
    let table = [
        (Config::new(0), "the concurrency must be at least 1, not 0"),
        (Config { evaluation_bound: 0, ..plain }, "the evaluation concurrency must"),
        (Config { live_bound: 0, ..plain }, "the bound on live items must"),
        (Config { timeout: Some(Duration::ZERO), ..plain }, "the attempt timeout must"),
        (Config { evaluation_timeout: Some(too_long), ..plain }, "the evaluation timeout must"),
        (Config { cleanup_timeout: Duration::ZERO, ..plain }, "the cleanup timeout must"),
        (Config { scopes: 33, ..plain }, "the number of scopes must be at most 32, not 33"),
        (retrying(Retry::attempts(0)), "the attempt limit must"),
        (retrying(Retry::NEVER.after(too_long)), "the retry delay must"),
        (retrying(Retry::NEVER.up_to(too_long)), "the retry delay must"),
        (retrying(Retry::NEVER.backoff(0.5)), "the backoff factor must"),
        (retrying(Retry::NEVER.backoff(f64::NAN)), "the backoff factor must"),
        (retrying(Retry::NEVER.backoff(f64::INFINITY)), "the backoff factor must"),
    ];
    for (config, start) in table {
        let refusal = Machine::<Fixed<1>, _>::new(config, 0..1).unwrap_err().to_string();
        assert!(refusal.starts_with(start), "{refusal}");
    }
}
