//! The `tracing` feature.
//!
//! This test has a process to itself. `tracing` remembers whether a span was wanted where it was
//! first made, so a run in another test's thread, which has no subscriber, would turn the spans off.

use std::{
    fs::{self, File},
    sync::Arc,
};

use futures::executor::block_on;
use tracing::{Dispatch, dispatcher};
use trialrun::{Cases, Error, Experiment, Options, Retry, Trial, millis, runtime::Smol};

#[test]
fn what_a_task_logs_names_its_run_trial_and_attempt_on_any_thread() {
    for is_parallel in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let file = Arc::new(File::create(&path).unwrap());
        let subscriber = tracing_subscriber::fmt().without_time().with_target(false);
        let dispatch = Dispatch::new(subscriber.with_writer(file).finish());

        let own = dispatch.clone();
        let task = move |trial: Trial<u32>| {
            let dispatch = own.clone();
            async move {
                trial.sleep(millis(1)).await;
                dispatcher::with_default(&dispatch, || tracing::info!("woke"));
                if trial.attempt() == 1 { Err(Error::from("flake")) } else { Ok(()) }
            }
        };
        let options = Options::new("run", 2).retry(Retry::attempts(2)).runtime(Smol::default());
        let experiment = Experiment::new("test", Cases::numbered("numbers", 0..2)).task(task);
        let outcome = dispatcher::with_default(&dispatch, || match is_parallel {
            true => block_on(experiment.run_parallel(options)),
            false => block_on(experiment.run(options)),
        });

        let outcome = outcome.unwrap();
        let (experiment, id) = (&outcome.result.experiment, &outcome.result.run_id);
        let mut expected = Vec::new();
        for case in outcome.items().iter().map(|item| &item.case().id) {
            expected.extend([1, 2].map(|number| {
                format!(
                    "INFO run{{experiment={experiment:?} id={id:?}}}:\
                     trial{{case={case:?} trial=1}}:attempt{{number={number}}}: woke"
                )
            }));
        }
        let log = fs::read_to_string(path).unwrap();
        let mut lines = Vec::from_iter(log.lines().map(str::trim));
        lines.sort_unstable();
        assert_eq!(lines, expected);
    }
}
