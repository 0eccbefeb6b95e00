use trialrun_core::{
    Decision::Inconclusive,
    policy::{Gate, Mean, Method, Over, Policy, SuccessRate},
};

use crate::runs::{Run, evidence, plan, tally};

fn rate(rate: f64) -> Gate {
    SuccessRate::of("m").at_least(rate)
}

fn cannot_pass(gate: &Gate, trials: &[u32]) -> Option<String> {
    Policy::<u32, String>::cannot_pass(gate, &plan(trials.iter().copied()))
}

#[test]
fn a_warning_comes_exactly_when_perfect_results_would_not_pass() {
    let mean = || Mean::of("m").within(1.0..=9.0);
    let observed = Mean::of("m").at_least(1.0).method(Method::Observed);
    for (gate, perfect, needed, unit) in [
        (rate(0.99), "+", 299, "trials"),
        (rate(0.99).method(Method::Wilson), "+", 268, "trials"),
        (rate(0.9).min_samples(30), "+", 30, "trials"),
        (rate(0.9).stop_early(), "+", 36, "trials"),
        (rate(0.7).over(Over::EachCase), "+", 9, "trials of each case"),
        (rate(0.9).over(Over::Cases), "+ ", 27, "cases"),
        (mean().at_least(8.0), "9 ", 21, "cases"),
        (mean().at_most(3.0), "1 ", 11, "cases"),
        (observed.min_samples(5), "1 ", 5, "cases"),
    ] {
        for size in [needed - 1, needed] {
            let run = Run::of(&perfect.repeat(size));
            let warning = Policy::<u32, String>::cannot_pass(&gate, &run.plan);
            let expected = (size < needed).then(|| {
                format!(
                    "even with perfect results it needs {needed} {unit}, and the plan has {size}"
                )
            });
            assert_eq!(warning, expected);
            assert_eq!(run.judge(gate.clone()).decision == Inconclusive, size < needed, "{gate:?}");
        }
    }
}

#[test]
fn the_smallest_case_limits_a_gate_on_each_case() {
    let warning = cannot_pass(&rate(0.7).over(Over::EachCase), &[100, 6, 100]).unwrap();
    assert!(warning.ends_with("the plan has 6"));
}

#[test]
fn only_an_observed_gate_can_require_perfection() {
    let warning = cannot_pass(&rate(1.0), &[2_000_000_000]).unwrap();
    assert_eq!(warning, "no sample can prove a perfect result; use an observed gate");
    assert_eq!(cannot_pass(&SuccessRate::of("m").every_trial(), &[1]), None);
}

#[test]
fn the_sample_that_is_advised_does_settle_it() {
    let needed = |gate, cases: &str| evidence(&Run::of(cases).judge(gate)).samples_to_settle();
    // n = z² p0 (1 − p0) / (p − p0)²
    let wilson = || rate(0.9).method(Method::Wilson);
    assert_eq!(needed(wilson(), &tally(19, 1)), Some(98));
    assert_eq!(needed(wilson(), &tally(8, 2)), Some(25));
    assert_eq!(needed(rate(0.9), &tally(19, 1)), Some(107));
    let repeated =
        |times| format!("{0}{0} {1}{1} ", "++".repeat(times), "+-".repeat(times)).repeat(5);
    let times = needed(rate(0.7), &repeated(1)).unwrap().div_ceil(40) as usize;
    assert_ne!(Run::of(&repeated(times)).judge(rate(0.7)).decision, Inconclusive);
    assert_eq!(Run::of(&repeated(times / 2)).judge(rate(0.7)).decision, Inconclusive);
    assert_eq!(needed(rate(0.9).min_samples(200), &tally(19, 1)), Some(200));
    assert_eq!(needed(wilson(), &(tally(19, 1) + "?")), None);
    assert_eq!(needed(rate(0.9), &(tally(19, 1) + "??")), None);
    let gate = || rate(0.6).over(Over::Cases);
    let cases = needed(gate(), &"++ +- ".repeat(3)).unwrap() as usize;
    assert_ne!(Run::of(&"++ +- ".repeat(cases.div_ceil(2))).judge(gate()).decision, Inconclusive);
    assert_eq!(Run::of(&"++ +- ".repeat(cases / 2 - 2)).judge(gate()).decision, Inconclusive);
}
