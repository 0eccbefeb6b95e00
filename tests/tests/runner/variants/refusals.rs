//! A bad set-up is refused with its cause, before any trial starts or any file is made.

use trialrun::{
    Case, Cases, Experiment, Mean, Options, RunError, SuccessRate, compare::Compare,
    journal::Journal, policy::Over, sim::Sim,
};

use super::{checked, compare, earlier};
use crate::support::options;

fn refusal(experiment: Experiment<'_, u32, bool>, options: Options) -> String {
    let folder = tempfile::tempdir().unwrap();
    let experiment = experiment.journal(Journal::create(folder.path().join("journal.jsonl")));
    let ended = Sim::new(0).run(experiment.task(async |_| panic!("an item started")), options);
    let Err(RunError::Invalid(invalid)) = ended else { panic!("not refused: {ended:?}") };
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "a file was made: {invalid}");
    invalid.to_string()
}

#[test]
fn bad_variants_and_comparisons_are_named() {
    let two = || checked(&["main", "weak"], 1);
    let (plain, other) = (earlier("base", &[], 1), earlier("base", &["main", "same"], 1));
    let shard = Sim::new(0).run(checked(&[], 1).task(async |_| Ok(true)), options(1).shard(1, 2));
    let uneven = Cases::new("cases", [Case::new("a", 0), Case::new("b", 1).trials(2)]);
    let gate = || SuccessRate::of("ok").at_least(0.5);
    let table = [
        (checked(&["main", "main"], 1), "the variant name \"main\" is used twice"),
        (checked(&["main", " "], 1), "the variant name is blank"),
        (checked(&["a/b", "A:b"], 1), "the file name of a variant \"a_b\" is used twice"),
        (
            two().variants((0..257).map(|it| it.to_string())),
            "the number of variants must be at most 256, not 257",
        ),
        (
            two().trials(100_000_000),
            "the plan has 2400000000 trials; a run holds at most 2147483646",
        ),
        (
            two().compare(compare().baseline("old")),
            "the runs cannot be compared: no variant is named \"old\"; there are \"main\", \"weak\"",
        ),
        (
            checked(&["main"], 1).compare(compare()),
            "a comparison needs at least two variants, or a recorded base",
        ),
        (two().against(&plain), "a recorded base needs a comparison, which says what to compare"),
        (
            two().compare(compare().baseline("main")).against(&plain),
            "a comparison has either a baseline variant or a recorded base, not both",
        ),
        (
            two().compare(compare()).against(&other),
            "the runs cannot be compared: the base run has variants; \
             give one of them: \"main\", \"same\"",
        ),
        (
            two().compare(compare()).against(&shard.unwrap()),
            "the runs cannot be compared: the base run is only shard 1/2; merge the shards first",
        ),
        (
            two().compare(compare().margin(1.0)),
            "the margin must be at least 0 and below 1, such as 0.05 for five points, not 1",
        ),
        (
            two().compare(Compare::new(Mean::of("size"))),
            "a regression gate on a mean needs the range of the metric",
        ),
        (
            two().compare(compare().over(Over::Cases).stop_early()),
            "a comparison across cases cannot stop early, since only more cases help it",
        ),
        (
            two().compare(compare()).policy(gate().named("compare")),
            "the policy name \"compare\" is used twice",
        ),
        (
            Experiment::new("test", uneven)
                .variants(["main", "weak"])
                .compare(compare().stop_early())
                .policy(gate().stop_early()),
            "a gate and a comparison cannot both stop early when cases have unequal trial counts",
        ),
    ];
    for (experiment, message) in table {
        assert_eq!(refusal(experiment, options(1)), message);
    }
}

#[test]
fn a_comparison_that_may_stop_early_cannot_be_sharded() {
    let experiment = checked(&["main", "weak"], 1).compare(compare().stop_early());
    assert!(refusal(experiment, options(1).shard(1, 2)).contains("cannot be sharded"));
}
