//! Timing several contenders side by side.

use std::time::{Duration, Instant};

const ROUNDS: usize = 7;

/// A name, and something that runs once, checks its results, and says how long the run took.
pub(crate) type Contender<'a> = (&'a str, &'a dyn Fn() -> Duration);

/// Times `run`, and only then `check`s what it gave.
pub(crate) fn timed<T>(run: impl FnOnce() -> T, check: impl FnOnce(T)) -> Duration {
    let start = Instant::now();
    let results = run();
    let took = start.elapsed();
    check(results);
    took
}

/// The median time of each contender. They take turns, so that noise falls on all alike.
pub(crate) fn medians<'a>(contenders: &[Contender<'a>]) -> Vec<(&'a str, Duration)> {
    let round = |_| contenders.iter().map(|(_, run)| run()).collect::<Vec<_>>();
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let median = |(index, (name, _)): (usize, &Contender<'a>)| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        times.sort();
        (*name, times[ROUNDS / 2])
    };
    contenders.iter().enumerate().map(median).collect()
}

/// Our median time, and the name and median time of the best of `peers`.
pub(crate) fn with_best_peer<'a>(
    ours: &'a dyn Fn() -> Duration,
    peers: &[Contender<'a>],
) -> (Duration, (&'a str, Duration)) {
    let times = medians(&[&[("trialrun", ours)], peers].concat());
    (times[0].1, *times[1..].iter().min_by_key(|(_, time)| time).expect("there is a peer"))
}
