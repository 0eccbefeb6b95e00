//! What publishing adds to 1,000 trials of 100 ms at concurrency 16, if a request takes 100 ms.
//!
//! `cargo run -p trialrun-bench --features langfuse --example langfuse-overhead`

use std::{thread, time::Instant};

use trialrun::{Experiment, Json, Metric, Options, PublicationStatus, millis};
use trialrun_providers::langfuse::Langfuse;
use trialrun_testkit::langfuse::{Fake, Generation, PUBLIC_KEY, SECRET_KEY};

/// The seconds and the requests of one run. Both kinds of run load their cases from the server.
fn run(publishes: bool) -> (f64, usize) {
    let fake = Fake::intercepting(Generation::Current, "sums", 100, |_, _| {
        thread::sleep(millis(100));
        None
    });
    let langfuse = Langfuse::new(&fake.url(), PUBLIC_KEY, SECRET_KEY).unwrap();
    let dataset = langfuse.dataset::<Json, u64>("sums");
    let experiment = Experiment::new("overhead", dataset.clone())
        .trials(10)
        .task(async |trial| {
            trial.sleep(millis(100)).await;
            Ok(2)
        })
        .check("correct", |case, output| case.expected == Some(*output))
        .score("size", |_, output| *output as f64)
        .metric(|_, _| Metric::new("parity", "even"));
    let experiment = if publishes { dataset.publisher().attach(experiment) } else { experiment };

    let start = Instant::now();
    let outcome = experiment.run_blocking(Options::new("run", 16)).unwrap();
    let seconds = start.elapsed().as_secs_f64();
    if publishes {
        assert_eq!(outcome.publication_status(), PublicationStatus::Succeeded);
        assert!(fake.experiments().values().map(Vec::len).eq([1000]));
        assert_eq!(fake.stored().scores.len(), 3001);
    }
    (seconds, fake.server.received().len())
}

fn main() {
    let rounds = [(); 3].map(|()| [false, true].map(run));
    let [(plain, loads), (published, requests)] = [0, 1].map(|kind| {
        let mut runs = rounds.map(|round| round[kind]);
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        runs[1]
    });
    let (added, requests) = (100.0 * (published / plain - 1.0), requests - loads);
    println!("not published: {plain:.2} s");
    println!("published:     {published:.2} s ({added:.1}% more), in {requests} requests");
    assert!(added < 10.0 && requests < 50, "the targets are under 10% and under 50 requests");
}
