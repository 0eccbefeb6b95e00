use std::time::Duration;

use serde_json::Value;
use trialrun_core::{
    internal::Fact,
    plan::{Plan, Shard},
    policy::{Mean, Method, Over, SuccessRate, Unknown},
    record::{
        Case, Delivery, Failure, FailureCode, Metric, MetricValue, Notice, Outcome, Publication,
        RunEvaluation, Severity, Timestamp, Usage,
    },
    summary::printable,
};

use crate::{
    early_stop::{one_case, sequential},
    runs::{Run, answered, erred, gates, letters, measured, scored, tally, tau_bench},
};

#[track_caller]
pub(crate) fn assert_text(actual: &str, expected: &str) {
    let line = actual.lines().zip(expected.lines()).take_while(|(a, b)| a == b).count() + 1;
    assert!(actual == expected, "line {line} differs in\n<<<\n{actual}>>>");
}

fn rate() -> SuccessRate {
    SuccessRate::of("m")
}

fn pages(outcomes: impl IntoIterator<Item = Outcome<u32, String>>) -> String {
    let page = |outcome: Outcome<_, _>| format!("{}\n", outcome.summary(String::clone));
    Vec::from_iter(outcomes.into_iter().map(page)).join("---\n")
}

#[test]
fn the_summary_leads_with_the_verdict() {
    let several = gates([
        rate().at_least(0.9).confidence(0.9),
        rate().at_least(0.8).over(Over::EachCase).named("each"),
        rate().at_least(0.5).over(Over::Cases).named("cases").optional(),
    ]);
    let early = gates([sequential(0.9)]);
    let both = gates([sequential(0.9), rate().at_least(0.5).named("fixed")]);
    let fixed = gates([rate().at_least(0.5)]);
    let mut overshot = Run::of(&"++ ".repeat(40));
    overshot.items.truncate(79);
    let text = pages([
        tau_bench().outcome(&gates([rate().at_least(0.9)])),
        Run::of(&(tally(30, 0) + " " + &tally(28, 1) + "rrw")).outcome(&several),
        Run::of("+ + x t ? -").outcome(&gates([rate().every_trial()])),
        Run::of("+?").outcome(&gates([rate().every_trial().unknown(Unknown::CountAsFailure)])),
        Run::of("n n n").outcome(&gates([SuccessRate::of_task().every_trial()])),
        Run::of("99 rx 7x 66 55").outcome(&gates([Mean::of("m").within(0.0..=9.0).at_least(6.0)])),
        Run::of("1 28 9").outcome(&gates([Mean::of("m").at_most(4.0).method(Method::Observed)])),
        one_case(1000, "+-", &early).outcome(&early),
        one_case(40, "+-", &early).outcome(&early),
        one_case(200, "", &both).outcome(&both),
        one_case(200, "", &early).outcome(&fixed),
        overshot.outcome(&early),
        Run::of("++ +").outcome(&gates([rate().at_least(0.9).optional()])),
        Run::of("").outcome(&gates([])),
    ]);
    assert_text(&text, include_str!("text/verdicts.txt"));
}

#[test]
fn the_summary_tells_how_the_run_went_and_stays_short() {
    let failure = |message: &str| Failure::new(FailureCode::ResultSinkFailed, "Error", message);
    let publication = |name: &str, required, delivery| Publication {
        name: name.into(),
        required,
        delivery,
        correlations: Vec::new(),
    };
    let crash = |message: &str| vec![erred(FailureCode::ExecutionFailed, "Error", message)];
    let mut scripts = vec![
        crash("first"),
        vec![
            answered(&"line\n\x1b[2J".repeat(100), 61_000),
            Fact::Evaluated(
                vec![
                    Metric::new("a", true).because("fine"),
                    Metric::new("b", false).because("not 18"),
                    Metric::new("m", false),
                ]
                .try_into()
                .unwrap(),
            ),
            Fact::Spent(Usage { replayed: 2, ..Usage::tokens(1200, 0).cost(0.012345) }),
            Fact::Published(vec![publication("trace", false, Delivery::Failed(failure("gone")))]),
        ],
        measured([
            Metric::new("c", 12345.6),
            Metric::new("d", MetricValue::Numeric(None)),
            Metric::new("e", 1.0),
            Metric::new("m", true),
        ]),
        crash(&"very ".repeat(50)),
    ];
    scripts.extend(letters("ccwwcxxxxp"));
    let cases =
        [Case::new("\u{202e}evil\r", 0).trials(2), Case::new("long".repeat(20), 1).trials(2)];
    let cases = cases.into_iter().chain([Case::new("rest", 2).trials(10)]).collect();
    let mut run = Run::planned(Plan::new(cases, 1).unwrap(), scripts);
    run.evaluations.push(RunEvaluation { name: "totals".into(), metrics: Err(failure("no disk")) });
    let mut busy = run.outcome(&gates([rate().at_least(0.9)]));
    busy.sinks.push(publication("file", true, Delivery::Failed(failure("read-only"))));
    busy.result.resumed_at.push(Timestamp(1));
    busy.result.duration = Duration::from_secs(3 * 3600 + 5 * 60 + 7);
    let [longest, total] = [2, 5].map(Duration::from_secs);
    busy.result.notices.push(Notice::Stall { case_id: "a".into(), trial: 1, longest, total });

    let quiet = |delivery, usage| {
        let script = vec![answered("", 1), Fact::Spent(usage)];
        let mut outcome = Run::scripted(vec![vec![script]]).outcome(&gates([]));
        outcome.sinks.push(publication("web", false, delivery));
        outcome.result.shard = Some(Shard { index: 2, count: 3 });
        outcome
    };
    let arrived = quiet(Delivery::Succeeded, Usage::tokens(0, 5));
    let lost = quiet(Delivery::Failed(failure("503")), Usage::default().cost(2.0));
    assert_text(&pages([busy, arrived, lost]), include_str!("text/health.txt"));
}

