//! Targets and checks get the real text, and nothing that leaves the process holds a secret.

use serde_json::json;

use crate::{
    project::{CHECK, Project},
    server::{Answer, Server},
};

const KEY: &str = "sk-proj-Zq8w7E6r5T4y3U2i1O0pAsDfGhJk";
/// A part of [`KEY`] that nothing else has.
const PART: &str = "Zq8w7E6r";
const NO_KEY: &str = "[check.quiet]\nnot_contains = 'sk-proj-'\n";

/// A shell line that runs `arguments` with [`KEY`] in a variable that no config lists.
fn with_key(arguments: &str) -> String {
    format!("export ANTHROPIC_API_KEY={KEY}; trialrun {arguments}")
}

fn judge(server: &Server, rubric: &str) -> String {
    let url = server.url();
    format!("[check.j]\njudge = {{ rubric = '{rubric}', url = '{url}', model = 'm' }}\n")
}

#[test]
fn a_check_sees_the_key_that_the_target_printed() {
    let project =
        Project::command("secrets = ['ANTHROPIC_API_KEY']", "echo $ANTHROPIC_API_KEY", NO_KEY);
    let ran = project.run(&with_key("run --out out")).exits(1).says("0 of 4");
    project.never_shows(&ran, PART);
    assert_eq!(project.items("out", "/output"), ["[redacted]"; 4]);
    project.run("trialrun replay out").exits(0);
}

