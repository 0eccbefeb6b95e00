//! Every run here passes, whatever becomes of its publication.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use serde_json::json;
use trialrun::{
    Cases, Experiment, Options, PublicationStatus, Runtime, SuccessRate, millis,
    runtime::{Smol, block_on},
    seconds,
};
use trialrun_providers::langfuse::{Langfuse, Link};

use crate::{
    Input,
    clock::{Fast, fast},
    connect,
    fake::{Fake, Generation, Generation::*, PUBLIC_KEY, SECRET_KEY, TOKEN},
    problem, requests_to, run,
    server::{Answer, Server},
    sums,
};

/// A server that gives `answer` to the first `times` requests to `route`.
fn troubled(generation: Generation, route: &'static str, times: u32, answer: Answer) -> Fake {
    let seen = AtomicU32::new(0);
    Fake::intercepting(generation, "sums", 3, move |request, _| {
        (request.target.ends_with(route) && seen.fetch_add(1, Relaxed) < times)
            .then(|| answer.clone())
    })
}

#[test]
fn what_did_not_arrive_is_reported_through_the_sink() {
    let rejected = json!({ "accepted": 9, "rejected": 2, "errors": [{ "message": "too odd" }] });
    let dropped =
        json!({ "successes": [], "errors": [{ "id": "1", "status": 400, "message": "too odd" }] });
    let login = || Answer::new(200, "<html>login</html>");
    let partial = |count| Answer::new(200, json!({ "partialSuccess": { "rejectedSpans": count } }));
    let table = [
        (Current, "traces", login(), "not JSON: HTTP 200: <html>login"),
        (Current, "scores", login(), "not JSON: HTTP 200: <html>login"),
        (Current, "traces", partial(json!(2)), "2 spans were rejected"),
        (Current, "traces", partial(json!("2")), "2 spans were rejected"),
        (Current, "traces", Answer::new(500, "oops"), "3 traces were not exported"),
        (
            Current,
            "traces",
            Answer::new(429, "").header("retry-after", "86400"),
            "rate limited for another",
        ),
        (Current, "scores", Answer::new(207, rejected), "2 were rejected: HTTP 207: too odd"),
        (V4, "ingestion", Answer::new(207, dropped), "1 were rejected: HTTP 207: too odd"),
        (V3, "dataset-run-items", Answer::new(200, "{}"), "no link for 3 of the trials"),
    ];
    for (generation, route, answer, words) in table {
        let fake = troubled(generation, route, u32::MAX, answer);
        let outcome = run(sums(&fake), 1, |it| it.required(true), fast("run", 1));
        assert!(problem(&outcome).contains(words), "{}", problem(&outcome));
        assert_eq!(outcome.publication_status(), PublicationStatus::Failed);
    }
}

#[test]
fn a_batch_that_failed_during_the_run_goes_again_at_its_end() {
    let fake = troubled(Current, "traces", 2, Answer::HangUp);
    let outcome = run(sums(&fake), 200, |it| it, fast("run", 4));
    assert_eq!(
        (outcome.publication_status(), fake.stored().spans.len()),
        (PublicationStatus::Succeeded, 600)
    );
}

#[test]
fn a_repeated_score_keeps_its_id() {
    let fake = troubled(Current, "scores", 1, Answer::new(502, ""));
    run(sums(&fake), 1, |it| it, fast("run", 1));
    let sent: Vec<_> =
        fake.server.received().into_iter().filter(|it| it.target.ends_with("scores")).collect();
    assert_eq!((sent.len(), &sent[0].body), (2, &sent[1].body));
}

#[test]
fn retry_after_is_honoured_in_full() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let theirs = times.clone();
    let fake = Fake::intercepting(Current, "sums", 3, move |request, _| {
        let mut times = theirs.lock().unwrap();
        request.target.ends_with("scores").then(|| times.push(Fast(Smol::new()).now()))?;
        (times.len() == 1).then(|| Answer::new(429, "").header("retry-after", "60"))
    });
    let outcome = run(sums(&fake), 1, |it| it, fast("run", 1));
    let times = times.lock().unwrap();
    assert!(times[1] - times[0] >= seconds(60));
    assert_eq!(outcome.publication_status(), PublicationStatus::Succeeded);
}

#[test]
fn a_rate_limit_that_never_lifts_is_waited_for_within_one_budget() {
    let busy = Answer::new(429, "").header("retry-after", "120");
    // The budget holds one such wait, so no call is made more than twice.
    for (generation, route, calls) in [(Current, "scores", 1), (V3, "dataset-run-items", 9)] {
        // It covers every write, since one that got through would renew the budget.
        let busy = busy.clone();
        let fake = Fake::intercepting(generation, "sums", 3, move |request, _| {
            (request.method == "POST").then(|| busy.clone())
        });
        let outcome = run(sums(&fake), 3, |it| it, fast("run", 1));
        assert_eq!(outcome.publication_status(), PublicationStatus::PartiallyFailed);
        assert!(outcome.to_string().contains("may take 180s"), "{outcome}");
        assert!(requests_to(&fake, route) <= 2 * calls, "{route}");
    }
}

