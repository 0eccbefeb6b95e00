//! Every order in which a small run can go, each checked against the model.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use trialrun_core::{
    ErrorKind,
    machine::{Config, Fixed, Input, Phase},
    time::millis,
};
use trialrun_testkit::machine::{Lockstep, Move, Rules};

/// The number of ways to the end from each state that has been seen, by its hash.
type Ways = HashMap<u64, u128>;

/// Plays every move that a driver could make next: it may poll, see any step succeed or fail, or
/// cancel.
fn explore(run: &Lockstep<Fixed<3>>, seen: &mut Ways) -> u128 {
    let state = BuildHasherDefault::<DefaultHasher>::new().hash_one(run);
    if let Some(&ways) = seen.get(&state) {
        return ways;
    }
    let mut ways = u128::from(run.is_over());
    let mut try_out = |moves: &[Move]| {
        let mut next = run.clone();
        moves.iter().for_each(|&step| next.play(step));
        ways += explore(&next, seen);
    };
    if run.machine.has_work() {
        try_out(&[Move::Poll]);
    }
    for action in &run.under_way {
        try_out(&[Move::Handle(action.ticket, Input::Done)]);
        try_out(&[Move::Handle(action.ticket, Input::Failed(ErrorKind::Ordinary))]);
    }
    if run.machine.phase() == Phase::Running {
        try_out(&[Move::Cancel]);
    }
    assert!(ways > 0, "the run is stuck: {:?}", run.model);
    seen.insert(state, ways);
    ways
}

#[test]
fn every_interleaving_of_a_small_run_keeps_the_invariants() {
    let rules = Rules {
        config: Config { scopes: 1, ..Config::new(2) },
        most_attempts: 2,
        repeats: [true; 3],
        delay: millis(0),
        doubles: false,
    };
    let mut seen = Ways::new();
    let ways = explore(&Lockstep::new(rules, (0..3).map(Into::into).collect(), 3), &mut seen);
    assert!(ways > 1 << 50, "only {ways} interleavings, through {} states", seen.len());
}
