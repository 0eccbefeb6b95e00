//! Bad input is refused before any item starts, with an error that names the value.

use std::time::Duration;

use trialrun::{Case, Cases, Experiment, Options, Retry, RunError, SuccessRate, sim::Sim};

use crate::support::{numbers, options};

fn refusal(experiment: Experiment<'_, u32, ()>, options: Options) -> String {
    match Sim::new(0).run(experiment.task(async |_| panic!("an item started")), options) {
        Err(RunError::Invalid(invalid)) => invalid.to_string(),
        other => panic!("not refused: {other:?}"),
    }
}

#[test]
fn bad_options_are_named() {
    let table = [
        (options(0), "the concurrency must be at least 1, not 0"),
        (Options::new(" ", 1), "the run ID is blank"),
        (
            options(1).timeout(Duration::ZERO),
            "the attempt timeout must be above zero and at most 49 days, not 0ns",
        ),
        (
            options(1).evaluation_concurrency(0),
            "the evaluation concurrency must be at least 1, not 0",
        ),
        (
            options(1).retry(Retry::attempts(2).backoff(0.5)),
            "the backoff factor must be a finite number of at least 1, not 0.5",
        ),
        (
            options(1).shard(5, 4),
            "the shard index must be between 1 and the number of shards, not 5",
        ),
    ];
    for (options, message) in table {
        assert_eq!(refusal(numbers(1), options), message);
    }
}

#[test]
fn bad_cases_are_named() {
    let case = |id| Case::new(id, 0);
    let table = [
        ([case("a"), case("a")], "the case ID \"a\" is used twice"),
        ([case("a"), case("b").tag(" ")], "case \"b\" has a blank tag"),
        ([case("a"), case("b").trials(0)], "case \"b\" asks for 0 trials"),
        (
            [case("a").trials(u32::MAX), case("b").trials(u32::MAX)],
            "the plan has 8589934590 trials; a run holds at most 2147483646",
        ),
    ];
    for (cases, message) in table {
        assert_eq!(
            refusal(Experiment::new("test", Cases::new("cases", cases)), options(1)),
            message
        );
    }
}

#[test]
fn a_run_that_may_stop_early_cannot_be_sharded() {
    let experiment = numbers(1).policy(SuccessRate::of("ok").at_least(0.9).stop_early());
    assert!(refusal(experiment, options(1).shard(1, 2)).contains("cannot be sharded"));
}
