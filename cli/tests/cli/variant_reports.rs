//! `show`, `report` and `compare` on runs with variants, and the formats of `compare`.

use serde_json::{Value, json};

use crate::project::{CHECK, Project};

const VARIANTS: &str = "[variant.main]\n[variant.same]\n[variant.'new/one']\n";
const GATED: &str = "[compare]\nbaseline = 'main'\nmargin = 0.2\n";

/// The last variant gets cases c and d wrong.
fn project(tables: &str) -> Project {
    let script = r#"[ "$TRIALRUN_VARIANT" = new/one ] && [ "$1" -ge 3 ] && echo 9 || echo "$1""#;
    Project::command("trials = 10", script, &format!("{VARIANTS}{CHECK}{tables}"))
}

fn failed_run() -> Project {
    let project = project(GATED);
    project.run("trialrun run --out run").exits(1);
    project
}

#[test]
fn every_next_command_works_and_leads_to_the_variant_that_decided() {
    for (tables, flags, code, expected) in [
        (GATED, "", 1, &["show run --case c", "show run/variants/new_one"][..]),
        (GATED, "--variant main --variant same --margin 0.5", 0, &["show run/variants/same"]),
        ("[compare]", "", 3, &["show run/variants/main"]),
        ("", "", 1, &["show run --case c", "show run/variants/new_one"]),
    ] {
        let project = project(tables);
        let ran = project.run(&format!("trialrun run --out run {flags}")).exits(code);
        let next = ran.stdout.split_once("\nNext").unwrap().1.lines();
        let next = Vec::from_iter(next.map(|line| line.trim().strip_prefix("trialrun ").unwrap()));
        assert_eq!(next, expected);
        for command in next {
            project.run(&format!("trialrun {command}")).exits(0);
        }
        assert_eq!(project.run("trialrun show run").exits(0).stdout, ran.stdout);
    }
}

