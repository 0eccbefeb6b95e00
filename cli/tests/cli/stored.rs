//! The run folders and the reply cache that release 0.1 wrote. See `tests/stored/0.1/README.md`.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use trialrun_testkit::server::{Answer, Server};

use crate::project::Project;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored/0.1");
/// Where the fixtures were when 0.1 wrote them.
const WRITTEN_IN: &str = "/tmp/trialrun-0.1";
/// The address in the cache's config, which is part of each key.
const MODEL: &str = "127.0.0.1:28401";

/// A copy of `fixture`, in which each run's `command.json` names the copy's folder.
pub(crate) fn copy(fixture: &str) -> Project {
    let project = Project::empty();
    project.run(&format!("cp -R '{STORED}/{fixture}/.' .")).exits(0);
    let (old, new) = (format!("{WRITTEN_IN}/{fixture}"), project.path(""));
    for file in files_named("command.json", &new) {
        project.edit(file.to_str().unwrap(), &old, new.to_str().unwrap().trim_end_matches('/'));
    }
    project
}

fn files_named(name: &str, folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files_named(name, &path));
        } else if path.ends_with(name) {
            found.push(path);
        }
    }
    found
}

/// The trials and the verdict in an artifact, without what depends on the clock.
fn results(project: &Project, artifact: &str) -> Value {
    let mut artifact: Value = serde_json::from_str(&project.read(artifact)).unwrap();
    for item in artifact["result"]["items"].as_array_mut().unwrap() {
        for attempt in item["attempts"].as_array_mut().unwrap() {
            attempt["startedAt"].take();
            attempt["durationMilliseconds"].take();
        }
    }
    let (result, extensions) = (&artifact["result"], &artifact["extensions"]);
    json!({
        "items": result["items"],
        "policies": result["policyResults"],
        "decision": result["decision"],
        "gates": extensions["gates"],
        "earlyStop": extensions["earlyStop"],
    })
}

/// Fails unless `run` has the results that 0.1 gave in `expected`, and replays. Today's rule may
/// stop early at another trial, so of such a run the verdict and its own trials are compared.
#[track_caller]
fn assert_results(project: &Project, run: &str, expected: &str) {
    let (actual, expected) =
        (results(project, &format!("{run}/outcome.json")), results(project, expected));
    if expected["earlyStop"].is_null() {
        assert_eq!(actual, expected);
    } else {
        let [items, earlier] = [&actual, &expected].map(|it| it["items"].as_array().unwrap());
        assert!(items.len() > 5 && items.iter().all(|item| earlier.contains(item)));
        assert_eq!(actual["decision"], expected["decision"]);
    }
    project.run(&format!("trialrun replay {run}")).exits(0).says("IDENTICAL");
}

/// The calls that the target got, as sorted lines of case and trial.
fn calls(project: &Project) -> Vec<String> {
    project.run("touch calls").exits(0);
    sorted_lines(&project.read("calls"))
}

fn sorted_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn finished_runs_open_and_replay_byte_for_byte() {
    for (fixture, run, summary) in [
        ("finished", "run", "PASSED: 8 of 12"),
        ("shards", "shard-1", "6 trials"),
        ("shards", "shard-2", "6 trials"),
    ] {
        let project = copy(fixture);
        let artifact = project.read(&format!("{run}/outcome.json"));
        project.run(&format!("trialrun replay {run}")).exits(0).says("IDENTICAL");
        project.run(&format!("trialrun show {run}")).exits(0).says(summary);
        for source in [run.to_owned(), format!("{run}/outcome.json")] {
            let report =
                |format| project.run(&format!("trialrun report {source} --format {format}"));
            assert_eq!(report("json").exits(0).stdout, artifact);
            for format in ["html", "junit", "markdown", "csv"] {
                report(format).exits(0).says("expected 6, found 5");
            }
        }
    }
}

#[test]
fn a_finished_run_keeps_its_retries_its_error_and_its_timeout() {
    let project = copy("finished");
    for (case, text) in [("retried", "busy"), ("error", "broken"), ("timeout", "timed out")] {
        project.run(&format!("trialrun show run --case {case}")).exits(0).says(text);
    }
}

#[test]
fn a_finished_run_resumes_with_no_call() {
    for (fixture, run) in [("finished", "run"), ("shards", "shard-1"), ("shards", "shard-2")] {
        let project = copy(fixture);
        project.run(&format!("mv {run}/outcome.json before.json; trialrun resume {run}")).exits(0);
        assert_results(&project, run, "before.json");
        assert_eq!(calls(&project), [""; 0]);
    }
}

