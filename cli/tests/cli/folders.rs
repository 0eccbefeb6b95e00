//! Runs that must not give a verdict, lose one, or keep a stale one.

use std::fs::File;

use rustix::process::Signal;
use serde_json::Value;

use crate::{
    project::{CHECK, Project},
    server::{Answer, Server},
};

fn twenty_cases(project: &Project) {
    let rows = (1..=20).map(|n| format!("{{\"n\": {n}, \"answer\": {n}}}\n"));
    project.write("cases.jsonl", String::from_iter(rows));
}

#[test]
fn the_same_error_on_the_first_cases_stops_the_run_and_gives_no_sample() {
    let each = r#"[ -e key ] && reply '"output":1' || reply '"error":"KeyError: API"'"#;
    for concurrency in [1, 3, 20] {
        let top = format!("concurrency = {concurrency}");
        let project = Project::worker(&top, each, "[check.x]\nnumber = 1");
        twenty_cases(&project);
        for line in ["trialrun run --out out", "trialrun resume out"] {
            project.run(line).exits(2).remarks("KeyError: API").remarks("trialrun resume out");
            assert!(!project.path("out/outcome.json").exists());
        }
        project.write("key", "").run("trialrun resume out").exits(0).says("20 of 20");
    }
}

#[test]
fn the_same_error_gives_no_verdict_even_if_a_gate_stops_early() {
    let project = Project::command("", "echo no such module >&2; exit 1", CHECK);
    twenty_cases(&project);
    let ran = project.run("trialrun run -j 1 -n 20 --at-least 0.98 --stop-early");
    ran.exits(2).remarks("no such module");
}

#[test]
fn errors_are_samples_if_they_differ_or_follow_an_output_or_are_the_result() {
    let retry = format!("{CHECK}[retry]\nattempts = 2\ndelay = '50ms'");
    for (script, tables, passed) in [
        ("echo no $(($1 + 100)) >&2; exit 1", CHECK, "0 of 20"),
        ("[ $1 = 5 ] && echo $1", CHECK, "1 of 20"),
        ("echo no $1 >&2; [ $1 -gt 15 ] && echo $1", CHECK, "5 of 20"),
        ("exit 1", "", "0 of 20"),
        ("[ $TRIALRUN_ATTEMPT = 2 ] && [ $1 != 20 ] && echo $1", &retry, "19 of 20"),
    ] {
        let project = Project::command("concurrency = 4", script, tables);
        twenty_cases(&project);
        project.run("trialrun run").exits(1).says(passed);
    }
}

#[test]
fn a_bare_command_runs_one_at_a_time_unless_asked() {
    let project = Project::empty();
    project.run("trialrun run -n 9 --dry-run -- true").exits(0).says("1 at once");
    project.run("trialrun run -n 9 -j 3 --dry-run -- true").exits(0).says("3 at once");
    project.run("trialrun run -n 20 -- sh -c 'mkdir x && sleep 0.01 && rmdir x'").exits(0);
}

#[test]
fn a_run_locks_its_folder_before_it_writes_there() {
    let project = Project::command("", "echo $1", CHECK);
    project.run("mkdir out").exits(0);
    // This is a run that has got no further than its lock.
    let other = File::open(project.path("out")).unwrap();
    other.lock().unwrap();
    project.run("trialrun run --out out").exits(2).remarks("in use by another run");
    assert!(!project.path("out/command.json").exists());
}

#[test]
fn of_runs_that_start_together_one_wins_and_can_resume() {
    let project = Project::command("", "echo $1", CHECK);
    let all = [(); 4].map(|()| project.start("trialrun run --out out"));
    let mut codes = all.map(|running| running.wait().code);
    codes.sort();
    assert_eq!(codes, [0, 2, 2, 2].map(Some));
    project.run("trialrun resume out").exits(0);
}

#[test]
fn an_interrupted_recheck_leaves_no_verdict_and_a_refused_one_keeps_it() {
    let scorer = "[check.x]\ncommand = ['sh', '-c', 'true']";
    let project = Project::command("concurrency = 1", "echo $1", scorer);
    project.run("trialrun run --out out").exits(0);
    project.edit("trialrun.toml", "'true'", "': >begun; sleep 1000'");
    project.run("trialrun resume out").exits(2);
    let verdicts = || ["out/outcome.json", "out/report.html"].map(|it| project.path(it).exists());
    assert_eq!(verdicts(), [true; 2]);

    let begun = project.fifo("begun");
    let running = project.start("trialrun resume out --recheck");
    begun();
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert_eq!(verdicts(), [false; 2]);
}

