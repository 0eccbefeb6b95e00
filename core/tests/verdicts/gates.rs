use trialrun_core::{
    Decision::{self, Failed, Inconclusive, Passed},
    Error,
    policy::{
        Counts, Detail, Gate, Kind, Mean, Measured, Method, Over, Policy, SuccessRate, Unknown,
        Verdict,
    },
    record::{FailureCode, Interpretation, Metric, MetricValue, Rating, Severity},
    stats::Tally,
};

use crate::runs::{Run, assert_near, evidence, measured, scored, tally, tau_bench};

fn rate(rate: f64) -> Gate {
    SuccessRate::of("m").at_least(rate)
}

fn mean() -> Mean {
    Mean::of("m").within(1.0..=9.0)
}

fn observed(gate: Gate) -> Gate {
    gate.method(Method::Observed)
}

fn strict(gate: Gate) -> Gate {
    gate.unknown(Unknown::CountAsFailure)
}

fn repeated(case: &str, times: usize) -> String {
    format!("{case} ").repeat(times)
}

#[test]
fn each_gate_decides_and_says_why() {
    let each = |required| rate(required).over(Over::EachCase);
    let table: Vec<(Gate, String)> = vec![
        (rate(0.9), tally(97, 3)),
        (rate(0.9), tally(70, 30)),
        (rate(0.9), tally(92, 8)),
        (rate(0.9), tally(9, 1)),
        (rate(1.0), tally(50, 0)),
        (rate(0.9).confidence(0.999), tally(97, 3)),
        (rate(0.9).min_samples(100), tally(97, 3)),
        (rate(0.9).min_samples(101), tally(97, 3)),
        (rate(0.8), tally(11, 0)),
        (rate(0.8).method(Method::Wilson), tally(11, 0)),
        (rate(0.85), repeated(&tally(10, 0), 18) + &repeated(&tally(0, 10), 2)),
        (rate(0.85), repeated("++", 18) + &repeated("+-", 2)),
        (rate(0.9), tally(99, 0) + "?"),
        (rate(0.9), tally(90, 0) + "??????????"),
        (rate(0.9).method(Method::Wilson), "-----?".into()),
        (rate(0.9), "-----?".into()),
        (strict(rate(0.9)), "-----?".into()),
        (rate(0.9), "nn".into()),
        (rate(0.0), String::new()),
        (rate(0.9).stop_early(), tally(38, 2)),
        (rate(0.8).over(Over::Cases), repeated("++", 20)),
        (rate(0.9).over(Over::Cases), repeated("++", 20)),
        (rate(0.9).over(Over::Cases), repeated("+- +++-", 20)),
        (rate(0.5).over(Over::Cases), tally(100, 0)),
        (rate(0.5).over(Over::Cases).min_samples(21), repeated("++", 20)),
        (each(0.7), repeated(&tally(10, 0), 10)),
        (each(0.7), repeated(&tally(10, 0), 9) + &tally(0, 10)),
        (each(0.9), repeated(&tally(10, 0), 99) + &tally(6, 4)),
        (each(0.9), tally(6, 4)),
        (each(0.1).min_samples(3), "+++ ++".into()),
        (each(0.1), "+++ ?".into()),
        (each(0.1), String::new()),
        (SuccessRate::of("m").every_trial(), "+ + r".into()),
        (SuccessRate::of("m").every_trial(), tally(9999, 1)),
        (SuccessRate::of("m").every_trial(), "+ ?".into()),
        (SuccessRate::of("passed").every_trial(), "x".into()),
        (SuccessRate::of_task().every_trial(), "n - ?".into()),
        (SuccessRate::of_task().every_trial(), "n t".into()),
        (SuccessRate::of_task().every_trial(), "p".into()),
        (observed(rate(0.9)), tally(9, 1)),
        (observed(rate(0.6).over(Over::Cases)), "+++++++ -".into()),
        (observed(each(0.5)), "+- ++ +--".into()),
        (observed(each(0.5)), "+- ++".into()),
        (mean().at_least(6.0), repeated("78 8", 10)),
        (mean().at_least(8.5), repeated("78 8", 10)),
        (mean().at_least(7.0), repeated("78 8x", 10)),
        (mean().at_most(4.0), repeated("2 3", 10)),
        (mean().at_most(4.0), repeated("2 t", 10)),
        (mean().at_least(6.0).over(Over::Trials), "78".repeat(10)),
        (mean().at_least(6.0).over(Over::Trials), "7".into()),
        (mean().at_least(1.0), "5 0".into()),
        (strict(observed(mean().at_least(3.0))), "5 0".into()),
        (observed(mean().at_most(4.0).over(Over::EachCase)), "12 55 33".into()),
        (observed(Mean::of("m").at_least(4.0)), "4 x".into()),
        (strict(observed(Mean::of("m").at_least(4.0))), "4 x".into()),
    ];
    let said = table.into_iter().map(|(gate, cases)| {
        let result = Run::of(&cases).judge(gate);
        format!("{}: {}\n", result.decision, result.reason())
    });
    crate::summary::assert_text(&said.collect::<String>(), include_str!("text/reasons.txt"));
}

