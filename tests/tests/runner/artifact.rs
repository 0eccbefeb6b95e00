//! The artifact as a file.

use std::fs;

use serde_json::{Value, json};
use trialrun::{Cases, Experiment, Json, Outcome, Usage, artifact, sim::Sim};

use crate::support::{json, numbers, options};

#[test]
fn typed_and_raw_payloads_are_laid_out_alike_and_as_serde_json_would() {
    let values = [
        json!(null),
        json!([]),
        json!({"a": {}, "b": [1, [2.5, "x\"]\\"], {"c": ": ,"}], "é": true}),
    ];
    let experiment = Experiment::new("test", Cases::numbered("values", values));
    let experiment = experiment.task(async |trial| Ok(trial.case().clone()));
    let outcome = Sim::new(0).run(experiment, options(1)).unwrap();
    let written = json(&outcome);
    assert_eq!(written, serde_json::to_string_pretty(&outcome).unwrap());
    for text in [written.clone(), serde_json::to_string(&outcome).unwrap()] {
        assert_eq!(json(&artifact::read::<Json, Json>(text.as_bytes()).unwrap()), written);
    }
}

#[test]
fn extensions_appear_only_when_there_is_something_in_them_and_read_back() {
    let run = |usage, options| {
        let experiment = numbers(2).task(move |trial| async move {
            trial.report(usage);
            Ok(())
        });
        Sim::new(0).run(experiment, options).unwrap()
    };
    assert!(!json(&run(Usage::default(), options(1))).contains("extensions"));
    let read: Outcome<u32, ()> =
        artifact::read(json(&run(Usage::tokens(3, 4), options(1).seed(5))).as_bytes()).unwrap();
    assert_eq!((read.result.usage(), read.result.seed), (Usage::tokens(6, 8), 5));
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("outcome.json");
    let good = Sim::new(0).run(numbers(1).task(async |_| Ok(1)), options(1)).unwrap();
    artifact::save(&good, &path).unwrap();
    // JSON has no such keys.
    let unwritable = numbers(1).task(async |_| Ok(std::collections::BTreeMap::from([((1, 2), 3)])));
    let error =
        artifact::save(&Sim::new(0).run(unwritable, options(1)).unwrap(), &path).unwrap_err();
    assert!(error.to_string().contains("outcome.json: key must be a string"), "{error}");
    assert_eq!(fs::read_to_string(&path).unwrap(), json(&good));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn an_artifact_that_contradicts_itself_is_refused() {
    let written = json(&Sim::new(0).run(numbers(2).task(async |_| Ok(1)), options(1)).unwrap());
    let table = [
        ("\"schemaVersion\": 4", "\"schemaVersion\": 5", "the schema version is 5, not 4"),
        (
            "notEvaluated",
            "passed",
            "the decision is passed, but the policy results give notEvaluated",
        ),
        ("\"sequence\": 1", "\"sequence\": 0", "item 0 is out of order"),
        ("\"output\": 1,", "", "item 0 succeeded but has no output"),
    ];
    for (old, new, message) in table {
        let error =
            artifact::read::<Value, Value>(written.replace(old, new).as_bytes()).unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
    }
}

#[test]
fn annotations_stay_with_their_attempts_and_a_notice_is_given_once() {
    use trialrun::{Json, Notice, Outcome, Retry, journal};

    let buffer = journal::Buffer::new();
    let experiment = numbers(2).journal(journal::Journal::in_memory(&buffer)).task(async |trial| {
        trial.annotate("reasoning", format!("attempt {}", trial.attempt()));
        trial.run().notice("mind this");
        if trial.attempt() == 1 { Err("again".into()) } else { Ok(7) }
    });
    let options = options(2).retry(Retry::attempts(2));
    let outcome = trialrun::sim::Sim::new(0).run(experiment, options).unwrap();
    assert_eq!(outcome.result.notices, [Notice::Other("mind this".into())]);

    let read: Outcome<Json, Json> =
        serde_json::from_slice(&serde_json::to_vec(&outcome).unwrap()).unwrap();
    let replayed = journal::Recording::from_bytes(&buffer.to_vec()).unwrap().replay().unwrap();
    for item in read.items().iter().chain(replayed.items()) {
        let kept = Vec::from_iter(item.attempts().flat_map(|attempt| attempt.annotations));
        assert_eq!(kept, [1, 2].map(|n| ("reasoning".into(), format!("attempt {n}"))));
    }
}
