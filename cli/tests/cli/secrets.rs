//! What must never be stored or printed.

use crate::{
    project::Project,
    server::{Answer, Server},
};

const KEY: &str = "sk-0123456789";

#[test]
fn secrets_are_redacted_from_all_that_is_stored_or_printed() {
    let each = r#"echo "using $KEY" >&2; echo "using $KEY"
        case $n in 1) reply "\"output\":[\"$KEY\"]";; 2) reply "\"error\":\"bad $KEY\"";; *) exit 1;; esac"#;
    let scorer = "[check.x]\ncommand = ['sh', '-c', 'echo $KEY; exit 1']";
    let project = Project::worker("secrets = ['KEY']\nconcurrency = 1", each, scorer);
    let ran = project.run("export KEY=sk-0123456789; trialrun run --out out").exits(1);
    let files = ["journal.jsonl", "outcome.json", "worker.log"];
    for text in
        files.map(|name| project.read(&format!("out/{name}"))).into_iter().chain([ran.stdout])
    {
        assert!(text.contains("[redacted]") && !text.contains("0123456789"), "{text}");
    }
}

#[test]
fn a_secret_in_the_config_stays_out_of_the_run() {
    let server = Server::new(|it| match it.is_probe() {
        true => Answer::chat("{}"),
        false => Answer::new(400, format!("bad {KEY}")),
    });
    let url = format!("{}/v1?api-version=2024-10-21&api-key={KEY}", server.url());
    for (top, target) in [
        ("secrets = ['SVC']", format!("command = ['sh', 'agent.sh']\nenv.SVC = '{KEY}'")),
        ("", format!("url = '{url}'\nmodel = 'm'\nprompt = '{{{{ n }}}}'")),
    ] {
        let project =
            Project::with_target(top, &target, "echo bad $SVC; exit 1", "[check.x]\nregex = '.'");
        project.run("trialrun run --out out").exits(1);
        project.run("trialrun score out --out again").exits(1);
        let ran = project.run("trialrun resume out --retry-errors").exits(1).says("bad [redacted]");
        project.run("rm trialrun.toml; trialrun resume out").exits(2).remarks("put it back");
        project.never_shows(&ran, KEY);
        assert_eq!(project.read("out/journal.jsonl").contains("2024-10-21"), top.is_empty());
    }
}

#[test]
fn the_usual_model_key_is_redacted_unlisted() {
    let project = Project::command("", "echo bad $OPENAI_API_KEY >&2; exit 1", "");
    let ran = project.run(&format!("export OPENAI_API_KEY={KEY}; trialrun run")).exits(1);
    project.never_shows(&ran.says("bad [redacted]"), KEY);
}

#[test]
fn a_listed_name_that_redacts_nothing_gets_a_warning() {
    let project = Project::command("secrets = ['TOKNE', 'PIN', 'KEY']", "", "");
    for flag in ["", "--dry-run"] {
        let ran = project.run(&format!("export PIN=1234 KEY={KEY}; trialrun run {flag}")).exits(0);
        let ran = ran.remarks("TOKNE, which is not set").remarks("PIN, whose value is too short");
        assert!(!ran.stderr.contains("KEY"));
    }
}

#[test]
fn an_error_in_the_config_shows_no_key() {
    for (top, tables, message) in [
        ("", "api_key = 'KEY'", "did you mean `api_key_env`?\n    api_key = …"),
        ("", "bearer = 'KEY'", "unknown key `bearer`"),
        ("", "api_key = KEY", "trialrun.toml:5"),
        ("", "env = { SVC = 'KEY', B = [] }", "expected text"),
        ("", "[check.x]\njudge = { url = 'localhost?key=KEY', model = 'm' }", "rubric"),
        ("secrets = ['KEY']", "", "not their values"),
    ] {
        let project = Project::command(&top.replace("KEY", KEY), "", &tables.replace("KEY", KEY));
        let ran = project.run("trialrun run").exits(2).remarks(message);
        assert!(!ran.stderr.contains(KEY), "{}", ran.stderr);
    }
}

#[test]
fn a_key_in_place_of_a_variables_name_is_not_shown() {
    let server = Server::script([Answer::chat("1")]);
    let url = server.url();
    for key in ["gsk_Zq8w7E6r5T4y3U2i1O0p", "9f8e7d6c5b4a39281706", "ZQ8W7E6R5T4Y3U2I1O0P"] {
        let target =
            format!("url = '{url}'\nmodel = 'm'\nprompt = '{{{{ n }}}}'\napi_key_env = '{key}'");
        for (project, code, words) in [
            (Project::with_target("", &target, "", ""), 2, "not the key"),
            (Project::command(&format!("secrets = ['{key}']"), "", ""), 0, "not set"),
        ] {
            let ran = project.run("trialrun run").exits(code).remarks(words);
            project.write("trialrun.toml", "").never_shows(&ran, key);
        }
    }
}
