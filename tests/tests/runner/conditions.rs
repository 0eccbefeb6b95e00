//! What a run records of its set-up, and what it refuses to forget across a resume.

use std::{fs, future::pending, path::Path};

use trialrun::{
    Cancel, Decision, Error, Outcome, RunError, Runtime, SuccessRate,
    journal::{Buffer, Journal, Recording},
    millis, seconds,
    sim::Sim,
};

use crate::support::{numbers, options, sim_with_panics};

/// Ten cases that take 30 ms each, but for the `slow` one. The run is stopped at `stop_at`.
fn run_with_a_slow_case(
    buffer: &Buffer,
    slow: Option<u64>,
    stop_at: Option<u64>,
) -> Result<Outcome<u32, ()>, RunError> {
    let (sim, stop) = (Sim::new(0), Cancel::new());
    let experiment = numbers(10).journal(Journal::in_memory(buffer)).task(async |trial| {
        match (*trial.case(), slow) {
            (5, None) => pending().await,
            (5, Some(time)) => trial.sleep(millis(time)).await,
            _ => trial.sleep(millis(30)).await,
        }
        Ok(())
    });
    let experiment = experiment.policy(SuccessRate::of_task().every_trial());
    if let Some(at) = stop_at {
        let (timer, stop) = (sim.sleep_until(millis(at)), stop.clone());
        sim.spawn(Box::pin(async move {
            timer.await;
            stop.cancel();
        }));
    }
    sim.run(experiment, options(1).cancel_on(&stop).timeout(seconds(600)))
}

#[test]
fn stopping_and_resuming_does_not_take_a_hang_out_of_the_count() {
    // The sixth trial starts at 150 ms, and is dropped two seconds after the stop.
    for (stop_at, decision) in [(449, Decision::Passed), (450, Decision::Inconclusive)] {
        let buffer = Buffer::new();
        assert!(matches!(
            run_with_a_slow_case(&buffer, None, Some(stop_at)),
            Err(RunError::Canceled { .. })
        ));
        let outcome = run_with_a_slow_case(&buffer, Some(30), None).unwrap();
        assert_eq!(outcome.decision(), decision);
        assert_eq!(outcome.to_string().contains("it may have hung"), decision != Decision::Passed);
        assert_eq!(
            Recording::from_bytes(&buffer.to_vec()).unwrap().replay().unwrap().decision(),
            decision
        );
    }
}

/// Stops at its third case unless it `finishes`, and appends to `log`.
fn run_script(
    folder: &Path,
    journal: Journal,
    finishes: bool,
) -> Result<Outcome<u32, ()>, RunError> {
    let journal = journal.file("script", folder.join("script")).file("log", folder.join("log"));
    let experiment = numbers(4).journal(journal).task(async |trial| {
        fs::write(folder.join("log"), fs::read_to_string(folder.join("log"))? + "a line\n")?;
        if *trial.case() == 2 && !finishes { Err(Error::fatal("stop")) } else { Ok(()) }
    });
    Sim::new(0).run(experiment, options(1))
}

#[test]
fn a_resume_is_held_to_the_files_that_the_run_did_not_change() {
    let (folder, buffer) = (tempfile::tempdir().unwrap(), Buffer::new());
    let (folder, journal) = (folder.path(), || Journal::in_memory(&buffer));
    fs::write(folder.join("script"), "one")
        .and_then(|()| fs::write(folder.join("log"), ""))
        .unwrap();
    for _ in 0..2 {
        assert!(matches!(run_script(folder, journal(), false), Err(RunError::Fatal { .. })));
    }

    fs::write(folder.join("script"), "two").unwrap();
    let refusal = run_script(folder, journal(), true).unwrap_err().to_string();
    assert!(refusal.ends_with("another set-up: script has changed"), "{refusal}");
    run_script(folder, journal().accept_changed_files(), true).unwrap();
    let outcome = run_script(folder, journal(), true).unwrap();
    assert!(outcome.result.reason().ends_with("; script was changed part of the way through"));
    let files = &outcome.result.conditions.files;
    assert_eq!((files["script"].as_deref(), &files["log"]), (Some("3-11ca8a66"), &None));
}

#[test]
fn run_blocking_gives_a_task_a_tokio_runtime() {
    let experiment = numbers(3).task(async |_| {
        tokio::time::sleep(millis(1)).await;
        Ok(tokio::spawn(async { 7 }).await?)
    });
    let outcome = experiment.run_blocking(options(2)).unwrap();
    assert!(outcome.items().iter().all(|item| item.output() == Some(&7)), "{outcome}");
}

#[test]
fn a_task_that_lacks_tokio_stops_the_run_and_names_the_feature() {
    let experiment = numbers(3).task(async |_| {
        tokio::time::sleep(millis(1)).await;
        Ok(())
    });
    let error = sim_with_panics().run(experiment, options(2)).unwrap_err();
    assert!(
        matches!(&error, RunError::Fatal { cause, .. } if cause.contains("`tokio` feature")),
        "{error}"
    );
}