#[test]
fn the_summary_says_why_a_trial_is_unknown() {
    let unsure = || Metric::new("m", MetricValue::Boolean(None)).because("the judge said maybe");
    let noted = unsure().with_diagnostic(Severity::Warning, "slow");
    for (metric, why) in [
        (Metric::new("other", true), "the metric is missing"),
        (
            Metric::new("m", 0.7).because("fine"),
            "the metric is a number, and a rate needs true or false",
        ),
        (noted.clone(), "the judge said maybe"),
        (noted.with_diagnostic(Severity::Error, "no reply"), "no reply"),
    ] {
        let run = Run::scripted(vec![letters("+"), vec![measured([metric])]]);
        let summary = run.outcome(&gates([rate().every_trial()])).to_string();
        assert!(summary.contains(&format!("such as c1: {why}\n")), "{summary}");
    }
}

#[test]
fn the_summary_says_why_a_mean_cannot_use_a_value() {
    for (metric, why) in [
        (Metric::new("m", true), "not a number, which a mean needs"),
        (Metric::new("m", f64::NAN), "not finite"),
        (Metric::new("m", 2.0), "outside its range"),
    ] {
        let run = Run::scripted(vec![vec![measured([metric.because("fine")])]]);
        let gate = Mean::of("m").within(0.0..=1.0).at_least(0.5);
        let summary = run.outcome(&gates([gate])).to_string();
        assert!(summary.contains(&format!("such as c0: the metric is {why}\n")), "{summary}");
    }
}

#[test]
fn foundrys_artifact_has_a_summary_too() {
    let text = include_str!("foundry-artifact.json");
    let outcome: Outcome<Value, Value> = serde_json::from_str(text).unwrap();
    assert_text(&format!("{outcome}\n"), include_str!("text/foundry.txt"));
}

#[test]
fn a_figure_keeps_to_its_side_of_the_bound() {
    for (value, bound, expected) in [
        (0.123456, 1.0, "0.123"),
        (0.89996, 0.9, "0.89996"),
        (0.900049, 0.9, "0.90005"),
        (1234.56, 1.0, "1235"),
        (-0.0, 1.0, "0"),
        (1.23456e-9, 1.0, "1.23e-9"),
        (-1e300, 1.0, "-1e300"),
    ] {
        let gate = Mean::of("m").at_least(bound).method(Method::Observed);
        let reason = Run::scripted(vec![vec![scored(value)]]).judge(gate).reason();
        assert_eq!(
            reason,
            format!("the mean of \"m\" was {expected} across 1 case; {bound} is required")
        );
    }
    let reason = Run::of("+").judge(rate().at_least(0.07).method(Method::Observed)).reason();
    assert!(reason.ends_with("; 7% is required"), "{reason}");
}

#[test]
fn untrusted_text_is_escaped_and_cut() {
    for (text, width, expected) in [
        ("é \"\\ 漢", 6, "é \"\\ 漢"),
        ("abcdefg", 6, "abcde…"),
        ("a\tb\r\n\0\x7f\u{9b}", 80, r"a\tb\r\n\u{0}\u{7f}\u{9b}"),
        ("\u{2028}\u{202e}\u{2066}", 80, r"\u{2028}\u{202e}\u{2066}"),
        ("\x1b\x1b", 8, r"\u{1b}\…"),
        ("ab", 1, "…"),
        ("a", 0, ""),
        ("ab", 0, ""),
        ("", 5, ""),
    ] {
        assert_eq!(printable(text, width).to_string(), expected);
    }
}

#[test]
#[should_panic = "NO VERDICT: no policy is required."]
fn only_a_pass_satisfies_assert_passed() {
    Run::of("+").outcome(&gates([rate().every_trial()])).assert_passed();
    Run::of("+").outcome(&gates([])).assert_passed();
}

#[test]
fn a_missing_metric_has_no_rate_at_the_first_attempt() {
    let gate = SuccessRate::of("mistyped").every_trial();
    let summary = Run::of("r +").outcome(&gates([gate])).to_string();
    assert!(summary.contains("1 trial needed a retry\n"), "{summary}");
}

#[test]
fn the_reason_is_that_of_a_required_gate_that_decided_as_the_run_did() {
    let observed = |rate, name| {
        let gate = trialrun_core::policy::SuccessRate::of("m").at_least(rate).named(name);
        gate.method(trialrun_core::policy::Method::Observed)
    };
    let policies =
        [observed(0.1, "met"), observed(0.8, "aside").optional(), observed(0.9, "missed")];
    let result = Run::of("++--").outcome(&gates(policies)).result;
    assert_eq!(result.reason(), result.policies[2].reason());
}

#[test]
fn an_unknown_sum_of_checks_is_explained_by_the_check_that_could_not_tell() {
    use trialrun_core::{
        measure::{Quantity, Scoring},
        record::{Metric, MetricValue},
    };
    let blank = |name| Metric::new(name, MetricValue::Boolean(None));
    let run = Run::scripted(vec![vec![crate::runs::measured([
        Metric::new("a", false).because("wrong"),
        blank("b").because("the judge is silent"),
        blank("c"),
        blank("passed"),
    ])]]);
    let reason =
        |metric: &str| Scoring::new(Quantity::Rate { metric: metric.into() }).why(&run.items[0]);
    assert_eq!([reason("passed"), reason("c")], [Some("the judge is silent"), None]);
}
