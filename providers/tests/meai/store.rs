use std::{fs, path::Path, sync::Mutex};

use serde_json::{Value, json};
use tempfile::tempdir;
use trialrun::{
    Case, Cases, Decision, Error, Evaluator, Experiment, Interpretation, Item, Metric, MetricValue,
    Options, PublicationStatus, Rating, Retry, RunError, Severity, SuccessRate, Trial, Usage,
    seconds, sim::Sim,
};
use trialrun_providers::{
    chat::{Chat, Message, Reply, ToolCall},
    meai::{Conversation, Reporting, Reuse},
};

use crate::{files, stand_in};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/meai/sample");

fn read(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The viewer's rule.
fn shows_as_failed(metrics: &[Metric]) -> bool {
    metrics.iter().any(|metric| {
        metric.interpretation().is_some_and(|it| it.failed)
            || metric.diagnostics().iter().any(|it| it.severity == Severity::Error)
    })
}

#[test]
fn microsofts_store_is_read_and_reported_unchanged() {
    let sample = Reporting::new(SAMPLE);
    let results = sample.results().unwrap();
    let refused = results
        .iter()
        .find(|it| it.execution == "run-2" && it.reply.text() == "I cannot help.")
        .unwrap();
    assert_eq!((results.len(), &*refused.scenario, &*refused.iteration), (8, "refund", "2"));
    assert_eq!((&refused.tags, &refused.replayed), (&vec!["billing".into()], &vec![true]));
    assert_eq!(refused.metrics, sample_metrics(&refused.reply));

    let folder = tempdir().unwrap();
    sample.write_report(folder.path().join("report.json")).unwrap();
    let report = read(folder.path().join("report.json"));
    let reported = report["scenarioRunResults"].as_array().unwrap();
    assert!(reported.len() == 8 && report["createdAt"].as_str().unwrap().ends_with('Z'));
    assert!(
        files(&Path::new(SAMPLE).join("results")).iter().all(|file| reported.contains(&read(file)))
    );
}

fn sample_metrics(reply: &Reply) -> Vec<Metric> {
    let done = reply.text().starts_with("Done");
    let (reason, score, rating, why, verdict) = match done {
        true => ("The request was carried out.", 4.5, Rating::Good, None, "accept"),
        false => (
            "The request was refused.",
            1.0,
            Rating::Unacceptable,
            Some("Below 3.".into()),
            "reject",
        ),
    };
    vec![
        Metric::new("passed", done).because(reason),
        Metric::new("score", score)
            .with_interpretation(Interpretation { rating, failed: !done, reason: why })
            .with_metadata("scale", "1-5"),
        Metric::new("unscored", MetricValue::Numeric(None))
            .with_diagnostic(Severity::Warning, "No reference answer."),
        Metric::new("verdict", verdict),
    ]
}

/// `json` with the values that no two runs share reduced to their kind, and numbers as floats.
fn steady(json: &Value) -> Value {
    let field = |(key, value): (&String, &Value)| {
        let steady = match (key.as_str(), value.as_str()) {
            ("creationTime" | "creation" | "expiration", Some(time)) => json!(time.ends_with('Z')),
            ("cacheKey", Some(key)) => json!([key.len(), key == key.to_uppercase()]),
            ("latency", _) => json!(value.is_number()),
            _ => steady(value),
        };
        (key.clone(), steady)
    };
    match json {
        Value::Object(fields) => fields.iter().map(field).collect(),
        Value::Array(items) => items.iter().map(steady).collect(),
        Value::Number(number) => json!(number.as_f64()),
        other => other.clone(),
    }
}

#[test]
fn the_same_run_gives_the_same_files() {
    let (refund, greeting) = ("Refund an eligible order", "Say \"héllo\" <briefly>");
    let model = stand_in(|case, trial, call| Reply {
        id: Some(format!("resp-{call}")),
        model: Some("fake-model".into()),
        finish_reason: Some("stop".into()),
        usage: Some(Usage::tokens(7, 5)),
        ..Reply::new(match (case, trial) {
            ("refund", 1) => format!("Done: {refund}"),
            ("refund", _) => "I cannot help.".into(),
            _ => format!("Done: {greeting}"),
        })
    });
    let root = tempdir().unwrap();
    let reporting = Reporting::new(root.path()).reuse(Reuse::AcrossRuns);
    let model = reporting.chat(model);
    for run_id in ["run-1", "run-2"] {
        let cases = [Case::new("refund", refund).tag("billing"), Case::new("greeting", greeting)];
        let experiment = Experiment::new("sample", Cases::new("sample", cases))
            .trials(2)
            .task(async |trial| model.ask(&trial, *trial.case()).await)
            .evaluate(async |_, reply| Ok(sample_metrics(&reply)))
            .scope(reporting.scope_with(|item: &Item<&str, Reply>| {
                Ok(Conversation {
                    messages: vec![Message::user(item.case().value)],
                    reply: item.output().cloned(),
                })
            }));
        let outcome = Sim::new(1).run(experiment, Options::new(run_id, 1)).unwrap();
        let found: Vec<_> = outcome.items()[1].correlations().map(|it| it.value.as_str()).collect();
        assert_eq!(found, [run_id, "refund", "2"]);
    }

    let theirs = files(&Path::new(SAMPLE).join("results"));
    assert_eq!(files(&root.path().join("results")).len(), theirs.len());
    for path in theirs {
        let ours = root.path().join(path.strip_prefix(SAMPLE).unwrap());
        let mut expected = read(&path);
        let passed = &mut expected["evaluationResult"]["metrics"]["passed"];
        if passed["value"] == false {
            passed["interpretation"] = json!({ "rating": "unacceptable", "failed": true });
        }
        // Replies are numbered in launch order, which is no part of the format.
        expected["modelResponse"]["responseId"] = read(&ours)["modelResponse"]["responseId"].take();
        assert_eq!(steady(&read(&ours)), steady(&expected));

        let text = fs::read_to_string(ours).unwrap();
        assert!(text.rsplit("\"$type\"").skip(1).all(|before| before.trim_end().ends_with('{')));
    }
    for path in files(&root.path().join("cache/refund/1")) {
        let mut expected = read(Path::new(SAMPLE).join(path.file_name().unwrap()));
        if let Some(id) = expected.get_mut("responseId") {
            *id = read(&path)["responseId"].take();
        }
        assert_eq!(steady(&read(&path)), steady(&expected));
    }
}

#[test]
fn each_kind_of_content_is_written_as_microsofts_reader_takes_it() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(49), "}".repeat(49));
    let given = [r#"{"a":2}"#, "[2]", "{broken", &deep];
    let calls =
        given.map(|it| ToolCall { id: "c1".into(), name: "add".into(), arguments: it.into() });
    let asking = Message {
        tool_calls: calls.to_vec(),
        reasoning: Some("hm".into()),
        refusal: Some("no".into()),
        ..Message::assistant("wait")
    };
    let messages = vec![asking, Message::tool(&calls[0], "4")];
    let reply = Some(Reply { finish_reason: Some(" ".into()), ..Reply::new("4") });
    let root = tempdir().unwrap();
    let scope = Reporting::new(root.path())
        .scope_with(move |_| Ok(Conversation { messages: messages.clone(), reply: reply.clone() }));
    let experiment = Experiment::new("tools", Cases::numbered("one", [()])).task(async |_| Ok(()));
    Sim::new(1).run(experiment.scope(scope), Options::new("run", 1)).unwrap();

    let mut calls = given.map(|raw| {
        json!({
            "$type": "functionCall", "name": "add", "informationalOnly": false, "callId": "c1",
            "additionalProperties": { "rawArguments": raw },
        })
    });
    calls[0]["arguments"] = json!({ "a": 2 });
    let text = |kind, text| json!({ "$type": kind, "text": text });
    let mut asking = vec![text("reasoning", "hm"), text("text", "wait")];
    asking.extend(calls);
    asking.push(json!({ "$type": "error", "message": "no", "errorCode": "Refusal" }));
    let result = json!({ "$type": "functionResult", "result": "4", "callId": "c1" });
    let file = read(&files(root.path())[0]);
    assert_eq!(
        file["messages"],
        json!([{ "role": "assistant", "contents": asking }, { "role": "tool", "contents": [result] }])
    );
    let answer = json!({ "role": "assistant", "contents": [text("text", "4")] });
    assert_eq!(file["modelResponse"], json!({ "messages": [answer] }));
}

