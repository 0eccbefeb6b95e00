//! The library, without the command.

use std::{
    fs,
    num::NonZero,
    sync::{Arc, Mutex},
};

use tempfile::TempDir;
use trialrun::{Cancel, Decision, Event, Shard, runtime::block_on};
use trialrun_project::{Error, GateOverrides, Project, Replay, Resume, RunFolder, Runner, Update};

/// The target repeats each question, and adds a line to the file `calls`.
const CONFIG: &str = r#"
cases = "cases.jsonl"
trials = 3
concurrency = 1
target.command = ["sh", "-c", "echo >> calls; echo $0 $TOKEN", "{{ question }}"]
check.correct.contains = "{{ answer }}"
"#;
const CASES: &str = r#"{"id": "a", "question": "one", "answer": "one"}
{"id": "b", "question": "two", "answer": "two"}"#;

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(TempDir::new().unwrap());
        fs::write(scratch.0.path().join("cases.jsonl"), CASES).unwrap();
        scratch
    }

    fn project(&self, config: &str) -> Project {
        fs::write(self.0.path().join("trialrun.toml"), config).unwrap();
        Project::load(self.0.path()).unwrap()
    }

    fn folder(&self, name: &str) -> RunFolder {
        RunFolder::new(self.0.path().join(name))
    }

    fn calls(&self) -> usize {
        fs::read(self.0.path().join("calls")).map_or(0, |lines| lines.len())
    }
}

fn run_two_trials(project: &Project, folder: &RunFolder) {
    let stop = Cancel::new();
    let runner = Runner::new().cancel_on(&stop).observe(move |update| {
        if matches!(update, Update::Event(Event::Finished(_), progress) if progress.finished == 2) {
            stop.cancel();
        }
    });
    assert!(matches!(block_on(runner.run(project, folder)), Err(Error::Canceled)));
}

#[test]
fn a_canceled_run_resumes_and_keeps_its_finished_trials() {
    let scratch = Scratch::new();
    let (project, folder) = (scratch.project(CONFIG), scratch.folder("run"));
    run_two_trials(&project, &folder);
    let kept = folder.recording().unwrap().finished_items().count();
    assert!((2..6).contains(&kept), "{kept}");
    assert!(matches!(block_on(Runner::new().run(&project, &folder)), Err(Error::FolderTaken(_))));

    let before = scratch.calls();
    let outcome = block_on(Runner::new().resume(&folder, Resume::default())).unwrap();
    assert_eq!((outcome.decision(), outcome.items().len()), (Decision::Passed, 6));
    assert!(scratch.calls() - before <= 6 - kept);
    assert_eq!(folder.replay().unwrap(), Replay::Identical(6));
}

#[test]
fn changed_checks_need_a_recheck_and_a_changed_target_is_refused() {
    let scratch = Scratch::new();
    let folder = scratch.folder("run");
    run_two_trials(&scratch.project(CONFIG), &folder);
    let resume = |how| block_on(Runner::new().resume(&folder, how));
    let mut recheck = Resume::default();
    recheck.recheck = true;

    scratch.project(&CONFIG.replace("echo $0", "echo so $0"));
    assert!(matches!(resume(recheck), Err(Error::Journal(_))));
    scratch.project(&CONFIG.replace("{{ answer }}", "not {{ answer }}"));
    assert!(matches!(resume(Resume::default()), Err(Error::NeedsRecheck(..))));
    assert_eq!(resume(recheck).unwrap().decision(), Decision::Failed);
}

