use std::time::Duration;

use trialrun_core::{
    Decision::{self, Failed, Inconclusive, Passed},
    internal::Fact,
    measure::{self, Latency, Quantity, Scoring},
    plan::Plan,
    policy::{Mean, SuccessRate},
    record::{Case, Metric, MetricValue, Severity, Usage},
    stats::Tally,
    threshold::{Expect, QualityGate},
};

use crate::runs::{Run, answered, assert_near, letters, measured, scored, tau_bench};

fn rate() -> Quantity {
    SuccessRate::of("m").into()
}

#[test]
fn tau_bench_has_its_published_reliability() {
    let (run, rate) = (tau_bench(), rate());
    let scores = Scoring::new(rate).reliability(&run.items);
    for (k, all, any) in
        [(1, 0.420, 0.420), (2, 0.273, 0.567), (3, 0.220, 0.660), (4, 0.200, 0.720)]
    {
        assert_near(scores.pass_all(k).unwrap(), all, 0.0005);
        assert_near(scores.pass_any(k).unwrap(), any, 0.0005);
    }
}

#[test]
fn a_case_with_too_few_samples_is_never_dropped() {
    let (run, rate) = (Run::of("+++ ++?"), rate());
    let scores = Scoring::new(rate).reliability(&run.items);
    assert_eq!(
        (scores.pass_all(2), scores.pass_all(3), scores.pass_any(3)),
        (Some(1.0), None, None)
    );
    let mean = Scoring::new(Mean::of("m").into());
    assert_eq!(mean.reliability(&Run::of("11").items).pass_all(1), None);
}

#[test]
fn cases_are_sorted_by_how_they_vary() {
    let run = Run::of("++ +? rw +- x+ -t ??");
    let cases = Scoring::new(rate()).reliability(&run.items);
    assert_eq!((cases.always_pass, cases.flaky, cases.always_fail), (3, 2, 1));
}

#[test]
fn retries_hide_no_flakiness_and_rate_limits_add_none() {
    let run = Run::of("+ r r w i - ?");
    let first = Scoring::new(rate()).first_attempt(&run.items);
    assert_eq!((first.tally, first.unknown), (Tally { successes: 3, failures: 3 }, 1));
    let first = Scoring::new(Mean::of("m").into()).first_attempt(&Run::of("3 r").items);
    assert_eq!((first.value(), first.unknown), (Some(3.0), 1));
}

#[test]
fn a_metric_keeps_the_kind_that_it_had_first() {
    let mixed = Run::of("+ 4 x ? -");
    let score = measure::by_metric(&mixed.items)["m"];
    assert_eq!((score.value(), score.unknown), (Some(1.0 / 3.0), 2));
    assert_eq!(Quantity::named(&mixed.items, "m"), Some(rate()));

    let mixed = Run::of("x 4 + 7");
    let score = measure::by_metric(&mixed.items)["m"];
    assert_eq!((score.value(), score.unknown), (Some(5.5), 2));
    assert_eq!(Quantity::named(&mixed.items, "m"), Some(Mean::of("m").into()));
    assert_eq!(Quantity::named(&mixed.items, "other"), None);
}

#[test]
fn success_means_passed_or_else_the_first_boolean() {
    let success = |metrics: [(&str, MetricValue); 2]| {
        let script = measured(metrics.map(|(name, value)| Metric::new(name, value)));
        Quantity::success(&Run::scripted(vec![vec![script]]).items)
    };
    assert_eq!(success([("a", true.into()), ("passed", true.into())]).metric(), Some("passed"));
    assert_eq!(success([("z", true.into()), ("passed", 1.0.into())]).metric(), Some("z"));
    assert_eq!(success([("a", "text".into()), ("b", 1.0.into())]), Quantity::Task);
}

#[test]
fn latency_is_by_nearest_rank() {
    let trials = (1..=201).rev().map(|millis| vec![answered("", millis)]).collect();
    let Latency { p50, p90, p99, max, .. } =
        Latency::of(&Run::scripted(vec![trials]).items).unwrap();
    assert_eq!([p50, p90, p99, max], [101, 181, 199, 201].map(Duration::from_millis));
    assert_eq!(Latency::of(&Run::of("r").items).unwrap().max, Duration::from_millis(100));
    assert_eq!(Latency::of(&Run::of("p").items), None);
}