struct Broken;

impl Evaluator<&'static str, ()> for Broken {
    async fn evaluate(
        &self,
        trial: Trial<&str>,
        _: &(),
        _: &Item<&str, ()>,
    ) -> Result<Vec<Metric>, Error> {
        if *trial.case() == "broken judge" { Err("no answer".into()) } else { Ok(Vec::new()) }
    }
}

#[test]
fn only_a_trial_that_passed_shows_as_passed() {
    let root = tempdir().unwrap();
    let reporting = Reporting::new(root.path());
    let cases = ["right", "wrong", "crash", "unknown", "nan", "broken check", "broken judge"];
    let experiment = Experiment::new("honest", Cases::numbered("cases", cases))
        .task(async |trial| if *trial.case() == "crash" { Err("boom".into()) } else { Ok(()) })
        .metric(|&case, ()| match case {
            "unknown" => Metric::new("ok", MetricValue::Boolean(None)),
            "nan" => Metric::new("ok", f64::NAN),
            "broken check" => Metric::new("", true),
            _ => Metric::new("ok", case != "wrong"),
        })
        .evaluator(Reporting::evaluator(&["judge"], Broken))
        .scope(reporting.scope());
    Sim::new(1).run(experiment, Options::new("run", 2)).unwrap();

    let results = reporting.results().unwrap();
    let failed: Vec<_> = results.iter().map(|result| shows_as_failed(&result.metrics)).collect();
    assert_eq!(failed, cases.map(|case| case != "right"));
    assert_eq!(results[2].metrics[0].diagnostics()[0].message, "boom");
    assert_eq!(results[6].metrics[1].as_bool(), Some(true));
}

