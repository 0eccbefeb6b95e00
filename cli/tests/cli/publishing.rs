//! Langfuse, against a stand-in on loopback, and MEAI Reporting.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    fake::{Fake, Generation::*, PUBLIC_KEY, SECRET_KEY, TOKEN},
    project::{CHECK, Project},
    server::Answer,
};

pub(crate) fn keys(fake: &Fake) -> String {
    let url = fake.url();
    format!(
        "export LANGFUSE_HOST={url} LANGFUSE_PUBLIC_KEY={PUBLIC_KEY} LANGFUSE_SECRET_KEY={SECRET_KEY};"
    )
}

#[test]
fn a_dataset_is_run_and_published_to_both() {
    for generation in [V3, Current] {
        let (fake, project) = (Fake::new(generation, "a/b #1, é", 3), Project::empty());
        let config = r#"
            cases = { langfuse = "a/b #1, é", version = 2026-01-02T03:04:05Z }
            trials = 2
            target.command = ['sh', '-c', 'cat; echo $LANGFUSE_SECRET_KEY; echo $(($0 * 2))', '{{ input.n }}']
            check.correct.number = '{{ expected }}'
            langfuse = { required = true, per_trial = true, tags = ['ci'] }
            meai = { path = 'store', report = 'report.json', required = true }"#;
        let ran = project
            .write("trialrun.toml", config)
            .run(&format!("{} trialrun run --out run", keys(&fake)));
        let ran = ran.exits(0).says("everything arrived");
        [PUBLIC_KEY, SECRET_KEY, TOKEN].iter().for_each(|key| project.never_shows(&ran, key));
        assert!(fake.server.received().iter().all(|request| !request.body.contains(SECRET_KEY)));
        assert!(!project.items("run", "/output")[0].to_string().contains("expected"));

        let experiments = fake.experiments();
        assert!(experiments.values().map(Vec::len).eq([3, 3]));
        let mut all = experiments.values().flatten().map(|root| &root["attributes"]);
        let shown = all.find(|it| it["experiment.item.id"] == "item-1").unwrap();
        assert_eq!(
            [&shown["observation.input"], &shown["experiment.item.expected_output"]],
            [r#"{"n":1}"#, "2"]
        );
        assert_eq!(fake.stored().scores.values().filter(|it| it["name"] == "correct").count(), 6);
        let report: Value = serde_json::from_str(&project.read("report.json")).unwrap();
        assert_eq!(report["scenarioRunResults"].as_array().unwrap().len(), 6);
    }
}

#[test]
fn a_failed_publication_changes_the_exit_status_only_if_required() {
    let fake = Fake::intercepting(Current, "", 0, |_, _| Some(Answer::new(403, "suspended")));
    for (required, code) in [(false, 0), (true, 4)] {
        let project =
            Project::command("", "echo $1", &format!("{CHECK}[langfuse]\nrequired = {required}"));
        project
            .run(&format!("{} trialrun run --out run", keys(&fake)))
            .exits(code)
            .says("4 traces were not exported");
        assert_eq!(project.result("run")["decision"], "passed");
    }
}

#[test]
fn nothing_is_sent_without_the_table_or_without_keys() {
    let fake = Fake::new(Current, "", 0);
    Project::command("", "echo $1", CHECK).run(&format!("{} trialrun run", keys(&fake))).exits(0);
    let project = |more| {
        Project::command("", "echo $1", &format!("[langfuse]\nurl = '{}'\n{more}", fake.url()))
    };
    project("").run("trialrun run").exits(0).remarks("nothing goes to Langfuse");
    project("required = true").run("trialrun run").exits(2).remarks("are not set");
    project("")
        .run("export LANGFUSE_PUBLIC_KEY=pk; trialrun run")
        .exits(2)
        .remarks("LANGFUSE_SECRET_KEY is not set");
    assert!(fake.server.received().is_empty());
}

#[test]
fn a_case_id_that_the_store_cannot_hold_starts_nothing() {
    let project = Project::command("", "touch started", "[meai]\npath = 'store'");
    project.edit("cases.jsonl", r#""d""#, r#""d/e""#);
    project.run("trialrun run").exits(2).remarks(r#"the case ID "d/e" cannot name a folder"#);
    assert!(!project.path("started").exists());
}

#[test]
fn each_variant_is_published_as_its_own_experiment_by_every_command() {
    let config = r#"
        cases = { langfuse = "sums" }
        trials = 2
        variant.right.command = ['sh', '-c', 'echo $(($0 * 2))', '{{ input.n }}']
        variant.wrong.command = ['sh', '-c', 'echo 0']
        check.correct.number = '{{ expected }}'
        langfuse = { required = true }
        meai = { path = 'store', report = 'report.json', required = true }"#;
    let (run, shard) =
        ("run --run-id r --out a", |it| format!("run --run-id r --shard {it}/2 --out {it}"));
    let table: [&[&str]; 4] = [
        &[run],
        &[run, "resume a"],
        &[run, "score a --out b"],
        &[&shard(1), &shard(2), "merge 1 2 --out a"],
    ];
    // The name of each trial's experiment, with its output.
    let right = [2, 2, 4, 4, 6, 6].map(|output| format!("r-right {output}"));
    let expected = [right, [(); 6].map(|()| "r-wrong 0".into())].concat();
    let sorted = |pairs: Vec<[&Value; 2]>| {
        let line = |pair: [&Value; 2]| pair.map(|it| it.as_str().unwrap().trim()).join(" ");
        let mut lines = Vec::from_iter(pairs.into_iter().map(line));
        lines.sort();
        lines
    };
    for (commands, generation) in table.into_iter().flat_map(|it| [(it, V3), (it, Current)]) {
        let (fake, project) = (Fake::new(generation, "sums", 3), Project::empty());
        project.write("trialrun.toml", config);
        for command in commands {
            if command.starts_with("resume") {
                let journal = project.read("a/journal.jsonl");
                let last_line = journal.trim_end().rfind('\n').unwrap() + 1;
                project.write("a/journal.jsonl", &journal[..last_line]);
            }
            // "wrong" fails the run, and a shard has no verdict.
            let code = if command.contains("--shard") { 0 } else { 1 };
            project.run(&format!("{} trialrun {command}", keys(&fake))).exits(code);
        }

        let experiments = fake.experiments();
        // A run that has published already sends its last batch again, under the same IDs.
        let roots = experiments.values().flatten();
        let traces =
            BTreeMap::from_iter(roots.map(|it| (it["traceId"].as_str(), &it["attributes"])));
        let shown = traces.values().map(|it| [&it["experiment.name"], &it["observation.output"]]);
        assert_eq!((experiments.len(), &sorted(shown.collect())), (2, &expected), "{commands:?}");

        let report: Value = serde_json::from_str(&project.read("report.json")).unwrap();
        let stored = report["scenarioRunResults"].as_array().unwrap().iter();
        let stored = stored.map(|it| {
            [&it["executionName"], &it["modelResponse"]["messages"][0]["contents"][0]["text"]]
        });
        assert_eq!(sorted(stored.collect()), expected, "{commands:?}");
    }
}
