//! Shards and their merge, and scoring again.

use trialrun::{
    Decision, Experiment, ItemStatus, Options, Outcome, RunError, SuccessRate,
    journal::{Buffer, Journal, Recording},
    seconds,
    sim::Sim,
};

use crate::{
    journal::{varied, varied_options, varied_task},
    support::{json, numbers, options, statuses, substance},
};

fn record(options: Options, journal: impl FnOnce(Journal) -> Journal) -> Vec<u8> {
    let buffer = Buffer::new();
    let experiment = varied().task(varied_task).journal(journal(Journal::in_memory(&buffer)));
    Sim::new(0).run(experiment, options).unwrap();
    buffer.to_vec()
}

fn shard(index: u32, count: u32) -> Vec<u8> {
    record(varied_options().shard(index, count), |journal| journal)
}

fn open(journal: &[u8]) -> Recording {
    Recording::from_bytes(journal).unwrap()
}

fn merge(
    experiment: Experiment<'_, u32, Vec<u32>>,
    shards: &[Vec<u8>],
) -> Result<Outcome<u32, Vec<u32>>, RunError> {
    let sim = Sim::new(0);
    sim.block_on(
        experiment.merge(shards.iter().map(|it| open(it)), varied_options().runtime(sim.clone())),
    )
    .unwrap()
}

#[test]
fn a_shard_runs_its_part_alone_and_decides_nothing() {
    let outcome = open(&shard(2, 5)).replay().unwrap();
    assert!(outcome.items().iter().map(|item| item.sequence()).eq([1, 6, 11]));
    assert_eq!((outcome.decision(), outcome.result.evaluations.len()), (Decision::NotEvaluated, 0));
    assert!(json(&outcome).contains("\"shard\""));
}

#[test]
fn merged_shards_give_the_result_of_one_run_and_a_journal_that_replays() {
    let whole = open(&record(varied_options(), |journal| journal)).into_outcome().unwrap();
    for count in [1, 4, 15] {
        let (shards, buffer) =
            ((1..=count).rev().map(|index| shard(index, count)).collect::<Vec<_>>(), Buffer::new());
        let merged = merge(varied().journal(Journal::in_memory(&buffer)), &shards).unwrap();
        assert_eq!(substance(&merged), substance(&whole));
        assert_eq!((&merged.result.policies, merged.result.shard), (&whole.result.policies, None));
        assert_eq!(json(&open(&buffer.to_vec()).replay().unwrap()), json(&merged));
    }
}

#[test]
fn a_missing_repeated_unfinished_or_foreign_shard_is_refused_by_name() {
    let unfinished = shard(2, 2).split_last().unwrap().1.to_vec();
    let other = |options: Options| record(options.shard(2, 2), |journal| journal);
    let table = [
        (vec![], "shards are missing: none was given"),
        (vec![shard(2, 4), shard(3, 4)], "shards are missing: 1/4; 4/4"),
        (vec![shard(1, 2), shard(1, 2)], "it is shard 1/2, and so is (in memory)"),
        (vec![shard(1, 2), unfinished], "is not finished; resume it first"),
        (vec![shard(1, 2), shard(2, 3)], "shard was \"2/2\" and is now \"2/3\""),
        (
            vec![shard(1, 2), other(Options::new("yesterday", 1))],
            "it is of run \"yesterday\", not \"run\"",
        ),
        (vec![shard(1, 2), other(varied_options().seed(1))], "and is now 1"),
        (
            vec![shard(1, 2), record(varied_options().shard(2, 2), |it| it.setting("model", "x"))],
            "model was unset and is now \"x\"",
        ),
        (vec![record(varied_options(), |journal| journal)], "it is a whole run, not a shard"),
    ];
    for (shards, ending) in table {
        let error = merge(varied(), &shards).unwrap_err().to_string();
        assert!(error.ends_with(ending), "{error}");
    }
    let error = merge(varied().trials(3), &[shard(1, 1)]).unwrap_err().to_string();
    assert!(error.contains("case \"1\" has another number of trials"), "{error}");
}

#[test]
fn scoring_again_uses_the_recorded_outputs_and_keeps_the_failures() {
    let (first, second, sim) = (Buffer::new(), Buffer::new(), Sim::new(0));
    let experiment = numbers(3)
        .task(async |trial| if *trial.case() == 0 { Err("down".into()) } else { Ok(*trial.case()) })
        .evaluate(async |_, _| Err("the judge is down".into()));
    let before = sim.run(experiment.journal(Journal::in_memory(&first)), options(2)).unwrap();
    assert_eq!(statuses(&before)[1], ItemStatus::EvaluationFailed);

    let experiment = numbers::<u32>(3).check("odd", |_, output| output % 2 == 1);
    let experiment = experiment
        .policy(SuccessRate::of("odd").at_least(0.99))
        .journal(Journal::in_memory(&second));
    let scoring =
        experiment.rescore(open(&first.to_vec()), Options::new("again", 1).runtime(sim.clone()));
    let after = sim.block_on(scoring).unwrap().unwrap();
    let odd: Vec<_> =
        after.items().iter().map(|item| item.metric("odd").and_then(|it| it.as_bool())).collect();
    assert_eq!((odd, after.decision()), (vec![None, Some(true), Some(false)], Decision::Failed));
    assert!(before.items().iter().zip(after.items()).all(|(a, b)| a.attempts().eq(b.attempts())));
    assert_eq!(json(&open(&second.to_vec()).replay().unwrap()), json(&after));
}

#[test]
fn a_journal_of_other_results_cannot_stand_in_for_those_given() {
    let (whole, sim) = (record(varied_options(), |journal| journal), Sim::new(0));
    let experiment = varied().journal(Journal::in_memory(&whole.clone().into()));
    let scoring = experiment.rescore(open(&whole), varied_options().runtime(sim.clone()));
    let error = sim.block_on(scoring).unwrap().unwrap_err().to_string();
    assert!(error.ends_with("it holds other results, so this needs a new journal"), "{error}");

    let (merged, later) = (Buffer::new(), Buffer::new());
    let into_merged = |shard| merge(varied().journal(Journal::in_memory(&merged)), &[shard]);
    let first = into_merged(shard(1, 1)).unwrap();
    assert_eq!(substance(&into_merged(shard(1, 1)).unwrap()), substance(&first));
    sim.block_for(seconds(1));
    let again = varied().task(varied_task).journal(Journal::in_memory(&later));
    sim.run(again, varied_options().shard(1, 1)).unwrap();
    assert_eq!(into_merged(later.to_vec()).unwrap_err().to_string(), error);
}
