//! A real process, killed at random moments.

use std::{
    collections::HashSet,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use trialrun::journal::Recording;
use trialrun_core::seed;

use crate::support::substance;

#[test]
fn a_hundred_kills_lose_no_finished_trial_and_repeat_none() {
    let folder = tempfile::tempdir().unwrap();
    let [killed, whole] = ["killed", "whole"].map(|name| folder.path().join(name));
    let run_to_kill = |journal| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_run_to_kill"));
        command.arg(journal).stdout(Stdio::piped()).spawn().unwrap()
    };
    let (mut finished, mut kills) = (HashSet::new(), 0);
    for round in 0..=100 {
        let mut child = run_to_kill(&killed);
        for (count, line) in (0..).zip(BufReader::new(child.stdout.take().unwrap()).lines()) {
            match line.unwrap().split_once(' ') {
                Some(("finished", item)) => {
                    assert!(finished.insert(item.to_owned()), "{item} finished twice")
                }
                Some(("started", item)) => assert!(!finished.contains(item), "{item} ran again"),
                _ => {}
            }
            if round < 100 && count == seed::derive(1, round) % 10 {
                thread::sleep(Duration::from_micros(seed::derive(2, round) % 400));
                child.kill().unwrap();
            }
        }
        kills += u32::from(!child.wait().unwrap().success());
        let recording = Recording::open(&killed).unwrap();
        let recorded: HashSet<_> =
            recording.finished_items().map(|it| it.sequence().to_string()).collect();
        assert!(recorded.is_superset(&finished));
        finished = recorded;
    }
    assert!(run_to_kill(&whole).wait_with_output().unwrap().status.success());
    let [killed, whole] =
        [killed, whole].map(|path| Recording::open(path).unwrap().replay().unwrap());
    assert_eq!(substance(&killed), substance(&whole));
    // On a busy machine the run_to_kill can get far ahead of a kill, and be done before the last one.
    assert!(kills >= 20, "only {kills} kills landed");
    println!("{kills} kills landed");
}
