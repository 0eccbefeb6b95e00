//! trialrun's own simulator, in virtual time.

use trialrun_runtimes::{check, experiment, options, task};

fn main() -> Result<(), trialrun::RunError> {
    let (experiment, options) = (experiment().task(task), options());

    let outcome = trialrun::sim::Sim::new(7).run(experiment, options)?;

    check(&outcome);
    Ok(())
}
