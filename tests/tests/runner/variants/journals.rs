//! A run with variants is resumed, replayed, scored again, sharded and merged.

use std::cell::Cell;

use trialrun::{
    Decision, Experiment, Metric, Options, RunError, SuccessRate, Trial, artifact,
    journal::{Buffer, Journal, Recording},
    sim::Sim,
};

use super::{Run, attempt, checked, compare, earlier, find_the_best, open, retrying, verdict};
use crate::{
    journal::forge,
    support::{json, numbers, substance},
};

const VARIANTS: [&str; 3] = ["main", "strong", "weak"];

/// It has a result of every kind, and never stops early. 12 × 3 trials do not divide among 5 shards.
fn fixed() -> Experiment<'static, u32, bool> {
    checked(&VARIANTS, 3)
        .measure("all", |items| vec![Metric::new("items", items.len() as f64)])
        .policy(SuccessRate::of("ok").at_least(0.1))
        .compare(compare().baseline("main"))
}

fn record(experiment: Experiment<'_, u32, bool>, options: Options) -> (Buffer, Run) {
    let buffer = Buffer::new();
    let experiment = experiment.task(attempt).journal(Journal::in_memory(&buffer));
    let outcome = Sim::new(0).run(experiment, options).unwrap();
    assert_replays(&buffer, &outcome);
    (buffer, outcome)
}

fn assert_replays(journal: &Buffer, outcome: &Run) {
    assert_eq!(json(&open(journal).replay().unwrap()), json(outcome));
}

fn assert_same(a: &Run, b: &Run) {
    let [a, b] = [a, b].map(|it| (verdict(it), Vec::from_iter(it.variants.iter().map(substance))));
    assert_eq!(a, b);
}

fn score(experiment: Experiment<'_, u32, bool>, journal: &Buffer) -> Run {
    let (sim, own) = (Sim::new(0), Buffer::new());
    let experiment = experiment.journal(Journal::in_memory(&own));
    let scoring = experiment.rescore(open(journal), Options::new("again", 2).runtime(sim.clone()));
    let outcome = sim.block_on(scoring).unwrap().unwrap();
    assert_replays(&own, &outcome);
    outcome
}

fn merge(experiment: Experiment<'_, u32, bool>, shards: &[Buffer]) -> Result<Run, RunError> {
    let sim = Sim::new(0);
    let merging = experiment.merge(shards.iter().map(open), retrying(2).runtime(sim.clone()));
    sim.block_on(merging).unwrap()
}

#[test]
fn each_variant_is_a_run_of_its_own() {
    let (_, outcome) = record(fixed().trials(20), retrying(4));
    assert_eq!((outcome.items().len(), outcome.decision()), (0, Decision::Failed));
    let decisions = [Decision::Passed, Decision::Passed, Decision::Failed];
    for (name, decision) in VARIANTS.into_iter().zip(decisions) {
        let result = &outcome.variant(name).unwrap().result;
        assert_eq!((&result.run_id, result.decision()), (&format!("run-{name}"), decision));
        assert!(result.items.iter().map(|item| item.sequence()).eq(0..240));
        assert_eq!((result.evaluations.len(), result.comparison().is_some()), (1, name != "main"));
    }
}

#[test]
fn a_resume_makes_only_the_outputs_that_are_missing() {
    let (journal, whole) = record(fixed(), retrying(4));
    let text = String::from_utf8(journal.to_vec()).unwrap();
    for cut in (1..=10).map(|tenths| text.len() * tenths / 10) {
        let kept = &text[..=text[..cut].rfind('\n').unwrap()];
        let (buffer, outputs) = (Buffer::from(kept.as_bytes().to_vec()), Cell::new(0));
        let counting = async |trial: Trial<u32>| {
            let output = attempt(trial).await?;
            outputs.set(outputs.get() + 1);
            Ok(output)
        };
        let experiment = fixed().task(counting).journal(Journal::in_memory(&buffer));
        let resumed = Sim::new(1).run(experiment, retrying(7)).unwrap();
        assert_eq!(kept.matches("\"output\":").count() + outputs.get(), 108);
        assert_same(&resumed, &whole);
        assert_replays(&buffer, &resumed);
    }
}