#[test]
fn the_measures_serve_as_a_run_evaluator() {
    let cases =
        [Case::new("a", 0).tag("easy").tag("easy").tag("all"), Case::new("b", 1).tag("all")];
    let mut scripts = letters("+r-x");
    scripts[0] =
        measured([Metric::new("m", true), Metric::new("n", 2.5), Metric::new("t", "text")]);
    scripts[2].push(Fact::Spent(Usage { replayed: 3, ..Usage::tokens(10, 20).cost(0.5) }));
    let run = Run::planned(Plan::new(cases.into(), 2).unwrap(), scripts);
    let listed = |items| {
        let value = |it: &Metric| it.as_number().map_or("?".into(), |value| value.to_string());
        let pair = |it: &Metric| format!("{}={}", it.name(), value(it));
        Vec::from_iter(measure::metrics(items).iter().map(pair)).join(" ")
    };
    assert_eq!(
        listed(&run.items),
        "trials=4 cases=2 retried_trials=1 unknown_trials=0 always_pass_cases=1 flaky_cases=0 \
         always_fail_cases=1 completion_rate=0.75 success_rate=0.5 first_attempt_success_rate=0.25 \
         success_rate.all=0.5 success_rate.easy=1 rate.m=0.5 mean.n=? pass@1=0.5 pass^1=0.5 \
         pass@2=0.5 pass^2=0.5 latency_p50_ms=100 latency_p90_ms=900 latency_p99_ms=900 \
         latency_max_ms=900 input_tokens=10 output_tokens=20 cost=0.5 replayed_replies=3"
    );
    assert!(listed(&[]).ends_with("always_fail_cases=0"));
    assert_eq!(Scoring::new(rate()).by_tag(&run.items)["easy"].tally.samples(), 2);
}

fn held(run: &Run, metric: &str, expect: Expect) -> Decision {
    let gate = QualityGate::new().if_present(metric, expect);
    gate.evaluate(&measure::metrics(&run.items)).unwrap().decision
}

#[test]
fn no_threshold_is_met_by_the_scored_trials_alone() {
    for (trials, metric, expected) in [
        ("++", "success_rate", Passed),
        ("+?", "success_rate", Inconclusive),
        ("??", "success_rate", Inconclusive),
        ("??", "pass^2", Inconclusive),
        ("++ +?", "pass^2", Inconclusive),
        ("+?", "rate.m", Inconclusive),
        ("+x", "rate.m", Failed),
        ("55", "mean.m", Passed),
        ("5x", "mean.m", Inconclusive),
        ("+?", "completion_rate", Passed),
        ("+p", "completion_rate", Inconclusive),
    ] {
        let decision = held(&Run::of(trials), metric, Expect::AtLeast(0.9));
        assert_eq!(decision, expected, "{trials} {metric}");
    }
    let undecided = Run::scripted(vec![vec![scored(MetricValue::Boolean(None))]]);
    assert_eq!(held(&undecided, "success_rate", Expect::AtLeast(0.9)), Inconclusive);
    assert_eq!(held(&undecided, "rate.m", Expect::AtLeast(0.9)), Inconclusive);
    let unmeasured = Run::scripted(vec![vec![scored(f64::NAN)]]);
    assert_eq!(held(&unmeasured, "mean.m", Expect::AtLeast(0.9)), Inconclusive);
    assert_eq!(held(&Run::of("+ ?"), "always_fail_cases", Expect::AtMost(0.0)), Inconclusive);
}

#[test]
fn a_metric_that_only_says_its_evaluator_erred_is_no_success() {
    let erred = Metric::new("m", MetricValue::None).with_diagnostic(Severity::Error, "down");
    for other in [erred.clone(), Metric::new("m", 0.5)] {
        let run = Run::scripted(vec![vec![measured([erred.clone()]), measured([other])]]);
        assert_eq!(held(&run, "success_rate", Expect::AtLeast(0.4)), Inconclusive);
    }
}

#[test]
fn rounding_fails_no_threshold() {
    let paid = vec![answered("", 1), Fact::Spent(Usage::default().cost(0.1))];
    assert_eq!(held(&Run::scripted(vec![vec![paid; 3]]), "cost", Expect::AtMost(0.3)), Passed);
    for before in 0..=90 {
        let cases = "+ ".repeat(before) + &"- ".repeat(10) + &"+ ".repeat(90 - before);
        assert_eq!(held(&Run::of(&cases), "pass^1", Expect::AtLeast(0.9)), Passed, "{before}");
    }
    assert_eq!(held(&Run::of("+--"), "success_rate", Expect::AtLeast(1.0 / 3.0)), Passed);
}

#[test]
fn a_figure_that_leaves_trials_out_has_no_value_and_says_how_many() {
    let plan = crate::runs::plan([2]);
    let tagged = trialrun_core::record::Case::clone(&plan.cases()[0]).tag("slow");
    let plan = trialrun_core::plan::Plan::new(vec![tagged], 1).unwrap();
    let run = Run::planned(plan, crate::runs::letters("n?"));
    let metrics = trialrun_core::measure::metrics(&run.items);
    let of_tag = metrics.iter().find(|metric| metric.name() == "success_rate.slow").unwrap();
    assert_eq!((of_tag.as_number(), of_tag.reason()), (None, Some("1 trial could not be scored")));
}
