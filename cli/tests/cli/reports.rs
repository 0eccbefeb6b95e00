//! `report`, `compare --html`, the page in a run's folder, and the JSON for programs.

use std::fs;

use serde_json::{Value, json};
use trialrun::{Cases, Experiment, Options, artifact, journal::Journal};

use crate::project::{CHECK, Project};

/// A run in `run` that gets case c wrong.
fn failed_run() -> Project {
    let project = Project::command("", r#"[ "$1" = 3 ] && echo "<b>9" || echo "$1""#, CHECK);
    project.run("trialrun run --out run").exits(1).says("Report run/report.html");
    project
}

#[test]
fn a_run_leaves_its_page_in_its_folder() {
    let page = failed_run().read("run/report.html");
    assert!(page.contains(r#"{"decision":"failed","reason":"3 of 4 trials (75%) passed"#));
    assert!(page.contains(r#""rows":[{"id":"c","tags":["odd"],"result":"0/1","why":"expected 3"#));
    assert!(page.contains(r#""output":{"text":"\u003cb>9"}"#));
}

#[test]
fn every_format_comes_from_a_folder_or_an_artifact_to_stdout_or_a_file() {
    let project = failed_run();
    for (format, extension, content) in [
        ("html", "HTML", "<!doctype html>"),
        ("junit", "xml", r#"tests="5" skipped="0" failures="2" errors="0""#),
        ("markdown", "md", "| `c` | 0/1 |"),
        ("csv", "csv", r#"2,"c",1,"odd","failed""#),
        (
            "jsonl",
            "jsonl",
            r#"{"sequence":2,"case":"c","trial":1,"tags":["odd"],"result":"failed""#,
        ),
        ("json", "json", &project.read("run/outcome.json")),
    ] {
        let printed =
            project.run(&format!("trialrun report run --format {format}")).exits(0).stdout;
        assert!(printed.contains(content), "{printed}");
        let file = format!("new/report.{extension}");
        project.run(&format!("trialrun report run/outcome.json --out {file}")).exits(0);
        assert!(project.read(&file).contains(content), "{format}");
    }
    project.run("trialrun report run").exits(0).says("## ❌ Failed");
    project.run("trialrun report run --out summary").exits(2).remarks("add --format");
    project.run("trialrun report nowhere").exits(2).remarks("holds no run");
}

#[test]
fn a_report_never_takes_the_place_of_a_record_or_a_link() {
    let project = failed_run();
    project.write("copy.json", project.read("run/outcome.json"));
    for (line, file) in [
        ("report run --format csv --out", "run/journal.jsonl"),
        ("report copy.json --format csv --out", "run/../run/outcome.json"),
        ("report copy.json --format csv --out", "copy.json"),
        ("compare run run --html", "run/command.json"),
    ] {
        let before = project.read(file);
        project.run(&format!("trialrun {line} {file}")).exits(2).remarks("the record of a run");
        assert_eq!(project.read(file), before);
    }
    project.run("ln -s target.md link.md; trialrun report run --out link.md").exits(0);
    assert!(project.read("target.md").starts_with("## "));
}

#[test]
fn a_page_that_cannot_be_written_leaves_the_verdict_alone() {
    let project = Project::command("", r#"echo "$1""#, CHECK);
    fs::create_dir_all(project.path("run/report.html")).unwrap();
    let ran =
        project.run("trialrun run --out run").exits(0).remarks("cannot write run/report.html");
    assert!(!ran.stdout.contains("report.html"), "{}", ran.stdout);
}

#[test]
fn compare_writes_a_page_and_keeps_its_exit_status() {
    let project = failed_run();
    project.write("agent.sh", r#"echo "$1""#).run("trialrun run --out fixed").exits(0);
    let line = "trialrun compare run fixed --margin 0.05 --html diff.html";
    project.run(line).exits(3).says("Report diff.html");
    assert!(project.read("diff.html").contains(r#""improved":{"first":[{"id":"c""#));
}

#[test]
fn a_run_of_the_library_is_shown_by_its_own_check() {
    let project = Project::empty();
    std::fs::create_dir(project.path("run")).unwrap();
    let outcome = Experiment::new("parity", Cases::numbered("numbers", [0]))
        .trials(3)
        .task(async |trial| Ok(trial.index()))
        .check("even", |_, output| output % 2 == 0)
        .journal(Journal::create(project.path("run/journal.jsonl")))
        .run_blocking(Options::new("library", 1));
    artifact::save(&outcome.unwrap(), project.path("outcome.json")).unwrap();
    for run in ["run", "outcome.json"] {
        let shown = project.run(&format!("trialrun show {run} --case 1")).exits(0);
        shown.says("1 of 3 trials passed").says("Trial 3: failed");
    }
}

#[test]
fn the_summary_shows_reliability_falling_and_points_at_the_worst_case() {
    let project = Project::command("trials = 3", "[ $1 -le $((TRIALRUN_TRIAL + 1)) ]", "");
    let ran = project.run("trialrun run --out out").exits(1);
    ran.says("pass^k 0.750, 0.583, 0.500 for k = 1 to 3").says("trialrun show out --case d");
}

fn json_lines(text: &str) -> Vec<Value> {
    assert!(text.is_ascii(), "{text}");
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn jsonl_has_the_columns_of_the_csv_with_exact_text() {
    let output = format!("=1+1 \u{1b}[31m\u{9b}\u{2028}é😀\r\n{}", "x".repeat(40_000));
    let project = Project::command(
        "",
        "cat output.txt",
        "[variant.one]\n[variant.two]\n[check.x]\ncontains = 'é'",
    );
    project.write("output.txt", &output).run("trialrun run --out run").exits(0);
    let csv = project.run("trialrun report run --format csv").stdout;
    let header = csv.lines().next().unwrap().replace(['"', '\u{feff}'], "");
    let mut columns = Vec::from_iter(header.split(','));
    columns.sort_unstable();
    for (run, count) in [("run", 8), ("run/outcome.json", 8), ("run/variants/two", 4)] {
        let rows =
            json_lines(&project.run(&format!("trialrun report {run} --format jsonl")).stdout);
        let last = &rows[count - 1];
        let mut keys = Vec::from_iter(last.as_object().unwrap().keys());
        keys.sort_unstable();
        assert_eq!(keys, columns);
        assert_eq!(
            (rows.len(), &last["variant"], &last["output"]),
            (count, &json!("two"), &json!(output))
        );
        assert_eq!(last["input"], json!({"id": "d", "n": 4, "answer": 4}));
        assert_eq!((&last["metric.x"], &last["error"]), (&json!(true), &Value::Null));
    }
}

/// Runs `line`, whose stdout must be one object that has each of these values.
#[track_caller]
fn prints_json(project: &Project, line: &str, status: i32, values: &[(&str, Value)]) -> Value {
    let [object] = &json_lines(&project.run(line).exits(status).stdout)[..] else {
        panic!("{line}")
    };
    for (pointer, value) in values {
        assert_eq!(object.pointer(pointer), Some(value), "{pointer} of {object:#}");
    }
    object.clone()
}

#[test]
fn every_verb_with_a_verdict_prints_the_same_figures_as_json() {
    let project = failed_run();
    let expected = [
        ("/decision", json!("failed")),
        ("/score", json!(0.75)),
        ("/metrics/correct", json!(0.75)),
        (
            "/counts",
            json!({"cases": 4, "trials": 4, "passed": 3, "failed": 1, "error": 0, "timeout": 0, "unknown": 0}),
        ),
        ("/gates/0/decision", json!("failed")),
        ("/variants", json!([])),
    ];
    project.run("trialrun run --run-id s --shard 1/1 --out shard").exits(0);
    for (verb, status) in [
        ("run --out new", 1),
        ("resume new", 1),
        ("score run --out scored", 1),
        ("merge shard --out merged", 1),
        ("show run/outcome.json", 0),
    ] {
        prints_json(&project, &format!("trialrun {verb} --json"), status, &expected);
    }
    let shown = prints_json(&project, "trialrun show run --json", 0, &expected);
    assert_eq!(shown["summary"], project.run("trialrun show run").stdout.trim_end());
    let manual = include_str!("../../../docs/reports.md");
    for key in shown.as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{key}`")), "docs/reports.md lacks {key}");
    }
}

#[test]
fn json_keeps_variants_apart_and_gives_their_changes() {
    let script = r#"[ "$TRIALRUN_VARIANT" = new ] && echo 0 || echo "$1""#;
    let tables = format!("{CHECK}[variant.old]\n[variant.new]\n[compare]\nbaseline = 'old'");
    let expected = [
        ("/decision", json!("failed")),
        ("/score", Value::Null),
        ("/counts/trials", json!(40)),
        ("/variants/0/standing", json!("baseline")),
        ("/variants/0/score", json!(1.0)),
        ("/variants/1/name", json!("new")),
        ("/variants/1/rank", json!(2)),
        ("/variants/1/change", json!(-1.0)),
        ("/variants/1/counts/failed", json!(20)),
    ];
    let project = Project::command("trials = 5", script, &tables);
    let object = prints_json(&project, "trialrun run --json", 1, &expected);
    assert!(object["variants"][1]["changeInterval"]["upper"].as_f64().unwrap() < 0.0);
}

#[test]
fn a_config_from_stdin_is_continued_only_if_it_is_unfinished_and_the_same() {
    let script = r#"echo "$1" >> calls
        [ "$1" = 3 ] && [ ! -e fixed ] && echo '{"error": "no key", "fatal": true}' && exit 78
        echo "$1""#;
    let project = Project::command("concurrency = 1", script, CHECK);
    let config = project.read("trialrun.toml");
    project.write("other.toml", config.replace("{{ n }}", "0{{ n }}")).write("same.toml", config);
    fs::remove_file(project.path("trialrun.toml")).unwrap();
    let run = |config: &str| format!("trialrun run - --resume --json --out out < {config}");
    let no_verdict = |line: &str, status, kind: &str| {
        prints_json(
            &project,
            line,
            status,
            &[("/decision", Value::Null), ("/error/kind", json!(kind))],
        )
    };
    no_verdict("trialrun run --json", 2, "invalid");
    assert!(
        no_verdict(&run("same.toml"), 2, "stopped")["folder"].as_str().unwrap().ends_with("/out")
    );
    no_verdict("trialrun show out --json", 0, "unfinished");
    no_verdict(&run("other.toml"), 2, "changed");
    prints_json(project.write("fixed", ""), &run("same.toml"), 0, &[("/counts/passed", json!(4))]);
    assert_eq!(project.read("calls").matches('1').count(), 1);
    no_verdict(&run("same.toml"), 2, "folderTaken");
}

#[test]
fn progress_and_warnings_can_be_lines_of_json() {
    let project = Project::command("", r#"echo "$1""#, "[check.x]\nequals = '{answer}'");
    let lines = json_lines(&project.run("trialrun run --progress json").exits(1).stderr);
    assert!(lines[0]["warning"].as_str().unwrap().contains("{answer} stays as it is"));
    let last = &lines.last().unwrap()["progress"];
    assert_eq!([&last["planned"], &last["finished"], &last["failed"]], [&json!(4); 3]);
    let text = last["text"].as_str().unwrap();
    assert!(text.starts_with("4/4, took ") && text.contains("0.0% pass"), "{text}");
}

#[test]
fn init_writes_a_python_experiment_whose_check_can_fail() {
    let project = Project::empty();
    project.run("trialrun init --python").exits(0).says("agent.py, checks.py");
    project.run("trialrun run").exits(0).says("30 trials of 3 cases");
    project.edit("agent.py", "operator.sub", "operator.floordiv");
    project.run("trialrun run").says("difference (0 of 10)");
}
