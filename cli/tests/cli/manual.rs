//! The blocks of the README and the manual that are for the command line.

use std::{fs, os::unix::fs::symlink};

use crate::project::Project;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The blocks of `language` on a page, of which there must be some.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let page = fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    let fenced = page.split("```").skip(1).step_by(2);
    let blocks: Vec<_> = fenced
        .filter_map(|it| it.strip_prefix(language)?.strip_prefix('\n'))
        .map(String::from)
        .collect();
    assert!(!blocks.is_empty());
    blocks
}

fn project() -> Project {
    let project = Project::empty();
    project.write("cases.jsonl", r#"{"question": "x", "answer": 1, "city": "Oslo", "loud": "X"}"#);
    project
}

#[test]
fn every_config_passes_a_dry_run() {
    for block in [blocks("docs/cli.md", "toml"), blocks("docs/checks.md", "toml")].concat() {
        let cases = if block.contains("cases =") { "" } else { "cases = 'cases.jsonl'\n" };
        let target = if block.contains("[target]") { "" } else { "target.command = ['true']\n" };
        let project = project();
        project.write("trialrun.toml", format!("{cases}{target}{block}"));
        project
            .run("export OPENAI_API_KEY=unused; trialrun run --dry-run")
            .exits(0)
            .says("would run");
    }
}

#[test]
fn the_worker_works() {
    let config = "cases = 'cases.jsonl'\ntarget.worker = ['python3', 'agent.py']\ncheck.loud.equals = '{{ loud }}'";
    let project = project();
    project
        .write("trialrun.toml", config)
        .write("agent.py", &blocks("docs/processes.md", "python")[0]);
    project.run("trialrun run").exits(0);
}

#[test]
fn every_command_reaches_a_verdict() {
    for block in [blocks("README.md", "sh"), blocks("docs/cli.md", "sh")].concat() {
        let project = Project::empty();
        symlink(format!("{ROOT}/examples"), project.path("examples")).unwrap();
        symlink("examples/flaky-test.sh", project.path("flaky-test.sh")).unwrap();
        let block = block.replace("cargo run --release --", "trialrun");
        for command in block
            .lines()
            .flat_map(|line| line.split(" && "))
            .filter(|it| it.starts_with("trialrun"))
        {
            project.run(&command.replacen("trialrun run", "trialrun run --seed 1", 1)).exits(0);
        }
    }
}

#[test]
fn the_commands_for_shards_and_reports_work() {
    let project = Project::empty();
    project.run("trialrun init").exits(0);
    for id in ["nightly", "main", "branch"] {
        project.run(&format!("trialrun run --run-id {id} --seed 1 --no-gate")).exits(0);
    }
    project.write("outcome.json", project.read(".trialrun/main/outcome.json"));
    let [shards, reports] =
        ["docs/batch.md", "docs/reports.md"].map(|page| blocks(page, "sh").remove(0));
    for command in shards.lines().chain(reports.lines()) {
        // Three cases are too few to rule out a regression.
        let verdict = if command.contains("--margin") { 3 } else { 0 };
        project.run(&format!("GITHUB_STEP_SUMMARY=summary.md; {command}")).exits(verdict);
    }
}
