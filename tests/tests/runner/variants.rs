//! Variants and comparisons, through the whole driver. This file has the set-ups that the tests share,
//! and checks that their verdicts do not depend on the schedule.

mod cost;
mod journals;
mod refusals;

use std::env;

use trialrun::{
    Decision, Error, Experiment, Options, Outcome, Retry, RunError, SuccessRate, Trial,
    compare::Compare,
    journal::{Buffer, Journal, Recording},
    millis,
    sim::{self, Fault, Sim},
};
use trialrun_core::seed;

use crate::support::{Way, json, numbers, options, statuses};

/// Sets how many simulator seeds each set-up runs under. The full count is 1,000.
const SEEDS_VARIABLE: &str = "TRIALRUN_VARIANT_SEEDS";

type Run = Outcome<u32, bool>;

/// Every third case is hard. `same` is as good as `main`, and `weak` and `broken` are worse.
fn passes(trial: &Trial<u32>) -> bool {
    let [easy, hard] = match trial.variant() {
        "strong" => [1.0, 0.95],
        "weak" => [0.5, 0.0],
        "broken" => [0.0, 0.0],
        _ => [0.98, 0.1],
    };
    let draw = seed::uniform(seed::named(trial.seed(), trial.variant()), 0);
    draw < if trial.case().is_multiple_of(3) { hard } else { easy }
}

/// Failures end sooner than successes, and some attempts need a retry.
async fn attempt(trial: Trial<u32>) -> Result<bool, Error> {
    trial.sleep(millis(if passes(&trial) { 10 + trial.seed() % 50 } else { 1 })).await;
    if trial.attempt() == 1 && trial.seed().is_multiple_of(7) {
        return Err("flake".into());
    }
    Ok(passes(&trial))
}

fn retrying(concurrency: u32) -> Options {
    options(concurrency).retry(Retry::attempts(2).after(millis(100)))
}

/// 12 cases, with so many trials of each for each variant.
fn checked(variants: &[&str], trials: u32) -> Experiment<'static, u32, bool> {
    numbers(12).trials(trials).variants(variants.iter().copied()).check("ok", |_, passes| *passes)
}

fn compare() -> Compare {
    Compare::new(SuccessRate::of("ok")).margin(0.15)
}

/// A finished run, with a seed of its own.
fn earlier(run_id: &str, variants: &[&str], trials: u32) -> Run {
    let experiment = checked(variants, trials).task(async |trial| Ok(passes(&trial)));
    Sim::new(0).run(experiment, Options::new(run_id, 1)).unwrap()
}

/// The decision, its reason, and after how many trials each variant stopped.
fn verdict<C, O>(outcome: &Outcome<C, O>) -> (Decision, String, Vec<Option<u32>>) {
    let stops = outcome.parts().iter().map(|it| it.result.stopped?.decided_at);
    (outcome.decision(), outcome.result.reason(), stops.collect())
}

fn open(journal: &Buffer) -> Recording {
    Recording::from_bytes(&journal.to_vec()).unwrap()
}

/// Runs `experiment` under each seed: straight through, or resumed after a stop, or resumed from a
/// journal that was cut off. A resume does not get the `history`. Gives the verdict of them all.
fn same_verdict(
    experiment: impl Fn() -> Experiment<'static, u32, bool>,
    history: Option<&Run>,
) -> (Decision, String, Vec<Option<u32>>) {
    let seeds = env::var(SEEDS_VARIABLE).map_or(12, |count| count.parse().unwrap());
    sim::same_for_all(0..seeds, |sim| {
        let draw = |index, count| seed::derive(sim.seed(), index) % count;
        let run = |sim: &Sim, buffer: &Buffer, history: Option<&Run>, index| {
            sim.inject(|point| Some(Fault::Delay(point.duration_below(millis(40)))));
            let experiment = history.into_iter().fold(experiment(), Experiment::history);
            let experiment = experiment.task(attempt).journal(Journal::in_memory(buffer));
            let concurrency = [1, 2, 3, 8, 16, 40][draw(index, 6) as usize];
            Way { sim, parallel: draw(index + 1, 4) == 0 }.run(experiment, retrying(concurrency))
        };
        let (mut buffer, way) = (Buffer::new(), sim.seed() % 3);
        if way == 1 {
            let mut steps = 0..draw(0, 40);
            sim.inject(move |_| steps.next().is_none().then_some(Fault::Cancel));
        }
        let first = run(sim, &buffer, history, 1);
        match way {
            0 => return verdict(&first.unwrap()),
            1 => assert!(matches!(first, Err(RunError::Canceled { .. }))),
            _ => {
                // A journal that ends before its run began is started afresh, with no history.
                let text = String::from_utf8(buffer.to_vec()).unwrap();
                let start = text.find("{\"entry\"").unwrap();
                let cut = start + draw(0, (text.len() - start) as u64) as usize;
                buffer = text.as_bytes()[..cut].to_vec().into();
            }
        }
        let resumed = run(&Sim::new(sim.seed()), &buffer, None, 3).unwrap();
        assert_eq!(json(&open(&buffer).replay().unwrap()), json(&resumed));
        verdict(&resumed)
    })
}

