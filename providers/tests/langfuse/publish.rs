use std::collections::BTreeSet;

use serde_json::{Value, json};
use trialrun::{
    Case, Cases, Experiment, Metric, MetricValue, Options, PublicationStatus, Retry, Severity,
    Usage, minutes,
};
use trialrun_providers::langfuse::{Langfuse, Link};

use crate::{
    clock::fast,
    connect,
    fake::{Fake, Generation::*},
    requests_to, run,
    server::Answer,
    sums,
};

#[test]
fn each_generation_shows_the_experiment_with_its_scores() {
    let version = "2026-01-02T03:04:05.000Z";
    let table = [
        (V3, Link::Auto, "linked run-1", 6),
        (V4Legacy, Link::Always, "linked run-1", 6),
        (V4, Link::Auto, "bd90832dd742f784", 0),
        (Current, Link::Auto, "bd90832dd742f784", 0),
    ];
    for (generation, link, id, links) in table {
        let fake = Fake::new(generation, "sums", 3);
        let dataset = sums(&fake).at(version.parse().unwrap());
        let outcome = run(dataset, 2, |it| it.tag("ci").link(link), Options::new("run-1", 4));
        assert_eq!(outcome.publication_status(), PublicationStatus::Succeeded);
        assert_eq!(
            (requests_to(&fake, "dataset-run-items"), fake.experiments()[id].len()),
            (links, 6)
        );

        let trace = &outcome.items()[5].correlations().next().unwrap().value;
        let stored = fake.stored();
        let root = stored.roots().find(|root| root["traceId"] == **trace).unwrap();
        let expected = json!({
            "environment": "sdk-experiment",
            "trace.name": "doubling", "trace.tags": ["ci"], "trace.metadata.trial": "2",
            "observation.input": r#"{"n":3}"#, "observation.output": "6", "observation.metadata.status": "succeeded",
            "experiment.id": id, "experiment.name": "run-1", "experiment.dataset.id": "ds_1",
            "experiment.item.id": "item-3", "experiment.item.expected_output": "6", "experiment.item.version": version,
            "experiment.item.root_observation_id": root["spanId"],
        });
        assert_eq!(root["attributes"], expected);

        let about = |key: &str, target: &str| {
            let scores = stored.scores.values().filter(|score| score[key] == target);
            scores
                .map(|it| (it["name"].as_str().unwrap(), json!([it["value"], it["comment"]])))
                .collect::<Value>()
        };
        let of_trial = json!({ "correct": [1, null], "size": [6.0, null], "parity": ["even", "it was doubled"] });
        assert_eq!(about("traceId", trace), of_trial);
        assert_eq!(
            about("datasetRunId", id),
            json!({ "count": [6.0, null], "experiment_decision": ["Passed", null] })
        );
        assert_eq!(stored.scores.len(), 20);
    }
}

#[test]
fn an_experiment_id_follows_the_servers_formula() {
    let fake = Fake::new(Current, "sums", 3);
    run(sums(&fake), 1, |it| it, Options::new("nightly \"é\"/1", 1));
    assert!(fake.experiments().contains_key("55e2c5faa794c7d5"));
}

#[test]
fn the_link_call_can_be_forced_or_forbidden() {
    for (generation, link, calls) in [(V4, Link::Always, 3), (V3, Link::Never, 0)] {
        let fake = Fake::new(generation, "sums", 3);
        run(sums(&fake), 1, |it| it.link(link), Options::new("run", 1));
        assert_eq!(
            (requests_to(&fake, "dataset-run-items"), requests_to(&fake, "health")),
            (calls, 0)
        );
    }
}

#[test]
fn each_trial_index_can_be_an_experiment() {
    for generation in [V3, Current] {
        let fake = Fake::new(generation, "sums", 2);
        run(sums(&fake), 3, |it| it.per_trial(true).decision(false), Options::new("run", 4));
        let summary = |roots: &Vec<Value>| {
            (roots[0]["attributes"]["experiment.name"].to_string(), roots.len())
        };
        let found: BTreeSet<_> = fake.experiments().values().map(summary).collect();
        assert_eq!(found, [1, 2, 3].map(|trial| (format!("\"run #{trial}\""), 2)).into());
        assert_eq!(fake.stored().scores.len(), 6 * 3 + 3);
    }
}