/// Fails once with its error, and then passes.
struct Once(Mutex<Option<Error>>);

impl Evaluator<(), ()> for Once {
    async fn evaluate(&self, _: Trial<()>, _: &(), _: &Item<(), ()>) -> Result<Vec<Metric>, Error> {
        self.0.lock().unwrap().take().map_or(Ok(vec![Metric::new("judge", true)]), Err)
    }
}

#[test]
fn a_throttled_or_fatal_error_is_not_contained() {
    let run = |error| {
        let experiment = Experiment::new("limited", Cases::numbered("one", [()]))
            .task(async |_| Ok(()))
            .evaluator(Reporting::evaluator(&["judge"], Once(Mutex::new(Some(error)))));
        Sim::new(1).run(experiment, Options::new("run", 1))
    };
    let outcome = run(Error::throttled(seconds(2), "429")).unwrap();
    assert_eq!(outcome.items()[0].metrics()[0].as_bool(), Some(true));
    assert!(matches!(run(Error::fatal("401")), Err(RunError::Fatal { .. })));
}

#[test]
fn one_result_holds_the_calls_of_every_attempt() {
    let root = tempdir().unwrap();
    let reporting = Reporting::new(root.path()).reuse(Reuse::WithinRun);
    let model = reporting.chat(stand_in(|_, _, _| Reply::new("4")));
    let experiment = Experiment::new("retried", Cases::numbered("one", ["2+2?"]))
        .task(async |trial| {
            let reply = model.ask(&trial, *trial.case()).await?;
            if trial.attempt() < 3 { Err("again".into()) } else { Ok(reply.text().to_owned()) }
        })
        .scope(reporting.scope());
    Sim::new(1).run(experiment, Options::new("run", 1).retry(Retry::attempts(3))).unwrap();
    let [result] = &reporting.results().unwrap()[..] else { panic!("not one result") };
    assert_eq!((result.reply.text(), &result.replayed[..]), ("4", &[false, true, true][..]));
}

#[test]
fn a_bad_name_is_refused_before_any_call() {
    let long = "x".repeat(256);
    let bad_cases =
        ["a/b", "..", ".env", "what?", " a", "nul.txt", "FINE", &long].map(|id| ("run", id, id));
    for (run_id, case_id, named) in bad_cases.into_iter().chain([("12:30", "ok", "12:30")]) {
        let (root, model) = (tempdir().unwrap(), stand_in(|_, _, _| Reply::new("4")));
        let experiment = Experiment::new(
            "names",
            Cases::new("two", ["fine", case_id].map(|id| Case::new(id, ()))),
        )
        .task(async |trial| model.ask(&trial, "?").await)
        .scope(Reporting::new(root.path()).scope());
        let stop = Sim::new(1).run(experiment, Options::new(run_id, 1)).unwrap_err();
        assert!(matches!(&stop, RunError::Fatal { cause, .. } if cause.contains(named)), "{stop}");
        assert_eq!((model.calls(), files(root.path()).len()), (0, 0));
    }
}

#[test]
fn a_store_that_cannot_be_written_leaves_the_verdict() {
    let in_the_way = tempfile::NamedTempFile::new().unwrap();
    let experiment = Experiment::new("blocked", Cases::numbered("one", [()]))
        .trials(5)
        .task(async |_| Ok(()))
        .check("ok", |(), ()| true)
        .policy(SuccessRate::of("ok").at_least(0.5))
        .scope(Reporting::new(in_the_way.path()).scope().required(true));
    let outcome = Sim::new(1).run(experiment, Options::new("run", 1)).unwrap();
    assert_eq!(
        (outcome.decision(), outcome.publication_status()),
        (Decision::Passed, PublicationStatus::Failed)
    );
}

#[test]
fn a_damaged_result_is_named() {
    let root = tempdir().unwrap();
    fs::create_dir_all(root.path().join("results/run/case")).unwrap();
    fs::write(root.path().join("results/run/case/1.json"), "{").unwrap();
    let error =
        Reporting::new(root.path()).write_report(root.path().join("report.json")).unwrap_err();
    assert!(error.to_string().contains("1.json"), "{error}");
    assert_eq!(files(root.path()).len(), 1);
}
