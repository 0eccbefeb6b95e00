//! Items built from facts, metrics, publications and outcomes.

use std::sync::Arc;

use trialrun_core::{
    AttemptStatus, Decision, Error, ItemStatus, PublicationStatus,
    internal::{BuildItem, Fact, MetricsBuilder, PublicationBuilder},
    record::{
        Attempt, Case, Correlation, Delivery, Failure, FailureCode, Interpretation, Item, Metric,
        MetricValue, Metrics, Outcome, Publication, Published, Rating, Severity, Stage, Timestamp,
        Usage,
    },
    time::millis,
};

pub(crate) fn item(facts: impl IntoIterator<Item = Fact<u8>>) -> Item<(), u8> {
    let mut item = Item::new(Arc::new(Case::new("case", ())), 0, 1);
    facts.into_iter().for_each(|fact| item.record(fact));
    item
}

pub(crate) fn failure(code: FailureCode) -> Failure {
    Failure::new(code, "Oops", "it broke")
}

pub(crate) fn attempt(failure: Option<Failure>, tokens: u64) -> Attempt {
    let mut attempt = Attempt::stored(Timestamp(5), millis(3), failure);
    attempt.usage = (tokens > 0).then(|| Box::new(Usage::tokens(tokens, 0)));
    attempt
}

pub(crate) fn failed(code: FailureCode) -> Fact<u8> {
    Fact::Attempted(attempt(Some(failure(code)), 0), None)
}

pub(crate) fn metrics(names: &[&str]) -> Result<Metrics, trialrun_core::Invalid> {
    names.iter().map(|&name| Metric::new(name, true)).collect::<Vec<_>>().try_into()
}

#[test]
fn an_item_ends_as_its_last_attempt_did_unless_something_else_failed() {
    use FailureCode::*;
    let output = || Fact::Attempted(attempt(None, 0), Some(7));
    let then = |code| Fact::Failed(failure(code));
    let table = [
        (vec![], ItemStatus::Canceled, None),
        (vec![failed(AttemptTimedOut), output()], ItemStatus::Succeeded, None),
        (
            vec![failed(TaskCanceled), failed(ExecutionFailed)],
            ItemStatus::ExecutionFailed,
            Some(ExecutionFailed),
        ),
        (vec![failed(AttemptTimedOut)], ItemStatus::TimedOut, Some(AttemptTimedOut)),
        (vec![failed(TaskCanceled)], ItemStatus::Canceled, Some(TaskCanceled)),
        (
            vec![failed(AttemptTimedOut), then(RetryPolicyFailed)],
            ItemStatus::ExecutionFailed,
            Some(RetryPolicyFailed),
        ),
        (
            vec![output(), then(EvaluationFailed)],
            ItemStatus::EvaluationFailed,
            Some(EvaluationFailed),
        ),
        (vec![output(), then(EvaluationFailed), Fact::Reopened], ItemStatus::Succeeded, None),
        (
            vec![then(ItemScopePrerequisiteFailed)],
            ItemStatus::PrerequisiteFailed,
            Some(ItemScopePrerequisiteFailed),
        ),
    ];
    for (facts, status, code) in table {
        let item = item(facts);
        assert_eq!((item.status(), item.failure().map(Failure::code)), (status, code), "{item:?}");
    }
}

#[test]
fn an_item_gives_back_what_it_was_told() {
    let (mut first, second) =
        (attempt(Some(failure(FailureCode::ExecutionFailed)), 1), attempt(None, 20));
    let mut item = item([
        Fact::Attempted(first.clone(), None),
        Fact::Retrying(millis(9)),
        Fact::Attempted(second.clone(), Some(7)),
        Fact::Spent(Usage::tokens(300, 4)),
        Fact::Spent(Usage::tokens(4000, 0)),
        Fact::Evaluated(metrics(&["b", "a"]).unwrap()),
    ]);
    first.retry_after = Some(millis(9));
    let attempts = [first, second];
    assert_eq!((item.attempts().collect::<Vec<_>>(), item.attempt_count()), (attempts.into(), 2));
    assert_eq!(
        (item.evaluation_usage(), item.usage()),
        (Usage::tokens(4300, 4), Usage::tokens(4321, 4))
    );
    assert_eq!((item.metrics().len(), item.metric("b").map(Metric::name)), (2, Some("b")));
    item.record(Fact::Reopened);
    assert_eq!((item.output(), item.metrics(), item.metric("b")), (Some(&7), &[][..], None));
}