#[test]
fn stopped_runs_resume_as_in_0_1_and_repeat_no_finished_trial() {
    for (fixture, finished) in [("stopped", 6), ("early-stop", 5)] {
        // Without the config and the cases, the run's own copies serve.
        for prepare in ["true", "rm trialrun.toml cases.jsonl"] {
            let project = copy(fixture);
            project
                .run("trialrun show run")
                .exits(0)
                .says(&format!("UNFINISHED: {finished} trials"));
            project.run(&format!("{prepare}; trialrun resume run")).exits(0).says("PASSED");
            assert_results(&project, "run", "expected/resumed.json");
            let (made, mut expected) =
                (calls(&project), sorted_lines(&project.read("expected/calls")));
            expected.retain(|call| fixture != "early-stop" || made.contains(call));
            assert_eq!(made, expected);
        }
    }
}

#[test]
fn a_resumed_run_sends_the_fields_that_0_1_sent() {
    // Each case gets the input `label`, which is now hidden by default, and the journal new checksums.
    let project = copy("stopped");
    let with_label = |name| project.read(name).replace(r#""n":"#, r#""label":"x","n":"#);
    let (mut journal, mut checksum) = (String::new(), crc32fast::Hasher::new());
    for line in with_label("run/journal.jsonl").lines() {
        let (body, _) = line.rsplit_once(r#","crc":"#).unwrap();
        checksum.update(body.as_bytes());
        journal += &format!("{body},\"crc\":\"{:08x}\"}}\n", checksum.clone().finalize());
    }
    project.write("run/journal.jsonl", journal).write("cases.jsonl", with_label("cases.jsonl"));
    let needs_label = "grep label | grep -qv answer || exit 1\n";
    project.write("agent.sh", needs_label.to_owned() + &project.read("agent.sh"));
    project.run("trialrun resume run").exits(0).says("9 of 12");
}

#[test]
fn a_changed_timeout_or_retry_policy_is_refused() {
    for fixture in ["stopped", "early-stop"] {
        for (old, new, named) in [
            (r#"timeout = "7s""#, r#"timeout = "8s""#, "timeout"),
            (r#"check_timeout = "1m""#, r#"check_timeout = "2m""#, "timeout"),
            ("attempts = 2", "attempts = 3", "retry"),
            (r#"delay = "10ms""#, r#"delay = "20ms""#, "retry"),
            ("backoff = 2.0", "backoff = 3.0", "retry"),
            ("backoff = 2.0", "", "retry"),
        ] {
            let project = copy(fixture);
            let journal = project.read("run/journal.jsonl");
            project.edit("trialrun.toml", old, new);
            project.run("trialrun resume run").exits(2).remarks(named);
            assert_eq!(project.read("run/journal.jsonl"), journal);
            assert_eq!(calls(&project), [""; 0]);
        }
    }
}

#[test]
fn the_shards_merge_as_in_0_1() {
    let project = copy("shards");
    project.run("trialrun merge shard-1 shard-2 --out merged").exits(0).says("PASSED: 8 of 12");
    assert_results(&project, "merged", "expected/merged.json");
    assert_eq!(calls(&project), [""; 0]);
}

#[test]
fn runs_are_scored_again_as_in_0_1() {
    for (fixture, finish, status) in [
        ("finished", "true", 1),
        ("stopped", "trialrun resume run", 1),
        ("early-stop", "trialrun resume run", 3),
        ("shards", "trialrun merge shard-1 shard-2 --out run", 1),
    ] {
        let project = copy(fixture);
        project.run(finish).exits(0);
        project.edit("stricter.toml", "at_least", "method = 'wilson'\nat_least");
        project.run("rm -f calls; trialrun score run stricter.toml --out scored").exits(status);
        assert_results(&project, "scored", "expected/scored.json");
        assert_eq!(calls(&project), [""; 0]);
    }
}

#[test]
fn the_cache_answers_with_no_request() {
    // Other checkouts on this machine need the same port.
    let port_lock = File::create(env::temp_dir().join("trialrun-stored-cache.lock")).unwrap();
    port_lock.lock().unwrap();
    let server = Server::at(MODEL, |_| Answer::new(401, "the cache missed"));

    let project = copy("cache");
    project.run("mkdir .trialrun && mv replies .trialrun/.replies").exits(0);
    // An entry expires after 14 days, so each gets another thousand years.
    for entry in files_named("entry.json", &project.path(".trialrun")) {
        project.edit(entry.to_str().unwrap(), r#""expiration": "2"#, r#""expiration": "3"#);
    }
    project.run("trialrun run --out again").exits(0).says("8 responses replayed");
    project.run("trialrun score run --out scored").exits(0);
    for pointer in ["/output", "/metrics"] {
        assert_eq!(project.items("again", pointer), project.items("run", pointer));
        assert_eq!(project.items("scored", pointer), project.items("run", pointer));
    }
    project.run("trialrun replay run").exits(0).says("IDENTICAL");
    project.run("trialrun resume run").exits(0).says("PASSED: 4 of 4");
    assert_eq!(server.received().len(), 0);

    // A new request does reach this server, so the silence above is the cache's doing.
    project.edit("trialrun.toml", "Be brief.", "Be clear.");
    project.run("trialrun run --out missed").exits(2).remarks("the cache missed");
}