fn against_main() -> Experiment<'static, u32, bool> {
    checked(&["same", "main", "weak"], 30).compare(compare().baseline("main").stop_early())
}

fn find_the_best() -> Experiment<'static, u32, bool> {
    checked(&["main", "broken", "strong", "weak"], 30).compare(compare().stop_early())
}

#[test]
fn a_baseline_gives_one_verdict_under_any_schedule() {
    let (decision, reason, stops) = same_verdict(against_main, None);
    assert!(decision == Decision::Failed && reason.contains("\"weak\""), "{reason}");
    let [Some(same), Some(main), Some(weak)] = stops[..] else { panic!("{stops:?}") };
    assert!(same != weak && main == same.max(weak), "{stops:?}");
}

#[test]
fn finding_the_best_gives_one_verdict_under_any_schedule() {
    let (decision, reason, stops) = same_verdict(find_the_best, None);
    assert!(
        decision == Decision::Passed && reason.starts_with("\"strong\" is the best"),
        "{reason}"
    );
    let [Some(main), Some(broken), Some(strong), Some(_)] = stops[..] else { panic!("{stops:?}") };
    assert!(broken < main && main == strong, "{stops:?}");
}

#[test]
fn a_recorded_base_gives_one_verdict_under_any_schedule() {
    let table: [(&[_], &[_], _); 3] = [
        (&[], &[], Decision::Passed),
        (&[], &["same", "weak"], Decision::Failed),
        (&["weak", "main"], &["main", "weak"], Decision::Passed),
    ];
    for (of_base, variants, expected) in table {
        let base = earlier("base", of_base, 30);
        let experiment = || checked(variants, 30).compare(compare().stop_early()).against(&base);
        let (decision, reason, stops) = same_verdict(experiment, None);
        assert!(decision == expected && stops.iter().all(Option::is_some), "{reason} {stops:?}");
    }
}

#[test]
fn a_comparison_can_pass_before_every_case_has_run() {
    let many = || numbers(400).check("ok", |_, passes| *passes);
    let base = Sim::new(0).run(many().task(async |_| Ok(true)), Options::new("base", 1)).unwrap();
    let early = || many().variants(["strong"]).compare(compare().stop_early());
    let (decision, reason, stops) = same_verdict(|| early().against(&base), None);
    assert!(decision == Decision::Passed && stops[0].unwrap() < 200, "{reason} {stops:?}");
}

#[test]
fn a_history_gives_one_verdict_under_any_schedule_and_a_resume_keeps_it() {
    let gated =
        || checked(&["main", "weak"], 30).policy(SuccessRate::of("ok").at_least(0.55).stop_early());
    let history = earlier("history", &["weak", "strong", "main", "same", "broken"], 10);
    for experiment in [gated, against_main, find_the_best] {
        let without = verdict(&Sim::new(0).run(experiment().task(attempt), retrying(1)).unwrap());
        let (decision, _, stops) = same_verdict(experiment, Some(&history));
        assert!(decision == without.0 && stops != without.2, "{stops:?} {without:?}");
    }
}

#[test]
fn a_simulation_can_tell_the_variants_apart() {
    let sim = Sim::new(0);
    sim.inject(|point| (point.variant == "weak").then_some(Fault::Hang));
    let experiment = numbers(1).variants(["main", "weak"]).task(async |_| Ok(()));
    let deadlock = sim.block_on(experiment.run(options(2).runtime(sim.clone()))).unwrap_err();
    assert_eq!(deadlock.waiting, ["variant \"weak\" case \"1\" trial 1: attempt 1"]);

    let sim = Sim::new(0);
    sim.inject(|point| point.chance(0.5).then_some(Fault::Panic));
    let experiment = checked(&["main", "same"], 1).task(async |_| Ok(true));
    let outcome = sim.run(experiment, options(2)).unwrap();
    assert_ne!(statuses(&outcome.variants[0]), statuses(&outcome.variants[1]));
}
