//! Runs the experiment in `sums/trialrun.toml` into a run folder, stops it part of the way, and
//! resumes it. It needs `python3`.

use trialrun::{Cancel, Event, runtime::block_on};
use trialrun_project::{Error, Project, Resume, RunFolder, Runner, Update};

fn main() -> anyhow::Result<()> {
    let mut project = Project::load(concat!(env!("CARGO_MANIFEST_DIR"), "/sums/trialrun.toml"))?;
    project.overrides.seed = Some(1);
    let scratch = tempfile::tempdir()?;
    let folder = RunFolder::new(scratch.path().join("sums"));

    let stop = Cancel::new();
    let runner = Runner::new().cancel_on(&stop).observe(move |update| match update {
        Update::Warning(text) => eprintln!("warning: {text}"),
        Update::Event(Event::Finished(_), progress) if progress.finished >= 100 => stop.cancel(),
        _ => {}
    });
    match block_on(runner.run(&project, &folder)) {
        Err(Error::Canceled) => {}
        Err(error) => return Err(error.into()),
        Ok(_) => anyhow::bail!("the run was meant to stop early"),
    }

    // The folder alone is enough to go on, in this process or in a later one.
    let folder = RunFolder::open(folder.path())?;
    println!("Stopped with {} trials finished.\n", folder.recording()?.finished_items().count());
    let outcome = block_on(Runner::new().resume(&folder, Resume::default()))?;
    println!("{outcome}");
    outcome.assert_passed();
    Ok(())
}
