//! The workloads with a check and a gate, as every real experiment has, with and without a journal.

use std::{fs::File, io::Write, panic::catch_unwind, pin::pin, time::Duration};

use anyhow::Result;
use futures::{StreamExt, stream};
use futures_buffered::BufferedStreamExt;
use serde::Serialize;
use trialrun::{Cases, Decision, Experiment, SuccessRate, journal::Journal};

use crate::{
    Measurement,
    job::{Job, Unavailable},
    library::{self, Runner, ratio},
    peers::{self, Timers},
    timing::timed,
};

const REQUIRED: f64 = 0.9;

/// Returns at once, and has few trials of each case.
struct Checked;

impl Job for Checked {
    const TRIALS_PER_CASE: u32 = 10;

    async fn attempt(case: u64, sequence: u32, attempt: u32) -> Result<u64, Unavailable> {
        crate::job::Ready::attempt(case, sequence, attempt).await
    }
}

fn is_right(case: &u64, output: &u64) -> bool {
    *output == case * 2
}

pub(crate) fn checked<const IS_JOURNALED: bool>() -> Result<Measurement> {
    let peers: [(_, Runner); 2] = [
        ("futures-buffered on tokio", peer::<peers::Tokio, IS_JOURNALED>),
        ("futures-buffered on smol", peer::<peers::Smol, IS_JOURNALED>),
    ];
    ratio::<Checked>(ours::<IS_JOURNALED>, &peers)
}

fn ours<const IS_JOURNALED: bool>(concurrency: u32) -> Duration {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    let run = || {
        let cases = Cases::numbered("numbers", 0..Checked::case_of(Checked::ITEMS));
        let mut experiment = Experiment::new("bench", cases)
            .trials(Checked::TRIALS_PER_CASE)
            .check("right", is_right)
            .policy(SuccessRate::of("right").at_least(REQUIRED));
        if IS_JOURNALED {
            experiment = experiment.journal(Journal::create(folder.path().join("journal.jsonl")));
        }
        experiment.task(library::attempt::<Checked>).run_blocking(library::options(concurrency))
    };
    timed(run, |outcome| {
        assert!(outcome.as_ref().is_ok_and(|it| it.decision() == Decision::Passed));
        library::check::<Checked>(Checked::ITEMS)(outcome);
    })
}

/// What the peer's journal holds of a trial.
#[derive(Serialize)]
struct Line<'a> {
    sequence: u32,
    took: Duration,
    result: &'a Result<u64, Box<str>>,
    passed: Option<bool>,
}

fn peer<T: Timers, const IS_JOURNALED: bool>(concurrency: u32) -> Duration {
    let mut journal: Option<File> =
        IS_JOURNALED.then(|| tempfile::tempfile().expect("there is a temporary folder"));
    let collect = async {
        let (mut records, mut passes, mut buffer) = (Vec::new(), 0, Vec::new());
        records.resize_with(Checked::ITEMS as usize, || None);
        let items = stream::iter(0..Checked::ITEMS).map(peers::with_loop::<Checked, T>);
        let mut stream = pin!(items.buffered_unordered(concurrency as usize));
        while let Some((sequence, record)) = stream.next().await {
            let (case, result) = (Checked::case_of(sequence), &record.last.result);
            let passed =
                result.as_ref().ok().and_then(|it| catch_unwind(|| is_right(&case, it)).ok());
            passes += u32::from(passed == Some(true));
            if let Some(file) = &mut journal {
                let line = Line { sequence, took: record.last.took, result, passed };
                buffer.clear();
                serde_json::to_writer(&mut buffer, &line).expect("a line is JSON");
                buffer.push(b'\n');
                file.write_all(&buffer).expect("the journal is written");
            }
            records[sequence as usize] = Some((record, passed));
        }
        (records, f64::from(passes) / f64::from(Checked::ITEMS))
    };
    timed(
        || T::block_on(collect),
        |(records, rate)| {
            assert!(rate >= REQUIRED);
            peers::check::<Checked>(records.iter().map(|it| &it.as_ref().expect("it has run").0));
        },
    )
}
