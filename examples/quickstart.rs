//! A whole experiment with no credentials: a pretend support agent that is usually right, loses its
//! connection once, and sometimes breaks or hangs.

use std::{env, sync::Mutex};

use serde::Serialize;
use trialrun::{
    Case, Cases, Error, Experiment, FairLimiter, Item, ItemStatus, Metric, Options, Published,
    Retry, RunContext, RunResult, Sink, SuccessRate, Trial, Usage, artifact, millis,
    policy::Thresholds,
    threshold::{Expect, QualityGate},
};

#[derive(Serialize)]
struct Ticket {
    request: &'static str,
    action: &'static str,
}

/// Stands in for a model. Each trial has a seed of its own, so the run is the same every time.
async fn agent(trial: Trial<Ticket>) -> Result<String, Error> {
    trial.sleep(millis(2 + trial.seed() % 5)).await;
    trial.report(Usage::tokens(120, 30).cost(0.0004));
    match (trial.case_id(), trial.index(), trial.attempt()) {
        ("refund", 1, 1) => Err("connection reset".into()),
        ("address", 7, _) => Err(Error::permanent("the content filter refused the request")),
        ("cancel", 12, _) => {
            trial.canceled().await;
            Err(Error::canceled())
        }
        _ if trial.seed().is_multiple_of(40) => Ok("I cannot help with that.".into()),
        _ => Ok(format!("Done: I will {}.", trial.case().action)),
    }
}

fn completion_rate(items: &[Item<Ticket, String>]) -> Vec<Metric> {
    let completed = items.iter().filter(|item| item.status() == ItemStatus::Succeeded).count();
    vec![Metric::new("completion_rate", completed as f64 / items.len() as f64)]
}

/// Stands in for a dashboard.
struct Dashboard<'a>(&'a Mutex<String>);

impl Sink<Ticket, String> for Dashboard<'_> {
    fn name(&self) -> &str {
        "dashboard"
    }

    async fn publish(
        &self,
        _: &RunContext,
        result: &RunResult<Ticket, String>,
    ) -> Result<Published, Error> {
        *self.0.lock()? = format!("{} {}", result.run_id, result.decision());
        Ok(Published::Succeeded)
    }
}

fn main() -> anyhow::Result<()> {
    let ticket = |id, request, action| Case::new(id, Ticket { request, action });
    let cases = [
        ticket("refund", "Refund an eligible order", "refund the order").tag("billing"),
        ticket("cancel", "Cancel my plan", "cancel the plan").tag("billing"),
        ticket("address", "I have moved", "update the address"),
    ];
    let completion = QualityGate::new().require("completion_rate", Expect::AtLeast(0.95));
    let dashboard = Mutex::default();

    let options = Options::new("commit-abc123", 4)
        .timeout(millis(200))
        .retry(Retry::attempts(3).after(millis(20)))
        .limiter(FairLimiter::new(8)?);
    let outcome = Experiment::new("support-regression", Cases::new("local-cases", cases))
        .trials(60)
        .task(agent)
        .check("passed", |ticket, reply| reply.contains(ticket.action))
        .measure("aggregate", completion_rate)
        .policy(Thresholds::on("aggregate", completion).named("completion"))
        .policy(SuccessRate::of("passed").at_least(0.9).min_samples(30).named("binary-success"))
        .sink(Dashboard(&dashboard))
        .run_blocking(options)?;

    let path = env::temp_dir().join("trialrun-quickstart.json");
    artifact::save(&outcome, &path)?;
    println!("{}\n", outcome.summary(String::clone));
    println!("The dashboard shows: {}", dashboard.into_inner()?);
    println!("The artifact is at {}", path.display());
    Ok(())
}
