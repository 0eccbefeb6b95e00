//! The `url` target and the `judge` check, against a server on loopback.

use std::{
    fs,
    sync::{Arc, Once},
    thread,
};

use serde_json::json;

use crate::{
    project::{CHECK, Project},
    server::{Answer, Received, Server},
};

const KEY: &str = "sk-model-0123456789";
const PASS: &str = r#"{"reason":"It is clear.","verdict":"pass"}"#;

/// The judge passes everything, and the target ends its reply with its prompt.
fn answer(request: &Received) -> Answer {
    let json = request.json();
    let prompt = json["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
    match json["model"] == "judge" {
        true => Answer::chat(PASS),
        false => Answer::chat(&format!("reply {}: {prompt}", request.number)),
    }
}

fn chat(server: &Server, top: &str, more: &str) -> Project {
    let target =
        format!("url = '{}/v1'\nmodel = 'small'\nprompt = 'Say {{{{ n }}}}'", server.url());
    Project::with_target(top, &target, "", more)
}

fn judge(server: &Server, more: &str) -> String {
    let rubric = "It says {{ answer }}.";
    format!(
        "[check.clear.judge]\nrubric = '{rubric}'\nurl = '{}'\nmodel = 'judge'\n{more}\n",
        server.url()
    )
}

#[test]
fn a_judged_run_is_replayed_from_the_cache_and_keeps_no_key() {
    let server = Server::new(answer);
    let target = "system = 'Be brief.'\napi_key_env = 'KEY'\ncache = true\n\
                  params = { max_tokens = 9 }\nprice = { input = 1e5, output = 0 }";
    let project = chat(&server, "trials = 3", &format!("{target}\n{CHECK}{}", judge(&server, "")));
    let run = |out| project.run(&format!("export KEY={KEY}; trialrun run --out {out}")).exits(0);

    project.never_shows(&run("first").says("240 tokens in"), KEY);
    let (graded, asked): (Vec<_>, Vec<_>) =
        server.received().into_iter().partition(|it| it.json()["model"] == "judge");
    assert_eq!(
        (asked.len(), graded.len(), &project.result("first")["maxConcurrency"]),
        (12, 12, &json!(8))
    );
    assert!(
        asked
            .iter()
            .all(|it| it.headers["authorization"].ends_with(KEY) && it.json()["max_tokens"] == 9)
    );
    assert_eq!(asked[0].json()["messages"][0], json!({ "role": "system", "content": "Be brief." }));
    assert!(graded.iter().all(|it| !it.headers.contains_key("authorization")));
    assert!(graded.iter().any(|it| it.body.contains("It says 4.")));

    run("second").says("24 responses replayed").says("Replayed the outputs of 12 of 12 trials");
    project.run("trialrun compare first second").says("in the new run, the outputs of 12 of 12");
    assert_eq!(server.received().len(), 24);
    let outputs = project.items("second", "/output");
    assert!(outputs == project.items("first", "/output") && outputs[0] != outputs[1]);
}

#[test]
fn nothing_is_cached_and_no_key_is_sent_unless_the_config_says() {
    let server = Server::new(answer);
    let project = chat(&server, "", CHECK);
    for _ in 0..2 {
        project.run(&format!("export OPENAI_API_KEY={KEY}; trialrun run")).exits(0);
    }
    assert_eq!(
        server.received().iter().filter(|it| !it.headers.contains_key("authorization")).count(),
        8
    );
}

#[test]
fn a_placeholder_key_spoils_no_answer() {
    let server = Server::script([Answer::chat("ask me anything")]);
    let project = chat(&server, "", "api_key_env = 'KEY'\n[check.open]\nregex = 'me any.hing'");
    project.run("export KEY=anything; trialrun run --case a").exits(0);
}

#[test]
fn more_calls_than_open_files_fail_no_trial() {
    let gate = Arc::new(Once::new());
    let theirs = gate.clone();
    let server = Server::new(move |request| {
        theirs.wait();
        answer(request)
    });
    let project = chat(&server, "trials = 50\nconcurrency = 200", CHECK);
    let mut running = project.start("ulimit -n 64; trialrun run --out run");
    // No call is answered until one has found no file left.
    let journal = || fs::read_to_string(project.path("run/journal.jsonl")).unwrap_or_default();
    while !journal().contains("open files") && running.0.try_wait().unwrap().is_none() {
        thread::yield_now();
    }
    gate.call_once(|| ());
    running.wait().exits(0).says("200 of 200");
}

#[test]
fn only_a_temporary_error_is_retried_by_default() {
    for (status, code, calls) in [(500, 0, 2), (400, 1, 1)] {
        let server = Server::script([Answer::new(status, "oops"), Answer::chat("1")]);
        chat(&server, "", CHECK).run("trialrun run --case a").exits(code);
        assert_eq!(server.calls(), calls);
    }
}

#[test]
fn the_first_pause_names_its_case_and_cause() {
    let busy = || Answer::new(429, "slow down").header("retry-after-ms", "1");
    let (target, grader) =
        (Server::script([busy(), Answer::chat("1")]), Server::script([busy(), Answer::chat(PASS)]));
    for project in [chat(&target, "", CHECK), Project::command("", "echo $1", &judge(&grader, ""))]
    {
        let ran = project.run("trialrun run --case a").exits(0);
        ran.remarks("pausing at case a: ").remarks("HTTP 429: slow down");
    }
}

#[test]
fn a_bad_key_or_a_spent_quota_stops_the_run_until_it_is_resumed() {
    let refusals = [
        Answer::new(401, format!("the cause is {KEY}")),
        Answer::new(429, "the cause").header("retry-after", "86400"),
        Answer::new(429, r#"{"error":{"message":"the cause","type":"insufficient_quota"}}"#),
    ];
    for refusal in refusals {
        let server = Server::new(move |it| match it.headers["authorization"].ends_with(KEY) {
            true if it.number > 0 => refusal.clone(),
            _ => answer(it),
        });
        let project = chat(&server, "concurrency = 1", &format!("api_key_env = 'KEY'\n{CHECK}"));
        let ran = project.run(&format!("export KEY={KEY}; trialrun run --out run")).exits(2);
        project.never_shows(&ran.remarks("the cause").remarks("trialrun resume run"), KEY);
        project.run("export KEY=another-key; trialrun resume run").exits(0);
        assert_eq!(server.calls(), 5);
    }
}

#[test]
fn a_judge_with_no_verdict_is_inconclusive_and_can_score_again() {
    for (trouble, limits) in
        [(Answer::chat("maybe"), ""), (Answer::Silence, "timeout = '50ms'\nattempts = 1")]
    {
        let (bad, good) = (Server::script([trouble]), Server::new(answer));
        let project = Project::command("", "echo $1; echo >> calls", &judge(&bad, limits));
        project.run("trialrun run --out run").exits(3);
        project.edit("trialrun.toml", &judge(&bad, limits), &judge(&good, ""));
        project.run("trialrun score run --out again").exits(0);
        assert_eq!(project.read("calls").len(), 4);
    }
}

#[test]
fn a_throttled_judge_is_asked_again_or_stops_the_run() {
    for (wait, code, calls) in [("0.01", 0, 2), ("86400", 2, 1)] {
        let busy = Answer::new(429, "slow down").header("retry-after", wait);
        let server = Server::script([busy, Answer::chat(PASS)]);
        let checks = format!("{CHECK}{}", judge(&server, "attempts = 1"));
        let project = Project::command("", "echo $1; echo >> calls", &checks);
        project.run("trialrun run --case a").exits(code);
        assert_eq!((server.received().len(), project.read("calls").len()), (calls, 1));
    }
}

#[test]
fn tool_calls_can_be_checked() {
    let calls = json!([{ "id": "c", "function": { "name": "add", "arguments": r#"{"a": 1}"# } }]);
    let server = Server::script([Answer::choice(json!({ "tool_calls": calls }), "tool_calls")]);
    let check =
        "[check.called]\njson = { pointer = '/tool_calls/0/arguments/a', equals = '{{ answer }}' }";
    chat(&server, "", &format!("params.seed = false\n{check}"))
        .run("trialrun run --case a")
        .exits(0);
    assert_eq!(server.received()[0].json().get("seed"), None);
}

#[test]
fn a_mistake_is_refused_before_any_call() {
    let server = Server::new(answer);
    let table = [
        ("params = { seed = 7 }".into(), "trialrun.toml:7: one seed for all"),
        ("api_key_env = 'TRIALRUN_UNSET'".into(), "TRIALRUN_UNSET is not set"),
        (format!("api_key_env = '{KEY}'"), "not the key"),
        ("price = { input = -1, output = 0 }".into(), "a price is a number from 0"),
        ("system = '{{ nn }}'".into(), "no field `nn`"),
        ("env = { A = 'b' }".into(), "only for a process target"),
        ("cache = 'cases.jsonl'".into(), "cannot make the cache"),
        (judge(&server, "").replace("answer", "run.output"), "leave run.output out"),
        (judge(&server, "").replace("answer", "anser"), "did you mean"),
        (judge(&server, "").replace("http://", ""), "must start with http://"),
    ];
    for (more, words) in table {
        let ran = chat(&server, "", &more).run("trialrun run").exits(2).remarks(words);
        assert!(!ran.stderr.contains(KEY));
    }
    chat(&server, "", CHECK).run("trialrun run --dry-run").exits(0).says(r#"prompt: "Say 3""#);
    assert!(server.received().is_empty());
}

#[test]
fn a_replayed_reply_says_nothing_about_latency() {
    let server = Server::new(answer);
    let project = chat(&server, "", "cache = true\n[check.quick]\nmax_latency = '10m'");
    project.run("trialrun run").exits(0);
    project.run("trialrun run --out again").exits(3);
    assert!(project.read("again/outcome.json").contains("says nothing about latency"));
}

#[test]
fn no_secret_reaches_the_cache() {
    const OTHER: &str = "other-0123456789";
    let server = Server::new(|request| {
        if request.json()["model"] == "judge" {
            return Answer::chat(&PASS.replace("It is clear.", &format!("{KEY} {OTHER}")));
        }
        let arguments = format!(r#"{{"a":"\u006f{}"}}"#, &OTHER[1..]);
        let calls = json!([{ "id": "c", "function": { "name": "f", "arguments": arguments } }]);
        let message = json!({ "content": format!("{KEY} {OTHER}"), "tool_calls": calls });
        let body = json!({ "choices": [{ "message": message }] }).to_string();
        Answer::new(200, body.replace("sk-", r"sk\u002d"))
    });
    let more = format!("api_key_env = 'KEY'\ncache = true\n{}", judge(&server, ""));
    let project = chat(&server, "secrets = ['OTHER']", &more);
    let run = || project.run(&format!("export KEY={KEY} OTHER={OTHER}; trialrun run")).exits(0);
    project.never_shows(&run(), "-0123456789");
    project.never_shows(&run(), "-0123456789");
    assert_eq!(server.received().len(), 16);
}

#[test]
fn a_reply_with_no_verdict_is_shown_and_replayed_like_any_other() {
    let cut_off = Answer::choice(json!({ "content": r#"{"reason":"It is"# }), "length");
    let table = [
        (Answer::chat("maybe"), "maybe"),
        (Answer::chat(r#"{"verdict":"maybe"}"#), "maybe"),
        (cut_off, "cut off (finish reason: length; raise the token limit)"),
    ];
    for (said, words) in table {
        let server = Server::script([said, Answer::chat(PASS)]);
        let project = Project::command("", "echo $1", &judge(&server, "cache = true"));
        for _ in 0..2 {
            project.run("trialrun run --case a").exits(3).says(words);
            assert_eq!(server.received().len(), 1);
        }
        project.edit("trialrun.toml", "cache = true", "cache = true\nparams.max_tokens = 500");
        project.run("trialrun run --case a").exits(0);
    }
}

#[test]
fn a_success_that_holds_no_answer_is_an_error_and_never_cached() {
    let table = [
        (Answer::new(200, json!({ "error": { "message": "it fell over" } })), "it fell over"),
        (Answer::new(200, json!({ "choices": [] })), "no choices"),
        (Answer::choice(json!({ "content": null }), "length"), "raise the token limit"),
    ];
    for (bad, words) in table {
        let server = Server::script([bad, Answer::chat("1")]);
        let project = chat(&server, "retry.attempts = 1", &format!("cache = true\n{CHECK}"));
        project.run("trialrun run --case a").exits(1).says(words);
        project.run("trialrun run --case a").exits(0);
        assert_eq!(server.calls(), 2);
    }
}

#[test]
fn a_mended_judge_resumes_until_a_trial_has_been_evaluated() {
    let server = Server::new(|it| match it.json()["model"] == "judge" {
        true => answer(it),
        false => Answer::new(404, "no such model"),
    });
    let typo = judge(&server, "").replace("'judge'", "'jugde'");
    let project = Project::command("concurrency = 1", "echo $1 | tee -a calls", &typo);
    project.run("trialrun run --run-id r --shard 1/2 --out one").exits(2);
    let calls_of_the_first = || project.read("calls").matches('1').count();
    assert_eq!(calls_of_the_first(), 1);

    let mended = project.read("trialrun.toml").replace("jugde", "judge");
    project.write("trialrun.toml", format!("{mended}{CHECK}"));
    project.run("trialrun resume one").exits(2).remarks("check.correct.number");
    project.write("trialrun.toml", &mended);
    for line in [
        "resume one",
        "resume one",
        "replay one",
        "run --run-id r --shard 2/2 --out two",
        "merge one two --out all",
        "replay all",
    ] {
        project.run(&format!("trialrun {line}")).exits(0);
    }
    assert_eq!(calls_of_the_first(), 1);

    project.edit("trialrun.toml", "'judge'", "'jugde'");
    project.run("trialrun resume one").exits(2).remarks("check.clear.judge.model");
}

#[test]
fn a_stopped_run_with_a_grade_keeps_its_judge() {
    let server = Server::script([Answer::chat(PASS), Answer::new(401, "no")]);
    let project = Project::command("concurrency = 1", "echo $1", &judge(&server, ""));
    project.run("trialrun run --out run").exits(2);
    project.edit("trialrun.toml", "'judge'", "'other'");
    project.run("trialrun resume run").exits(2).remarks("check.clear.judge.model");
}
