use trialrun_core::{
    Decision::{Failed, Inconclusive, Passed},
    policy::{Policy, Thresholds, Unknown},
    record::{Failure, FailureCode, Metric, MetricValue, RunEvaluation},
    threshold::{
        Expect::{AtLeast, AtMost, Is},
        Kind, QualityGate, Status,
    },
};

use crate::runs::Run;

fn metrics() -> Vec<Metric> {
    let empty = Metric::new("empty", MetricValue::Numeric(None));
    vec![Metric::new("n", 2.0), Metric::new("b", true), Metric::new("inf", f64::INFINITY), empty]
}

#[test]
fn each_metric_is_held_against_its_threshold() {
    for (name, expect, status, message) in [
        ("n", AtLeast(2.0), Status::Passed, "n is 2, as required"),
        ("n", AtLeast(2.5), Status::Failed, "n is 2 but must be at least 2.5"),
        ("n", AtMost(2.0), Status::Passed, "n is 2, as required"),
        ("n", AtMost(1.5), Status::Failed, "n is 2 but must be at most 1.5"),
        ("b", Is(true), Status::Passed, "b is true, as required"),
        ("b", Is(false), Status::Failed, "b is true but must be false"),
        ("n", Is(true), Status::Invalid, "n has no value that can be true"),
        ("b", AtLeast(0.0), Status::Invalid, "b has no value that can be at least 0"),
        ("inf", AtLeast(0.0), Status::Invalid, "inf has no value that can be at least 0"),
        ("empty", AtMost(0.0), Status::Invalid, "empty has no value that can be at most 0"),
        ("N", AtLeast(0.0), Status::Missing, "N was not measured"),
    ] {
        let report = QualityGate::new().require(name, expect).evaluate(&metrics()).unwrap();
        assert_eq!((report.checks[0].status, &*report.checks[0].message), (status, message));
    }
}

#[test]
fn a_check_holds_only_the_values_that_apply() {
    for (name, expect, expected) in [
        ("n", AtMost(3.0), (Kind::NumericMaximum, Some(3.0), None, Some(2.0), None)),
        ("b", Is(false), (Kind::Boolean, None, Some(false), None, Some(true))),
        ("b", AtLeast(1.0), (Kind::NumericMinimum, Some(1.0), None, None, None)),
        ("absent", AtLeast(1.0), (Kind::NumericMinimum, None, None, None, None)),
        ("absent", Is(true), (Kind::Boolean, None, None, None, None)),
    ] {
        let report = QualityGate::new().require(name, expect).evaluate(&metrics()).unwrap();
        let it = &report.checks[0];
        let held = (
            it.kind,
            it.numeric_threshold,
            it.boolean_expected,
            it.numeric_value,
            it.boolean_value,
        );
        assert_eq!(held, expected);
    }
}

#[test]
fn what_is_missing_or_invalid_never_passes_silently() {
    let gate = || QualityGate::new().require("b", Is(true));
    for (gate, default, pessimistic) in [
        (QualityGate::new(), Passed, Passed),
        (gate().if_present("absent", Is(true)), Passed, Passed),
        (gate().require("absent", Is(true)), Inconclusive, Failed),
        (gate().if_present("n", Is(true)), Inconclusive, Failed),
        (gate().require("absent", Is(true)).if_present("b", Is(false)), Failed, Failed),
    ] {
        assert_eq!(gate.evaluate(&metrics()).unwrap().decision, default);
        let gate = gate.unknown(Unknown::CountAsFailure);
        assert_eq!(gate.evaluate(&metrics()).unwrap().decision, pessimistic);
    }
}

#[test]
#[should_panic = "quality gate inconclusive: x was not measured; y was not measured"]
fn assert_panics_unless_the_gate_passes() {
    let gate = QualityGate::new().require("b", Is(true));
    gate.assert(&metrics());
    gate.require("x", Is(true)).require("y", Is(true)).assert(&metrics());
}

#[test]
#[should_panic = "quality gate invalid: the threshold must be finite, not NaN"]
fn assert_panics_on_a_bad_bound() {
    QualityGate::new().require("n", AtMost(f64::NAN)).assert(&metrics());
}

#[test]
fn the_policy_reads_one_run_evaluation() {
    let mut run = Run::of("+");
    let failure = Failure::new(FailureCode::RunEvaluationFailed, "Error", "no disk.");
    run.evaluations = vec![
        RunEvaluation { name: "broken".into(), metrics: Err(failure) },
        RunEvaluation { name: "all".into(), metrics: Ok(metrics().try_into().unwrap()) },
    ];
    let gate = |least| QualityGate::new().if_present("n", AtLeast(least));
    let strict = gate(0.0).unknown(Unknown::CountAsFailure);
    for (evaluation, gate, decision, reason) in [
        ("all", gate(2.0), Passed, "every threshold is met"),
        ("all", gate(3.0), Failed, "n is 2 but must be at least 3"),
        ("broken", gate(0.0), Inconclusive, "run evaluator broken failed: no disk"),
        ("none", strict, Failed, "there is no run evaluator named none"),
    ] {
        let result = run.judge(Thresholds::on(evaluation, gate));
        assert_eq!((result.decision, &*result.reason()), (decision, reason));
        assert_eq!((&*result.name, result.required, result.failure), (evaluation, true, None));
    }
    let result = run.judge(Thresholds::on("all", gate(0.0)).named("other").optional());
    assert_eq!((&*result.name, result.required), ("other", false));
}

#[test]
fn blank_names_are_refused() {
    let gate = QualityGate::new;
    for (policy, what) in [
        (Thresholds::on(" ", gate()), "run evaluator"),
        (Thresholds::on("all", gate()).named(""), "policy"),
        (Thresholds::on("all", gate().require("\t", Is(true))), "metric"),
    ] {
        let refusal = Policy::<(), ()>::validate(&policy).unwrap_err();
        assert_eq!(refusal.to_string(), format!("the {what} name is blank"));
    }
}

#[test]
fn a_bare_reading_fares_as_a_metric_would() {
    use trialrun_core::threshold::{Expect, Reading, Status};
    let table = [
        (Expect::AtMost(1.0), Reading::Number(1.0), Status::Passed),
        (Expect::AtLeast(1.0), Reading::Number(0.5), Status::Failed),
        (Expect::AtLeast(1.0), Reading::Number(f64::INFINITY), Status::Invalid),
        (Expect::AtLeast(1.0), Reading::Boolean(true), Status::Invalid),
        (Expect::Is(false), Reading::Boolean(false), Status::Passed),
        (Expect::Is(false), Reading::Missing, Status::Missing),
    ];
    for (expect, reading, status) in table {
        assert_eq!(expect.status_of(reading), status, "{reading:?} against {expect}");
    }
}