#[test]
fn only_attempts_that_tried_the_system_count() {
    use FailureCode::*;
    let table = [
        (None, AttemptStatus::Succeeded, true, false),
        (Some((ExecutionFailed, "Oops")), AttemptStatus::Failed, true, false),
        (Some((AttemptTimedOut, "Oops")), AttemptStatus::TimedOut, true, false),
        (Some((ExecutionFailed, "trialrun::Throttled")), AttemptStatus::Failed, false, true),
        (Some((ExecutionFailed, "trialrun::Fatal")), AttemptStatus::Failed, false, false),
        (Some((TaskCanceled, "trialrun::Interrupted")), AttemptStatus::Canceled, false, false),
    ];
    for (cause, status, counts, is_throttled) in table {
        let attempt = attempt(cause.map(|(code, name)| Failure::new(code, name, "")), 0);
        assert_eq!(
            (attempt.status(), attempt.counts(), attempt.is_throttled()),
            (status, counts, is_throttled)
        );
    }
}

#[test]
fn each_failure_belongs_to_a_stage() {
    use FailureCode::*;
    let table: [(Stage, &[FailureCode]); 5] = [
        (Stage::Execution, &[ExecutionFailed, AttemptTimedOut, TaskCanceled]),
        (Stage::ItemEvaluation, &[EvaluationFailed]),
        (Stage::RunEvaluation, &[RunEvaluationFailed]),
        (Stage::Policy, &[RetryPolicyFailed, PolicyFailed]),
        (Stage::Publication, &[ItemScopePrerequisiteFailed, ItemScopeFailed, ResultSinkFailed]),
    ];
    for (stage, codes) in table {
        assert!(codes.iter().all(|code| code.stage() == stage), "{stage:?}");
    }
    assert_eq!(failure(PolicyFailed).to_string(), "it broke");
}

#[test]
fn usage_adds_up_and_stays_finite() {
    let part = Usage { replayed: 3, ..Usage::tokens(1, u64::MAX).cost(0.75) };
    let parts = [part, Usage::default().cost(f64::NAN), part, Usage::default().cost(f64::INFINITY)];
    let total = Usage { input_tokens: 2, output_tokens: u64::MAX, cost: 1.5, replayed: 6 };
    assert_eq!(parts.into_iter().sum::<Usage>(), total);
    assert_eq!((Usage::default().is_empty(), part.is_empty()), (true, false));
}

#[test]
fn a_metric_has_a_value_only_of_its_own_kind() {
    let text = MetricValue::Text(Some("yes".into()));
    let table = [
        (Metric::new("m", false), MetricValue::Boolean(Some(false)), Some(false), None),
        (Metric::new("m", true), MetricValue::Boolean(Some(true)), Some(true), None),
        (Metric::new("m", 2.5), MetricValue::Numeric(Some(2.5)), None, Some(2.5)),
        (Metric::new("m", f64::INFINITY), MetricValue::Numeric(Some(f64::INFINITY)), None, None),
        (Metric::new("m", "yes"), text.clone(), None, None),
        (Metric::new("m", String::from("yes")), text, None, None),
    ];
    for (metric, value, boolean, number) in table {
        assert_eq!(
            (metric.value(), metric.as_bool(), metric.as_number()),
            (&value, boolean, number)
        );
    }
}

