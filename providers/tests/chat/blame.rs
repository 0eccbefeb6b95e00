//! Whose fault an error is: the trial's, the server's or the set-up's.

use std::sync::{
    Barrier,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use serde_json::json;
use trialrun::{
    Cases, ErrorKind::*, Experiment, ItemStatus, Options, Outcome, Retry, RunError, Usage, minutes,
    seconds,
};
use trialrun_providers::chat::{Chat, Judge, Message, OpenAi, Request};

use crate::{
    client::{ask, error},
    clock::{Manual, fast},
    judge::PASS,
    model,
    server::{Answer, Server},
};

/// Asks for each of the numbers below `cases`, with one attempt a trial.
fn run(
    model: &OpenAi,
    cases: u32,
    trials: u32,
    options: Options,
) -> Result<Outcome<u32, String>, RunError> {
    Experiment::new("chat", Cases::numbered("numbers", 0..cases))
        .trials(trials)
        .task(async |trial| Ok(model.ask(&trial, trial.case().to_string()).await?.text().into()))
        .run_blocking(options)
}

fn count(outcome: &Outcome<u32, String>, status: ItemStatus) -> usize {
    outcome.items().iter().filter(|item| item.status() == status).count()
}

fn probes(server: &Server) -> usize {
    server.received().iter().filter(|it| it.is_probe()).count()
}

#[test]
fn an_outage_gives_no_sample_wherever_it_starts_and_ends() {
    let statuses = [500, 503, 504].map(|status| Answer::new(status, ""));
    for trouble in statuses.into_iter().chain([Answer::HangUp]) {
        for down in [3..9, 3..10, 8..14] {
            let trouble = trouble.clone();
            let server = Server::new(move |it| match down.contains(&it.number) {
                true => trouble.clone(),
                false => Answer::chat("4"),
            });
            let outcome = run(&model(&server), 10, 1, fast("run", 1)).unwrap();
            assert_eq!(count(&outcome, ItemStatus::Succeeded), 10);
        }
    }
}

#[test]
fn a_refusal_of_every_request_stops_the_run() {
    let in_a_list = json!([{ "error": { "code": 400, "message": "API key not valid" } }]);
    let table = [
        (0, error(400, json!({ "message": "API key not valid" })), "400: API key not valid"),
        (0, Answer::new(400, in_a_list), "400: API key not valid"),
        (5, error(400, json!({ "message": "credit is too low" })), "400: credit is too low"),
    ];
    for (answers, refusal, words) in table {
        let mut script = vec![Answer::chat("4"); answers];
        script.push(refusal);
        let stop = run(&model(&Server::script(script)), 10, 1, fast("run", 2)).unwrap_err();
        assert!(matches!(&stop, RunError::Fatal { cause, .. } if cause.contains(words)), "{stop}");
    }
}

#[test]
fn an_error_that_one_prompt_always_gets_fails_that_case() {
    let blames_a_setting = error(400, json!({ "param": "max_tokens" }));
    for trouble in [Answer::new(502, ""), Answer::new(403, ""), blames_a_setting, Answer::HangUp] {
        let server = Server::new(move |it| match &*it.prompt() {
            "0" => trouble.clone(),
            _ => Answer::chat("4"),
        });
        for (cases, passed) in [(1, 0), (3, 10)] {
            let outcome = run(&model(&server), cases, 5, fast("run", 4)).unwrap();
            let counts = [ItemStatus::Succeeded, ItemStatus::ExecutionFailed];
            assert_eq!(counts.map(|status| count(&outcome, status)), [passed, 5]);
        }
    }
}

#[test]
fn a_prompts_own_errors_are_samples_and_probes_count_only_in_the_usage() {
    let calls = [(); 3].map(|()| AtomicU32::new(0));
    let server = Server::new(move |it| {
        let calls = it.prompt().parse().ok().and_then(|case: usize| calls.get(case));
        match calls.is_some_and(|calls| calls.fetch_add(1, Relaxed) % 10 < 7) {
            true => Answer::new(502, ""),
            false => Answer::chat("4"),
        }
    });
    let outcome = run(&model(&server), 10, 10, fast("run", 8)).unwrap();
    assert_eq!(count(&outcome, ItemStatus::Succeeded), 79);
    assert!(outcome.items().iter().all(|item| item.attempt_count() == 1));
    let answered = 79 + probes(&server) as u64;
    assert_eq!(outcome.result.usage(), Usage::tokens(10 * answered, 5 * answered));
}

#[test]
fn trials_that_fail_together_share_probes() {
    let together = Barrier::new(32);
    let server = Server::new(move |it| {
        if it.is_probe() {
            return Answer::chat("{}");
        }
        together.wait();
        Answer::new(500, "")
    });
    let outcome = run(&model(&server), 32, 1, fast("run", 32)).unwrap();
    assert_eq!(count(&outcome, ItemStatus::ExecutionFailed), 32);
    assert!((1..32).contains(&probes(&server)), "{}", probes(&server));
}

#[test]
fn a_probe_is_short_and_has_the_settings_and_roles_of_its_request() {
    let server = Server::script([Answer::new(400, ""), Answer::chat("{}")]);
    let long = "long ".repeat(1000);
    let request = Request::new([Message::system(&long), Message::user(&long)]).param("top_k", 3);
    assert_eq!(ask(&model(&server), request).unwrap_err().kind(), Permanent);
    let probe = &server.received()[1];
    assert!(probe.body.len() < 300 && probe.json()["top_k"] == 3, "{}", probe.body);
    assert_eq!(probe.json()["messages"][0]["role"], "system");
}

#[test]
fn a_slow_probe_turns_no_error_into_a_timeout() {
    let clock = Manual::default();
    let theirs = clock.clone();
    let server = Server::new(move |it| {
        if !it.is_probe() {
            return Answer::new(400, "too long");
        }
        theirs.advance(minutes(5));
        Answer::chat("{}")
    });
    let options = || Options::new("run", 1).runtime(clock.clone()).timeout(minutes(1));
    let judged = Experiment::new("judged", Cases::numbered("one", [0]))
        .task(async |_| Ok(String::new()))
        .evaluator(Judge::new("polite", "Polite.", model(&server)).attempts(1))
        .run_blocking(options().evaluation_timeout(minutes(3)));
    for outcome in [run(&model(&server), 1, 1, options()).unwrap(), judged.unwrap()] {
        let failure = outcome.items()[0].failure().unwrap();
        assert!(failure.message().contains("too long"), "{failure}");
    }
    assert_eq!(probes(&server), 2);
}

#[test]
fn retry_after_pauses_whatever_the_status() {
    let server = Server::script([Answer::new(402, "").header("retry-after", "2")]);
    assert_eq!(ask(&model(&server), "?").unwrap_err().kind(), Throttled(seconds(2)));
}

/// A server that refuses each request with one of `fields`.
fn refusing(fields: &'static [&str]) -> Server {
    Server::new(move |it| match fields.iter().any(|field| it.json().get(field).is_some()) {
        true => Answer::new(400, "unknown field"),
        false => Answer::chat(PASS),
    })
}

#[test]
fn only_the_refused_fields_that_we_added_are_dropped() {
    for fields in [&["seed"][..], &["response_format"], &["seed", "response_format"]] {
        let server = refusing(fields);
        let outcome = Experiment::new("judged", Cases::numbered("one", [0]))
            .trials(8)
            .task(async |_| Ok(String::new()))
            .evaluator(Judge::new("polite", "Polite.", model(&server)).attempts(1))
            .run_blocking(Options::new("run", 4))
            .unwrap();
        assert_eq!(count(&outcome, ItemStatus::Succeeded), 8);
        assert_eq!(
            outcome.result.notices.iter().filter(|it| it.to_string().contains("refuses")).count(),
            fields.len()
        );
        let last = server.received().pop().unwrap().json();
        for field in ["seed", "response_format"] {
            assert_eq!(last.get(field).is_none(), fields.contains(&field), "{last}");
        }
    }
}

#[test]
fn a_refused_field_that_the_user_set_stops_the_run() {
    let server = refusing(&["seed", "response_format"]);
    let schema = serde_json::from_str("{}").unwrap();
    for request in [Request::from("?").param("seed", 7), Request::from("?").schema("any", schema)] {
        assert_eq!(ask(&model(&server), request).unwrap_err().kind(), Fatal);
    }
}

#[test]
fn spent_credit_stops_the_run_though_a_short_request_would_get_through() {
    let server = Server::new(|it| match it.is_probe() {
        true => Answer::chat("4"),
        false => error(402, json!({ "message": "requires more credits" })),
    });
    let stop = run(&model(&server), 3, 1, fast("run", 1)).unwrap_err();
    assert!(matches!(&stop, RunError::Fatal { cause, .. } if cause.contains("credits")), "{stop}");
}

#[test]
fn a_temporary_refusal_of_the_key_or_the_address_may_be_retried() {
    for status in [401, 404] {
        let server = Server::script([Answer::new(status, ""), Answer::chat("4")]);
        let options = fast("run", 1).retry(Retry::attempts(2));
        assert_eq!(count(&run(&model(&server), 1, 1, options).unwrap(), ItemStatus::Succeeded), 1);
    }
}

#[test]
fn a_passing_refusal_of_the_probe_too_stops_no_run() {
    let [good, bad] = [Answer::chat("4"), Answer::new(403, "")];
    let server = Server::script([good.clone(), bad.clone(), bad, good]);
    assert_eq!(
        count(&run(&model(&server), 3, 1, fast("run", 1)).unwrap(), ItemStatus::Succeeded),
        3
    );
}

#[test]
fn a_servers_random_errors_fail_no_trial_and_hide_no_prompts_own() {
    // Each trial's first requests fail, as do some probes, but never the first after an error.
    for (status, unlucky_errors, probe_period) in [(504, 3, 4), (500, 4, 3), (502, 3, 5)] {
        let (probes, calls) = (AtomicU32::new(0), [(); 4].map(|()| AtomicU32::new(0)));
        let server = Server::new(move |it| {
            let fails = match it.prompt().parse::<usize>() {
                Ok(case) => case == 3 || calls[case].fetch_add(1, Relaxed) < unlucky_errors,
                Err(_) => probes.fetch_add(1, Relaxed) % probe_period == probe_period - 1,
            };
            if fails { Answer::new(status, "") } else { Answer::chat("4") }
        });
        let outcome = run(&model(&server), 4, 1, fast("run", 1).retry(Retry::attempts(3))).unwrap();
        let has_output = Vec::from_iter(outcome.items().iter().map(|it| it.output().is_some()));
        assert_eq!(has_output, [true, true, true, false], "{status}");
    }
}

#[test]
fn a_steady_server_is_probed_at_length_only_once() {
    let server =
        Server::new(|it| if it.is_probe() { Answer::chat("{}") } else { Answer::new(500, "") });
    let outcome = run(&model(&server), 10, 1, fast("run", 1).retry(Retry::attempts(3))).unwrap();
    assert!(outcome.items().iter().all(|item| item.attempt_count() == 3));
    assert!(probes(&server) <= 30 + server.calls(), "{}", probes(&server));
}

#[test]
fn an_overload_gives_no_sample_though_short_probes_are_answered() {
    // By the number of the full request: from the start, for a long time, and every other one.
    let patterns: [fn(u32) -> bool; 3] = [|n| n < 20, |n| (3..40).contains(&n), |n| n % 2 == 1];
    for (status, is_overloaded) in [503, 529].into_iter().flat_map(|it| patterns.map(|p| (it, p))) {
        let calls = AtomicU32::new(0);
        let server = Server::new(move |it| {
            let is_turned_away = !it.is_probe() && is_overloaded(calls.fetch_add(1, Relaxed));
            if is_turned_away { Answer::new(status, "") } else { Answer::chat("4") }
        });
        let outcome = run(&model(&server), 10, 1, fast("run", 1)).unwrap();
        assert_eq!(count(&outcome, ItemStatus::Succeeded), 10);
    }
}

#[test]
fn an_overload_that_only_one_prompt_ever_gets_fails_that_case() {
    let server = Server::new(|it| match &*it.prompt() {
        "1" => Answer::new(503, ""),
        _ => Answer::chat("4"),
    });
    let outcome = run(&model(&server), 3, 2, fast("run", 1)).unwrap();
    let counts = [ItemStatus::Succeeded, ItemStatus::ExecutionFailed];
    assert_eq!(counts.map(|status| count(&outcome, status)), [4, 2]);
    // With no other case to go by, there is no telling.
    let server =
        Server::new(|it| if it.is_probe() { Answer::chat("{}") } else { Answer::new(503, "") });
    let stop = run(&model(&server), 1, 1, fast("run", 1).throttle_budget(minutes(1))).unwrap_err();
    assert!(matches!(stop, RunError::Fatal { .. }), "{stop}");
}
