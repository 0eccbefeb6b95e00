//! Signals, and `resume`.

use std::{
    fs,
    io::{Read, read_to_string},
    sync::Arc,
    thread,
};

use rustix::process::Signal;

use crate::{
    project::{CASES, CHECK, Project, Ran},
    server::{Answer, Server},
};

/// Notes each call. While there is a `life`, the third case holds that open and hangs.
const HANGS: &str = r#"echo $1 >>calls
    if [ $1 = 3 ] && [ -p life ]; then exec 3>life; while echo >&3; do sleep 0.02; done; fi
    echo $1"#;

/// A run in `out` that got `signal` during its third trial.
fn stopped_by(signal: Signal) -> (Project, Ran) {
    let project = Project::command("concurrency = 1", HANGS, CHECK);
    let open = project.fifo("life");
    let running = project.start("trialrun run --out out");
    let life = open();
    running.signal(signal);
    let ran = running.wait();
    if signal != Signal::KILL {
        read_to_string(life).expect("the child is dead, so its pipe ends");
    }
    fs::remove_file(project.path("life")).unwrap();
    (project, ran)
}

#[test]
fn a_signal_keeps_finished_trials_and_says_how_to_go_on() {
    // Under `nohup`, the command would inherit an ignored SIGHUP. A handler is not inherited.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::default()).unwrap();
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let (project, ran) = stopped_by(signal);
        ran.exits(code).remarks("2 of 4 trials").remarks("trialrun resume out");
        project.run("trialrun show out").exits(0).says("UNFINISHED: 2 trials");
        project.run("trialrun resume out").exits(0).says("4 of 4");
        assert_eq!(project.read("calls"), "1\n2\n3\n3\n4\n");
    }
}

#[test]
fn a_killed_run_resumes_from_any_folder() {
    let (project, ran) = stopped_by(Signal::KILL);
    assert_eq!(ran.code, None);
    let elsewhere = Project::empty();
    elsewhere.run(&format!("trialrun resume '{}'", project.path("out").display())).exits(0);
    assert_eq!(project.read("calls"), "1\n2\n3\n3\n4\n");
    project.run("trialrun replay out").exits(0);
}

#[test]
fn a_second_signal_stops_at_once_and_still_kills_the_children() {
    let script = "trap 'echo >&3' TERM; exec 3>life; while :; do sleep 0.02; done";
    let project = Project::command("concurrency = 1", script, "");
    let open = project.fifo("life");
    let running = project.start("trialrun run");
    let mut life = open();
    running.signal(Signal::INT);
    life.read_exact(&mut [0]).unwrap();
    running.signal(Signal::INT);
    running.wait().exits(130).remarks("trialrun resume");
    assert_eq!(read_to_string(life).unwrap(), "");
}

#[test]
fn a_signal_cuts_a_long_retry_wait_short() {
    let script = "[ $1 = 1 ] && exit 1; [ $1 = 4 ] && : >reached; echo $1";
    let project =
        Project::command("concurrency = 1", script, "[retry]\nattempts = 2\ndelay = '1h'");
    let reached = project.fifo("reached");
    let running = project.start("trialrun run");
    reached();
    running.signal(Signal::INT);
    running.wait().exits(130);
}

