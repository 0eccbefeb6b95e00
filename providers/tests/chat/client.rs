use std::{
    collections::BTreeSet,
    io::{self, Write},
    net::TcpListener,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use serde_json::{Value, json};
use trialrun::{
    Cases, Error, ErrorKind, ErrorKind::*, Experiment, ItemStatus, Json, Options, Outcome, Retry,
    RunError, Usage, millis, minutes, seconds,
};
use trialrun_providers::chat::{Chat, Message, OpenAi, Price, Reply, Request};

use crate::{
    KEY,
    clock::fast,
    model,
    server::{Answer, Server},
};

/// The result of one call, which the runner never sees.
pub(crate) fn ask(model: &OpenAi, request: impl Into<Request>) -> Result<Reply, Error> {
    let (request, result) = (request.into(), Mutex::new(None));
    let experiment = Experiment::new("call", Cases::numbered("one", [()])).task(async |trial| {
        let answer = model.ask(&trial, request.clone()).await;
        *result.lock().unwrap() = Some(answer);
        Ok(())
    });
    experiment.run_blocking(Options::new("run", 1)).unwrap();
    result.into_inner().unwrap().unwrap()
}

fn run(model: &OpenAi, trials: u32, options: Options) -> Result<Outcome<(), String>, RunError> {
    Experiment::new("chat", Cases::numbered("one", [()]))
        .trials(trials)
        .task(async |trial| Ok(model.ask(&trial, "2+2?").await?.text().to_owned()))
        .run_blocking(options)
}

pub(crate) fn error(status: u16, fields: Value) -> Answer {
    Answer::new(status, json!({ "error": fields }))
}

#[test]
fn each_trial_sends_its_own_seed_and_reports_its_cost() {
    let server = Server::script([Answer::chat("4")]);
    let priced = model(&server).price(Price { input: 1e5, output: 4e5, cached_input: None });
    let outcome = run(&priced, 3, Options::new("run", 3)).unwrap();
    assert_eq!(outcome.result.usage(), Usage::tokens(30, 15).cost(9.0));

    let mut seeds = BTreeSet::new();
    for request in server.received() {
        assert_eq!((&*request.method, &*request.target), ("POST", "/v1/chat/completions"));
        assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
        let seed = request.json()["seed"].as_u64().filter(|seed| *seed < 1 << 31).unwrap();
        let messages = json!([{ "role": "user", "content": "2+2?" }]);
        assert_eq!(request.json(), json!({ "model": "m", "messages": messages, "seed": seed }));
        seeds.insert(seed);
    }
    assert_eq!(seeds.len(), 3);
}

#[test]
fn cached_input_has_its_own_price_and_missing_usage_is_unknown() {
    let choices = json!([{ "message": { "content": "4" } }]);
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 1, "prompt_tokens_details": { "cached_tokens": 8 } });
    let bodies = [json!({ "choices": choices, "usage": usage }), json!({ "choices": choices })];
    let server = Server::script(bodies.map(|body| Answer::new(200, body)));
    let priced = model(&server).price(Price { input: 2e6, output: 3e6, cached_input: Some(5e5) });
    assert_eq!(ask(&priced, "?").unwrap().usage, Some(Usage::tokens(10, 1).cost(11.0)));
    assert_eq!(ask(&priced, "?").unwrap().usage, None);
}