#[test]
fn a_target_that_deletes_the_run_folder_still_gets_its_verdict() {
    let project = Project::command("concurrency = 1", "rm -rf .trialrun; echo $1", CHECK);
    let ran = project.run("trialrun run --run-id r").exits(0).says("4 of 4");
    assert!(!ran.remarks("journal.jsonl was deleted").stderr.contains("whole"));
    project.run("trialrun show .trialrun/r").exits(0).says("4 of 4");

    let ran = project.run("trialrun run -- sh -c 'rm -r .trialrun; kill $PPID; sleep 99'");
    assert!(!ran.exits(143).remarks("cannot be resumed").stderr.contains("trialrun resume"));
}

#[test]
fn backoff_starts_from_a_second() {
    let script = "[ $TRIALRUN_ATTEMPT = 2 ]";
    let project = Project::command("", script, "[retry]\nattempts = 2\nbackoff = 2.0");
    project.run("trialrun run --out out").exits(0);
    for delay in project.items("out", "/attempts/0/delayBeforeNextAttemptMilliseconds") {
        assert!(delay.as_f64().unwrap() >= 500.0, "{delay}");
    }
}

#[test]
fn a_run_of_release_0_1_keeps_its_backoff_with_no_delay() {
    let project = Project::command("", "", "[retry]\nattempts = 2\nbackoff = 2.0\ndelay = '0s'");
    project.run("trialrun run --out out").exits(0);
    project.edit("trialrun.toml", "delay = '0s'", "");
    project.run("trialrun resume out").exits(2).remarks("the retry policy");

    let mut stored: Value = serde_json::from_str(&project.read("out/command.json")).unwrap();
    stored.as_object_mut().unwrap().remove("format");
    project.write("out/command.json", stored.to_string()).run("trialrun resume out").exits(0);
}

#[test]
fn a_long_output_is_kept_after_the_run_folder_is_deleted() {
    let script = "rm -rf out; head -c 3000000 /dev/zero | tr '\\0' x";
    let project = Project::command("concurrency = 1", script, "[check.x]\nregex = 'x'");
    project.run("trialrun run --limit 1 --out out").exits(0).says("1 of 1");
}

#[test]
fn logs_and_request_ids_beside_the_same_error_make_no_difference() {
    let script = "echo asked $1; echo at $$ >&2; echo no such module, req_0123abcd$1 >&2; exit 1";
    let project = Project::command("", script, CHECK);
    project.run("trialrun run -n 2").exits(2).remarks("each of its first 4 cases");
    twenty_cases(&project);
    project.run("trialrun run").exits(2).remarks("no such module");
}

#[test]
fn a_resume_goes_past_first_cases_that_fail_alike() {
    for (failing, code, result) in [(5, 1, "15 of 20"), (20, 2, "no verdict")] {
        let script = format!("[ $1 -gt {failing} ] && echo $1 || {{ echo no way >&2; exit 1; }}");
        let project = Project::command("concurrency = 1", &script, CHECK);
        let rows = (1..=20).map(|n| format!("{{\"n\": {n}, \"answer\": {n}}}\n"));
        project.write("cases.jsonl", String::from_iter(rows));
        project.run("trialrun run --out out").exits(2).remarks("If only those cases fail");
        project.run("trialrun resume out 2>&1").exits(code).says(result);
    }
}

#[test]
fn a_server_that_never_answers_gives_no_verdict() {
    let server = Server::new(|_| Answer::Silence);
    let target = format!("url = '{}'\nmodel = 'm'\nprompt = '{{{{ n }}}}'", server.url());
    let project = Project::with_target("timeout = '100ms'\nretry.attempts = 1", &target, "", CHECK);
    twenty_cases(&project);
    project.run("trialrun run").exits(2);
}

#[test]
fn an_error_that_names_its_case_or_quotes_its_input_is_the_same_error() {
    let questions = ["Is the sky blue?", "No key, no door", "Why\nnot", "Köln, 1 or 2", "a-b", "?"];
    let rows = questions.map(|it| serde_json::json!({ "n": it, "answer": 1 }).to_string());
    for error in ["no key for $TRIALRUN_CASE", "no file in/q$TRIALRUN_CASE.txt", "no key: $(cat)"] {
        let script = format!("printf '%s\\n' \"{error}\" >&2; exit 1");
        let project = Project::command("concurrency = 2", &script, CHECK);
        let ran = project.write("cases.jsonl", rows.join("\n")).run("trialrun run");
        ran.exits(2).remarks("the same error on each of its first 6 cases");
    }
}

#[test]
fn errors_that_name_their_cases_cost_no_other_variant_its_outputs() {
    let script = "echo no $1 >&2; [ $TRIALRUN_VARIANT = good ] && echo $1";
    let project = Project::command("", script, &format!("{CHECK}[variant.good]\n[variant.bad]"));
    twenty_cases(&project);
    project.run("trialrun run --out out").exits(1);
    project.run("trialrun show out/variants/good").says("20 of 20");
}
