use trialrun_core::{
    Decision::{Failed, Inconclusive, Passed},
    internal::{EarlyStop, LaunchOrder},
    policy::{
        Detail, Gate, Mean, Method, Over, PolicyResult, Stopped, SuccessRate, Thresholds, Unknown,
    },
    record::{Metrics, RunEvaluation},
    seed,
    stats::{Requirement, Sequential, Tally},
    threshold::QualityGate,
};

use crate::{
    driver::{ONE_BY_ONE, Schedule, criteria, drive},
    runs::{Policies, Run, assert_near, evidence, gates, letters, plan, play, scored},
};

/// One case, whose trials launch in their own order: `start`, then successes.
pub(crate) fn one_case(budget: u32, start: &str, policies: &Policies) -> Run {
    let start = letters(start);
    let script = |at| start.get(at as usize).cloned().unwrap_or(scored(true));
    drive(plan([budget]), 7, policies, ONE_BY_ONE, script).run
}

pub(crate) fn sequential(rate: f64) -> Gate {
    SuccessRate::of("m").at_least(rate).stop_early()
}

fn decisions(results: &[PolicyResult]) -> Vec<trialrun_core::Decision> {
    results.iter().map(|result| result.decision).collect()
}

#[test]
fn a_run_stops_only_when_its_decision_can_no_longer_change() {
    let fixed = || SuccessRate::of("m").at_least(0.5);
    for (policies, start, decided_at, expected) in [
        (vec![sequential(0.9)], "", Some(55), vec![Passed]),
        (vec![sequential(0.9)], "---", Some(3), vec![Failed]),
        (vec![sequential(0.9).min_samples(70)], "", Some(70), vec![Passed]),
        (vec![sequential(0.5), sequential(0.9)], "", Some(55), vec![Passed, Passed]),
        (vec![sequential(0.9), fixed()], "", None, vec![Passed, Passed]),
        (vec![sequential(0.9), fixed()], "---", Some(3), vec![Failed, Inconclusive]),
        (vec![sequential(0.9), fixed().optional()], "", Some(55), vec![Passed, Inconclusive]),
        (vec![sequential(0.9), sequential(0.5)], "---", Some(3), vec![Failed, Inconclusive]),
        (
            vec![sequential(0.9), sequential(0.99).optional()],
            "",
            Some(55),
            vec![Passed, Inconclusive],
        ),
        // An unknown trial counts against whichever decision is at hand.
        (vec![sequential(0.9)], "+?", Some(78), vec![Passed]),
        (vec![sequential(0.9)], "?-----", Some(4), vec![Failed]),
        (vec![sequential(0.9)], &"?+++".repeat(50), None, vec![Inconclusive]),
        (vec![sequential(0.9).unknown(Unknown::CountAsFailure)], "???", Some(3), vec![Failed]),
    ] {
        let policies = gates(policies);
        let (stopped, results) = one_case(200, start, &policies).decide(&policies);
        let at = |trial| Stopped { planned: 200, ran: trial, decided_at: Some(trial) };
        assert_eq!((stopped, decisions(&results)), (decided_at.map(at), expected), "{start}");
    }
}

#[test]
fn a_mean_stops_early_in_either_direction() {
    let mean = || Mean::of("m").within(1.0..=9.0);
    for (gate, expected) in [
        (mean().at_least(6.0), Passed),
        (mean().at_least(8.5), Failed),
        (mean().at_most(8.5), Passed),
        (mean().at_most(6.0), Failed),
    ] {
        let policies = gates([gate.stop_early()]);
        let run =
            drive(plan([100; 4]), 7, &policies, ONE_BY_ONE, |at| scored(7.0 + f64::from(at % 2)))
                .run;
        let (stopped, results) = run.decide(&policies);
        let interval = evidence(&results[0]).interval.unwrap();
        assert!(
            stopped.unwrap().ran < 60 && (interval.lower..interval.upper).contains(&7.5),
            "{results:?}"
        );
        assert_eq!(results[0].decision, expected);
    }
}

#[test]
fn one_case_with_many_trials_cannot_outweigh_the_rest() {
    let cases = "+".repeat(1000) + &" -".repeat(5);
    for gate in [sequential(0.9), SuccessRate::of("m").at_least(0.9)] {
        let result = Run::of(&cases).judge(gate.clone());
        assert_eq!(result.decision, Inconclusive);
        assert!(result.reason().ends_with("also when every case counts alike, which gives 16.7%"));
        assert_eq!(Run::of(&cases.replace('-', "+")).judge(gate).decision, Passed);
    }
}

