//! Whose fault a chat server's error is, and how its replies are read and published.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::{
    fake::{Fake, Generation},
    project::{CHECK, Project},
    publishing::keys,
    server::{Answer, Received, Server},
};

fn chat(server: &Server, top: &str, more: &str) -> Project {
    let target = format!("url = '{}'\nmodel = 'small'\nprompt = 'Say {{{{ n }}}}'", server.url());
    Project::with_target(top, &target, "", more)
}

fn echo(request: &Received) -> Answer {
    Answer::chat(&request.prompt())
}

#[test]
fn a_refused_seed_is_dropped_with_one_warning() {
    let server = Server::new(|it| match it.json().get("seed") {
        Some(_) => Answer::new(422, "extra inputs are not permitted"),
        None => echo(it),
    });
    let ran = chat(&server, "trials = 10", CHECK).run("trialrun run").exits(0).says("40 of 40");
    assert_eq!(ran.stderr.matches("`seed`").count(), 1, "{}", ran.stderr);
}

#[test]
fn a_case_that_is_always_refused_fails_and_the_run_finishes() {
    let server = Server::new(|it| match &*it.prompt() {
        "Say 2" => Answer::new(403, "flagged by moderation"),
        _ => echo(it),
    });
    let project = chat(&server, "trials = 5", &format!("cache = true\n{CHECK}"));
    project.run("trialrun run").exits(1).says("15 of 20").says("flagged by moderation");
    let probes = || server.received().iter().filter(|it| it.is_probe()).count();
    let before = probes();
    project.run("trialrun run").exits(1).says("15 responses replayed");
    assert!(probes() > before, "a probe is never cached");
}

#[test]
fn a_server_that_hangs_for_a_while_fails_no_trial() {
    // The hang takes in a call and its probe, or also the probe before the call is repeated.
    for (hung, concurrency) in [(2..4, 1), (2..5, 1), (3..8, 4)] {
        let server =
            Server::new(
                move |it| if hung.contains(&it.number) { Answer::Silence } else { echo(it) },
            );
        let run = format!("trialrun run -n 3 -j {concurrency} --timeout 2s");
        chat(&server, "", CHECK).run(&run).exits(0).says("12 of 12");
    }
}

#[test]
fn a_silent_server_is_sent_no_further_cases() {
    let server = Server::script([Answer::Silence]);
    let project = chat(&server, "trials = 5", CHECK);
    project.run("trialrun run -j 1 --timeout 2s").exits(2).remarks("even to a short request");
    assert_eq!(server.calls(), 1);
}

#[test]
fn a_prompt_that_gets_no_answer_from_a_working_server_times_out() {
    // A server that does one request at a time holds the probe that follows such a prompt.
    for (is_serial, calls) in [(false, 4), (true, 5)] {
        let is_busy = AtomicBool::new(false);
        let server = Server::new(move |it| {
            let is_slow = it.prompt() == "Say 2";
            let waits = is_busy.swap(is_slow && is_serial, Relaxed) && it.is_probe();
            if is_slow || waits { Answer::Silence } else { echo(it) }
        });
        let project = chat(&server, "", CHECK);
        project.run("trialrun run -j 1 --timeout 2s --out out").exits(1).says("3 of 4");
        assert_eq!(
            (&project.items("out", "/status")[1], server.calls()),
            (&json!("timedOut"), calls)
        );
    }
}

#[test]
fn reasoning_is_recorded_and_not_checked() {
    let server = Server::script([Answer::chat("<think>Is it two?</think>\n\n1")]);
    let project = chat(&server, "", "cache = true\n[check.same]\nregex = '^1$'");
    for out in ["fresh", "replayed"] {
        project.run(&format!("trialrun run --case a --out {out}")).exits(0);
        assert_eq!(project.items(out, "/output"), ["1"]);
        assert!(project.read(&format!("{out}/outcome.json")).contains("Is it two?"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn large_replies_at_once_fit_in_memory() {
    let completion = json!({ "choices": [{ "message": { "content": "1" } }] });
    let reply = Answer::new(200, format!("{}{completion}", " ".repeat(60_000_000)));
    let together = std::sync::Barrier::new(8);
    let server = Server::new(move |_| {
        together.wait();
        reply.clone()
    });
    chat(&server, "trials = 2", "").run("ulimit -v 524288; trialrun run").exits(0).says("8 of 8");
}

#[test]
fn scoring_again_replaces_every_score_in_langfuse() {
    let fake = Fake::new(Generation::V4, "", 0);
    let project = Project::command("", "echo $1", &format!("{CHECK}[langfuse]"));
    let scores = |field: &str| -> Vec<Value> {
        let stored = fake.stored();
        let correct = stored.scores.values().filter(|it| it["name"] == "correct");
        correct.map(|it| it[field].clone()).collect()
    };
    project.run(&format!("{} trialrun run --out run", keys(&fake))).exits(0);
    let dates = scores("timestamp");
    project.edit("trialrun.toml", "{{ answer }}", "{{ answer + 1 }}");
    project.run(&format!("{} trialrun score run --out again", keys(&fake))).exits(1);
    assert_eq!((scores("value"), scores("timestamp")), (vec![json!(0); 4], dates));
}

#[test]
fn the_meai_conversation_is_what_was_sent() {
    let stored = |project: &Project| -> Vec<(Value, Value)> {
        let file: Value = serde_json::from_str(&project.read("store/results/r/b/1.json")).unwrap();
        let messages = file["messages"].as_array().unwrap().iter();
        messages.map(|it| (it["role"].clone(), it["contents"][0]["text"].clone())).collect()
    };
    let tables = format!("{CHECK}[meai]\npath = 'store'");
    let server = Server::new(echo);
    let system = "system = '{{ run.id }} {{ run.trial }} {{ run.attempt }} {{ run.seed }}'";
    let project = chat(&server, "", &format!("{system}\n{tables}"));
    for line in ["run --run-id r --seed 7 --case b --out run", "score run --out again"] {
        project.run(&format!("rm -rf store; trialrun {line}")).exits(0);
        let sent = server.received()[0].json();
        let sent = sent["messages"].as_array().unwrap().iter();
        assert!(sent.map(|it| (it["role"].clone(), it["content"].clone())).eq(stored(&project)));
    }

    let project = Project::command("", "cat > stdin; echo $1", &tables);
    project.run("trialrun run --run-id r --case b").exits(0);
    assert_eq!(stored(&project), [(json!("user"), json!(project.read("stdin").trim()))]);
}
