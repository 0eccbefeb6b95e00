//! `replay`, `score`, `merge` and `compare`: making more of runs that are done.

use crate::project::{CHECK, Project};

#[test]
fn a_replay_is_identical_until_a_file_is_edited() {
    let project = Project::command("", "[ $1 != 2 ] && echo $1", CHECK);
    project.run("trialrun run --out out").exits(1);
    project.run("rm agent.sh; trialrun replay out").exits(0).says("IDENTICAL");
    project.edit("out/outcome.json", r#""output": "3""#, r#""output": "5""#);
    project.run("trialrun replay out").exits(1).says("departs from its journal at line");
    project.edit("out/journal.jsonl", r#""output":"3""#, r#""output":"5""#);
    project.run("trialrun replay out").exits(2).remarks("damaged at line");
    project.run("trialrun replay nowhere").exits(2).remarks("holds no run");
}

#[test]
fn scoring_again_never_calls_the_target() {
    let project = Project::command(
        "",
        "echo $1 >>calls; echo It is $1",
        "[check.x]\nequals = '{{ answer }}'",
    );
    project.run("trialrun run --out out").exits(1);
    project.write("calls", "").write("kinder.toml", CHECK);
    project.run("trialrun score out kinder.toml --out kinder").exits(0).says("correct: 4 of 4");
    project.run("trialrun replay kinder").exits(0);
    project.edit("trialrun.toml", "equals", "contains");
    project.run("trialrun score out --out edited").exits(0);
    project.run("trialrun score out --at-least 0.9 --out unsure").exits(3);
    project.run("trialrun score out --out out").exits(2).remarks("already holds a run");
    assert_eq!(project.read("calls"), "");
    assert_eq!(project.result("out")["decision"], "failed");
}

#[test]
fn four_shards_merge_into_the_result_of_one_run() {
    let script = "echo >>calls; [ $((TRIALRUN_SEED % 5)) = 0 ] && echo 0 || echo $1";
    let project =
        Project::command("trials = 9", script, &format!("{CHECK}[gate.g]\nat_least = 0.99"));
    project.run("trialrun run --run-id r --out one").exits(1);
    project.run("trialrun run --shard 1/4").exits(2).remarks("--run-id");
    project.write("calls", "");
    for index in [1, 2, 3, 4, 2] {
        project.run(&format!("trialrun run --run-id r --shard {index}/4")).exits(0);
    }
    assert_eq!(project.read("calls").len(), 36);

    project
        .run("rm trialrun.toml cases.jsonl; trialrun merge .trialrun/r/shard-[124]-* --out all")
        .exits(2)
        .remarks("3/4");
    assert!(!project.path("all").exists());
    project.run("trialrun merge .trialrun/r/shard-* --out all").exits(1);
    for part in ["/sequence", "/output", "/metrics"] {
        assert_eq!(project.items("all", part), project.items("one", part));
    }
    assert_eq!(project.result("all")["policyResults"].as_array().unwrap().len(), 1);
    assert_eq!(project.result("all")["policyResults"], project.result("one")["policyResults"]);
    project.run("trialrun replay all").exits(0);
}

#[test]
fn a_comparison_with_a_margin_is_a_gate() {
    let project =
        Project::command("", "echo fault $(($1 + 100)) >&2; [ $1 -gt $BROKEN ] && echo $1", CHECK);
    project.write(
        "cases.jsonl",
        String::from_iter((1..=40).map(|n| format!("{{\"n\": {n}, \"answer\": {n}}}\n"))),
    );
    for broken in [0, 4, 40] {
        project
            .run(&format!("export BROKEN={broken}; trialrun run --no-gate --out {broken}"))
            .exits(0);
    }
    for (arguments, code, says) in [
        ("0 4", 0, "NO VERDICT"),
        ("4 0 --margin 0.1", 0, "PASSED"),
        ("0 4/outcome.json --margin 0.1 --metric correct", 3, "INCONCLUSIVE"),
        ("0 40 --margin 0.1", 1, "FAILED"),
    ] {
        project.run(&format!("trialrun compare {arguments}")).exits(code).says(says);
    }
    project.run("trialrun compare 0 4 --metric corect").exits(2).remarks("did you mean `correct`?");
}

#[test]
fn scoring_takes_a_corrected_answer_and_refuses_a_changed_input() {
    let project = Project::command("", "echo $1", CHECK);
    project.edit("cases.jsonl", r#""answer": 2"#, r#""answer": 20"#);
    project.run("trialrun run --out out").exits(1);
    project.edit("cases.jsonl", r#""answer": 20"#, r#""answer": 2"#);
    project.run("rm agent.sh; trialrun score out --out fixed").exits(0).says("4 of 4");
    project.run("trialrun replay fixed").exits(0);

    project.edit("cases.jsonl", r#""answer""#, r#""key""#);
    project.write("key.toml", CHECK.replace("answer", "key"));
    project.run("trialrun score out key.toml --out renamed").exits(0);

    project.edit("cases.jsonl", r#""n": 3"#, r#""n": 30"#);
    for run in ["out", "renamed"] {
        let ran = project.run(&format!("trialrun score {run} key.toml --out no")).exits(2);
        ran.remarks(r#"case "c" has changed in what the target gets"#);
    }
}

#[test]
fn runs_with_different_checks_are_compared_only_on_a_named_metric() {
    let project = Project::command("", "echo $1", &format!("{CHECK}[check.digit]\nregex = '.'"));
    project.run("trialrun run --out base").exits(0);
    project.edit("trialrun.toml", CHECK, "");
    project.run("trialrun run --out new").exits(0);
    let ran = project.run("trialrun compare base new --margin 0.3").exits(2);
    ran.remarks("only the base run has `correct`").remarks("--metric");
    project.run("trialrun compare new base").exits(2).remarks("only the new run has `correct`");
    project.run("trialrun compare base new --metric digit").exits(0);
    project.run("trialrun score base --out alike").exits(0);
    project.run("trialrun compare alike new").exits(0);
}
