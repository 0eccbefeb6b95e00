//! `init`, `run` and `show`: verdicts, exit codes and the files of a run.

use crate::project::{CHECK, Project};

#[test]
fn init_writes_an_experiment_that_passes_and_overwrites_nothing() {
    let project = Project::empty();
    project.run("trialrun init").exits(0);
    project.run("trialrun run").exits(0).says("PASSED: 30 of 30");
    assert_eq!(project.read(".trialrun/.gitignore"), "*\n");
    project.write("cases.jsonl", "mine").run("trialrun init").exits(2).remarks("exists");
    assert_eq!(project.read("cases.jsonl"), "mine");
}

#[test]
fn the_examples_pass() {
    let (project, examples) =
        (Project::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/../examples"));
    project
        .run(&format!("trialrun run --seed 1 '{examples}/sums/trialrun.toml'"))
        .exits(0)
        .says("of 400");
    let flaky =
        format!("trialrun run --seed 1 -n 200 --at-least 0.9 -- '{examples}/flaky-test.sh'");
    project.run(&flaky).exits(0).says("1 flaky");
    project.run(&format!("trialrun run --dry-run '{examples}/node'")).exits(0).says("9 trials");
}

#[test]
fn without_a_config_the_exit_status_is_the_result() {
    let fails_once = "sh -c 'test $TRIALRUN_TRIAL != 3'";
    for (flags, command, code, says) in [
        ("-n 5", "true", 0, "PASSED: 5 of 5"),
        ("-n 5", fails_once, 1, "FAILED: 4 of 5"),
        ("-n 5 --no-gate", fails_once, 0, "NO VERDICT"),
        ("-n 5 --at-least 0.75", fails_once, 3, "INCONCLUSIVE"),
        ("-n 40 -j 8 --at-least 0.75", fails_once, 0, "PASSED: 39 of 40"),
        ("-n 1000 --at-least 0.9 --stop-early", "true", 0, "decided at trial 55"),
        ("--timeout 20ms", "sleep 1000", 1, "FAILED: 0 of 1"),
        ("", "test '{{ x }}' = '{{ x }}'", 0, "PASSED"),
    ] {
        Project::empty().run(&format!("trialrun run {flags} -- {command}")).exits(code).says(says);
    }
}

#[test]
fn crashes_stay_in_the_count() {
    let project =
        Project::command("", "[ $1 -le 2 ] || { echo boom >&2; exit 3; }; echo $1", CHECK);
    let ran = project.run("trialrun run --out out").exits(1);
    ran.says("2 of 4").says("2 × the command exited with status 3: boom").says("show out --case c");
    project.run("trialrun show out").exits(0).says("FAILED: 2 of 4");
    project.run("trialrun show out/outcome.json --case a").exits(0).says("output: 1 correct: true");
    project.run("trialrun show out --case c").exits(0).says("attempt 1: the command exited");
    project.run("trialrun show out --case nobody").exits(2).remarks("nobody");
}

#[test]
fn one_broken_case_is_named_and_fails_an_each_case_gate() {
    let gate = format!("{CHECK}[gate.all]\nat_least = 0.5\n");
    let project = Project::command("trials = 10", "[ $1 = 4 ] && echo 0 || echo $1", &gate);
    project.run("trialrun run").exits(0).says("d (0 of 10)");
    project.edit("trialrun.toml", "at_least", "over = 'each-case'\nat_least");
    project.run("trialrun run").exits(1);
    project.edit("trialrun.toml", "at_least", "required = false\nat_least");
    project.run("trialrun run").exits(0).says("NO VERDICT");
}

#[test]
fn every_kind_of_check_can_pass_and_fail() {
    for (check, right, wrong) in [
        ("equals = 'n is {{ n }}'", "n is 1", "n is 10"),
        ("contains = 5", "take 5", "take 25"),
        ("not_contains = 'sorry'", "done", "sorry"),
        ("regex = '^\\d+$'", "12", "1.2"),
        ("number = 2125", "2,125", "125"),
        ("choice = 'B'", "Answer: B", "Answer: C"),
        ("json = true", "[]", "["),
        ("json = { pointer = '/n', equals = '{{ n }}' }", r#"{"n":1}"#, r#"{"n":2}"#),
        ("command = ['test', '{{ run.output }}', '=', '{{ id }}']", "a", "b"),
        ("command = ['echo', '{{ run.output }}']\nat_least = 0.5", "0.5", "0.4"),
    ] {
        let project = Project::command("", "cat reply", &format!("[check.it]\n{check}"));
        project.write("reply", right).run("trialrun run --limit 1").exits(0);
        project.write("reply", wrong).run("trialrun run --limit 1").exits(1);
    }
    Project::command("", "", "[check.it]\nmax_latency = '1h'").run("trialrun run").exits(0);
    Project::command("", "", "[check.it]\nmax_latency = '1ns'").run("trialrun run").exits(1);
}

#[test]
fn a_score_that_is_no_number_is_inconclusive() {
    for score in ["NaN", "1e999"] {
        let check = format!("[check.style]\ncommand = ['echo', '{score}']\nat_least = 0.5");
        let project = Project::command("", "", &check);
        project
            .run("trialrun run --out out")
            .exits(3)
            .says("4 trials could not be scored")
            .says("such as a: the score is");
        assert_eq!(project.result("out")["decision"], "inconclusive");
    }
}

#[test]
fn a_number_needs_a_bound_or_a_gate_on_its_mean() {
    let check = "[check.style]\ncommand = ['echo', '{{ n }}']\n";
    Project::command("", "", check).run("trialrun run").exits(3).says("with at_least in its check");
    let gate = format!("{check}[gate.g]\nmetric = 'style'\nmethod = 'observed'\n");
    for (bound, code) in [("range = [1, 4]\nat_least = 2.5", 0), ("at_most = 2.4", 1)] {
        Project::command("", "", &format!("{gate}{bound}")).run("trialrun run").exits(code);
    }
}

#[test]
fn filters_pick_cases_and_refuse_to_pick_none() {
    let project = Project::command("", "", "");
    for (n, (flags, ids)) in [
        ("--limit 2", &["a", "b"][..]),
        ("--tag odd", &["a", "c"]),
        ("--case d --case b --limit 1", &["b"]),
    ]
    .into_iter()
    .enumerate()
    {
        project.run(&format!("trialrun run {flags} --out {n}")).exits(0);
        assert_eq!(project.items(&n.to_string(), "/case/id"), ids);
    }
    for flags in ["--case e", "--tag even", "--tag odd --case b", "--limit 0"] {
        project.run(&format!("trialrun run {flags}")).exits(2);
    }
}

#[test]
fn the_seed_comes_from_the_run_id_unless_it_is_given() {
    let project = Project::command("", "echo $TRIALRUN_SEED", "");
    let seeds = |flags: &str, out: &str| {
        project.run(&format!("trialrun run {flags} --out {out}")).exits(0);
        project.items(out, "/output")
    };
    assert_ne!(seeds("", "1"), seeds("", "2"));
    assert_eq!(seeds("--run-id x", "3"), seeds("--run-id x", "4"));
    assert_eq!(seeds("--seed 7", "5"), seeds("--seed 7", "6"));
}

#[test]
fn a_run_never_overwrites_another_or_leaves_its_folder() {
    let project = Project::empty();
    project.run("trialrun run --run-id ../up -- true").exits(0);
    let artifact = project.read(".trialrun/.._up/outcome.json");
    project.run("trialrun run --run-id ../up -- false").exits(2).remarks("already holds a run");
    assert_eq!(project.read(".trialrun/.._up/outcome.json"), artifact);
}

#[test]
fn outputs_cannot_steer_the_terminal() {
    let project = Project::command("", r"printf '\033[2Jgone'", CHECK);
    for line in ["trialrun run --out out", "trialrun show out --case a"] {
        let ran = project.run(line).says(r"\u{1b}[2Jgone");
        assert!(!ran.stdout.contains('\x1b'));
    }
}

#[test]
fn a_closed_pipe_keeps_the_verdict() {
    let project = Project::empty();
    let go = project.fifo("go");
    let mut running = project.start("trialrun run --out out -- sh -c ': >go; exit 1'");
    drop((running.0.stdout.take(), running.0.stderr.take()));
    go();
    running.wait().exits(1);
    assert_eq!(project.result("out")["decision"], "failed");
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    let project = Project::empty();
    for verb in ["", "run", "init", "resume", "score", "replay", "merge", "compare", "show"] {
        project.run(&format!("trialrun {verb} --help")).exits(0).says("Example");
    }
    for shell in ["bash", "zsh", "fish"] {
        project.run(&format!("trialrun completions {shell}")).exits(0).says("retry-errors");
    }
}

#[test]
fn the_summary_gives_the_cause_in_the_words_of_the_check_or_the_command() {
    let wrong = Project::command("", "echo 78", CHECK);
    wrong.run("trialrun run").exits(1).says("a (0 of 1): expected 1, found 78");
    let unclear = Project::command("", "", "[check.x]\ncommand = ['echo', 'score: 0.1']");
    unclear
        .run("trialrun run")
        .exits(3)
        .says("a: the scorer's last line is no verdict: score: 0.1");
    let crash = Project::command("", "echo at $1 >&2; echo KeyError >&2; exit 1", "");
    let ran = crash.run("trialrun run").says("4 × the command exited with status 1: KeyError");
    assert!(!ran.stdout.contains("---"), "{}", ran.stdout);
}

#[test]
fn latency_is_measured_one_attempt_at_a_time_unless_the_config_says_otherwise() {
    let script = "mkdir busy && sleep 0.05 && rmdir busy";
    let project = Project::command("", script, "[check.quick]\nmax_latency = '1m'");
    project.run("trialrun run").exits(0);
}

#[test]
fn a_header_that_may_be_a_case_is_named_unless_the_config_uses_it() {
    for (target, is_named) in
        [("command = ['true']", true), ("command = ['echo', '{{ cat }}']", false)]
    {
        let project = Project::with_target("", target, "", "");
        project.write("words.csv", "cat,Katze\ndog,Hund\n");
        let ran = project.run("trialrun run --set cases=words.csv").exits(0);
        assert_eq!(ran.stderr.contains("words.csv:1"), is_named, "{target}");
    }
}
