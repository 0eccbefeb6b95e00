//! Langfuse, against a stand-in on loopback, and MEAI Reporting.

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
