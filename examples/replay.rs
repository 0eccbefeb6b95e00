//! Records a run on real threads, then rebuilds its artifact from the journal with no user code.

use trialrun::{
    Cases, Experiment, Options, Retry, SuccessRate, artifact,
    journal::{Journal, Recording},
    millis,
    runtime::block_on,
};

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("journal.jsonl");
    let experiment = Experiment::new("ping", Cases::numbered("hosts", 0..10u64))
        .trials(20)
        .task(async |trial| {
            // Close to the timeout, so that who wins differs from run to run.
            trial.sleep(millis(trial.seed() % 6)).await;
            Ok("pong".to_string())
        })
        .policy(SuccessRate::of_task().at_least(0.5))
        .journal(Journal::create(&path));
    let options = Options::new("live", 16).timeout(millis(5)).retry(Retry::attempts(2));
    let live = block_on(experiment.run_parallel(options))?;

    let replayed = Recording::open(&path)?.replay()?;
    let (mut original, mut rebuilt) = (Vec::new(), Vec::new());
    artifact::write(&live, &mut original)?;
    artifact::write(&replayed, &mut rebuilt)?;
    assert!(original == rebuilt);
    println!("{replayed}\n\nThe replay gave the same {} bytes.", rebuilt.len());
    Ok(())
}
