//! The stand-in's rules can fail: each refuses a real request with one thing changed.

use trialrun::Options;

use crate::{
    fake::{Fake, Generation::V3, Stored},
    run, sums,
};

#[test]
fn a_request_that_breaks_a_rule_is_refused() {
    let fake = Fake::new(V3, "sums", 1);
    run(sums(&fake), 1, |it| it, Options::new("run", 1));
    let table = [
        ("dataset-items", "limit=100", "limit=101", "page and limit"),
        ("dataset-items", "datasetName=sums", "datasetName=", "dataset name"),
        ("traces", r#""spanId":"#, r#""spanID":"#, "span IDs"),
        ("traces", r#""traceId":""#, r#""traceId":"A"#, "span IDs"),
        ("traces", "root_observation_id", "root", "root ID"),
        ("traces", r#""code":1"#, r#""code":"OK""#, "status code"),
        ("dataset-run-items", r#""runName""#, r#""trial":1,"runName""#, "keys of a link"),
        ("dataset-run-items", "item-1", "item-2", "link"),
        ("ingestion", r#""traceId""#, r#""sessionId":"s","traceId""#, "one target"),
        ("ingestion", r#""traceId""#, r#""metadata":"m","traceId""#, "metadata"),
        ("ingestion", r#""traceId":""#, r#""traceId":"A"#, "trace ID"),
        ("ingestion", r#""value":1}"#, r#""value":true}"#, "value"),
    ];
    for (route, old, new, rule) in table {
        let mut received = fake.server.received().into_iter();
        let mut request = received.find(|it| it.target.contains(route)).unwrap();
        request.target = request.target.replace(old, new);
        request.body = request.body.replace(old, new);
        let mut stored =
            Stored { dataset: "sums".into(), items: vec!["item-1".into()], ..Stored::default() };
        assert_eq!(stored.answer(V3, &request), Err(format!("broken rule: {rule}")));
    }
}

#[test]
#[should_panic = "experiment_decision"]
fn a_score_about_nothing_fails_the_test() {
    let fake = Fake::new(V3, "sums", 1);
    run(sums(&fake), 1, |it| it, Options::new("run", 1));
    let mut stored = fake.stored();
    stored.scores.retain(|_, score| score["name"] == "experiment_decision");
    stored.links.clear();
    drop(stored);
    fake.experiments();
}
