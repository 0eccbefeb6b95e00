//! Templates, checks and the target's view of a case.
#![cfg(feature = "checks")]

mod answers;
mod combined;
mod rules;
mod templates;

use trialrun::{Cases, Experiment, Json, Metrics, Options, RunError, millis, sim::Sim};
use trialrun_providers::check::Checks;

fn json(text: &str) -> Json {
    serde_json::from_str(text).unwrap()
}

/// The metrics of a trial whose task takes 100 ms to give `output`.
fn run(checks: Checks, case: &str, output: Json) -> Result<Metrics, RunError> {
    let output = &output;
    let experiment = Experiment::new("checks", Cases::numbered("cases", [json(case)]))
        .task(move |trial| async move {
            trial.sleep(millis(100)).await;
            Ok(output.clone())
        })
        .evaluator(checks);
    let outcome = Sim::new(1).run(experiment, Options::new("run", 1))?;
    Ok(outcome.items()[0].metrics().to_vec().try_into()?)
}
