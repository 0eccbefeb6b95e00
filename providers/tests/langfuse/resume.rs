//! Runs that more than one process has a hand in. Each experiment here has a publisher of its own.

use std::collections::BTreeSet;

use futures::future::select;
use tempfile::tempdir;
use trialrun::{
    Cancel, Correlation, Error, Experiment, Item, Options, PublicationStatus, Published, RunError,
    Scope, ScopeProvider, Trial,
    journal::{Journal, Recording},
    runtime::block_on,
};

use crate::{
    Sum,
    fake::{Fake, Generation::*},
    problem, requests_to,
    server::Answer,
    sums,
};

/// 300 trials, which is more than one batch.
fn experiment(fake: &Fake) -> Experiment<'static, Sum, u64> {
    let dataset = sums(fake);
    let experiment = Experiment::new("doubling", dataset.clone()).trials(3);
    dataset
        .publisher()
        .attach(experiment.check("correct", |case, output| case.expected == Some(*output)))
}

async fn double(trial: Trial<Sum>) -> Result<u64, Error> {
    Ok(trial.case().input.n * 2)
}

/// How many root spans arrived, how many traces those are, and how many links and scores there are.
fn counts(fake: &Fake) -> [usize; 4] {
    assert_eq!(fake.experiments().len(), 1);
    let stored = fake.stored();
    let traces: BTreeSet<_> = stored.roots().map(|root| root["traceId"].as_str()).collect();
    [stored.roots().count(), traces.len(), stored.links.len(), stored.scores.len()]
}

#[test]
fn a_resumed_run_publishes_each_trial_once() {
    for (generation, links) in [(V3, 300), (Current, 0)] {
        let (fake, folder) = (Fake::new(generation, "sums", 100), tempdir().unwrap());
        let path = folder.path().join("journal.jsonl");
        let started = std::cell::Cell::new(0);
        let stopping = experiment(&fake).journal(Journal::create(&path)).task(async |trial| {
            started.set(started.get() + 1);
            if started.get() == 280 {
                Err(Error::fatal("the power is off"))
            } else {
                double(trial).await
            }
        });
        assert!(matches!(
            stopping.run_blocking(Options::new("run", 1)),
            Err(RunError::Fatal { .. })
        ));
        assert!(fake.stored().scores.is_empty());

        let resumed = experiment(&fake).journal(Journal::resume(&path)).task(double);
        let outcome = resumed.run_blocking(Options::new("run", 4)).unwrap();
        assert_eq!(outcome.publication_status(), PublicationStatus::Succeeded);
        assert_eq!(counts(&fake), [300, 300, links, 301]);
    }
}

#[test]
fn a_merge_publishes_what_the_shards_left() {
    let (fake, folder) = (Fake::new(V3, "sums", 100), tempdir().unwrap());
    let shards = [1, 2].map(|index| {
        let path = folder.path().join(index.to_string());
        let shard = experiment(&fake).journal(Journal::create(&path)).task(double);
        shard.run_blocking(Options::new("run", 4).shard(index, 2)).unwrap();
        Recording::open(path).unwrap()
    });
    block_on(experiment(&fake).merge(shards, Options::new("run", 4))).unwrap();
    assert_eq!(counts(&fake), [300, 300, 300, 301]);
}

#[test]
fn scoring_again_adds_no_trace_link_or_score() {
    let (fake, folder) = (Fake::new(V3, "sums", 100), tempdir().unwrap());
    let path = folder.path().join("journal.jsonl");
    let first = experiment(&fake).journal(Journal::create(&path)).task(double);
    first.run_blocking(Options::new("run", 4)).unwrap();
    block_on(experiment(&fake).rescore(Recording::open(path).unwrap(), Options::new("run", 4)))
        .unwrap();
    let [sent, rest @ ..] = counts(&fake);
    assert!(sent < 550, "more than the last batch went again: {sent}");
    assert_eq!(rest, [300, 300, 301]);
}

#[test]
fn a_new_run_under_an_old_id_has_traces_and_scores_of_its_own() {
    let fake = Fake::new(Current, "sums", 100);
    for _ in 0..2 {
        experiment(&fake).task(double).run_blocking(Options::new("run", 4)).unwrap();
    }
    assert_eq!(counts(&fake), [600, 600, 0, 601]);
}

#[test]
fn a_link_that_a_killed_process_may_have_made_is_not_made_again() {
    let kill = Cancel::new();
    let theirs = kill.clone();
    let fake = Fake::intercepting(V3, "sums", 1, move |request, _| {
        let is_first_link = request.target.ends_with("dataset-run-items") && !theirs.is_canceled();
        is_first_link.then(|| theirs.cancel()).map(|()| Answer::Silence)
    });
    let folder = tempdir().unwrap();
    let path = folder.path().join("journal.jsonl");
    let doomed = experiment(&fake).trials(1).journal(Journal::create(&path)).task(double);
    block_on(select(Box::pin(doomed.run(Options::new("run", 1))), Box::pin(kill.canceled())));

    let resumed = experiment(&fake).trials(1).journal(Journal::resume(&path)).task(double);
    let outcome = resumed.run_blocking(Options::new("run", 1)).unwrap();
    assert_eq!((requests_to(&fake, "dataset-run-items"), fake.stored().spans.len()), (1, 1));
    assert!(problem(&outcome).contains("no link for 1 of the trials"));
}

/// Records, as release 0.1 did, that the first two traces were exported.
struct OldExport;

impl ScopeProvider<Sum, u64> for OldExport {
    type Scope = Self;

    fn name(&self) -> &str {
        "old"
    }

    async fn enter(&self, _: Trial<Sum>) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl Scope<Sum, u64> for OldExport {
    async fn complete(
        &mut self,
        _: &Item<Sum, u64>,
    ) -> Result<(Published, Vec<Correlation>), Error> {
        Ok((Published::Succeeded, vec![Correlation::new("langfuse", "exported.items", "0.1 1.1")]))
    }
}

#[test]
fn traces_that_an_older_release_exported_are_not_sent_again() {
    let fake = Fake::new(Current, "sums", 1);
    let options = Options::new("run", 1).runtime(crate::clock::Manual::default());
    experiment(&fake).scope(OldExport).task(double).run_blocking(options).unwrap();
    let stored = fake.stored();
    let trials = stored.roots().map(|root| &root["attributes"]["trace.metadata.trial"]);
    assert_eq!(Vec::from_iter(trials), ["3"]);
}
