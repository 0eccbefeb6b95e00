//! With the `tokio` feature, a run inside tokio uses its timers.

use trialrun_runtimes::{check, experiment, options, task};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), trialrun::RunError> {
    let (experiment, options) = (experiment().task(task), options());

    let outcome = experiment.run(options).await?;

    check(&outcome);
    Ok(())
}
