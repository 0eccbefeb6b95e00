//! Each variant is a run of its own in the store, and has its own replies in the cache.

use tempfile::tempdir;
use trialrun::{
    Cases, Error, Experiment, Options, RunError, Trial,
    journal::{Buffer, Journal, Recording},
    sim::{Fault, Sim},
};
use trialrun_providers::{
    chat::{Chat, Reply},
    meai::{Reporting, Reuse},
};

use crate::{files, stand_in};

fn experiment(store: &Reporting, journal: &Buffer) -> Experiment<'static, u32, String> {
    Experiment::new("names", Cases::numbered("numbers", [1, 2]))
        .trials(2)
        .variants(["main", "org/model"])
        .scope(store.scope())
        .journal(Journal::in_memory(journal))
}

async fn name(trial: Trial<u32>) -> Result<String, Error> {
    Ok(trial.variant().into())
}

/// Checks that the store has each trial of each variant of `run_id`, with that variant's output.
fn assert_stored(store: &Reporting, run_id: &str, metrics: usize) {
    let results = store.results().unwrap();
    for (folder, output) in [("main", "main"), ("org_model", "org/model")] {
        let own = results.iter().filter(|it| it.execution == format!("{run_id}-{folder}"));
        let own = Vec::from_iter(own.map(|it| (it.reply.text(), it.metrics.len())));
        assert_eq!(own, [(output, metrics); 4]);
    }
}

#[test]
fn each_variant_is_stored_apart_after_a_resume_and_when_scored_again() {
    let (root, journal, sim) = (tempdir().unwrap(), Buffer::new(), Sim::new(0));
    let store = Reporting::new(root.path());
    sim.inject(|point| (point.case_id == "2").then_some(Fault::Cancel));
    let stopped = sim.run(experiment(&store, &journal).task(name), Options::new("run", 1));
    assert!(matches!(stopped, Err(RunError::Canceled { .. })));

    let sim = Sim::new(0);
    sim.run(experiment(&store, &journal).task(name), Options::new("run", 2)).unwrap();
    assert_stored(&store, "run", 0);

    let checked = experiment(&store, &Buffer::new()).check("short", |_, name| name.len() < 5);
    let recording = Recording::from_bytes(&journal.to_vec()).unwrap();
    let scoring = checked.rescore(recording, Options::new("again", 2).runtime(sim.clone()));
    sim.block_on(scoring).unwrap().unwrap();
    assert_stored(&store, "again", 1);
    assert_eq!(files(root.path()).len(), 16);
}

#[test]
fn shards_fill_the_same_folders() {
    let root = tempdir().unwrap();
    let store = Reporting::new(root.path());
    for index in 1..=3 {
        let shard = experiment(&store, &Buffer::new()).task(name);
        Sim::new(0).run(shard, Options::new("run", 2).shard(index, 3)).unwrap();
    }
    assert_stored(&store, "run", 0);
}

#[test]
fn a_variant_that_cannot_name_a_folder_starts_nothing() {
    let root = tempdir().unwrap();
    let experiment =
        experiment(&Reporting::new(root.path()), &Buffer::new()).variants(["v1", "v2."]);
    let error = Sim::new(0).run(experiment.task(name), Options::new("run", 1)).unwrap_err();
    assert!(error.to_string().contains(r#"the run ID "run-v2." cannot name a folder"#), "{error}");
    assert!(files(root.path()).is_empty());
}

#[test]
fn variants_that_ask_the_same_never_get_each_others_replies() {
    for (reuse, calls) in [(Reuse::WithinRun, 4), (Reuse::AcrossRuns, 2)] {
        let root = tempdir().unwrap();
        let model = stand_in(|_, _, call| Reply::new(format!("reply {call}")));
        let cached = Reporting::new(root.path()).reuse(reuse).chat(&model);
        let [first, second] = ["first", "second"].map(|run_id| {
            let experiment = Experiment::new("cached", Cases::numbered("one", [()]))
                .variants(["a", "b"])
                .task(async |trial| Ok(cached.ask(&trial, "?").await?.text().to_owned()));
            let outcome = Sim::new(0).run(experiment, Options::new(run_id, 1)).unwrap();
            Vec::from_iter(
                outcome.variants.iter().map(|it| it.items()[0].output().unwrap().clone()),
            )
        });
        assert_eq!(first, ["reply 1", "reply 2"]);
        assert_eq!((second == first, model.calls()), (reuse == Reuse::AcrossRuns, calls));
    }
}
