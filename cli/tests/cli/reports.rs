//! `report`, `compare --html`, and the page in a run's folder.

use std::fs;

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
