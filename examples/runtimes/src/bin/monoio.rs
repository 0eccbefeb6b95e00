//! monoio, a thread-per-core runtime whose timer is not `Send`.

use std::{error::Error, time::Instant};

use monoio::{FusionDriver, LegacyDriver, RuntimeBuilder};
use trialrun::RunError;
use trialrun_runtimes::{check, experiment, options, task};

async fn run() -> Result<(), RunError> {
    let experiment = experiment().task(async |trial| {
        // A task can also use monoio directly.
        monoio::time::sleep(trialrun::millis(1)).await;
        task(trial).await
    });
    let options = options();

    let start = Instant::now();
    let now = move || start.elapsed();
    let outcome = experiment.run_with_timer(options, now, monoio::time::sleep).await?;

    check(&outcome);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    // io_uring, or epoll where that is unavailable.
    RuntimeBuilder::<FusionDriver>::new().enable_timer().build()?.block_on(run())?;
    // epoll, and as a spawned task.
    let mut runtime = RuntimeBuilder::<LegacyDriver>::new().enable_timer().build()?;
    Ok(runtime.block_on(async { monoio::spawn(run()).await })?)
}