#[test]
fn trials_are_counted_by_status() {
    let run = Run::of("+++r-xxtc??pn");
    let counts = Counts {
        statuses: [6, 2, 1, 1, 2, 1],
        attempts: 13,
        tally: Tally { successes: 4, failures: 5 },
        unknown: 4,
    };
    assert_eq!(evidence(&run.judge(rate(0.5))).counts, counts);
    let tally = Tally { successes: 4, failures: 9 };
    assert_eq!(evidence(&run.judge(strict(rate(0.5)))).counts, Counts { tally, ..counts });
}

#[test]
fn only_a_sound_metric_is_a_sample() {
    let marked = |value: MetricValue, failed| {
        let interpretation = Interpretation { rating: Rating::Poor, failed, reason: None };
        Metric::new("m", value).with_interpretation(interpretation)
    };
    let noted =
        |value: MetricValue, severity| Metric::new("m", value).with_diagnostic(severity, "");
    let (boolean, numeric) = (|| observed(rate(1.0)), || observed(mean().at_least(9.0)));
    for (gate, metric, expected) in [
        (boolean(), marked(true.into(), false), Passed),
        (boolean(), marked(true.into(), true), Inconclusive),
        (boolean(), marked(false.into(), true), Failed),
        (boolean(), noted(true.into(), Severity::Warning), Passed),
        (boolean(), noted(false.into(), Severity::Error), Inconclusive),
        (boolean(), Metric::new("m", MetricValue::Boolean(None)), Inconclusive),
        (boolean(), Metric::new("m", 1.0), Inconclusive),
        (boolean(), Metric::new("M", true), Inconclusive),
        (numeric(), Metric::new("m", 9.0), Passed),
        (numeric(), marked(1.0.into(), true), Failed),
        (numeric(), noted(9.0.into(), Severity::Error), Inconclusive),
        (numeric(), Metric::new("m", 9.1), Inconclusive),
        (numeric(), Metric::new("m", f64::NAN), Inconclusive),
        (numeric(), Metric::new("m", true), Inconclusive),
    ] {
        let run = Run::scripted(vec![vec![measured([metric.clone()])]]);
        assert_eq!(run.judge(gate).decision, expected, "{metric:?}");
    }
}

#[test]
fn rounding_does_not_fail_an_observed_mean() {
    for (scores, bound, expected) in [
        ([0.1, 0.7, 0.7], 0.5, Passed),
        ([1e6 + 0.1, 0.7, 0.1], 333_333.633_333_333_36, Passed),
        ([0.1, 0.7, 0.7 - 1e-11], 0.5, Failed),
    ] {
        for over in [Over::Trials, Over::EachCase] {
            let run = Run::scripted(vec![scores.map(scored).into()]);
            let gate = observed(Mean::of("m").at_least(bound).over(over));
            assert_eq!(run.judge(gate).decision, expected, "{scores:?}");
        }
    }
}

#[test]
fn tau_bench_has_its_two_intervals() {
    for (over, lower, upper) in
        [(Over::Trials, 0.364037, 0.478099), (Over::Cases, 0.332241, 0.514855)]
    {
        let interval = evidence(&tau_bench().judge(rate(0.4).over(over).method(Method::Wilson)))
            .interval
            .unwrap();
        assert_near(interval.lower, lower, 1e-6);
        assert_near(interval.upper, upper, 1e-6);
    }
}

#[test]
fn a_gate_on_each_case_lists_the_weakest() {
    let cases = repeated(&tally(30, 0), 9) + "++ - " + &tally(10, 20) + " " + &tally(28, 2);
    let result = Run::of(&cases).judge(rate(0.7).over(Over::EachCase));
    let gate = evidence(&result);
    let Some(Detail::EachCase { cases: 13, passed: 10, failed: 1, weakest }) = &gate.detail else {
        panic!("{gate:?}")
    };
    let ids = Vec::from_iter(weakest.iter().map(|case| &*case.id));
    assert_eq!(ids, ["c11", "c10", "c9", "c12", "c0", "c1", "c2", "c3", "c4", "c5"]);
    assert_eq!((result.decision, gate.samples, gate.estimate), (Failed, 1, Some(1.0 / 3.0)));
    assert_near(weakest[1].interval.unwrap().upper, 1.0 - 0.05 / 13.0, 1e-12);
    // Equality passes here too.
    assert_eq!(Run::of("- -").judge(rate(0.0).over(Over::EachCase)).decision, Passed);
}

