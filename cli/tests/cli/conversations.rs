//! What a model is sent: conversations, texts from files, headers, and variables from a file.

use serde_json::{Value, json};

use crate::{
    project::Project,
    server::{Answer, Server},
};

const KEY: &str = "Zq8w7E6r5T4y3U2i";

/// A project with one case, and the server of its model.
fn model(keys: &str, case: &Value) -> (Project, Server) {
    let server = Server::new(|_| Answer::chat(r#"{"reason": "fine", "verdict": "pass"}"#));
    let keys = keys.replace("URL", &server.url());
    let project =
        Project::with_target("", &format!("url = '{}'\nmodel = 'm'\n{keys}", server.url()), "", "");
    project.write("cases.jsonl", case.to_string());
    (project, server)
}

fn said(role: &str, content: &str) -> Value {
    json!({ "role": role, "content": content })
}

#[test]
fn a_conversation_is_sent_as_one() {
    let call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let input = json!([
        said("user", "{{ n }}"),
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "content": "7", "tool_call_id": "c"},
    ]);
    let each = "messages = [{ role = 'user', content = 'Hi' }, { role = 'assistant', content = '{{ n }}' }]";
    for (keys, sent) in [
        ("messages = '{{ input }}'", input.clone()),
        (
            &format!("system = 'S'\n{each}\nprompt = 'P'"),
            json!([
                said("system", "S"),
                said("user", "Hi"),
                said("assistant", "1"),
                said("user", "P")
            ]),
        ),
    ] {
        let (project, server) = model(keys, &json!({ "n": 1, "input": input }));
        project.run("trialrun run --dry-run").exits(0).says("assistant: ");
        project.run("trialrun run").exits(0);
        assert_eq!(server.received()[0].json()["messages"], sent);
    }
}

#[test]
fn a_conversation_that_would_be_sent_as_something_else_is_refused() {
    let picture =
        json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]);
    for (keys, input, cause) in [
        ("prompt = '{{ input }}'", json!([said("user", "Hi")]), "write `messages`"),
        ("messages = '{{ input }}'", json!("Hi"), "must give a JSON list"),
        ("messages = '{{ input }}'", json!([said("human", "Hi")]), "human"),
        ("messages = '{{ input }}'", picture, "must be text"),
        ("messages = '{{ input }}'", json!([]), "no message"),
    ] {
        let (project, server) = model(keys, &json!({ "input": input }));
        project.run("trialrun run").exits(2).remarks(cause);
        assert_eq!(server.calls(), 0);
    }
    let (project, _server) =
        model("prompt = '{{ input | tojson }}'", &json!({"input": [said("user", "Hi")]}));
    project.run("trialrun run").exits(0);
}

#[test]
fn a_prompt_or_a_rubric_may_be_in_a_file_to_which_the_run_is_held() {
    let keys = "system = { file = 's.md' }\nprompt = { file = 'p.md' }
        [check.j]\njudge = { rubric = { file = 'r.md' }, url = 'URL', model = 'j' }";
    let (project, server) = model(keys, &json!({ "n": 1 }));
    project.write("s.md", "\u{feff}Be\r\nbrief.\r\n").write("r.md", "It is {{ n }}.");
    project.run("trialrun run").exits(2).remarks("cannot read p.md");
    let shard = "trialrun run --run-id r --shard 1/1";
    project.write("p.md", "Say {{ n }}\n").run(shard).exits(0);
    let sent = server.received();
    assert_eq!(
        sent[0].json()["messages"],
        json!([said("system", "Be\nbrief."), said("user", "Say 1")])
    );
    assert!(sent[1].body.contains("It is 1."));
    project.write("p.md", "Shout {{ n }}").run(shard).exits(2).remarks("target.prompt");
    project.run("rm *.md; trialrun merge r --out merged").exits(0);
}

#[test]
fn headers_and_keys_come_from_the_environment_and_then_from_the_env_file() {
    let keys = "prompt = '{{ n }}'\napi_key_env = 'A'\nheaders = { api-key = { env = 'B' }, x-title = 'T' }
        [check.j.judge]\nrubric = 'ok'\nurl = 'URL'\nmodel = 'j'\nheaders = { x-judge = { env = 'B' } }";
    let (project, server) = model(keys, &json!({ "n": KEY }));
    let run = "export A=from-outside; trialrun run --set env_file=keys.txt";
    project.run(run).exits(2).remarks("keys.txt");
    project.write("keys.txt", "A=from-the-file\n").run(run).exits(2).remarks("B is not set");
    project.write("keys.txt", format!("B={KEY} x\n"));
    assert!(!project.run(run).exits(2).remarks("not NAME=value").stderr.contains(KEY));
    let ran =
        project.write("keys.txt", format!("A=from-the-file\nexport B='{KEY}'\n")).run(run).exits(0);
    let sent = server.received();
    let headers = ["authorization", "api-key", "x-title"].map(|name| &*sent[0].headers[name]);
    assert_eq!((headers, &*sent[1].headers["x-judge"]), (["Bearer from-outside", KEY, "T"], KEY));
    project.write("keys.txt", "").write("cases.jsonl", "").never_shows(&ran, KEY);
}

#[test]
fn a_program_gets_the_variables_of_the_env_file() {
    let project = Project::command("env_file = '.env'", "echo $A $B $C", "env = { C = 'config' }");
    project
        .write(".env", "A=file\nB=file\nC=file")
        .run("export B=outside; trialrun run --out out")
        .exits(0);
    assert_eq!(project.items("out", "/output")[0], "file outside config");
}

#[test]
fn a_placeholder_that_nothing_expands_is_never_sent() {
    let url = "url = 'http://127.0.0.1:9'\nprompt = '{{ n }}'\n";
    for (target, key) in [
        (&*format!("{url}model = '{{{{ model }}}}'"), "target.model"),
        (&format!("{url}model = 'm'\n[variant.b]\nmodel = '${{MODEL}}'"), "target.model"),
        (&format!("{url}model = 'm'\nparams = {{ stop = ['{{{{ n }}}}'] }}"), "target.params.stop"),
        (&format!("{url}model = 'm'\nheaders = {{ a = 'Bearer ${{A}}' }}"), "target.headers.a"),
        ("command = ['true']\nenv = { A = '${HOME}/x' }", "target.env.A"),
        ("command = ['echo', '--key=${A}']", "target.command"),
        ("command = ['echo', '-H', 'Authorization: Bearer ${A}']", "target.command"),
        ("worker = ['cat', '-e', 'A=a ${A}']", "target.worker"),
    ] {
        Project::with_target("", target, "", "")
            .run("trialrun run")
            .exits(2)
            .remarks(key)
            .remarks("as it stands");
    }
    for (target, sent) in [
        (
            "command = ['sh', '-ec', 'echo ${A}']\nenv = { A = '{% raw %}{{ n }}{% endraw %}' }",
            "{{ n }}",
        ),
        ("command = ['echo', '{% raw %}a ${A}{% endraw %}']", "a ${A}"),
        ("command = ['echo', 'a {% raw %}${A}{% endraw %} {{ n }}']", "a ${A} 1"),
        ("command = ['echo', 'costs ${{ n }}']", "costs $1"),
    ] {
        let project = Project::with_target("", target, "", "");
        project.run("trialrun run --out out").exits(0);
        assert_eq!(project.items("out", "/output")[0], sent);
    }
}