#[test]
fn there_is_nothing_to_watch_without_a_required_sequential_gate() {
    for gate in [sequential(0.9).optional(), SuccessRate::of("m").at_least(0.9)] {
        assert!(EarlyStop::new(&criteria(&gates([gate])), &plan([100]), 7, 4).is_none());
    }
    let policies = gates([sequential(0.9), SuccessRate::of("m").at_least(0.9)]);
    assert!(policies[0].sequential().is_some() && policies[1].sequential().is_none());
}

#[test]
fn later_trials_never_change_a_decision() {
    let result = Run::of(&("+".repeat(55) + &"-?".repeat(100))).judge(sequential(0.9).optional());
    let gate = evidence(&result);
    assert_eq!((result.decision, gate.counts.trials(), gate.counts.unknown), (Passed, 55, 0));
    assert_near(gate.interval.unwrap().lower, 0.900726, 1e-6);
}

#[test]
fn a_decision_at_the_last_trial_is_no_early_stop() {
    let policies = gates([sequential(0.9)]);
    assert_eq!(one_case(55, "", &policies).decide(&policies).0, None);
}

#[test]
fn the_last_look_is_exact() {
    // 0.9 to the 36th is the first power below half of 0.05.
    for (trials, expected) in [(35, Inconclusive), (36, Passed)] {
        let result = Run::of(&"+".repeat(trials)).judge(sequential(0.9));
        assert_eq!(result.decision, expected);
        let gate = evidence(&result);
        assert_near(gate.interval.unwrap().lower, 0.025f64.powf(1.0 / trials as f64), 1e-12);
        assert!(
            !gate.partial && matches!(gate.detail, Some(Detail::Sequential { early: false, .. }))
        );
    }
    assert_eq!(Run::of("--").judge(sequential(0.9)).decision, Failed);
    assert_eq!(evidence(&Run::of("").judge(sequential(0.9))).interval, None);
}

#[test]
fn the_evidence_is_traced_at_few_points() {
    let policies = gates([sequential(0.9)]);
    let result = one_case(1000, "+-+-", &policies).decide(&policies).1.remove(0);
    let gate = evidence(&result);
    let Some(Detail::Sequential { budget: 1000, early: true, decisive, steps }) = &gate.detail
    else {
        panic!("{gate:?}")
    };
    let test = Sequential::new(Requirement::at_least(0.9)).unwrap();
    assert_eq!((steps[0].trials, steps[0].tally), (2, Tally { successes: 1, failures: 1 }));
    let (pass, fail) = test.evidence(steps[0].tally);
    assert_near(steps[0].pass, pass, 1e-12);
    assert_near(steps[0].fail, fail, 1e-12);
    let [.., before, last] = steps[..] else { panic!("{steps:?}") };
    assert!(steps.len() <= 64 && before.pass < *decisive && *decisive <= last.pass);
    assert_eq!((last.trials, last.tally), (gate.counts.trials(), gate.counts.tally));
}

#[test]
fn no_result_depends_on_the_schedule() {
    let observed = || SuccessRate::of("m").at_least(0.1).method(Method::Observed);
    let mut policies = gates([
        sequential(0.9),
        sequential(0.6),
        SuccessRate::of("m").at_least(0.1).over(Over::EachCase),
        SuccessRate::of("m").at_least(0.1).over(Over::Cases),
        observed(),
    ]);
    policies.push(Box::new(Thresholds::on("measures", QualityGate::new())));
    let mut first = None;
    for (schedule, concurrency) in (0..60).zip([1, 2, 3, 8, 32, 500].into_iter().cycle()) {
        let time = |at: u32| 1 << (seed::derive(schedule, at.into()) % 10);
        let wins = |at: u32| scored(seed::uniform(3, at.into()) < 0.75);
        let schedule = Schedule { concurrency, time: &time };
        let mut run = drive(plan([100, 10, 90]), 7, &policies, schedule, wins).run;
        run.evaluations
            .push(RunEvaluation { name: "measures".into(), metrics: Ok(Metrics::default()) });
        let (stopped, results) = run.decide(&policies);
        let Stopped { ran, decided_at: Some(at), .. } = stopped.unwrap() else { panic!() };
        assert!(ran <= at + 2 * concurrency && ran as usize == run.items.len());
        assert_eq!(*first.get_or_insert((at, results.clone())), (at, results));
    }
    let (at, results) = first.unwrap();
    assert_eq!(results[0].decision, Failed);
    for result in &results[2..5] {
        let gate = evidence(result);
        assert_eq!(
            (result.decision, gate.counts.trials(), gate.interval),
            (Inconclusive, at, None)
        );
    }
    assert!(matches!(&evidence(&results[2]).detail,
        Some(Detail::EachCase { cases: ..=3, weakest, .. }) if weakest[0].interval.is_none()));
    assert_eq!(results[5].decision, Inconclusive);
}