#[test]
fn a_case_is_shown_in_each_variant_of_a_finished_or_unfinished_run() {
    let project = failed_run();
    let finished = project.run("trialrun show run --case c").exits(0);
    let finished = finished
        .says(r#"Case c in variant "main": 10 of 10 trials passed"#)
        .says(r#"Case c in variant "new/one": 0 of 10 trials passed"#)
        .says(r#"Trial 10 in variant "new/one": failed"#);
    let of_artifact = project.run("trialrun show run/outcome.json --case c");
    of_artifact.says(r#""new/one": 0 of 10 trials passed value: {"id": "c","n": 3,"#);
    project.run("trialrun show run --case cc").exits(2).remarks("no finished trial of a case");

    project.run("sed '$d' run/journal.jsonl > cut; mv cut run/journal.jsonl").exits(0);
    project.run("trialrun show run").exits(0).says("UNFINISHED: 120 trials");
    assert_eq!(project.run("trialrun show run --case c").exits(0).stdout, finished.stdout);
}

#[test]
fn the_folder_of_a_variant_is_shown_as_a_run() {
    let project = failed_run();
    let shown = project.run("trialrun show run/variants/new_one").exits(0);
    shown
        .says(r#"FAILED: "new/one" scored 50"#)
        .says("trialrun show run/variants/new_one --case c");
    let shown = project.run("trialrun show run/variants/new_one --case c").exits(0);
    assert!(!shown.says("0 of 10 trials passed").stdout.contains("main"));
    project.run("trialrun report run/variants/new_one").exits(0).says("variant `new/one`");
    let csv = project.run("trialrun report run/variants/new_one --format csv").exits(0).stdout;
    assert_eq!(csv.lines().count(), 41, "the artifact's layout of a case is not part of it");
}

#[test]
fn every_format_has_every_variant_of_a_run_and_of_a_shard() {
    let project = failed_run();
    let shard = project.run("trialrun run --run-id big --shard 1/2 --out shard").exits(0);
    shard.says("trialrun merge shard ");
    assert!(!project.run("trialrun show shard/variants/main").stdout.contains("trialrun merge"));
    for run in ["run", "run/outcome.json", "shard"] {
        for format in ["html", "junit", "markdown", "csv", "json"] {
            let printed = project.run(&format!("trialrun report {run} --format {format}"));
            printed.exits(0).says("main").says("new/one");
        }
    }
}

#[test]
fn a_page_links_to_the_variants_only_from_the_folder_of_the_run() {
    let project = failed_run();
    let link = r#""link":["variants","new_one","report.html"]"#;
    for (line, file, is_linked) in [
        ("trialrun report run --out run/again.html", "run/again.html", true),
        ("cd run; trialrun report . --out inside.html", "run/inside.html", true),
        ("trialrun report run --out report.html", "report.html", false),
    ] {
        project.run(line).exits(0);
        assert_eq!(project.read(file).contains(link), is_linked, "{line}");
    }
    assert!(project.path("run/variants/new_one/report.html").is_file());
}

#[test]
fn a_report_never_takes_the_place_of_the_record_of_a_variant() {
    let line = "trialrun report run --format csv --out run/variants/main/outcome.json";
    failed_run().run(line).exits(2).remarks("the record of a run");
}

#[test]
fn compare_takes_the_folders_of_variants_and_names_them_if_given_the_whole() {
    let project = failed_run();
    let line = "trialrun compare run/variants/main run/variants/new_one --margin 0.2";
    project.run(line).exits(1).says("50 points worse");
    for runs in ["run run", "run/variants/main run/outcome.json"] {
        let refused = project.run(&format!("trialrun compare {runs}")).exits(2);
        refused.remarks("  run/variants/main\n  run/variants/same\n  run/variants/new_one");
    }
}

/// The JSON and the exit status of a comparison.
fn compared(project: &Project, arguments: &str) -> (Value, Option<i32>) {
    let ran = project.run(&format!("trialrun compare {arguments} --format json"));
    (serde_json::from_str(&ran.stdout).expect(&ran.stderr), ran.code)
}

#[test]
fn the_json_of_a_comparison_has_the_documented_keys_and_nothing_follows_it() {
    let project = failed_run();
    let runs = "run/variants/main run/variants/new_one --margin 0.2";
    let (mut found, code) = compared(&project, &format!("{runs} --html diff.html"));
    assert!(code == Some(1) && project.path("diff.html").is_file());
    let manual = include_str!("../../../docs/reports.md");
    assert!(found.as_object().unwrap().keys().all(|key| manual.contains(&format!("`{key}`"))));
    assert!(found["reason"].take().as_str().unwrap().contains("50 points worse"));
    let intervals = found["intervals"].take();
    let upper = |name: &str| intervals[name]["upper"].as_f64().unwrap();
    assert!(-0.5 < upper("theseCases") && upper("theseCases") < upper("otherCases"));
    let run_id = project.result("run")["runId"].take();
    let side = |variant: &str, file: &str, score: f64| json!({"runId": format!("{}-{file}", run_id.as_str().unwrap()), "variant": variant, "score": score});
    let expected = json!({
        "decision": "failed", "reason": null, "metric": "passed", "lowerIsBetter": false,
        "margin": 0.2, "over": "trials", "confidence": 0.95,
        "base": side("main", "main", 1.0), "new": side("new/one", "new_one", 0.5),
        "change": -0.5, "intervals": null,
        "counts": {
            "cases": 4, "worse": 2, "better": 0, "removed": 0, "added": 0, "edited": 0,
            "unscoredTrials": 0,
        },
        "worse": [{"id": "c", "base": 1.0, "new": 0.0}, {"id": "d", "base": 1.0, "new": 0.0}],
        "better": [], "notes": [],
    });
    assert_eq!(found, expected);

    let line = format!("trialrun compare {runs} --format markdown --html diff.html");
    let markdown = project.run(&line).exits(1).remarks("diff.html").says("| `c` | 100% | 0% |");
    assert!(markdown.stdout.starts_with("## ❌ Failed") && !markdown.stdout.contains("diff.html"));
}

#[test]
fn json_keeps_the_exact_id_of_a_case_in_plain_ascii() {
    let (project, id) = (project(GATED), "é😀\u{202e}\u{9b}\u{7f}");
    project.edit("cases.jsonl", r#""c""#, &json!(id).to_string());
    project.run("trialrun run --out run").exits(1);
    let runs = "run/variants/main run/variants/new_one";
    assert_eq!(compared(&project, runs).0["worse"][0]["id"], id);
    assert!(project.run(&format!("trialrun compare {runs} --format json")).stdout.is_ascii());
}

#[test]
fn over_confidence_and_unknown_change_the_verdict() {
    let check = "[check.correct]\ncommand = ['sh', 'check.sh']\n";
    let project = Project::command("trials = 10", "echo ok", check);
    project.write("check.sh", r#"[ -e broken ] && kill -9 $$; echo '{"pass": true}'"#);
    for line in ["--out base", "--out same"] {
        project.run(&format!("trialrun run --no-gate {line}")).exits(0);
    }
    project.write("broken", "").run("trialrun run --no-gate --out unscored").exits(0);
    for (arguments, code) in [
        ("same", 0),
        ("same --over cases", 3),
        ("same --confidence 0.9999999", 3),
        ("unscored", 3),
        ("unscored --unknown fail", 1),
        ("same --confidence 2", 2),
    ] {
        let ran = project.run(&format!("trialrun compare --margin 0.2 base {arguments}"));
        assert_eq!(ran.code, Some(code), "{arguments}: {}{}", ran.stdout, ran.stderr);
    }
}