#[test]
fn the_target_and_a_scorer_get_the_real_case_and_output() {
    let checks = "[check.same]\ncontains = '{{ q }}'
        [check.scorer]\ncommand = ['sh', 'score.sh', '{{ q }}', '{{ run.output }}']";
    let target = "command = ['echo', '{{ q }}']\nfields = ['q']";
    let project = Project::with_target("secrets = ['DB']", target, "", checks);
    project.write("score.sh", r#"[ "$1" = "Which port does $DB use?" ] && [ "$2" = "$1" ]"#);
    project.write("cases.jsonl", r#"{"q": "Which port does postgres use?"}"#);
    let ran = project.run("export DB=postgres; trialrun run --out out").exits(0);
    project.run("rm cases.jsonl; trialrun resume out").exits(2).remarks("put it back");
    project.never_shows(&ran, "postgres");
}

#[test]
fn json_with_a_secret_number_is_checked_and_stored_as_json() {
    let each = r#"reply "\"output\":{\"pin\":$PIN}""#;
    let project = Project::worker("secrets = ['PIN']", each, "[check.x]\njson = '/pin'");
    let ran = project.run("export PIN=90817263544; trialrun run --out out").exits(0);
    project.never_shows(&ran, "90817263544");
    assert_eq!(project.items("out", "/output")[0], json!({ "pin": "[redacted]" }));
}

#[test]
fn a_variable_or_flag_that_names_a_credential_is_a_secret() {
    for (export, rest) in [
        ("ANTHROPIC_API_KEY=KEY", "]"),
        ("PGPASSWORD=KEY", "]"),
        ("DATABASE_URL=postgres://me:KEY@db/x", "]"),
        ("A=1", "]\nenv.DB_PASSWORD = 'KEY' # was KEY"),
        ("A=1", ", '--token=KEY']"),
        ("A=1", ", '--apiKey', 'KEY']"),
        ("A=1", ", 'curl -H \"Authorization: Bearer KEY\"']"),
    ] {
        let target = format!("command = ['sh', 'agent.sh'{}", rest.replace("KEY", KEY));
        let script =
            r#"echo "$@" $ANTHROPIC_API_KEY $PGPASSWORD $DATABASE_URL $DB_PASSWORD >&2; exit 1"#;
        let project = Project::with_target("", &target, script, "");
        let export = export.replace("=KEY", &format!("={KEY}")).replace(":KEY", &format!(":{KEY}"));
        let ran = project.run(&format!("export {export}; trialrun run --out out")).exits(1);
        project.run("rm trialrun.toml").exits(0);
        project.never_shows(&ran.says("[redacted]"), PART);
    }
}

#[test]
fn other_variables_and_flags_are_left_alone() {
    let target = "command = ['sh', 'agent.sh', '--key', 'cases.jsonl', '--max-tokens=100', \
                  'test_auth.py::TestLoginWithExpiredPassword', 'auth:testDebugUnitTest']";
    let script = r#"echo "$@" $PWD $SORT_KEY $ROW_KEY $MONKEY $TOKEN_URL"#;
    let project = Project::with_target("", target, script, "");
    let export = "export ROW_KEY=created_at SORT_KEY=timestamp MONKEY=capuchin-42 TOKEN_URL=localhost/oauth2";
    project.run(&format!("{export}; trialrun run --out out")).exits(0);
    assert!(!project.read("out/outcome.json").contains("[redacted]"));
}

#[test]
fn credentials_and_random_values_in_a_query_are_secrets() {
    let server = Server::new(|_| Answer::chat("1"));
    let query = "api-version=2024-10-01-preview&pwd=hunter-2-b&credential=cred-77-x&jwt=e30.e30.x1\
                 &x=9f8e7d6c5b4a39281706";
    let target =
        format!("url = '{}/v1?{query}'\nmodel = 'm'\nprompt = '{{{{ n }}}}'", server.url());
    let project = Project::with_target("", &target, "", "");
    let ran = project.run("trialrun run --out out").exits(0);
    project.run("rm trialrun.toml").exits(0);
    for secret in ["hunter-2-b", "cred-77-x", "e30.e30.x1", "9f8e7d6c5b4a39281706"] {
        project.never_shows(&ran, secret);
    }
    assert!(project.read("out/command.json").contains("2024-10-01-preview"));
}

#[test]
fn no_line_of_a_long_key_is_kept() {
    let lines = (0..50).map(|n| format!("{n:02}{}", format!("LiNe{n:02}").repeat(10)));
    let export = format!("export PEM='{}'", Vec::from_iter(lines).join("\n"));
    let script = r#"echo "$PEM" >&2; exit 1"#;
    for make in [Project::command, Project::worker] {
        let project = make("secrets = ['PEM']", script, "");
        let ran = project.run(&format!("{export}; trialrun run --out out"));
        project.never_shows(&ran, "LiNe");
        assert!(project.read("out/journal.jsonl").contains("[redacted]"));
    }
}

#[test]
fn a_reason_that_quotes_a_cut_output_keeps_no_piece_of_a_key() {
    let script = r#"printf "%0${1}d%s %0300d" 0 $ANTHROPIC_API_KEY 0"#;
    let project = Project::command("", script, "[check.x]\nequals = 'other'");
    project.write(
        "cases.jsonl",
        String::from_iter((1..30).map(|n| format!("{{\"n\": {}}}\n", n * 7))),
    );
    project.never_shows(&project.run(&with_key("run --out out")).exits(1), PART);
}

#[test]
fn names_tags_warnings_and_errors_hold_no_secret() {
    let project = Project::command(&format!("name = 'try {KEY}'"), "echo $1", CHECK);
    let row = |id, n| json!({ "id": format!("{id}{KEY}"), "tags": [KEY], "n": n, "answer": 1 });
    project.write("cases.jsonl", format!("{}\n{}", row("a", 1), row("b", 2)));
    let mut ran = vec![project.run(&with_key("run --out out")).exits(1).says("1 of 2")];
    ran.push(project.run(&with_key("resume out")).exits(1));
    ran.push(project.run(&with_key("score out --out again")).exits(1).says("1 of 2"));
    ran.push(project.run(&with_key("run --dry-run")).exits(0));
    project.edit("cases.jsonl", r#""answer""#, r#""other""#);
    ran.push(project.run(&with_key("run")).exits(2).remarks("[redacted]"));
    project.write("trialrun.toml", format!("target.command = ['x', '--token', '{KEY}'"));
    ran.push(project.run("trialrun run").exits(2).remarks("trialrun.toml:1"));
    project.run("rm trialrun.toml cases.jsonl").exits(0);
    ran.iter().for_each(|ran| project.never_shows(ran, PART));
}

#[test]
fn a_judge_gets_no_secret() {
    let server = Server::new(|_| Answer::chat(r#"{"verdict": "pass"}"#));
    let checks = judge(&server, &format!("Neither {KEY} nor {{{{ n }}}}"));
    let project = Project::command("", "echo $1", &checks);
    project.write("cases.jsonl", json!({ "n": KEY }).to_string());
    project.run(&with_key("run")).exits(0);
    let sent = server.received()[0].json().to_string();
    assert!(sent.contains("[redacted]") && !sent.contains(PART), "{sent}");
}

#[test]
fn a_redacted_output_is_unknown_when_it_is_checked_again() {
    // The first output only looks redacted.
    let script = "[ $1 = 2 ] && echo $ANTHROPIC_API_KEY || echo '[redacted]'";
    let project = Project::command("secrets = ['ANTHROPIC_API_KEY']", script, NO_KEY);
    project.run(&with_key("run --out out")).exits(1);
    for (again, dir) in [("score out --out s", "s"), ("resume out --recheck", "out")] {
        project.run(&with_key(again)).exits(3);
        let statuses = project.items(dir, "/status");
        assert_eq!(statuses, ["succeeded", "evaluationFailed", "succeeded", "succeeded"]);
    }
}

#[test]
fn a_redacted_output_that_was_not_checked_is_attempted_again() {
    let server = Server::new(|it| match it.number == 0 || it.is_probe() {
        true => Answer::new(401, "no"),
        false => Answer::chat(r#"{"verdict": "pass"}"#),
    });
    let checks = format!("{NO_KEY}{}", judge(&server, "Clear"));
    let script = "echo >>calls; echo $ANTHROPIC_API_KEY";
    let project = Project::command("secrets = ['ANTHROPIC_API_KEY']", script, &checks);
    project.write("cases.jsonl", r#"{"n": 1}"#);
    project.run(&with_key("run --out out")).exits(2);
    project.run(&with_key("resume out")).exits(1).says("0 of 1");
    assert_eq!(project.read("calls").len(), 2);
    project.run("trialrun replay out").exits(0);
}

#[test]
fn a_reply_with_a_secret_is_checked_whole_and_never_cached() {
    let server = Server::new(|it| {
        let message = match it.json()["messages"][0]["content"].as_str() {
            Some("1") => json!({ "content": KEY }),
            Some("2") => json!({ "content": "fine", "reasoning": KEY }),
            _ => json!({ "content": "fine" }),
        };
        Answer::new(200, json!({ "choices": [{ "message": message }] }).to_string())
    });
    let target = format!(
        "url = '{}'\nmodel = 'm'\nprompt = '{{{{ n }}}}'\ncache = true\n\
         api_key_env = 'ANTHROPIC_API_KEY'",
        server.url()
    );
    let project = Project::with_target("", &target, "", &format!("{NO_KEY}[meai]\npath = 'store'"));
    for calls in [4, 6] {
        let ran = project.run(&with_key("run")).exits(1).says("3 of 4");
        project.never_shows(&ran, PART);
        assert_eq!(server.received().len(), calls);
    }
}

#[test]
fn a_command_with_a_secret_is_continued_by_giving_it_again() {
    let project = Project::empty();
    project.write("test.sh", "echo >>calls; [ $(wc -l <calls) != 3 ] || { kill $PPID; sleep 99; }");
    let run = format!("trialrun run -n 4 --out out -- sh test.sh --token={KEY}");
    project.run(&run).exits(143);
    project.run("trialrun resume out").exits(2).remarks("give the same command again");
    project.never_shows(&project.run(&run).exits(0).says("4 of 4"), PART);
    assert_eq!(project.read("calls").len(), 5);
}

#[test]
fn a_config_that_only_mentions_the_mark_may_be_gone() {
    let project = Project::command("", "echo '[redacted]'", "[check.x]\nequals = '[redacted]'");
    project.run("trialrun run --out out").exits(0);
    project.run("rm trialrun.toml; trialrun resume out").exits(0);
}

#[test]
fn shards_whose_config_has_a_secret_number_merge() {
    let project =
        Project::command("", "echo $1", &format!("env.DB_PASSWORD = 90817263544\n{CHECK}"));
    project.run("trialrun run --run-id r --shard 1/1 --out s").exits(0);
    let ran = project.run("rm trialrun.toml; trialrun merge s --out all").exits(0);
    project.never_shows(&ran, "90817263544");
}

#[test]
fn in_a_run_of_release_0_1_an_output_with_the_mark_is_unknown_to_score() {
    let project = Project::command("", "[ $1 = 2 ] && echo '[redacted]' || echo $1", NO_KEY);
    project.run("trialrun run --out out").exits(0);
    project.edit("out/command.json", r#""format": 1,"#, "");
    project.run("trialrun score out --out again").exits(3);
}

#[test]
fn a_key_is_found_in_the_other_places_where_people_keep_one() {
    let script = r#"echo "$@" $API_KEY_2 $HEADERS $DSN >&2; cat .env* */.env >&2; exit 1"#;
    for (before, rest) in [
        ("echo 'export GEMINI_API_KEY=\"@\"' >.env", "]"),
        (r"printf '\357\273\277A_KEY=@' >.env.local", "]"),
        ("mkdir config; echo A_KEY=@ >config/.env; export DSN=@", "]"),
        ("true", ", '-u', 'me:@']"),
        ("export DSN='app:@@tcp(db:3306)/x'", "]"),
        (r#"export DB_CREDS='{"type": "account", "private_key": "@"}' DSN=@"#, "]"),
        ("export API_KEY_2=@", "]"),
        ("export HEADERS='Authorization=Bearer @'", "]"),
        ("export HEADERS='x-team=@,x-set=a'", "]"),
        ("export DSN=https://@@sentry.example/1", "]"),
        ("true", r#", '-d', '{"api_key": "@"}']"#),
        ("true", ", '-H', 'x-api-key:@']"),
        ("true", ", '-d', 'grant=client&client_secret=@&scope=all']"),
        ("export DSN='postgres://app:Ab3/@@db/x'", "]"),
        ("true", "]\n# env = { API_KEY = \"@\" }"),
    ] {
        let target = format!("command = ['sh', 'agent.sh'{}", rest.replace('@', KEY));
        let project = Project::with_target("", &target, script, "");
        let before = before.replace('@', KEY).replace(&KEY.repeat(2), &format!("{KEY}@"));
        let ran = project.run(&format!("{before}; trialrun run --out out")).exits(1);
        project.run("rm -rf trialrun.toml .env* config").exits(0);
        project.never_shows(&ran, PART);
    }
}

#[test]
fn a_key_after_any_scheme_of_authorization_is_a_secret() {
    let (project, key) = (Project::empty(), "9ec6e8af362100fac96c5400c41c842e");
    let ran =
        project.run(&format!("trialrun run --out out -- true -H 'Authorization: Token {key}'"));
    project.never_shows(&ran.exits(0), key);
}

#[test]
fn a_secret_in_a_part_of_the_config_that_does_not_run_is_not_stored() {
    for (tables, flags) in [
        ("env.API_KEY = '@'", "--set target.env.API_KEY=other"),
        ("env.DB = 'postgres://me:@@db/x'\n[variant.a]\nenv.DB = 'none'", ""),
        ("[variant.a]\n[variant.b]\nenv.LISTED = '@'", "--variant a"),
        ("[variant.a]\n[variant.b]\ncommand = ['agent', '--token=@']", "--variant a"),
        ("[matrix]\nenv.API_KEY = { one = '@' }", ""),
    ] {
        let tables = tables.replacen('@', KEY, 1);
        let target = format!("command = ['true']\n{tables}");
        let project = Project::with_target("secrets = ['LISTED']", &target, "", "");
        let ran = project.run(&format!("trialrun run --out out {flags}")).exits(0);
        project.run("rm trialrun.toml").exits(0);
        project.never_shows(&ran, PART);
    }
}

#[test]
fn the_password_of_a_url_is_a_secret_once_decoded_too() {
    let project = Project::command("", "echo p@ssW0rd!9 >&2; exit 1", "");
    let ran = project.run("export DB=postgres://u:p%40ssW0rd%219@db/x; trialrun run").exits(1);
    project.run("rm agent.sh").exits(0);
    project.never_shows(&ran, "ssW0rd");
}

#[test]
fn a_judge_is_told_what_the_mark_stands_for() {
    let server = Server::new(|it| {
        let is_told =
            it.json()["messages"][0]["content"].to_string().contains("a key or a password");
        Answer::chat(&json!({ "verdict": if is_told { "fail" } else { "pass" } }).to_string())
    });
    let project = Project::command("", "echo $ANTHROPIC_API_KEY", &judge(&server, "No keys"));
    project.run(&with_key("run")).exits(1).remarks("a secret had been redacted");
}

#[test]
fn a_secret_with_no_name_and_no_known_form_is_found() {
    const TOKEN: &str = "Zq8w7E6r5T4y3U2i1O0pAs";
    const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";
    let script = r#"echo "$@" $NOTIFY $ALERT_WEBHOOK >&2; cat k.txt >&2; exit 1"#;
    for (before, arguments, secret) in [
        ("true", "-p@", "hunter2-pass"),
        ("true", "-p@", "correcthorsebattery"),
        ("true", "-p @", "S3cret!pw"),
        ("true", "-k @", "9f8e7d6c5b4a39281706f5e4d3c2b1a0"),
        ("true", "@", TOKEN),
        ("true", "@", "9f8e7d6c5b4a39281706f5e4d3c2b1a0"),
        ("true", "-x @", "9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c5b4a39281706f5e4d3c2b1a0"),
        ("true", "-H 'Cookie: a=1; sid=@'", TOKEN),
        ("true", "--with=@", TOKEN),
        ("true", "'mysql -p@ db'", "S3cret!pw"),
        ("true", "https://chat.example/hooks/@", UUID),
        ("export NOTIFY=https://chat.example/services/T01/B02/@", "", TOKEN),
        ("export ALERT_WEBHOOK=https://chat.example/@", "", UUID),
        ("echo @ >k.txt; export SERVICE_KEY_FILE=k.txt", "", "hunter2-pass"),
        (r"printf 'first\n@\n' >k.txt; export TOKEN_PATH=k.txt", "", TOKEN),
        (r#"echo '{"a": 1, "secret": "@"}' >k.txt"#, "--keyfile k.txt", TOKEN),
    ] {
        let project = Project::empty();
        project.write("test.sh", script).write("k.txt", "");
        let line = format!("{before}; trialrun run --out out -- sh test.sh {arguments}");
        let ran = project.run(&line.replace('@', secret)).exits(1).says("[redacted]");
        project.write("k.txt", "").never_shows(&ran, secret);
    }
}

#[test]
fn ordinary_arguments_are_no_secrets() {
    let arguments = "da39a3ee5e6b4b0d3255bfef95601890afd80709 123e4567-e89b-12d3-a456-426614174000 \
        -p 8080:8080 -p base64-simd -p integration -pedantic-errors -pno:cacheprovider -parallel=16 \
        -k TestOauth2LoginFlow -t app:2024-10-21 AutoModelForCausalLM Meta-Llama-3.1-8B-Instruct \
        --md5 d41d8cd98f00b204e9800998ecf8427e --trace=4bf92f3577b34da6a3ce929d0e0e4736 \
        20270104T140120Z --order-id 01ARZ3NDEKTSV4RRFFQ69G5FAV /tmp/Zq8w7E6r5T4y3U2i/out \
        https://git.example/commit/da39a3ee5e6b4b0d3255bfef95601890afd80709 --answer-key key.txt";
    let project = Project::empty();
    project
        .write("test.sh", r#"echo "$@"; cat key.txt"#)
        .write("key.txt", "photosynthesis\nmitochondrion");
    project.run(&format!("trialrun run --out out -- sh test.sh {arguments}")).exits(0);
    assert_eq!(
        project.items("out", "/output"),
        [format!("{arguments}\nphotosynthesis\nmitochondrion")]
    );
}

#[test]
fn a_key_that_no_variable_holds_is_found_by_its_form() {
    // Some reasons quote an output that is cut in the middle of the key.
    let padded = r#"printf "%0${1}d %s %0300d" 0 $(cat k.txt) 0"#;
    for script in ["cat k.txt", "cat k.txt >&2; exit $(($1 + 1))", padded] {
        let project = Project::command("", script, &format!("{NO_KEY}[check.x]\nequals = 'other'"));
        let rows = (1..30).map(|n| format!("{{\"n\": {}}}\n", n * 7));
        project.write("k.txt", KEY).write("cases.jsonl", String::from_iter(rows));
        let ran = project.run("trialrun run").exits(1);
        project.write("k.txt", "").never_shows(&ran, PART);
    }
}

#[test]
fn a_run_id_or_a_path_with_a_secret_is_refused() {
    for (before, arguments, code) in [
        ("true".into(), format!("--run-id try-{KEY}"), 2),
        ("export DB_PASSWORD=Zq8w7E6r!".into(), "--run-id Zq8w7E6r!".into(), 2),
        (format!("cp trialrun.toml {KEY}.toml"), format!("{KEY}.toml"), 2),
        ("export PROJECT_KEY=billing-service".into(), "--run-id billing-service-7".into(), 0),
    ] {
        let project = Project::command("", "", "");
        let ran = project.run(&format!("{before}; trialrun run {arguments}")).exits(code);
        project.never_shows(&ran, PART);
        assert_eq!(ran.stderr.contains("holds a secret"), code == 2);
        assert_eq!(project.path(".trialrun").exists(), code == 0);
    }
}

#[test]
fn a_password_is_found_under_any_name_that_speaks_of_one() {
    const PASSWORD: &str = "Tr0ub4dor77";
    for (export, arguments) in [
        ("SSHPASS=PW", ""),
        ("DB_PASSWORD_PROD=PW", ""),
        ("DB=jdbc:oracle:thin:scott/PW@db:1521:x", ""),
        ("A=1", ", '-a', 'PW'"),
        ("A=1", ", '-PPW'"),
    ] {
        let target = format!("command = ['sh', 'agent.sh'{}]", arguments.replace("PW", PASSWORD));
        let script = r#"echo "$@" $SSHPASS $DB_PASSWORD_PROD $DB >&2; exit 1"#;
        let project = Project::with_target("", &target, script, "");
        let export = export.replace("PW", PASSWORD);
        let ran = project.run(&format!("export {export}; trialrun run --out out")).exits(1);
        project.run("rm trialrun.toml").exits(0);
        project.never_shows(&ran.says("[redacted]"), PASSWORD);
    }
}

#[test]
fn a_value_that_a_text_calls_a_key_is_a_secret() {
    const HEX: &str = "9f8e7d6c5b4a39281706f5e4d3c2b1a0";
    for printed in [
        r#"{"api_key": "KEY"}"#,
        "token = 'KEY'",
        "Headers([(b'api-key', b'KEY')])",
        "Authorization: Bearer KEY",
        "{'Authorization': 'Token KEY'}",
        "Command '['cli', '--api-key', 'KEY']' failed",
        "+ deploy --token KEY",
        r"Illegal header value b'KEY\n'",
        "https://b.example/a?X-Amz-Signature=KEY",
        "redis://:KEY@db",
        "Incorrect API key provided: KEY.",
        "lsv2_pt_KEY",
        "ya29.a0KEY",
    ] {
        let project = Project::command("", "cat own.conf; rm own.conf", "");
        project.write("own.conf", printed.replace("KEY", HEX));
        project.never_shows(&project.run("trialrun run --limit 1 --out out").exits(0), HEX);
    }
    const LETTERS: &str = "MuYqIYmDlNfcXZhMbRTgmqfgDzoR";
    let project = Project::command("", "cat own.conf; rm own.conf", "");
    project.write("own.conf", format!("token: {LETTERS}"));
    project.never_shows(&project.run("trialrun run --limit 1 --out out").exits(0), LETTERS);

    let code = "api_key=settings.OPENAI_API_KEY; token = readTokenFromFile2(); url = 'db://app:${PASSWORD}@host'; commit: 9f8e7d6c5b4a3928";
    let project = Project::command("", "cat code", "");
    project.write("code", code).run("trialrun run --out out").exits(0);
    assert_eq!(project.items("out", "/output"), [code; 4]);
}

#[test]
fn a_key_in_a_case_is_a_secret_when_the_target_repeats_it_alone() {
    const HEX: &str = "9f8e7d6c5b4a39281706f5e4d3c2b1a0";
    for ending in ["", "; exit 1"] {
        let target = "command = ['sh', 'agent.sh', '{{ api_key }}']";
        let project = Project::with_target("", target, &format!("echo used $1{ending}"), "");
        project.write("cases.jsonl", json!({ "api_key": HEX }).to_string());
        let ran = project.run("trialrun run --out out");
        project.write("cases.jsonl", "").never_shows(&ran, HEX);
        assert!(project.read("out/journal.jsonl").contains("used [redacted]"));
    }
}

#[test]
fn a_key_in_a_file_that_the_target_may_read_is_found_when_it_is_printed_alone() {
    const TOKEN: &str = "MuY4IYmDlNfc0ZhMb29gm85qfgDzo01R";
    const HEX: &str = "9f8e7d6c5b4a39281706f5e4d3c2b1a0";
    for (file, text, value, is_secret) in [
        (".streamlit/secrets.toml", "MY_API_KEY = '@'", TOKEN, true),
        ("secrets.toml", "[db]\nlogin = { password = '@' }", "correct horse battery", true),
        ("secrets.yaml", "azure: @ # in use", HEX, true),
        ("credentials.json", r#"{"web":{"client_secret":"@"}}"#, "hunter2-pass", true),
        ("config/app.yml", "llm:\n  openai_key: \"@\"", TOKEN, true),
        ("settings.ini", "[db]\npassword = @", "Tr0ub4dor77", true),
        ("named.txt", "api_key: @", HEX, true),
        ("api_key.txt", "@\n", HEX, true),
        ("config/.openai_token", "@", TOKEN, true),
        ("answer_key.txt", "@", "Paris, Rome and Oslo", false),
        ("secrets.toml", "project_id = '@'", HEX, false),
        ("secrets.toml", "model = '@'", "Meta-Llama-3.1-8B-Instruct", false),
        ("config.yaml", "cache_key: @", HEX, false),
        ("config.yaml", "stop_token: '@'", "<|endoftext|>", false),
        ("named.txt", r#"{"next_page_token": "@"}"#, TOKEN, false),
    ] {
        let project = Project::command("", "echo failed with $SAID # named.txt", "");
        project.run("mkdir .streamlit config").exits(0);
        project.write(file, text.replace('@', value));
        let ran = project.run(&format!("export SAID='{value}'; trialrun run --out out")).exits(0);
        let shown = if is_secret { "[redacted]" } else { value };
        assert_eq!(project.items("out", "/output")[0], format!("failed with {shown}"), "{text}");
        if is_secret {
            project.write(file, "").never_shows(&ran, value);
        }
    }
}