#[test]
fn a_resume_with_other_variants_is_refused_and_the_journal_is_kept() {
    let (journal, _) = record(checked(&["main", "weak"], 1), retrying(4));
    let before = journal.to_vec();
    let table: [&[_]; 5] =
        [&[], &["main"], &["weak", "main"], &["main", "same"], &["main", "weak", "same"]];
    for variants in table {
        let experiment = checked(variants, 1).task(attempt).journal(Journal::in_memory(&journal));
        let error = Sim::new(0).run(experiment, retrying(4)).unwrap_err().to_string();
        assert!(
            error.contains(r#"the list of variants was ["main","weak"] and is now"#),
            "{error}"
        );
        assert_eq!(journal.to_vec(), before);
    }
}

#[test]
fn scoring_again_takes_the_variants_and_the_history_from_the_journal() {
    let history = earlier("history", &["main", "broken", "strong", "weak"], 10);
    let (journal, first) = record(find_the_best().history(&history), retrying(8));
    let again = score(checked(&[], 30).compare(compare().stop_early()), &journal);
    assert_same(&again, &first);
    assert_eq!(again.variants[0].result.run_id, "again-main");

    let (journal, _) = record(fixed(), retrying(8));
    let reversed = numbers(12).trials(3).check("ok", |_, passes: &bool| !passes);
    let again = score(reversed.compare(compare()), &journal);
    assert_eq!(again.result.ranking().unwrap().winner(), Some("weak"));
}

#[test]
fn a_run_that_stopped_early_gives_no_pass_by_a_rule_that_needs_all_trials() {
    let (journal, _) = record(find_the_best(), retrying(8));
    for compare in [compare(), compare().baseline("broken")] {
        let again = score(checked(&[], 30).compare(compare), &journal);
        assert_eq!(again.decision(), Decision::Inconclusive, "{again}");
    }
}

#[test]
fn merged_shards_give_the_result_of_one_run() {
    let (_, whole) = record(fixed(), retrying(4));
    for count in [1, 5, 40] {
        let shard = |index| {
            let (journal, outcome) = record(fixed(), retrying(4).shard(index, count));
            assert_eq!(
                (outcome.decision(), outcome.result.ranking()),
                (Decision::NotEvaluated, None)
            );
            // A slow machine then slows all variants alike.
            for variant in &outcome.variants {
                let own = (index - 1..36).step_by(count as usize);
                assert!(variant.items().iter().map(|item| item.sequence()).eq(own));
            }
            journal
        };
        let (shards, buffer) = (Vec::from_iter((1..=count).rev().map(shard)), Buffer::new());
        let merged = merge(fixed().journal(Journal::in_memory(&buffer)), &shards).unwrap();
        assert_same(&merged, &whole);
        assert_replays(&buffer, &merged);
    }
}

#[test]
fn shards_with_other_variants_are_refused() {
    let shards = [(1, ["main", "weak"]), (2, ["weak", "main"])]
        .map(|(index, names)| record(checked(&names, 1), retrying(4).shard(index, 2)).0);
    let error = merge(checked(&[], 1), &shards).unwrap_err().to_string();
    assert!(error.contains("the list of variants was"), "{error}");
}

#[test]
fn a_journal_whose_end_lacks_a_variant_is_damaged() {
    let (journal, _) = record(checked(&["main", "weak"], 1), retrying(4));
    let forged = forge(&journal.to_vec(), r#"["main","weak"]"#, r#"["main","weak","same"]"#);
    let error = Recording::from_bytes(&forged).unwrap_err().to_string();
    assert!(error.ends_with("it does not have one result for each variant"), "{error}");
}

#[test]
fn a_reason_from_a_file_cannot_control_the_terminal() {
    for experiment in [fixed(), checked(&VARIANTS, 1)] {
        let written = json(&record(experiment, retrying(4)).1);
        let edited = written.replace(r#""reason": ""#, r#""reason": "\u001b[2J"#);
        let read: Run = artifact::read(edited.as_bytes()).unwrap();
        assert!(read.result.reason().starts_with(r"\u{1b}[2J"), "{}", read.result.reason());
        assert!(!read.to_string().contains('\x1b'));
    }
}
