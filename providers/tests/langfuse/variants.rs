//! Each variant is an experiment of its own, however the run came to its end.

use std::{cell::Cell, collections::BTreeSet};

use trialrun::{
    Error, Experiment, Options, Outcome, PublicationStatus, RunError, SuccessRate, Trial,
    journal::{Buffer, Journal, Recording},
    runtime::block_on,
};

use crate::{
    Sum,
    clock::{Manual, fast},
    connect,
    fake::{Fake, Generation::*},
    problem, requests_to,
    server::Answer,
    sums,
};

/// 300 trials of each variant, which is more than one batch.
fn unpublished(fake: &Fake) -> Experiment<'static, Sum, u64> {
    Experiment::new("doubling", sums(fake))
        .trials(3)
        .variants(["right", "wrong"])
        .check("correct", |case, output| case.expected == Some(*output))
        .policy(SuccessRate::of("correct").at_least(0.5))
}

fn experiment(fake: &Fake) -> Experiment<'static, Sum, u64> {
    sums(fake).publisher().attach(unpublished(fake))
}

async fn double(trial: Trial<Sum>) -> Result<u64, Error> {
    Ok(if trial.variant() == "right" { trial.case().input.n * 2 } else { 0 })
}

/// On a clock that stands still, only full batches go during the run.
fn options() -> Options {
    Options::new("run", 1).runtime(Manual::default())
}

fn open(journal: &Buffer) -> Recording {
    Recording::from_bytes(&journal.to_vec()).unwrap()
}

/// Checks that each variant has its own experiment, traces and scores. Gives the traces sent.
fn assert_published(fake: &Fake, outcome: &Outcome<Sum, u64>) -> usize {
    assert_eq!(outcome.publication_status(), PublicationStatus::Succeeded, "{outcome}");
    let (experiments, stored) = (fake.experiments(), fake.stored());
    let shown = experiments.iter().map(|(id, roots)| {
        let name = roots[0]["attributes"]["experiment.name"].as_str().unwrap();
        assert!(roots.iter().all(|root| root["attributes"]["experiment.name"] == name));
        let traces = BTreeSet::from_iter(roots.iter().map(|root| root["traceId"].as_str()));
        let scores = || stored.scores.values();
        let own = scores().filter(|score| traces.contains(&score["traceId"].as_str()));
        let correct = own.filter(|score| score["value"] == 1).count();
        let decision = scores().find(|score| score["datasetRunId"] == **id).unwrap();
        (name, traces.len(), correct, decision["value"].as_str().unwrap())
    });
    let expected = [("run-right", 300, 300, "Passed"), ("run-wrong", 300, 0, "Failed")];
    assert_eq!((BTreeSet::from_iter(shown), stored.scores.len()), (expected.into(), 602));
    stored.roots().count()
}

#[test]
fn each_variant_is_an_experiment_that_gets_each_trace_once() {
    for (generation, has_dataset, links) in
        [(V3, true, 600), (Current, true, 0), (Current, false, 0)]
    {
        let fake = Fake::new(generation, "sums", 100);
        let publisher =
            if has_dataset { sums(&fake).publisher() } else { connect(&fake).publisher() };
        let outcome = publisher.attach(unpublished(&fake)).task(double).run_blocking(options());
        assert_eq!(
            (assert_published(&fake, &outcome.unwrap()), fake.stored().links.len()),
            (600, links)
        );
    }
}

#[test]
fn a_resume_sends_the_rest_and_scoring_again_adds_nothing() {
    for (generation, links) in [(V3, 600), (Current, 0)] {
        let (fake, journal) = (Fake::new(generation, "sums", 100), Buffer::new());
        let journaled = || experiment(&fake).journal(Journal::in_memory(&journal));
        let started = Cell::new(0);
        let stopping = journaled().task(async |trial| match started.replace(started.get() + 1) {
            550 => Err(Error::fatal("the power is off")),
            _ => double(trial).await,
        });
        assert!(matches!(stopping.run_blocking(options()), Err(RunError::Fatal { .. })));
        assert_eq!(fake.stored().roots().count(), 500);

        let resumed = journaled().task(double).run_blocking(options()).unwrap();
        assert_eq!(assert_published(&fake, &resumed), 600);
        let scored = block_on(experiment(&fake).rescore(open(&journal), options())).unwrap();
        // The last batch of each goes again, under the same IDs.
        assert_eq!((assert_published(&fake, &scored), fake.stored().links.len()), (700, links));
    }
}

#[test]
fn a_merge_publishes_what_the_shards_left() {
    for count in [1, 2] {
        let fake = Fake::new(V3, "sums", 100);
        let shards = (1..=count).map(|index| {
            let journal = Buffer::new();
            let shard = experiment(&fake).journal(Journal::in_memory(&journal)).task(double);
            shard.run_blocking(options().shard(index, count)).unwrap();
            open(&journal)
        });
        let merged = block_on(experiment(&fake).merge(shards, options())).unwrap();
        assert_eq!((assert_published(&fake, &merged), fake.stored().links.len()), (600, 600));
    }
}

#[test]
fn all_variants_wait_for_a_rate_limit_within_one_budget() {
    let fake = Fake::intercepting(Current, "sums", 1, |request, _| {
        (request.method == "POST").then(|| Answer::new(429, "").header("retry-after", "120"))
    });
    let experiment = experiment(&fake).trials(1).variants(["a", "b", "c", "d"]).task(double);
    let outcome = experiment.run_blocking(fast("run", 1)).unwrap();
    assert!(outcome.variants.iter().all(|it| problem(it).contains("not exported")), "{outcome}");
    // The budget holds one such wait.
    assert!(requests_to(&fake, "scores") <= 2, "{}", requests_to(&fake, "scores"));
}