#[test]
fn a_slow_trial_holds_up_only_what_may_be_wasted() {
    let policies = gates([sequential(0.9).min_samples(30)]);
    let plan = plan([5000]);
    let limit = |concurrency, finished: &dyn Fn(u32) -> Option<bool>| {
        let items =
            Vec::from_iter((0..5000).map(|at| Some(play(&plan, at, scored(finished(at)?)))));
        let mut early = EarlyStop::new(&criteria(&policies), &plan, 7, concurrency).unwrap();
        early.launch_limit(&plan);
        items.iter().flatten().for_each(|item| early.add(item));
        let limit = early.launch_limit(&plan);
        early.next_to_stop().is_none().then_some(limit)
    };
    // Eight trials can be passed over; then comes the overshoot.
    assert_eq!(limit(4, &|_| None), Some(8 + 8));
    // The first trial may yet make the 55th a pass, or with the second make the 30th a failure.
    assert_eq!(limit(4, &|at| (at > 0).then_some(true)), Some(55 + 8));
    assert_eq!(limit(4, &|at| (at > 1).then_some(at > 10)), Some(30 + 8));
    // At the required rate no decision is in sight, and the window is what binds.
    assert_eq!(limit(4, &|at| (at != 5).then_some(at % 10 > 0)), Some(5 + 256));
    assert_eq!(limit(u32::MAX, &|_| None), Some(5000));
    // As on a resume.
    assert_eq!(limit(4, &|_| Some(true)), None);
}

#[test]
fn uneven_durations_do_not_starve_the_slots() {
    let policies = gates([sequential(0.9)]);
    // One trial in fifty takes twenty times as long as the rest.
    let time = |at: u32| if seed::derive(1, at.into()).is_multiple_of(50) { 20 } else { 1 };
    for concurrency in [4, 16] {
        let schedule = Schedule { concurrency, time: &time };
        let driven = drive(plan([2000]), 7, &policies, schedule, |at| scored(at % 10 != 5));
        let ideal = (0..2000).map(time).sum::<u64>() / u64::from(concurrency) + 20;
        assert!(driven.run.items.len() == 2000 && driven.elapsed <= ideal, "{}", driven.elapsed);
    }
}

#[test]
fn the_launch_order_is_a_seeded_fair_shuffle() {
    let order = |seed| Vec::from_iter(LaunchOrder::new(&plan([6, 2, 2]), seed));
    // Journals depend on this order, so it must not change.
    assert_eq!(order(7), [8, 6, 0, 1, 2, 3, 9, 4, 5, 7]);
    assert_ne!(order(7), order(8));
    let mut first_half = order(8)[..5].to_vec();
    first_half.sort_unstable();
    assert_eq!(first_half, [0, 1, 2, 6, 8]);
}

#[test]
fn other_gates_cannot_reuse_a_stopped_sample() {
    let run = one_case(200, "", &gates([sequential(0.9)]));
    let policies = gates([SuccessRate::of("m").at_least(0.5), sequential(0.8), sequential(0.95)]);
    let (stopped, results) = run.decide(&policies);
    assert_eq!(stopped, Some(Stopped { planned: 200, ran: 55, decided_at: None }));
    assert_eq!(decisions(&results), [Inconclusive, Passed, Inconclusive]);
    assert_eq!(
        results[0].reason(),
        r#"55 of 55 trials (100%) passed "m", but the run stopped before this gate could tell"#
    );
    // The last look would have passed 0.945 by now, but it belongs at the end of the plan.
    assert_eq!(run.judge(sequential(0.945)).decision, Inconclusive);
    let interval = evidence(&results[2]).interval.unwrap();
    assert_near(interval.lower, 0.900726, 1e-6);
}
