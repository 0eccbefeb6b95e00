//! Outside tokio, a run uses smol's timers.

use trialrun_runtimes::{check, experiment, options, task};

fn main() -> Result<(), trialrun::RunError> {
    let (experiment, options) = (experiment().task(task), options());

    let outcome = trialrun::runtime::block_on(experiment.run(options))?;

    check(&outcome);
    Ok(())
}