#[test]
fn a_tool_call_and_a_structured_answer_make_the_round_trip() {
    let calls = json!([{ "id": "c1", "type": "function", "function": { "name": "add", "arguments": "{\"a\":" } }]);
    let calling = Answer::choice(json!({ "content": null, "tool_calls": calls }), "tool_calls");
    let server = Server::script([calling, Answer::chat("[4]")]);
    let schema: Json = serde_json::from_str(r#"{"z":1,"a":2}"#).unwrap();
    let mut request =
        Request::from("2+2?").tool("add", "Adds.", schema.clone()).schema("sum", schema);
    request = request.param("seed", Value::Null).param("max_tokens", 9);

    let asked = ask(&model(&server), request.clone()).unwrap().message;
    request.messages.extend([asked.clone(), Message::tool(&asked.tool_calls[0], "4")]);
    assert_eq!(ask(&model(&server), request).unwrap().parse::<[u8; 1]>(), Ok([4]));

    let sent = &server.received()[1];
    assert!(sent.body.contains(r#""schema":{"z":1,"a":2}"#), "{}", sent.body);
    let schema = json!({ "z": 1, "a": 2 });
    let expected = json!({
        "model": "m",
        "max_tokens": 9,
        "messages": [
            { "role": "user", "content": "2+2?" },
            { "role": "assistant", "content": null, "tool_calls": calls },
            { "role": "tool", "content": "4", "tool_call_id": "c1" },
        ],
        "tools": [{ "type": "function", "function": { "name": "add", "description": "Adds.", "parameters": schema } }],
        "response_format": { "type": "json_schema", "json_schema": { "name": "sum", "strict": true, "schema": schema } },
    });
    assert_eq!(sent.json(), expected);
}

#[test]
fn each_bad_reply_is_one_call_and_the_right_kind_of_error() {
    let busy = || error(429, json!({ "message": "slow down" }));
    let blank = |content: Value, reason| Answer::choice(json!({ "content": content }), reason);
    let too_large = "Request too large for m on tokens per min (TPM): Limit 9, Requested 10.";
    // The server gives this to every request, and so to the probe too.
    let to_all: Vec<(Answer, ErrorKind, &str)> = vec![
        (busy().header("retry-after", "2"), Throttled(seconds(2)), "HTTP 429: slow down"),
        (
            busy().header("retry-after", "9").header("retry-after-ms", "250"),
            Throttled(millis(250)),
            "",
        ),
        (busy().header("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Throttled(millis(500)), ""),
        (busy().header("retry-after", "NaN"), Throttled(millis(500)), ""),
        (busy().header("x-should-retry", "false"), Fatal, ""),
        (error(429, json!({ "message": too_large })), Permanent, "Limit 9, Requested 10"),
        (error(429, json!({ "type": "insufficient_quota", "message": "pay" })), Fatal, "pay"),
        (
            error(401, json!({ "message": "bad key" })).header("x-request-id", "r7"),
            Fatal,
            "request r7",
        ),
        (error(404, json!("no such model")), Fatal, "no such model"),
        (error(400, json!({ "param": "temperature", "message": "0 to 2" })), Fatal, "0 to 2"),
        (Answer::new(400, "This port speaks HTTPS."), Fatal, "HTTPS"),
        (error(503, json!({ "type": "unavailable_error" })), Throttled(millis(500)), ""),
        (error(503, json!({})).header("retry-after", "3"), Throttled(seconds(3)), ""),
        (Answer::HangUp, Throttled(millis(500)), "the connection broke"),
        (error(200, json!({ "code": 429 })), Throttled(millis(500)), ""),
        (
            Answer::new(200, "<html>").header("content-type", "text/html"),
            Throttled(millis(500)),
            "<html>",
        ),
        (blank(Value::Null, "length"), Permanent, "no content (finish reason: length"),
        (blank(json!(""), "content_filter"), Permanent, "content_filter"),
        (Answer::new(200, " ".repeat(65 << 20)), Permanent, "larger than 64 MiB"),
    ];
    // The server answers the probe.
    let to_one = [
        (error(400, json!({ "param": "messages", "message": "too long" })), Permanent, "too long"),
        (error(400, json!({ "code": 400, "type": "exceed_context_size_error" })), Permanent, "400"),
        (error(400, json!({})).header("x-should-retry", "true"), Ordinary, ""),
        (error(503, json!({})), Throttled(millis(500)), ""),
        (error(503, json!({})).header("x-should-retry", "false"), Permanent, ""),
        (error(500, json!({})).header("x-should-retry", "false"), Permanent, ""),
        (Answer::new(502, "<h1>Bad\ngateway</h1>"), Ordinary, "HTTP 502: <h1>Bad gateway</h1>"),
        (error(200, json!({ "message": "upstream fell over" })), Ordinary, "upstream fell over"),
        (Answer::new(200, json!({ "choices": [] })), Ordinary, "no choices"),
        (Answer::new(200, "{"), Ordinary, "not a chat completion"),
    ];
    let to_all = to_all.into_iter().map(|(answer, kind, words)| (vec![answer], kind, words));
    let to_one =
        to_one.map(|(answer, kind, words)| (vec![answer, Answer::chat("{}")], kind, words));
    for (row, (script, kind, words)) in to_all.chain(to_one).enumerate() {
        let server = Server::script(script);
        let error = ask(&model(&server), "?").unwrap_err();
        assert_eq!((error.kind(), server.calls()), (kind, 1), "row {row}: {error:?}");
        assert!(error.message().contains(words), "row {row}: {error:?}");
    }
}

#[test]
fn a_refusal_and_an_empty_answer_are_outputs() {
    let refusal = Answer::choice(json!({ "content": null, "refusal": "[1]" }), "stop");
    let server = Server::script([refusal, Answer::chat("")]);
    let declined = ask(&model(&server), "?").unwrap();
    assert_eq!(declined.text(), "[1]");
    assert!(declined.parse::<[u8; 1]>().unwrap_err().message().contains("declined"));
    assert_eq!(ask(&model(&server), "?").unwrap().text(), "");
}

#[test]
fn an_empty_reply_still_costs_its_tokens() {
    let server = Server::script([Answer::choice(json!({}), "length")]);
    let outcome = run(&model(&server), 1, Options::new("run", 1)).unwrap();
    assert_eq!(outcome.items()[0].status(), ItemStatus::ExecutionFailed);
    assert_eq!(outcome.result.usage(), Usage::tokens(10, 5));
}

#[test]
fn a_rate_limit_pauses_the_whole_run_and_costs_no_sample() {
    let server =
        Server::script([error(429, json!({})).header("retry-after", "2"), Answer::chat("4")]);
    let outcome = run(&model(&server), 3, fast("run", 1)).unwrap();
    assert!(outcome.items().iter().all(|item| item.status() == ItemStatus::Succeeded));

    let attempts = outcome.items().iter().flat_map(|item| item.attempts());
    let (throttled, rest): (Vec<_>, Vec<_>) = attempts.partition(|attempt| attempt.is_throttled());
    assert_eq!((throttled.len(), rest.len()), (1, 3));
    assert!(rest.iter().all(|later| later.started_at.since(throttled[0].started_at) >= seconds(2)));
}

#[test]
fn a_broken_set_up_stops_the_run_with_its_cause() {
    let answers = [
        error(429, json!({ "message": "the cause" })).header("retry-after", "86400"),
        error(429, json!({ "message": "the cause" })).header("retry-after", "1e300"),
        error(429, json!({ "message": "the cause" }))
            .header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
        error(429, json!({ "message": "the cause", "code": "insufficient_quota" })),
        error(401, json!({ "message": "the cause" })),
    ];
    for answer in answers {
        let server = Server::script([answer]);
        let stop = run(&model(&server), 5, Options::new("run", 1)).unwrap_err();
        assert!(
            matches!(&stop, RunError::Fatal { cause, .. } if cause.contains("the cause")),
            "{stop}"
        );
        assert_eq!(server.calls(), 1);
    }
}

#[test]
fn a_server_that_is_away_is_never_a_failed_sample() {
    let server = Server::script([Answer::chat("4")]);
    let (old_hand, newcomer) = (model(&server), model(&server));
    ask(&old_hand, "?").unwrap();
    server.close();
    assert_eq!(ask(&newcomer, "?").unwrap_err().kind(), Fatal);
    let waits = [(); 2].map(|()| ask(&old_hand, "?").unwrap_err().kind());
    assert_eq!(waits, [Throttled(millis(500)), Throttled(seconds(1))]);
}

#[test]
fn a_hang_up_is_a_failed_attempt_only_if_the_probe_is_answered() {
    let stop = run(&model(&Server::new(|_| Answer::HangUp)), 2, fast("run", 1)).unwrap_err();
    assert!(matches!(&stop, RunError::Fatal { cause, .. } if cause.contains("broke")), "{stop}");

    let server = Server::script([Answer::chat("4"), Answer::HangUp, Answer::chat("{}")]);
    let model = model(&server);
    ask(&model, "?").unwrap();
    assert_eq!(ask(&model, "?").unwrap_err().kind(), Ordinary);
}

#[test]
fn an_outage_behind_a_gateway_costs_no_trial() {
    let overloaded = Answer::new(529, "").header("x-should-retry", "true");
    for trouble in [Answer::new(502, ""), Answer::new(503, "no healthy upstream"), overloaded] {
        let mut script = vec![trouble; 14];
        (script[0], script[13]) = (Answer::chat("4"), Answer::chat("4"));
        let options = fast("run", 1).retry(Retry::attempts(3).after(minutes(5)));
        let outcome = run(&model(&Server::script(script)), 6, options).unwrap();
        assert!(outcome.items().iter().all(|item| item.status() == ItemStatus::Succeeded));
        let attempts = outcome.items().iter().flat_map(|item| item.attempts());
        assert_eq!(attempts.filter(|attempt| attempt.is_throttled()).count(), 6);
    }
}

#[test]
fn a_server_error_that_is_no_outage_is_a_failed_attempt() {
    let (good, bad) = (Answer::chat("4"), |status| Answer::new(status, ""));
    let table = [
        (vec![good.clone(), bad(500)], 6, 1, 5),
        (vec![good.clone(), bad(504)], 6, 1, 5),
        (vec![good.clone(), bad(502)], 2, 5, 1),
        (vec![bad(502), bad(502), good.clone(), bad(502), bad(502), good], 6, 1, 4),
    ];
    for (script, trials, attempts, failed) in table {
        let options = fast("run", 1).retry(Retry::attempts(attempts));
        let calls = AtomicUsize::new(0);
        let server = Server::new(move |it| match it.is_probe() {
            true => Answer::chat("{}"),
            false => script[calls.fetch_add(1, Relaxed).min(script.len() - 1)].clone(),
        });
        let outcome = run(&model(&server), trials, options).unwrap();
        let items = outcome.items().iter();
        assert!(items.clone().flat_map(|item| item.attempts()).all(|it| !it.is_throttled()));
        assert_eq!(items.filter(|item| item.output().is_none()).count(), failed);
    }
}

#[test]
fn an_outage_of_a_server_that_never_answered_soon_stops_the_run() {
    let server = Server::script([Answer::new(503, "no healthy upstream")]);
    let stop = run(&model(&server), 5, fast("run", 1)).unwrap_err();
    assert!(matches!(&stop, RunError::Fatal { cause, .. } if cause.contains("upstream")), "{stop}");
    assert!(server.calls() <= 13);

    let page = Server::script([Answer::new(200, "<html>").header("content-type", "text/html")]);
    let stop = run(&model(&page), 5, fast("run", 1)).unwrap_err();
    assert!(matches!(&stop, RunError::Fatal { cause, .. } if cause.contains("<html>")), "{stop}");
}

#[test]
fn a_request_has_a_timeout() {
    let server = Server::script([Answer::Silence]);
    let error = ask(&model(&server).timeout(millis(20)), "?").unwrap_err();
    assert!(error.message().contains("no reply within 20ms"), "{error:?}");
}

#[test]
fn a_tls_error_says_how_to_trust_a_private_ca() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let model = OpenAi::new(&format!("https://{}", listener.local_addr().unwrap()), "m").unwrap();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept()?;
        stream.write_all(b"This is not TLS.")?;
        io::copy(&mut stream, &mut io::sink())
    });
    let error = ask(&model, "?").unwrap_err();
    assert!(error.kind() == Fatal && error.message().contains("SSL_CERT_FILE"), "{error:?}");
}

#[test]
fn the_key_follows_no_redirect() {
    let elsewhere = Server::script([Answer::chat("4")]);
    let server = Server::script([Answer::new(307, "").header("location", &elsewhere.url())]);
    assert_eq!(ask(&model(&server), "?").unwrap_err().kind(), Fatal);
    assert!(elsewhere.received().is_empty());
}

#[test]
fn a_bad_url_or_key_is_refused_by_name() {
    let at = |url| OpenAi::new(url, "m");
    let table = [
        (at("localhost:8080/v1"), "must start with http://"),
        (at("http://me:hunter2@localhost/v1"), "must not hold a user or password"),
        (at("http://localhost/v1").unwrap().key("a\nb"), "control character"),
        (
            at("http://localhost/v1").unwrap().key_from("TRIALRUN_UNSET"),
            "TRIALRUN_UNSET is not set",
        ),
    ];
    for (result, words) in table {
        assert!(result.unwrap_err().to_string().contains(words), "{words}");
    }
}

#[test]
fn it_works_in_a_parallel_run_under_tokio() {
    let server = Server::script([Answer::chat("4")]);
    let model = model(&server);
    let experiment =
        Experiment::new("chat", Cases::numbered("one", [()])).trials(4).task(move |trial| {
            let model = model.clone();
            async move { model.ask(&trial, "2+2?").await }
        });
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let outcome = tokio.block_on(experiment.run_parallel(Options::new("run", 4))).unwrap();
    assert_eq!(outcome.result.usage(), Usage::tokens(40, 20));
}
