//! MEAI Reporting: replay across runs, isolation for each run, and the JSON report.
//!
//! `cargo run -p trialrun-examples --example meai`

use trialrun::{Case, Cases, Error, Experiment, Options, Trial, Usage};
use trialrun_providers::{
    chat::{Chat, Model, Reply, Request},
    meai::{Reporting, Reuse},
};

/// Stands in for a model: it is right three times in four.
struct Guesser;

impl Chat for Guesser {
    fn model(&self) -> Model {
        Model { name: "guesser".into(), ..Model::default() }
    }

    async fn reply<C: Send + Sync>(&self, trial: &Trial<C>, _: &Request) -> Result<Reply, Error> {
        let answer = if trial.seed().is_multiple_of(4) { "5" } else { "4" };
        Ok(Reply { usage: Some(Usage::tokens(9, 1)), ..Reply::new(answer) })
    }
}

fn main() -> anyhow::Result<()> {
    let root = tempfile::Builder::new().prefix("trialrun-meai-").tempdir()?.keep();
    let runs = [
        ("first", Reuse::AcrossRuns),
        ("replay", Reuse::AcrossRuns),
        ("fresh-1", Reuse::WithinRun),
        ("fresh-2", Reuse::WithinRun),
    ];
    for (run_id, reuse) in runs {
        let reporting = Reporting::new(&root).reuse(reuse);
        let model = reporting.chat(Guesser);
        let cases = [Case::new("add", "2+2?"), Case::new("halve", "8/2?")];
        let outcome = Experiment::new("sums", Cases::new("sums", cases))
            .trials(3)
            .task(async |trial| Ok(model.ask(&trial, *trial.case()).await?.text().to_owned()))
            .check("correct", |_, answer| answer == "4")
            .scope(reporting.scope().required(true))
            .run_blocking(Options::new(run_id, 4))?;
        println!("{run_id:8} {reuse:?}: {} of 6 replies replayed", outcome.result.usage().replayed);
    }

    let (store, report) = (Reporting::new(&root), root.join("report.json"));
    store.write_report(&report)?;
    println!("{} results are in {}", store.results()?.len(), report.display());
    Ok(())
}
