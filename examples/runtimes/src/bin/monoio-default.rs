//! A mistake: smol's timers, the default, cannot wake monoio. The run must fail and say what to do,
//! whether it is the main future or, with the argument `spawned`, a task.

use std::{env, error::Error};

use monoio::{FusionDriver, RuntimeBuilder};
use trialrun_runtimes::{experiment, options, task};

fn main() -> Result<(), Box<dyn Error>> {
    let run = experiment().task(task).run(options());
    let is_spawned = env::args().any(|argument| argument == "spawned");
    let mut runtime = RuntimeBuilder::<FusionDriver>::new().build()?;
    runtime.block_on(async { if is_spawned { monoio::spawn(run).await } else { run.await } })?;
    Ok(())
}