#[test]
fn what_has_changed_is_refused_by_name() {
    let (project, _) = stopped_by(Signal::TERM);
    for (file, old, new, message) in [
        ("cases.jsonl", r#""n": 2"#, r#""n": 20"#, r#"case "b" has changed"#),
        ("trialrun.toml", "{{ n }}", "{{ id }}", "target.command was"),
        ("trialrun.toml", "number", "equals", "check.correct.number was"),
    ] {
        project.edit(file, old, new);
        project.run("trialrun resume out").exits(2).remarks(message);
        project.edit(file, new, old);
    }
    project.write("cases.jsonl", CASES.lines().rev().collect::<Vec<_>>().join("\n"));
    project.run("trialrun resume out -j 1").exits(0);
    assert_eq!(project.items("out", "/output"), ["1", "2", "3", "4"]);
    assert_eq!(project.read("calls"), "1\n2\n3\n3\n4\n");
}

#[test]
fn the_folder_serves_when_the_config_and_the_cases_are_gone() {
    let (project, _) = stopped_by(Signal::TERM);
    project
        .run("rm trialrun.toml cases.jsonl; trialrun resume out")
        .exits(0)
        .says("correct: 4 of 4");
}

#[test]
fn errors_are_tried_again_only_on_request() {
    let project = Project::command(
        "",
        "[ $1 != 2 ] || [ -e fixed ] || exit 1; echo $1 | tee -a calls",
        CHECK,
    );
    project.run("trialrun run --out out").exits(1);
    project.write("fixed", "").write("calls", "").run("trialrun resume out").exits(1);
    project.run("trialrun resume out --retry-errors").exits(0).says("4 of 4");
    assert_eq!(project.read("calls"), "2\n");
}

#[test]
fn a_fatal_error_can_be_resumed_once_it_is_fixed() {
    let each =
        r#"[ $n = 3 ] && [ ! -e key ] && reply '"error":"401","fatal":true' || reply '"output":1'"#;
    let project = Project::worker("concurrency = 1", each, "");
    project.run("trialrun run --out out").exits(2).remarks("401").remarks("trialrun resume out");
    assert!(!project.path("out/outcome.json").exists());
    project.write("key", "").run("trialrun resume out").exits(0).says("4 of 4");
}

#[test]
fn a_run_with_nothing_to_keep_starts_afresh() {
    let shard = "trialrun run --run-id r --shard 1/1 --out d";
    let plain = "trialrun run --out d";
    for (first, second) in [(plain, "trialrun resume d"), (plain, plain), (shard, shard)] {
        let project = Project::command("", "echo $1", CHECK);
        project.edit("trialrun.toml", "'sh'", "'./mistyped'");
        project.run(first).exits(2).remarks("trialrun resume d");
        project.edit("trialrun.toml", "'./mistyped'", "'sh'");
        project.run(second).exits(0).says("4 of 4");
        assert!(!project.read("d/command.json").contains("mistyped"));
        project.run("trialrun replay d").exits(0);
    }
}

#[test]
fn a_run_that_has_only_just_begun_is_left_alone() {
    let project = Project::command("concurrency = 1", ": >begun; sleep 1000", "");
    let begun = project.fifo("begun");
    let running = project.start("trialrun run --out d");
    begun();
    let (recipe, second) = (project.read("d/command.json"), project.run("trialrun run --out d"));
    running.signal(Signal::INT);
    running.wait().exits(130);
    second.exits(2).remarks("in use by another run");
    assert_eq!(project.read("d/command.json"), recipe);
}

#[test]
fn a_score_or_merge_that_was_cut_short_is_finished_without_the_target() {
    let project = Project::command("", "echo >>calls; echo $1", CHECK);
    project.run("trialrun run --run-id r --shard 1/1 --out r").exits(0);
    for job in ["trialrun score r --out s", "trialrun merge r --out s"] {
        project.run(&format!("rm -rf s; {job}")).exits(0);
        let journal = project.read("s/journal.jsonl");
        for length in [0, journal.find(r#"{"begin""#).unwrap(), journal.len() - 9] {
            for again in ["trialrun resume s", job] {
                project.write("s/journal.jsonl", &journal[..length]);
                project.run(&format!("rm s/outcome.json; {again}")).exits(0).says("4 of 4");
            }
        }
        project.run("trialrun resume s --retry-errors").exits(2).remarks("never call the target");
    }
    assert_eq!(project.read("calls").len(), 4);
}

#[test]
fn an_interrupted_score_with_another_config_resumes() {
    let project = Project::command("", "echo $1", CHECK);
    project.run("trialrun run --out r").exits(0);
    let check = "concurrency = 1\n[check.x]\ncommand = ['sh', 'score.sh', '{{ n }}']";
    project.write("other.toml", check).write("score.sh", HANGS);
    project.edit("score.sh", "fi\n    echo $1", "fi");
    let open = project.fifo("life");
    let running = project.start("trialrun score r other.toml --out s");
    let _life = open();
    running.signal(Signal::INT);
    running.wait().exits(130).remarks("trialrun resume s");
    project.run("rm life agent.sh; trialrun resume s").exits(0).says("x: 4 of 4");
    assert_eq!(project.read("calls"), "1\n2\n3\n3\n4\n");
}

fn judged_by(server: &Server) -> String {
    let url = server.url();
    format!(
        "[check.clear]\njudge = {{ rubric = 'Clear', url = '{url}', model = 'old', attempts = 1 }}"
    )
}

fn grade(verdict: &str) -> Answer {
    Answer::chat(&format!(r#"{{"verdict":"{verdict}"}}"#))
}

#[test]
fn a_judge_that_is_lost_mid_run_is_replaced_for_every_output() {
    let project = Project::command("concurrency = 1", "echo $1 | tee -a calls", "");
    let journal = project.path("out/journal.jsonl");
    let server = Server::new(move |it| match (it.json()["model"] == "old", it.number) {
        (true, 0) => grade("fail"),
        (true, _) => {
            // Once the third output waits for its check, no attempt is under way or can start.
            while !fs::read_to_string(&journal).unwrap().contains(r#""output":"3""#) {
                thread::yield_now();
            }
            Answer::new(401, "no")
        }
        (false, _) => grade("pass"),
    });
    project.write("trialrun.toml", project.read("trialrun.toml") + &judged_by(&server));
    project.run("trialrun run --out out").exits(2);
    project.edit("trialrun.toml", "'old'", "'new'");
    for refused in ["trialrun resume out", "trialrun score out --out other"] {
        project.run(refused).exits(2).remarks("trialrun resume out --recheck");
    }
    project.edit("trialrun.toml", "[check.clear]", &format!("{CHECK}[check.clear]"));
    project.run("trialrun resume out --recheck").exits(2).remarks("show the target other fields");
    project.edit("trialrun.toml", CHECK, "");

    project.run("trialrun resume out --recheck").exits(0).says("clear: 4 of 4");
    project.run("trialrun resume out").exits(0);
    project.run("trialrun replay out").exits(0);
    assert_eq!(project.read("calls"), "1\n2\n3\n4\n");
    assert_eq!(server.received().iter().filter(|it| it.json()["model"] == "new").count(), 4);
}

#[test]
fn retrying_errors_checks_again_where_a_judge_or_a_scorer_erred() {
    let server = Server::script([Answer::new(500, "oops"), grade("pass")]);
    let scorer = "[check.x]\ncommand = ['sh', '-c', '[ {{ n }} != 2 ] || [ -e fixed ] || exit 9']";
    let checks = format!("{}\n{scorer}\n[gate.g]\nat_least = 0.4", judged_by(&server));
    let project = Project::command("concurrency = 1", "echo $1 | tee -a calls", &checks);
    project.run("trialrun run --out out").exits(3);
    project.write("fixed", "").run("trialrun resume out").exits(3);
    project.run("trialrun resume out --retry-errors").exits(0).says("4 of 4");
    project.run("trialrun replay out").exits(0);
    assert_eq!((project.read("calls").lines().count(), server.calls()), (4, 6));
}
