//! The blocks of the README and the manual. Each is run here, or this file names what tests it.

use std::{env, fs, future::pending, os::unix::fs::symlink, process::Command, thread};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde_json::Value;
use trialrun::{
    Cases, Experiment, Options, SuccessRate,
    compare::Compare,
    seconds,
    sim::{SEED_VARIABLE, Sim, sweep},
};

use crate::project::Project;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The blocks that are not code, or have a check of their own, and how many of them a page has.
const SPECIAL: [(&str, &str, usize, &str); 9] = [
    ("docs/architecture.md", "text", 2, "diagrams"),
    ("docs/bare-metal.md", "text", 1, "scripts/bare-metal compares it with the firmware's output"),
    ("docs/processes.md", "python", 1, "the_worker_works"),
    ("docs/processes.md", "text", 1, "the_protocol_is_as_shown"),
    ("docs/runtimes.md", "rust,ignore", 7, "scripts/runtimes finds each in a program that it runs"),
    ("docs/simulation.md", "text", 2, "the_simulator_prints_what_is_shown"),
    ("docs/simulation.md", "toml", 1, "scripts/ci/packages builds the page's example with it"),
    ("docs/statistics.md", "text", 4, "formulas"),
    ("docs/verdicts.md", "text", 1, "the_ranked_table_is_as_shown"),
];

struct Block {
    page: String,
    language: String,
    text: String,
}

impl Block {
    fn all() -> Vec<Self> {
        let docs = fs::read_dir(format!("{ROOT}/docs")).unwrap();
        let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
        let pages = docs.filter(|page| page.ends_with(".md")).chain(["README.md".into()]);
        pages.flat_map(|page| Self::on(&page)).collect()
    }

    fn on(page: &str) -> Vec<Self> {
        let (markdown, mut blocks) = (read(page), Vec::new());
        let mut events = Parser::new(&markdown);
        while let Some(event) = events.next() {
            let language = match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => language.into(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => "indented".into(),
                _ => continue,
            };
            let inside = events.by_ref().take_while(|it| *it != Event::End(TagEnd::CodeBlock));
            let text =
                inside.filter_map(|it| if let Event::Text(text) = it { Some(text) } else { None });
            blocks.push(Self {
                page: page.into(),
                language,
                text: text.map(String::from).collect(),
            });
        }
        blocks
    }

    fn is_special(&self) -> bool {
        SPECIAL.iter().any(|(page, language, ..)| *page == self.page && *language == self.language)
    }