#[test]
fn shards_merge_and_are_scored_again_in_a_tokio_task_without_the_target() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let task = runtime.spawn(async {
        let scratch = Scratch::new();
        let (mut project, runner) = (scratch.project(CONFIG), Runner::new());
        let shards = [scratch.folder("1"), scratch.folder("2")];
        let (merged, scored) = (scratch.folder("merged"), scratch.folder("scored"));
        for (folder, index) in shards.iter().zip(1..) {
            project.overrides.shard = Some(Shard { index, count: 2 });
            assert_eq!(runner.run(&project, folder).await.unwrap().items().len(), 3);
        }
        assert_eq!(runner.merge(&shards, &merged).await.unwrap().decision(), Decision::Passed);
        scratch.project(&format!("{CONFIG}check.other.contains = 'one'"));
        let outcome = runner.score(&merged, None, GateOverrides::default(), &scored).await;
        assert_eq!(outcome.unwrap().decision(), Decision::Failed);
        let again = runner.resume(&scored, Resume::default()).await;
        assert_eq!((again.unwrap().decision(), scratch.calls()), (Decision::Failed, 6));
    });
    runtime.block_on(task).unwrap();
}

#[test]
fn a_dry_run_applies_overrides_and_warns_through_the_observer() {
    let scratch = Scratch::new();
    let mut project = scratch.project(&CONFIG.replace("{{ question }}", "{question}"));
    project.overrides.trials = NonZero::new(7);
    project.overrides.cases = vec!["b".into()];
    let warnings = Arc::new(Mutex::new(String::new()));
    let heard = warnings.clone();
    let runner = Runner::new().observe(move |update| {
        if let Update::Warning(text) = update {
            heard.lock().unwrap().push_str(text);
        }
    });
    let dry_run = block_on(runner.dry_run(&project)).unwrap();
    assert_eq!((dry_run.plan.len(), scratch.calls()), (7, 0));
    assert!(dry_run.previews[0].value.ends_with(r#"{"id":"b","question":"two"}"#));
    assert!(warnings.lock().unwrap().contains("{question} stays as it is"));
}

#[test]
fn a_bad_project_is_refused_and_leaves_no_folder() {
    let scratch = Scratch::new();
    for (project, cause) in [
        (scratch.project(&CONFIG.replace("trials", "trails")), "did you mean `trials`?"),
        (Project::command(Vec::new()).unwrap(), "the command is empty"),
    ] {
        let refused = block_on(Runner::new().run(&project, &scratch.folder("run")));
        assert!(matches!(refused, Err(Error::Invalid(message)) if message.contains(cause)));
        assert!(!scratch.folder("run").path().exists());
    }
}

#[test]
fn a_secret_is_in_no_file_of_the_run() {
    let scratch = Scratch::new();
    let secret = "secrets = ['TOKEN']\ntarget.env.TOKEN = 'sk-0123456789'\n";
    let config = format!("{CONFIG}{secret}check.quoted.equals = 'sk-0123456789'");
    let folder = scratch.folder("run");
    block_on(Runner::new().run(&scratch.project(&config), &folder)).unwrap();
    for path in [folder.journal(), folder.artifact(), folder.project_file(), folder.report()] {
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains("[redacted]") && !text.contains("sk-0123456789"), "{path:?}");
    }
}

#[test]
fn both_ways_to_resume_take_a_higher_cap() {
    let scratch = Scratch::new();
    let worker = r#"while read -r l; do echo "${l%%,*}"',"output":1,"usage":{"cost":1}}'; done"#;
    fs::write(scratch.0.path().join("worker.sh"), worker).unwrap();
    let project = scratch.project(
        "cases = 'cases.jsonl'\ntrials = 3\nconcurrency = 1\nmax_cost = 2\n\
         target.worker = ['sh', 'worker.sh']",
    );
    let (runner, mut higher) = (Runner::new(), Resume::default());
    higher.max_cost = Some(100.0);
    let folders = [scratch.folder("one"), scratch.folder("two")];
    for folder in &folders {
        assert!(matches!(block_on(runner.run(&project, folder)), Err(Error::CapSpent(_))));
    }
    for outcome in [
        block_on(runner.resume(&folders[0], higher)),
        block_on(runner.run_or_resume(&project, &folders[1], higher)),
    ] {
        assert_eq!(outcome.unwrap().result.usage().cost, 6.0);
    }
}