#[test]
fn a_rate_limit_that_lets_calls_through_loses_none_of_them() {
    let opens_at = Mutex::new(seconds(0));
    let fake = Fake::intercepting(V3, "sums", 3, move |request, _| {
        let (now, mut opens_at) = (Fast(Smol::new()).now(), opens_at.lock().unwrap());
        request.target.ends_with("dataset-run-items").then_some(())?;
        if now < *opens_at {
            return Some(Answer::new(429, "").header("retry-after", "60"));
        }
        *opens_at = now + seconds(60);
        None
    });
    let outcome = run(sums(&fake), 2, |it| it, fast("run", 1));
    assert_eq!(outcome.publication_status(), PublicationStatus::Succeeded, "{outcome}");
}

#[test]
fn a_server_that_hangs_is_not_waited_for_by_every_trial() {
    // It hangs on every write, since one that got through would renew the budget.
    let fake = Fake::intercepting(V3, "sums", 3, |request, _| {
        (request.method == "POST").then_some(Answer::Silence)
    });
    // On the run's clock, that is 100 s.
    let dataset = connect(&fake).timeout(millis(500)).dataset::<Input, u64>("sums");
    // A busy machine can take that long over a read. So the dataset is loaded first, as often as it
    // takes, and the server is not asked for its version: the run itself only writes.
    let cases = loop {
        match block_on(dataset.fetch(&Fast(Smol::new()))) {
            Ok(cases) => break cases,
            Err(error) => assert!(error.message().contains("500ms"), "{error:?}"),
        }
    };
    let experiment = Experiment::new("doubling", cases)
        .trials(20)
        .task(async |trial| Ok(trial.case().input.n * 2))
        .check("correct", |case, output| case.expected == Some(*output))
        .policy(SuccessRate::of("correct").at_least(0.1));
    let publisher = dataset.publisher().link(Link::Always);
    let outcome = publisher.attach(experiment).run_blocking(fast("run", 1)).unwrap();
    outcome.assert_passed();
    let gave_up =
        |line: &str| line.contains("cannot link") && line.contains("180s of waiting are used up");
    assert!(outcome.to_string().lines().any(gave_up), "{outcome}");
}

#[test]
fn a_link_is_repeated_only_after_a_rate_limit() {
    let table = [
        (Answer::new(429, "").header("retry-after", "1"), 4, PublicationStatus::Succeeded),
        (Answer::new(500, ""), 3, PublicationStatus::PartiallyFailed),
        (Answer::HangUp, 3, PublicationStatus::PartiallyFailed),
    ];
    for (answer, calls, status) in table {
        let fake = troubled(V3, "dataset-run-items", 1, answer);
        let outcome = run(sums(&fake), 1, |it| it, fast("run", 1));
        assert_eq!(
            (requests_to(&fake, "dataset-run-items"), outcome.publication_status()),
            (calls, status)
        );
        assert!(fake.experiments().contains_key("linked run"));
        assert_eq!(fake.stored().roots().count(), 3);
    }
}

#[test]
fn a_server_that_hides_its_version_still_gets_the_traces() {
    let fake = troubled(V3, "health", u32::MAX, Answer::new(404, ""));
    let outcome = run(sums(&fake), 1, |it| it, Options::new("run", 3));
    assert_eq!(outcome.publication_status(), PublicationStatus::PartiallyFailed);
    assert_eq!((requests_to(&fake, "health"), fake.stored().spans.len()), (1, 3));
}

#[test]
fn a_request_has_a_timeout() {
    let fake = troubled(Current, "", u32::MAX, Answer::Silence);
    let experiment = Experiment::new("local", Cases::numbered("one", [()])).task(async |_| Ok(()));
    let publisher = connect(&fake).timeout(millis(20)).publisher();
    let outcome = publisher.attach(experiment).run_blocking(fast("run", 1)).unwrap();
    assert!(problem(&outcome).contains("no reply within 20ms"), "{}", problem(&outcome));
}

#[test]
fn keys_follow_no_redirect_and_are_never_shown() {
    let elsewhere = Server::script([Answer::new(200, "{}")]);
    let answers = [
        Answer::new(307, "").header("location", &elsewhere.url()),
        Answer::new(401, format!("{PUBLIC_KEY} {SECRET_KEY} {TOKEN}")),
        Answer::new(401, format!("[{SECRET_KEY:?}]").replace('-', r"\u002d")),
    ];
    for answer in answers {
        let server = Server::script([answer]);
        let langfuse = Langfuse::new(&server.url(), PUBLIC_KEY, SECRET_KEY).unwrap();
        let experiment =
            Experiment::new("local", Cases::numbered("one", [()])).task(async |_| Ok(()));
        let outcome =
            langfuse.publisher().attach(experiment).run_blocking(Options::new("run", 1)).unwrap();
        let shown = format!("{langfuse:?} {}", problem(&outcome));
        let parts = [&PUBLIC_KEY[6..], &SECRET_KEY[6..], "u002d5678", TOKEN];
        assert!(parts.iter().all(|part| !shown.contains(part)), "{shown}");
    }
    assert!(elsewhere.received().is_empty());
}

#[test]
fn a_reply_that_rejects_nothing_is_a_success() {
    for body in ["", r#"{"partialSuccess":{}}"#, r#"{"partialSuccess":{"rejectedSpans":"0"}}"#] {
        let fake = troubled(Current, "traces", u32::MAX, Answer::new(200, body));
        let outcome = run(sums(&fake), 1, |it| it, fast("run", 1));
        assert_eq!(outcome.publication_status(), PublicationStatus::Succeeded);
    }
}
