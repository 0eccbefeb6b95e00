//! Langfuse in its three modes, against a stand-in server on loopback.
//!
//! `cargo run -p trialrun-examples --example langfuse`
//!
//! For a real project, use `Langfuse::from_env()`.

use serde::{Deserialize, Serialize};
use trialrun::{Cases, Experiment, Options};
use trialrun_providers::langfuse::Langfuse;
use trialrun_testkit::langfuse as fake;

#[derive(Serialize, Deserialize)]
struct Question {
    n: u64,
}

fn main() -> anyhow::Result<()> {
    let server = fake::Fake::new(fake::Generation::Current, "doubling", 3);
    let langfuse = Langfuse::new(&server.url(), fake::PUBLIC_KEY, fake::SECRET_KEY)?;
    let show = |mode, status| {
        let stored = server.stored();
        let (traces, scores) = (stored.roots().count(), stored.scores.len());
        println!(
            "{mode:8} publication {status}; the server has {traces} traces and {scores} scores"
        );
    };

    // The same code serves with a project and without one.
    for (mode, langfuse) in [("disabled", &Langfuse::disabled()), ("local", &langfuse)] {
        let experiment = Experiment::new("doubling", Cases::numbered("numbers", [1, 2]))
            .task(async |trial| Ok(trial.case() * 2))
            .check("correct", |n, output| *output == n + n);
        let outcome =
            langfuse.publisher().attach(experiment).run_blocking(Options::new(mode, 4))?;
        show(mode, outcome.publication_status());
    }

    let dataset = langfuse.dataset::<Question, u64>("doubling");
    let experiment = Experiment::new("doubling", dataset.clone())
        .trials(2)
        .task(async |trial| Ok(trial.case().input.n * 2))
        .check("correct", |item, output| item.expected == Some(*output));
    let publisher = dataset.publisher().per_trial(true).required(true);
    let outcome = publisher.attach(experiment).run_blocking(Options::new("hosted", 4))?;
    show("hosted", outcome.publication_status());
    Ok(())
}
