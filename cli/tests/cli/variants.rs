//! Variants, comparisons in a run, `--set`, history and forecasts.

use serde_json::{Value, json};

use crate::project::{CHECK, Project};

/// `good` is always right, `flaky` wrong in one trial of four, and `broken` right only for `a`.
const AGENT: &str = r#"case $MODE in
    broken) echo 1;;
    flaky) [ $((TRIALRUN_TRIAL % 4)) = 0 ] && echo 0 || echo $1;;
    *) echo $1;;
esac"#;

const THREE: &str =
    "[variant.main]\n[variant.same]\nenv.OTHER = 1\n[variant.broken]\nenv.MODE = 'broken'\n";

fn project(trials: u32, tables: &str) -> Project {
    Project::command(&format!("trials = {trials}"), AGENT, &format!("{CHECK}{tables}"))
}

fn artifact(project: &Project, dir: &str) -> Value {
    serde_json::from_str(&project.read(&format!("{dir}/outcome.json"))).unwrap()
}

fn names(project: &Project, dir: &str) -> Vec<Value> {
    let variants = artifact(project, dir)["extensions"]["variants"].take();
    variants.as_array().unwrap().iter().map(|it| it["extensions"]["variant"].clone()).collect()
}

#[test]
fn a_baseline_gates_every_other_variant() {
    let project = project(6, &format!("{THREE}[compare]\nbaseline = 'main'\nmargin = 0.2"));
    let ran = project.run("trialrun run --run-id r --out out").exits(1);
    ran.says(r#"FAILED: "broken" scored 75 points worse than "main" on 4 cases"#)
        .says("same passed 100%");
    for (name, decision) in [("main", "notEvaluated"), ("same", "passed"), ("broken", "failed")] {
        let (dir, sequences) = (format!("out/variants/{name}"), Vec::from_iter(0..24));
        let result = project.result(&dir);
        assert_eq!([&result["decision"], &result["runId"]], [decision, &format!("r-{name}")]);
        assert_eq!(project.items(&dir, "/sequence"), sequences);
        assert!(project.path(&format!("{dir}/report.html")).exists());
    }
    project.run("trialrun replay out").exits(0).says("the journal of 72 trials");
    project.run("trialrun run --variant main --variant same").exits(0).says("PASSED: \"same\"");
    project
        .run("trialrun run --variant broken")
        .exits(0)
        .remarks("[compare] gives no verdict")
        .says("NO VERDICT")
        .says("25%");
    project.run("trialrun run --variant brokn").exits(2).remarks("did you mean");
    project
        .run("trialrun run --margin 0.01 --variant main --variant same")
        .exits(3)
        .says("would settle it");
    project.run("trialrun run --no-gate").exits(0).says("NO VERDICT: 3 variants ran");
}

#[test]
fn with_no_baseline_the_best_is_named_and_those_behind_stop_early() {
    let tables = "[matrix]\nenv.MODE = ['broken', 'flaky', 'good']\n[compare]\nmargin = 0.05\nstop_early = true";
    let project = project(200, tables);
    project
        .run("trialrun run --seed 1 --out out -j 1")
        .exits(0)
        .says(r#"PASSED: "good" is the best of 3"#);
    let trials = ["broken", "flaky", "good"]
        .map(|it| project.items(&format!("out/variants/{it}"), "").len());
    assert!(trials[0] < trials[1] && trials[2] < 100, "{trials:?}");
    project.run("trialrun replay out").exits(0);
    project.run("trialrun run --shard 1/2 --run-id r").exits(2).remarks("cannot be sharded");
    project.run("trialrun run -n 1").exits(3).says("may each be the best of 3 variants");
}

#[test]
fn with_no_comparison_the_gates_apply_to_each_variant() {
    project(2, THREE).run("trialrun run").exits(1).says(r#"FAILED: with "broken", 2 of 8 trials"#);
    let gated = format!("{THREE}[gate.floor]\nat_least = 0.1\nmethod = 'observed'");
    project(2, &gated).run("trialrun run").exits(0).says("2 more variants passed too");
}

#[test]
fn a_matrix_gives_a_variant_for_each_combination_and_merges_env() {
    let tables = "[matrix]\nenv = { x = { A = 'x' }, y = { A = 'y' }, B = [1, 'two words'] }\n\
                  [variant.v]\nenv.C = 'c'";
    let target = "command = ['sh', 'agent.sh']\nenv = { A = 'unused', D = 'd' }";
    let project = Project::with_target(
        "",
        target,
        "echo $TRIALRUN_VARIANT $A $B $C $D $TRIALRUN_SEED",
        tables,
    );
    project.run("trialrun run --limit 1 --out out").exits(0);
    assert_eq!(names(&project, "out"), ["v+B=1+x", "v+B=1+y", "v+B-2+x", "v+B-2+y"]);
    let [first, last] =
        ["v+B=1+x", "v+B-2+y"].map(|it| project.items(&format!("out/variants/{it}"), "/output"));
    let seed = first[0].as_str().unwrap().strip_prefix("v+B=1+x x 1 c d ").unwrap();
    assert_eq!(last, [format!("v+B-2+y y two words c d {seed}")]);
}

#[test]
fn a_mistake_in_a_variant_is_refused_by_its_line() {
    for (tables, message) in [
        ("[variant.a]\npromt = 'x'", "trialrun.toml:8: unknown key `promt`"),
        (
            "[variant.a]\n[variant.b]\nmodel = 'x'",
            "trialrun.toml:9: in the variant \"b\", `model` is only for",
        ),
        (
            "[variant.a]\n[variant.b]\ncommand = ['echo', '{{ m }}']",
            "in the variant \"b\", case \"a\"",
        ),
        ("[matrix]\nmodel = 'x'", "trialrun.toml:8: a key of the matrix takes a list"),
        ("[matrix]\nmodl = ['x']", "unknown key `modl`"),
        (
            "[matrix]\nenv = { A = [1,2,3,4,5,6,7], B = [1,2,3,4,5,6,7], C = [1,2,3,4,5,6,7] }",
            "at most 256",
        ),
        ("[variant.a]\n[variant.b]\n[compare]\nbaseline = 'c'", "no variant is named \"c\""),
        ("[variant.a]\n[variant.b]\n[compare]\nmargin = 5", "such as 0.05 for five points, not 5"),
        ("[variant.a]\n[variant.b]\n[compare]\nmetric = 'corect'", "no check is named `corect`"),
        ("[compare]\nmargin = 0.1", "needs at least two variants, or a recorded base"),
    ] {
        let project = project(1, tables);
        project.run("trialrun run --dry-run").exits(2).remarks(message);
        project.run("trialrun run --out out").exits(2).remarks(message);
        assert!(!project.path("out").exists());
    }
}

#[test]
fn set_overrides_any_key_and_a_resume_keeps_it() {
    let project = project(1, "");
    project
        .run("trialrun run --set target.env.MODE=broken --set trials=2 --out out")
        .exits(1)
        .says("2 of 8");
    project.run("trialrun resume out").exits(1).says("2 of 8");
    project
        .run("trialrun run --set name=4 --set 'gate.g={ at_least = 0.1 }'")
        .exits(0)
        .says("Run 4 (");
    project
        .run("trialrun run --set retry.attempts=2 -- sh -c 'test $TRIALRUN_ATTEMPT = 2'")
        .exits(0);
    for (set, message) in [
        ("trails=2", "--set: unknown key `trails`"),
        ("trials", "KEY=VALUE"),
        ("cases.x=1", "no table"),
    ] {
        project.run(&format!("trialrun run --set {set}")).exits(2).remarks(message);
    }
}

#[test]
fn no_secret_of_a_variant_or_a_set_is_stored() {
    const SECRET: &str = "Zq8w7E6r5T4y3U2i";
    let project = Project::command("", "echo $API_KEY", "[variant.a]\n[variant.b]");
    let ran = project.run(&format!("trialrun run --set variant.b.env.API_KEY={SECRET}")).exits(0);
    project.never_shows(&ran, SECRET);
    let ran =
        project.run(&format!("trialrun run --set 'matrix.env.API_KEY=[\"{SECRET}\"]'")).exits(0);
    project.never_shows(&ran, SECRET);
}

#[test]
fn a_run_is_gated_against_a_recorded_one() {
    let project = project(50, "");
    project.run("trialrun run --out base").exits(0);
    let against =
        |flags: &str| project.run(&format!("trialrun run --against base --margin 0.1 {flags}"));
    against("").exits(0).says("PASSED: the new run scored the same as the base run on 4 cases");
    against("--set target.env.MODE=flaky --out flaky").exits(1).says("24 points worse");
    against("--set target.env.MODE=broken --stop-early")
        .exits(1)
        .says("stopped early: decided at trial");
    against("--limit 3").exits(3).remarks("cannot pass").says("lacks or has edited 1 case");
    against("--limit 3 --common-cases").exits(0);
    against("--set check.correct.number=1 --out other").exits(2).remarks("different rules");
    assert!(!project.path("other").exists());
    project.run("cd flaky && trialrun resume .").exits(1).says("24 points worse");
    project.run("trialrun replay flaky").exits(0);
    project.run("trialrun score flaky --against base --margin 0.5 --out again").exits(0);
    project
        .run("trialrun score base --against base --margin 0.5 --out itself")
        .exits(3)
        .says("same run");
    project.run("trialrun run --margin 0.1").exits(2).remarks("--margin needs --against");
    project.run("trialrun run --against nowhere").exits(2).remarks("holds no run");

    project.run("trialrun run --at-least 0.5 --stop-early --out stopped").exits(0);
    project.run("trialrun run --against stopped --margin 0.5").exits(3).says("not a fair sample");
}

#[test]
fn variants_are_sharded_merged_scored_again_and_held_to_their_targets() {
    let project = project(6, &format!("{THREE}[compare]\nbaseline = 'main'\nmargin = 0.2"));
    for shard in 1..=2 {
        project
            .run(&format!("trialrun run --run-id r --shard {shard}/2 --out s{shard}"))
            .exits(0)
            .says("36 trials");
    }
    project.run("trialrun merge s1 s2 --out whole").exits(1).says("75 points worse");
    project.run("trialrun replay whole").exits(0);
    assert_eq!(project.items("whole/variants/broken", "/trialIndex").len(), 24);
    project.edit("trialrun.toml", "number = '{{ answer }}'", "regex = '.'");
    project.run("trialrun score whole --out loose").exits(0).says("1 more variant passed too");
    assert_eq!(names(&project, "loose"), ["main", "same", "broken"]);
    project.edit("trialrun.toml", "regex = '.'", "number = '{{ answer }}'");
    project.edit("trialrun.toml", "OTHER = 1", "OTHER = 2");
    project.run("trialrun resume s1").exits(2).remarks(r#"variant "same": target.env.OTHER"#);
    let compared =
        project.run("trialrun compare whole/variants/main whole/variants/broken --margin 0.2");
    compared.exits(1).says("target.env.MODE was unset and is now `broken`");
}

#[test]
fn a_variant_that_is_set_up_wrongly_stops_the_run() {
    let script = "[ -z \"$BAD\" ] || { echo no such module >&2; exit 1; }; echo $1";
    let tables =
        format!("{CHECK}[variant.main]\n[variant.new]\nenv.BAD = 1\n[compare]\nbaseline = 'main'");
    let ran = Project::command("trials = 5", script, &tables).run("trialrun run -j 1").exits(2);
    ran.remarks(r#"variant "new": the target gave no output"#);
}

#[test]
fn with_a_gate_on_a_number_the_metric_to_compare_must_be_named() {
    let tables = "[check.x]\ncommand = ['sh', '-c', 'echo $SCORE']\nat_least = 1\n\
                  [gate.mean]\nmetric = 'x'\nrange = [1, 5]\nat_least = 1.5\nmethod = 'observed'";
    let project = Project::command("trials = 10", "echo $1", tables);
    project.run("export SCORE=5; trialrun run --out base").exits(0);
    project.run("export SCORE=2; trialrun run --out new").exits(0);
    let against = "export SCORE=2; trialrun run --against base --margin 0.2";
    project.run(against).exits(2).remarks("compare.metric=x");
    project.run(&format!("{against} --set compare.metric=x")).exits(1);
    project.run("trialrun compare base new --margin 0.2").exits(2).remarks("--metric x");
    project.run("trialrun compare base new --margin 0.2 --metric x").exits(1);
}

/// Cases that each of `systems` passes so many times in ten, and a worker that draws from them.
fn drawing(table: &str, tables: &str) -> Project {
    let target = "worker = ['python3', 'agent.sh']";
    let project = Project::with_target(
        "",
        target,
        include_str!("draw.py"),
        &format!("[check.ok]\nequals = true\n{tables}"),
    );
    project.write("cases.csv", table).edit("trialrun.toml", "cases.jsonl", "cases.csv");
    project
}

#[test]
fn a_history_saves_trials_and_gives_a_forecast() {
    let rows = (0..40).map(|id| format!("{id},{}\n", if id % 4 == 0 { 0 } else { 10 }));
    let project =
        drawing(&format!("id,s\n{}", String::from_iter(rows)), "[target.env]\nSYSTEM = 's'");
    project.run("trialrun run -n 3 --no-gate --seed 1 --out earlier").exits(0);
    let run = |flags: &str| {
        project.run(&format!("trialrun run -n 50 --at-least 0.7 --stop-early {flags}"))
    };
    let decided_at =
        |dir| artifact(&project, dir)["extensions"]["earlyStop"]["decidedAt"].as_u64().unwrap();
    run("--seed 2 --out plain").exits(0);
    run("--seed 2 --history earlier --out helped").exits(0);
    assert!(decided_at("helped") < decided_at("plain"));
    run("--seed 1 --history earlier").exits(0).remarks("the history was ignored");
    run("--history earlier --dry-run").exits(0).says("trials and cost about").says("100% pass");
    project
        .run("trialrun run -n 1 --against earlier --margin 0.05 --dry-run")
        .exits(0)
        .says("it would usually decide");

    // The journal has the history, so the earlier run is no longer needed.
    std::fs::remove_dir_all(project.path("earlier")).unwrap();
    let before = decided_at("helped");
    project.run("trialrun resume helped").exits(0);
    project.run("trialrun score helped --out scored").exits(0);
    assert_eq!([decided_at("helped"), decided_at("scored")], [before; 2]);
}

#[test]
#[ignore = "needs CRUXEVAL, the path of a table of the passes in ten samples of each system on each case"]
fn real_results_get_the_right_verdict_in_few_calls() {
    let table = std::fs::read_to_string(std::env::var("CRUXEVAL").unwrap()).unwrap();
    let (header, rows) = table.split_once('\n').unwrap();
    // Ten points of 50 cases are 50 passes, which the first cases lose.
    let mut to_lose = 50;
    let first = rows.lines().take(50).map(|row| {
        let passes: u32 = row.split(',').nth(1).unwrap().parse().unwrap();
        let lost = passes.min(to_lose);
        to_lose -= lost;
        format!("{},{passes},{}\n", row.split(',').next().unwrap(), passes - lost)
    });
    let variants = "[variant.main]\nenv.SYSTEM = 'same'\n[variant.new]\n[compare]\nbaseline = 'main'\nmargin = 0.05";
    let project = drawing(&format!("id,same,worse\n{}", String::from_iter(first)), variants);
    for (system, code) in [("same", 0), ("worse", 1)] {
        let run = |seed| {
            project.run(&format!(
                "trialrun run -n 10 --seed {seed} --set variant.new.env.SYSTEM={system}"
            ))
        };
        let right = (0..20).filter(|&seed| run(seed).code == Some(code)).count();
        println!("{system}: {right} of 20 right");
        assert!(right >= 18);
    }

    let systems = json!(Vec::from_iter(header.split(',').skip(1)));
    let project = drawing(
        &table,
        &format!("[matrix]\nenv.SYSTEM = {systems}\n[compare]\nmargin = 0.05\nstop_early = true"),
    );
    let calls = (0..20).map(|seed| {
        project.run(&format!("trialrun run -n 10 -j 8 --seed {seed} --out {seed}")).exits(0);
        let ranking =
            artifact(&project, &seed.to_string())["extensions"]["rankings"][0]["evidence"].take();
        assert_eq!(ranking["reference"], systems[0]);
        ranking["variants"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["trials"].as_u64().unwrap())
            .sum::<u64>()
    });
    let mean = calls.sum::<u64>() / 20;
    println!("the best of ten: {mean} calls");
    assert!(mean < 800);
}