#[test]
fn a_trial_is_one_trace_across_its_retries() {
    let fake = Fake::new(Current, "", 0);
    let cases = Cases::new("local", [Case::new("late", 3), Case::new("never", 9).tag("hard")]);
    let experiment = Experiment::new("retries", cases).task(async |trial| {
        trial.report(Usage::tokens(9, 3));
        if trial.attempt() < *trial.case() {
            Err("not yet".into())
        } else {
            Ok("é".repeat(1 << 20))
        }
    });
    let experiment = connect(&fake).publisher().attach(experiment);
    let tokio = tokio::runtime::Runtime::new().unwrap();
    tokio
        .block_on(experiment.run_parallel(Options::new("run", 2).retry(Retry::attempts(3))))
        .unwrap();

    let mut traces = fake.experiments().into_values().next().unwrap();
    traces.sort_by_key(|root| root["attributes"]["experiment.item.id"].to_string());
    let [late, never] = &traces[..] else { panic!("not two traces") };
    assert_eq!((&late["status"]["code"], &never["status"]["code"]), (&json!(1), &json!(2)));
    assert!(
        late["attributes"]["observation.output"]
            .as_str()
            .unwrap()
            .ends_with("é… (cut from 2097152 bytes)")
    );
    assert_eq!(never["attributes"]["observation.status_message"], "not yet");
    assert_eq!(never["attributes"]["trace.tags"], json!(["hard"]));
    assert_eq!(never["attributes"].get("experiment.dataset.id"), None);

    let stored = fake.stored();
    let attempts: Vec<_> =
        stored.spans.iter().filter(|span| span["parentSpanId"] == late["spanId"]).collect();
    assert!(attempts.iter().map(|span| &span["status"]["code"]).eq(&[2, 2, 1]));
    assert_eq!(attempts[0]["attributes"]["observation.usage_details"], r#"{"input":9,"output":3}"#);
}

#[test]
fn a_metric_with_no_sound_value_is_no_score() {
    let fake = Fake::new(Current, "", 0);
    let experiment = Experiment::new("odd", Cases::numbered("one", [()]))
        .task(async |_| Ok(()))
        .evaluate(async |_, ()| {
            Ok(vec![
                Metric::new("nan", f64::NAN),
                Metric::new("unknown", MetricValue::Boolean(None)),
                Metric::new("blank", ""),
                Metric::new("doubted", true).with_diagnostic(Severity::Error, "broken"),
                Metric::new("sound", false),
            ])
        });
    let publisher = connect(&fake).publisher().decision(false).environment("ci").unwrap();
    publisher.attach(experiment).run_blocking(Options::new("run", 1)).unwrap();
    let stored = fake.stored();
    let scores: Value = stored
        .scores
        .values()
        .map(|it| json!([it["name"], it["value"], it["environment"]]))
        .collect();
    assert_eq!(scores, json!([["sound", 0, "ci"]]));
    assert!(Langfuse::disabled().publisher::<()>().environment("Pull Request").is_err());
}

#[test]
fn a_thousand_trials_take_few_requests_and_each_span_goes_once() {
    for generation in [V4, Current] {
        let fake = Fake::new(generation, "sums", 100);
        run(sums(&fake), 10, |it| it, Options::new("run", 16));
        assert!(fake.server.received().len() < 50, "{}", fake.server.received().len());
        assert!(fake.experiments().values().map(Vec::len).eq([1000]));
        assert_eq!(fake.stored().scores.len(), 3002);
    }
}

#[test]
fn traces_arrive_while_a_slow_run_goes_on() {
    let fake = Fake::new(Current, "", 0);
    let experiment =
        Experiment::new("slow", Cases::numbered("one", [()])).trials(1000).task(async |trial| {
            if fake.stored().spans.is_empty() {
                trial.sleep(minutes(1) / 10).await;
            }
            Ok(fake.stored().spans.len())
        });
    let outcome =
        connect(&fake).publisher().attach(experiment).run_blocking(fast("run", 1)).unwrap();
    assert!(outcome.items().iter().any(|item| (1..250).contains(item.output().unwrap())));
    assert_eq!(fake.stored().spans.len(), 1000);
}

#[test]
fn scores_go_one_at_a_time_where_no_batch_is_taken() {
    let fake = Fake::intercepting(V4, "sums", 3, |request, _| {
        request.target.ends_with("ingestion").then(|| Answer::new(404, ""))
    });
    let outcome = run(sums(&fake), 1, |it| it, Options::new("run", 1));
    assert_eq!(
        (outcome.publication_status(), fake.stored().scores.len()),
        (PublicationStatus::Succeeded, 11)
    );
}

#[test]
fn a_disabled_publisher_attempts_nothing() {
    let experiment = Experiment::new("quiet", Cases::numbered("one", [()])).task(async |_| Ok(()));
    let publisher = Langfuse::disabled().publisher().required(true);
    let outcome = publisher.attach(experiment).run_blocking(Options::new("run", 1)).unwrap();
    assert_eq!(outcome.publication_status(), PublicationStatus::NotRequested);
}
