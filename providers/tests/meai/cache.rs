use std::{fs, time::Duration};

use tempfile::tempdir;
use trialrun::{
    Case, Cases, Experiment, ItemStatus, Json, Options, Outcome, PublicationStatus, Retry, Usage,
    sim::Sim,
};
use trialrun_providers::{
    chat::{Chat, Message, Reply, Request, ToolCall},
    meai::{Reporting, Reuse},
};

use crate::{files, stand_in};

fn numbered(_: &str, _: u32, call: u32) -> Reply {
    Reply { usage: Some(Usage::tokens(7, 5).cost(1.0)), ..Reply::new(format!("reply {call}")) }
}

/// Three trials of one case, whose ID could not name a folder.
fn run(model: &impl Chat, run_id: &str, request: impl Into<Request>) -> Outcome<(), Reply> {
    let request = request.into();
    let experiment = Experiment::new("cached", Cases::new("one", [Case::new("../a/b", ())]))
        .trials(3)
        .task(async |trial| model.ask(&trial, request.clone()).await);
    Sim::new(1).run(experiment, Options::new(run_id, 1)).unwrap()
}

fn texts(outcome: &Outcome<(), Reply>) -> Vec<&str> {
    outcome.items().iter().map(|item| item.output().unwrap().text()).collect()
}

#[test]
fn trials_differ_and_then_replay_for_nothing() {
    let (root, model) = (tempdir().unwrap(), stand_in(numbered));
    let cached = Reporting::new(root.path()).reuse(Reuse::AcrossRuns).chat(&model);
    let (first, second) = (run(&cached, "first", "?"), run(&cached, "second", "?"));
    assert_eq!(texts(&first), ["reply 1", "reply 2", "reply 3"]);
    assert_eq!((texts(&second), model.calls()), (texts(&first), 3));
    assert_eq!(first.result.usage(), Usage::tokens(21, 15).cost(3.0));
    assert_eq!(second.result.usage(), Usage { replayed: 3, ..Usage::default() });
    assert!(second.items().iter().all(|item| item.output().unwrap().replayed));
    assert_eq!(files(&root.path().join("cache")).len(), 6);
    assert_eq!(files(root.path()).len(), 6);
}

#[test]
fn each_mode_replays_what_it_says() {
    for (reuse, calls) in
        [(Reuse::default(), [2, 4]), (Reuse::WithinRun, [1, 2]), (Reuse::AcrossRuns, [1, 1])]
    {
        let (root, model) = (tempdir().unwrap(), stand_in(numbered));
        let cached = Reporting::new(root.path()).reuse(reuse).chat(&model);
        let calls_after = ["first", "second"].map(|run_id| {
            let experiment =
                Experiment::new("cached", Cases::numbered("one", [()])).task(async |trial| {
                    cached.ask(&trial, "?").await?;
                    if trial.attempt() == 1 { Err("again".into()) } else { Ok(()) }
                });
            Sim::new(1).run(experiment, Options::new(run_id, 1).retry(Retry::attempts(2))).unwrap();
            model.calls()
        });
        assert_eq!(calls_after, calls, "{reuse:?}");
    }
}

#[test]
fn any_change_to_the_request_is_a_miss() {
    let (root, model) = (tempdir().unwrap(), stand_in(numbered));
    let cached = Reporting::new(root.path()).reuse(Reuse::AcrossRuns).chat(&model);
    let (plain, schema) = (Request::from("?"), Json::new(&true).unwrap());
    let requests = [
        plain.clone(),
        Request::new([Message::system("?")]),
        plain.clone().param("temperature", 0),
        plain.clone().tool("add", "Adds.", schema.clone()),
        plain.schema("sum", schema),
    ];
    for request in requests {
        assert_eq!(run(&cached, "run", request).result.usage().replayed, 0);
    }
}

#[test]
fn a_replayed_reply_is_exactly_the_one_given() {
    let call = |arguments: &str| ToolCall {
        id: "c1".into(),
        name: "add".into(),
        arguments: arguments.into(),
    };
    let message = Message {
        tool_calls: vec![call(r#"{"z": 1.50, "a": 2}"#), call("{broken")],
        refusal: Some("no".into()),
        reasoning: Some("hm".into()),
        ..Message::assistant("é")
    };
    let given = Reply { message, finish_reason: Some("length".into()), ..Reply::default() };
    let root = tempdir().unwrap();
    let cached = Reporting::new(root.path())
        .reuse(Reuse::AcrossRuns)
        .chat(stand_in(|_, _, _| given.clone()));
    run(&cached, "first", "?");
    assert_eq!(
        run(&cached, "second", "?").items()[0].output(),
        Some(&Reply { replayed: true, ..given.clone() })
    );
}

#[test]
fn a_damaged_entry_is_a_miss_and_is_replaced() {
    for (file, damage) in
        [(0, Some("{")), (0, Some(r#"{"messages":[]}"#)), (0, None), (1, Some("")), (1, None)]
    {
        let (root, model) = (tempdir().unwrap(), stand_in(numbered));
        let cached = Reporting::new(root.path()).reuse(Reuse::AcrossRuns).chat(&model);
        run(&cached, "first", "?");
        let path = &files(root.path())[file];
        damage.map_or_else(|| fs::remove_file(path), |text| fs::write(path, text)).unwrap();
        for run_id in ["second", "third"] {
            assert_eq!(texts(&run(&cached, run_id, "?")), ["reply 4", "reply 2", "reply 3"]);
        }
    }
}

#[test]
fn an_expired_entry_is_a_miss() {
    let (root, model) = (tempdir().unwrap(), stand_in(numbered));
    let cached =
        Reporting::new(root.path()).reuse(Reuse::AcrossRuns).lifetime(Duration::ZERO).chat(&model);
    run(&cached, "first", "?");
    assert_eq!(texts(&run(&cached, "second", "?")), ["reply 4", "reply 5", "reply 6"]);
}

#[test]
fn an_empty_reply_is_never_cached() {
    let root = tempdir().unwrap();
    let empty =
        stand_in(|_, _, _| Reply { finish_reason: Some("length".into()), ..Reply::default() });
    let outcome =
        run(&Reporting::new(root.path()).reuse(Reuse::AcrossRuns).chat(empty), "run", "?");
    assert_eq!(outcome.items()[0].status(), ItemStatus::ExecutionFailed);
    assert!(files(root.path()).is_empty());
}

#[test]
fn a_cache_that_cannot_be_written_loses_no_reply() {
    let root = tempdir().unwrap();
    fs::write(root.path().join("cache"), "a file in the way").unwrap();
    let reporting = Reporting::new(root.path()).reuse(Reuse::AcrossRuns);
    let cached = reporting.chat(stand_in(numbered));
    let experiment = Experiment::new("cached", Cases::numbered("one", [()]))
        .task(async |trial| cached.ask(&trial, "?").await)
        .scope(reporting.scope());
    let outcome = Sim::new(1).run(experiment, Options::new("run", 1)).unwrap();
    assert_eq!(texts(&outcome), ["reply 1"]);
    assert_eq!(outcome.publication_status(), PublicationStatus::PartiallyFailed);
}