#[test]
fn a_metric_keeps_its_details() {
    let plain = Metric::new("m", true);
    assert_eq!((plain.reason(), plain.interpretation(), plain.context_count()), (None, None, 0));
    assert!(plain.diagnostics().is_empty() && plain.metadata().is_empty());
    assert_eq!(plain.clone().with_context_count(0), plain);

    let opinion = Interpretation { rating: Rating::Poor, failed: true, reason: None };
    let rich = plain
        .because("why")
        .with_interpretation(opinion.clone())
        .with_diagnostic(Severity::Warning, "look")
        .with_metadata("key", "value")
        .with_context_count(2);
    assert_eq!(
        (rich.reason(), rich.interpretation(), rich.context_count()),
        (Some("why"), Some(&opinion), 2)
    );
    assert_eq!((&*rich.diagnostics()[0].message, &*rich.metadata()["key"]), ("look", "value"));
}

#[test]
fn metrics_are_sorted_and_their_names_checked() {
    let sorted = metrics(&["é", "a2", "_", "a10", "Z"]).unwrap();
    assert_eq!(sorted.iter().map(Metric::name).collect::<Vec<_>>(), ["Z", "_", "a10", "a2", "é"]);
    assert_eq!((sorted.named("a2"), sorted.named("z")), (Some(&sorted[3]), None));
    assert_eq!(metrics(&["a", " "]).unwrap_err().to_string(), "the metric name is blank");
    let repeated = metrics(&["a", "b", "a"]).unwrap_err();
    assert_eq!(repeated.to_string(), r#"the metric name "a" is used twice"#);
}

fn message_of(publication: &Publication) -> Option<(FailureCode, &str)> {
    let Delivery::Failed(failure) = &publication.delivery else { return None };
    Some((failure.code(), failure.message()))
}

#[test]
fn the_first_error_of_a_scope_outranks_what_it_reports() {
    let trace = vec![Correlation::new("host", "trace", "1")];
    let mut builder = PublicationBuilder::of_scope("log".into(), true);
    builder.add_error("activate", &"first".into());
    builder.add_report(Published::Succeeded, trace.clone()).unwrap();
    let second = builder.add_error("dispose", &"second".into());
    assert_eq!(second.message(), r#"scope "log" failed to dispose: second"#);

    let publication = builder.finish();
    let first = (FailureCode::ItemScopeFailed, r#"scope "log" failed to activate: first"#);
    assert_eq!(
        (message_of(&publication), publication.status()),
        (Some(first), PublicationStatus::Failed)
    );
    let item = item([Fact::Published(vec![publication.clone(), publication])]);
    assert_eq!(item.correlations().collect::<Vec<_>>(), [&trace[0]; 2]);
}

#[test]
fn a_sink_is_taken_at_its_word() {
    let table = [
        (Published::Succeeded, PublicationStatus::Succeeded, None),
        (Published::NotAttempted, PublicationStatus::NotRequested, None),
        (Published::Failed("down".into()), PublicationStatus::PartiallyFailed, Some("down")),
    ];
    for (said, status, message) in table {
        let mut builder = PublicationBuilder::of_sink("file".into(), false);
        builder.add_report(said, Vec::new()).unwrap();
        let publication = builder.finish();
        let message = message.map(|text| (FailureCode::ResultSinkFailed, text));
        assert_eq!((publication.status(), message_of(&publication)), (status, message));
    }
    let failure =
        PublicationBuilder::of_sink("file".into(), false).add_error("publish", &"full".into());
    assert_eq!(failure.message(), r#"sink "file" failed to publish: full"#);
}

#[test]
fn a_malformed_report_is_refused_whole() {
    let report = |said, parts: &[[&str; 3]]| {
        let correlations = parts.iter().map(|&[a, b, c]| Correlation::new(a, b, c)).collect();
        let mut builder = PublicationBuilder::of_scope("log".into(), false);
        (builder.add_report(said, correlations).is_ok(), builder.finish().correlations.len())
    };
    assert_eq!(
        report(Published::Succeeded, &[["a", "b", "1"], ["a", "c", "1"], ["d", "b", "1"]]),
        (true, 3)
    );
    assert_eq!(report(Published::Failed(Error::from(" ")), &[["a", "b", "1"]]), (false, 0));
    for second in [["a", "b", "2"], [" ", "c", "1"], ["a", "", "1"], ["a", "c", " "]] {
        assert_eq!(
            report(Published::Succeeded, &[["a", "b", "1"], second]),
            (false, 0),
            "{second:?}"
        );
    }
}

fn outcome() -> Outcome<serde_json::Value, serde_json::Value> {
    serde_json::from_str(include_str!("../verdicts/foundry-artifact.json")).unwrap()
}

#[test]
fn only_required_policies_decide_and_publication_never_does() {
    let mut outcome = outcome();
    outcome.result.policies.truncate(1);
    outcome.result.policies.push(outcome.result.policies[0].clone());
    for (policy, passes) in outcome.result.policies.iter_mut().zip([true, false]) {
        policy.required = passes;
        policy.decision = if passes { Decision::Passed } else { Decision::Failed };
    }
    let mut builder = PublicationBuilder::of_sink("file".into(), true);
    builder.add_error("publish", &"full".into());
    outcome.sinks = vec![builder.finish()];
    assert_eq!(outcome.publication_status(), PublicationStatus::Failed);
    outcome.assert_passed();
}

#[test]
#[should_panic]
fn a_run_with_no_required_policy_has_not_passed() {
    let mut outcome = outcome();
    outcome.result.policies.clear();
    outcome.assert_passed();
}

#[test]
fn usage_survives_the_artifact() {
    let mut written = outcome();
    let case = Arc::new(written.items()[0].case().clone());
    let mut item = Item::new(case, 0, 1);
    item.record(Fact::Attempted(attempt(Some(failure(FailureCode::ExecutionFailed)), 1), None));
    item.record(Fact::Attempted(attempt(None, 20), Some(7.into())));
    written.result.items = vec![item];

    let mut json = serde_json::to_value(&written).unwrap();
    let read: Outcome<serde_json::Value, u8> = serde_json::from_value(json.clone()).unwrap();
    let spent = read.items()[0].attempts().map(|attempt| attempt.usage.unwrap().input_tokens);
    assert_eq!(
        (spent.collect::<Vec<_>>(), read.result.usage()),
        (vec![1, 20], Usage::tokens(21, 0))
    );
    json["extensions"]["usage"][1]["attemptNumber"] = 3.into();
    assert!(serde_json::from_value::<Outcome<serde_json::Value, u8>>(json).is_err());
}

#[test]
fn evaluations_share_their_metrics_only_if_those_are_the_same() {
    let check = |name, value: bool| Metric::new(name, value);
    let table = [
        vec![check("b", true), check("a", false)],
        vec![check("b", false), check("a", true)],
        vec![check("c", true), check("a", false)],
        vec![check("b", true).because("it is so"), check("a", false)],
        vec![check("b", true).with_diagnostic(Severity::Error, "in doubt"), check("a", false)],
        vec![Metric::new("b", 1.0), check("a", false)],
        vec![check("a", false)],
        vec![check("a", false), check("a", false)],
        vec![],
    ];
    let mut builder = MetricsBuilder::default();
    let mut build = |metrics: &Vec<Metric>| {
        builder.metrics.clone_from(metrics);
        builder.finish()
    };
    for metrics in table.iter().chain(&table) {
        assert_eq!(build(metrics), Metrics::try_from(metrics.clone()));
    }
    let [first, second] = [0, 0].map(|row| build(&table[row]).unwrap());
    assert_eq!(first.as_ptr(), second.as_ptr());
}
