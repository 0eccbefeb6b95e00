//! A chat model, a judge, MEAI Reporting, Langfuse and a sink of our own on one experiment. The
//! servers are stand-ins on loopback.
//!
//! `cargo run -p trialrun-examples --example providers`

use serde_json::Value;
use trialrun::{Error, Experiment, Options, Published, RunContext, RunResult, Sink, SuccessRate};
use trialrun_providers::{
    chat::{Chat, Judge, OpenAi},
    langfuse::Langfuse,
    meai::Reporting,
};
use trialrun_testkit::{
    langfuse as fake,
    server::{Answer, Server},
};

/// Prints where each trial can be found.
struct Index;

impl<C: Send + Sync, O: Sync> Sink<C, O> for Index {
    fn name(&self) -> &str {
        "index"
    }

    async fn publish(&self, _: &RunContext, result: &RunResult<C, O>) -> Result<Published, Error> {
        for item in &result.items {
            let places = item.correlations().map(|it| format!("{}={}", it.name, it.value));
            println!("{}", places.collect::<Vec<_>>().join(" "));
        }
        Ok(Published::Succeeded)
    }
}

fn main() -> anyhow::Result<()> {
    let project = fake::Fake::new(fake::Generation::Current, "greetings", 2);
    let models = Server::new(|request| match request.json()["model"] == "judge" {
        true => Answer::chat(r#"{"reason": "It says please.", "verdict": "pass"}"#),
        false => Answer::chat("One moment, please."),
    });
    let store = tempfile::tempdir()?;

    let reporting = Reporting::new(store.path());
    let agent = reporting.chat(OpenAi::new(&models.url(), "agent")?);
    let judge = reporting.chat(OpenAi::new(&models.url(), "judge")?);
    let langfuse = Langfuse::new(&project.url(), fake::PUBLIC_KEY, fake::SECRET_KEY)?;
    let dataset = langfuse.dataset::<Value, Value>("greetings");

    let experiment = Experiment::new("manners", dataset.clone())
        .trials(3)
        .task(async |trial| {
            let reply = agent.ask(&trial, trial.case().input.to_string()).await?;
            Ok(reply.text().to_owned())
        })
        .evaluator(Reporting::evaluator(&["polite"], Judge::new("polite", "It is polite.", judge)))
        .policy(SuccessRate::of("polite").at_least(0.6))
        .scope(reporting.scope())
        .sink(Index);
    let outcome = dataset.publisher().attach(experiment).run_blocking(Options::new("both", 4))?;

    println!("{outcome}");
    let (results, scores) = (reporting.results()?.len(), project.stored().scores.len());
    println!("MEAI has {results} results, and Langfuse {scores} scores");
    outcome.assert_passed();
    Ok(())
}