    fn commands(&self) -> impl Iterator<Item = &str> {
        let lines = self.text.lines().filter(|_| self.language == "sh");
        lines.flat_map(|line| line.split(" # ").next().unwrap().split(" && ")).map(str::trim)
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn texts(page: &str, language: &str) -> Vec<String> {
    Block::on(page).into_iter().filter(|it| it.language == language).map(|it| it.text).collect()
}

fn is_run_here(command: &str) -> bool {
    command.starts_with("trialrun ") || command.starts_with("examples/")
}

#[test]
fn every_block_is_tested() {
    let (doctests, ci) = (read("examples/manual.rs"), read(".ci/run"));
    let is_step = |step: &str| ci.lines().any(|line| line == format!("step {step}"));
    let is_run = |command: &str| {
        let program = command.split(' ').find(|word| !word.contains('=')).unwrap_or_default();
        match program {
            "cargo" => is_step("scripts/ci/doc-commands"),
            _ => is_run_here(command) || is_step(program),
        }
    };
    for block in Block::all().iter().filter(|block| !block.is_special()) {
        let is_covered = match &*block.language {
            "rust" | "rust,no_run" => doctests.contains(&format!("{:?},", block.page)),
            "sh" => block.commands().all(is_run),
            "toml" => true,
            _ => false,
        };
        assert!(is_covered, "nothing tests this block of {}:\n{}", block.page, block.text);
    }
    for (page, language, count, tested_by) in SPECIAL {
        assert_eq!(texts(page, language).len(), count, "{language} blocks of {page} ({tested_by})");
    }
}

fn project() -> Project {
    let project = Project::empty();
    project.write("cases.jsonl", r#"{"question": "x", "answer": 1, "city": "Oslo", "loud": "X"}"#);
    project
}

#[test]
fn every_config_passes_a_dry_run() {
    for block in Block::all().iter().filter(|it| it.language == "toml" && !it.is_special()) {
        let text = &block.text;
        let cases = if text.contains("cases =") { "" } else { "cases = 'cases.jsonl'\n" };
        let target = if text.contains("[target]") { "" } else { "target.command = ['true']\n" };
        let project = project();
        project.write("trialrun.toml", format!("{cases}{target}{text}"));
        let dry_run = project.run("export OPENAI_API_KEY=unused; trialrun run --dry-run");
        dry_run.exits(0).says("would run");
    }
}

/// Runs a job, or each job of an array, there and then. `scripts/slurm` uses the real one.
const SBATCH: &str = r#"#!/bin/sh
    jobs=1
    while case $1 in --array=1-*) jobs=${1#*1-};; --*) ;; *) false;; esac; do shift; done
    for job in $(seq $jobs); do SLURM_ARRAY_TASK_ID=$job sh "$@" >&2 || exit; done
    echo 1"#;

#[test]
fn every_command_works() {
    for block in Block::all().iter().filter(|block| block.commands().any(is_run_here)) {
        let project = Project::empty();
        symlink(format!("{ROOT}/examples"), project.path("examples")).unwrap();
        symlink("examples/flaky-test.sh", project.path("flaky-test.sh")).unwrap();
        symlink(crate::project::BINARY, project.path("trialrun")).unwrap();
        project.write("sbatch", SBATCH).run("chmod +x sbatch").exits(0);
        if !block.text.contains("trialrun init") {
            project.run("trialrun init").exits(0);
            for id in ["nightly", "main", "branch"] {
                project.run(&format!("trialrun run --run-id {id} --seed 1 --no-gate")).exits(0);
            }
            project.write("outcome.json", project.read(".trialrun/main/outcome.json"));
        }
        for command in block.commands().filter(|command| is_run_here(command)) {
            // Thirty trials are too few to rule out a regression.
            let verdict =
                if command.contains("compare") && command.contains("--margin") { 3 } else { 0 };
            let command = command.replacen("trialrun run", "trialrun run --seed 1", 1);
            let line = format!("PATH=$PWD:$PATH GITHUB_STEP_SUMMARY=summary.md; {command}");
            project.run(&line).exits(verdict);
        }
    }
}

fn run_worker(script: &str, trials: u32) -> Project {
    let worker = "target.worker = ['python3', 'agent.py']\ntarget.fields = ['question']\ncheck.loud.equals = '{{ loud }}'";
    let project = project();
    project.write("trialrun.toml", format!("cases = 'cases.jsonl'\n{worker}"));
    project.write("agent.py", script).run(&format!("trialrun run -n {trials} -j 1 --out out"));
    project
}

#[test]
fn the_worker_works() {
    let project = run_worker(&texts("docs/processes.md", "python")[0], 2);
    assert_eq!(project.result("out")["decision"], "passed");
}

#[test]
fn the_protocol_is_as_shown() {
    let shown = texts("docs/processes.md", "text")[0].replace("{...}", "{}");
    let shown = shown.replace("<any JSON>", "[1]");
    let lines: Vec<_> = shown.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    // The seventh request gets one of the replies, and those before it come back as they are.
    for (reply, pointer, expected) in
        [(1, "/output/0", Value::from(1)), (2, "/failure/message", "text".into())]
    {
        let script = format!(
            "import sys\nfor n, line in enumerate(sys.stdin, 1):\n  \
             print({:?} if n == 7 else '{{\"id\":%d,\"output\":%s}}' % (n, line.strip()))",
            lines[reply]
        );
        let items = run_worker(&script, 7).items("out", "");
        assert_eq!(items[6].pointer(pointer), Some(&expected));
        let keys =
            |request: &Value| request.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        assert_eq!(keys(&items[0]["output"]), keys(&serde_json::from_str(lines[0]).unwrap()));
    }
}

#[test]
fn the_ranked_table_is_as_shown() {
    let hardest = |variant: &str| match variant {
        "small" => 40,
        "medium" => 75,
        _ => 90,
    };
    let experiment = Experiment::new("game", Cases::numbered("levels", 0..100))
        .trials(20)
        .variants(["small", "medium", "large"])
        .task(async |trial| Ok(*trial.case() < hardest(trial.variant())))
        .check("won", |_, won| *won)
        .compare(Compare::new(SuccessRate::of("won")).margin(0.05).stop_early());
    let summary = experiment.run_blocking(Options::new("docs", 1)).unwrap().to_string();
    assert!(
        texts("docs/verdicts.md", "text")[0].lines().all(|line| summary.contains(line)),
        "{summary}"
    );
}

#[test]
fn the_simulator_prints_what_is_shown() {
    // The hint goes to stderr, so this test starts itself again to read it.
    if env::var_os(SEED_VARIABLE).is_some() {
        let test = thread::Builder::new().name("retries_hold".into());
        return drop(test.spawn(|| sweep(0..1, |_| panic!())).unwrap().join());
    }
    let shown = texts("docs/simulation.md", "text");
    let mut again = Command::new(env::current_exe().unwrap());
    again.args([thread::current().name().unwrap(), "--nocapture"]).env(SEED_VARIABLE, "17");
    assert!(String::from_utf8(again.output().unwrap().stderr).unwrap().contains(&shown[0]));

    let sim = Sim::new(7);
    let experiment =
        Experiment::new("stuck", Cases::numbered("numbers", [1, 2])).task(async |trial| {
            trial.sleep(seconds(4)).await;
            if *trial.case() == 2 { pending().await } else { Ok(()) }
        });
    let deadlock = sim.block_on(experiment.run(Options::new("test", 2).runtime(sim.clone())));
    assert!(deadlock.unwrap_err().to_string().starts_with(&shown[1]));
}