#[test]
fn a_gate_is_named_after_its_metric_and_required() {
    let describe = |gate| {
        let result = Run::of("+").judge(gate);
        (result.name, result.required, result.kind)
    };
    assert_eq!(describe(rate(0.9)), ("m".into(), true, Kind::Statistical));
    assert_eq!(describe(rate(0.9).named("n").optional()), ("n".into(), false, Kind::Statistical));
    let task = SuccessRate::of_task().every_trial();
    assert_eq!(describe(task), ("task".into(), true, Kind::Deterministic));
}

#[test]
fn bad_settings_are_refused_by_name() {
    let within = |least, most| Mean::of("m").within(least..=most).at_least(0.0);
    let early = "only a gate over trials that allows for chance can stop early";
    for (gate, message) in [
        (SuccessRate::of(" ").at_least(0.9), "the metric name is blank"),
        (rate(0.9).named(""), "the policy name is blank"),
        (rate(1.1), "the required success rate must be between 0 and 1, not 1.1"),
        (rate(f64::NAN), "the required success rate must be between 0 and 1, not NaN"),
        (rate(0.9).confidence(0.5), "the confidence must be above 0.5 and below 1, not 0.5"),
        (rate(0.9).confidence(1.0), "the confidence must be above 0.5 and below 1, not 1"),
        (rate(0.9).min_samples(0), "the minimum sample count must be at least 1, not 0"),
        (rate(1.0).stop_early(), "stops early must be above 0 and below 1, not 1"),
        (rate(0.0).stop_early(), "stops early must be above 0 and below 1, not 0"),
        (rate(0.9).over(Over::Cases).stop_early(), early),
        (observed(rate(0.9)).stop_early(), early),
        (mean().at_least(2.0).over(Over::Cases).stop_early(), early),
        (mean().at_least(1.0).stop_early(), "must be between the ends of the range, not 1"),
        (mean().at_least(2.0).confidence(95.0), "must be above 0.5 and below 1, not 95"),
        (mean().at_least(2.0).min_samples(0), "must be at least 1, not 0"),
        (
            mean().at_least(9.5),
            "the required mean must be finite and within the metric's range, not 9.5",
        ),
        (observed(Mean::of("m").at_most(f64::INFINITY)), "range, not inf"),
        (
            Mean::of("m").at_least(1.0),
            "needs the range of the metric, unless its method is observed",
        ),
        (mean().at_least(2.0).over(Over::EachCase), "each case must use the observed method"),
        (within(0.0, 0.0), "the end of a range must be above its start, not 0"),
        (within(f64::NEG_INFINITY, 1.0), "must be between -1e100 and 1e100, not -inf"),
        (within(0.0, f64::NAN), "must be between -1e100 and 1e100, not NaN"),
    ] {
        let refusal = Policy::<(), ()>::validate(&gate).unwrap_err().to_string();
        assert!(refusal.ends_with(message), "{refusal}");
        assert_eq!(Run::of("+").judge(gate).failure.unwrap().message(), refusal);
    }
}

struct Custom(Result<Verdict, Error>);

impl Policy<u32, String> for Custom {
    fn name(&self) -> &str {
        "custom"
    }

    fn decide(&self, _: &Measured<'_, u32, String>) -> Result<Verdict, Error> {
        self.0.clone()
    }
}

#[test]
fn a_malformed_verdict_is_a_policy_error() {
    let run = Run::of("+");
    let borrowed = |gate| Ok(Verdict { decision: Passed, evidence: run.judge(gate).evidence });
    for (answer, why) in [
        (Err("no \x1b[2Jdata".into()), r"no \u{1b}[2Jdata"),
        (Ok(Decision::NotEvaluated.into()), "a policy must answer passed, failed or inconclusive"),
        (borrowed(rate(0.0)), "the evidence is not of the kind that the policy declares"),
    ] {
        let result = run.judge(Custom(answer));
        assert_eq!(result.reason(), format!("policy \"custom\" could not decide: {why}"));
        assert_eq!((result.decision, result.evidence), (Inconclusive, None));
        assert_eq!(result.failure.unwrap().code(), FailureCode::PolicyFailed);
    }
    assert_eq!(run.judge(Custom(borrowed(observed(rate(0.0))))).decision, Passed);
    let bare = run.judge(Custom(Ok(Failed.into())));
    assert_eq!((bare.decision, bare.required, bare.kind), (Failed, true, Kind::Deterministic));
    assert_eq!(bare.reason(), "policy \"custom\" decided so, and gave no evidence");
    let custom = Custom(Ok(Failed.into()));
    assert_eq!((custom.validate(), custom.cannot_pass(&run.plan)), (Ok(()), None));
    assert_eq!(custom.sequential(), None);
}

#[test]
fn a_run_that_lacks_part_of_its_plan_is_partial() {
    let Run { plan, seed, items, .. } = &Run::of("+++");
    let is_partial = |items| Measured::new(plan, *seed, items).is_partial();
    assert_eq!([&items[..2], &items[..]].map(is_partial), [true, false]);
}
