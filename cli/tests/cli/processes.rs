//! What commands and workers can do wrong.

use std::io::read_to_string;

use crate::project::Project;

#[test]
fn a_missing_program_is_no_verdict() {
    let ran = Project::empty().run("trialrun run -n 100 -- no-such-program").exits(2);
    assert_eq!(ran.remarks(r#"cannot start "no-such-program""#).stdout, "");
}

#[test]
fn a_worker_that_exits_on_every_third_request_is_replaced() {
    let each = r#"[ $n = 3 ] && exit 1; reply '"output":1'"#;
    let project = Project::worker("trials = 3\nconcurrency = 1", each, "");
    project
        .run("trialrun run")
        .exits(1)
        .says("8 of 12")
        .says("4 × the worker exited with status 1");
    let project = Project::worker("trials = 3\nconcurrency = 1", each, "[retry]\nattempts = 3");
    project.run("trialrun run").exits(0).says("4 trials needed a retry");
}

#[test]
fn a_worker_that_does_not_start_stops_the_run_with_its_stderr() {
    let project = Project::worker("trials = 100", "", "");
    project.write("agent.sh", "echo Traceback >&2; echo 'No module named agent' >&2; exit 1");
    project
        .run("trialrun run")
        .exits(2)
        .remarks("Traceback\nNo module named agent")
        .remarks("resume");
    project.write("agent.sh", "sleep 1000").edit(
        "trialrun.toml",
        "worker",
        "start_timeout = '20ms'\nworker",
    );
    project.run("trialrun run").exits(2).remarks("did not read its stdin");
}

#[test]
fn a_stale_reply_is_ignored() {
    let each = r#"if [ $n = 1 ]; then old=${line%%,*}; reply '"error":"later"'
        else echo "$old,\"output\":\"stale\"}"; reply '"output":"fresh"'; fi"#;
    let project = Project::worker("", each, "[retry]\nattempts = 2");
    project.run("trialrun run --limit 1 --out out").exits(0).says("out/worker.log");
    assert_eq!(project.items("out", "/output"), ["fresh"]);
    assert!(project.read("out/worker.log").contains("stale"));
}

#[test]
fn a_line_that_was_meant_as_a_reply_is_pointed_out() {
    let project = Project::worker("", r#"reply '"result":1'; exit"#, "");
    project
        .run("trialrun run --limit 1")
        .exits(1)
        .remarks(r#"taken for a log: {"id":1,"result":1}"#);
}

#[test]
fn throttling_is_no_failure_and_an_endless_wait_is_no_verdict() {
    let each = r#"[ $n = 1 ] && reply '"error":"429","retry_after":0.01' || reply '"output":1'"#;
    let project = Project::worker("concurrency = 1", each, "");
    project.run("trialrun run").exits(0).says("4 of 4");
    project.edit("agent.sh", "0.01", "86400");
    project.run("trialrun run").exits(2).remarks("429").remarks("trialrun resume");
}

#[test]
fn no_child_outlives_the_run() {
    let start = "exec 3>life; sleep 1000 & ";
    for project in [
        Project::command("", &format!("{start} echo done"), ""),
        Project::worker("", &format!(r#"{start} reply '"output":1'"#), ""),
    ] {
        let life = project.fifo("life");
        let running = project.start("trialrun run --limit 1");
        assert_eq!(read_to_string(life()).unwrap(), "");
        running.wait().exits(0);
    }
}

#[test]
fn an_unread_stdin_and_a_flood_block_nothing() {
    let project = Project::command("", "[ $1 = 1 ] || { yes >&2 & yes; }", "");
    let padding = "x".repeat(200_000);
    project.write(
        "cases.jsonl",
        [1, 2].map(|n| format!("{{\"n\": {n}, \"x\": \"{padding}\"}}\n")).concat(),
    );
    project.run("trialrun run").exits(1).says("1 of 2").says("is over the limit of");
}

#[test]
fn a_scorer_that_hangs_leaves_the_output_to_be_scored_again() {
    let project = Project::command(
        "check_timeout = '20ms'",
        "echo $1",
        "[check.x]\ncommand = ['sleep', '1000']",
    );
    project.run("trialrun run --out out").exits(3);
    assert_eq!(project.items("out", "/output"), ["1", "2", "3", "4"]);
}
