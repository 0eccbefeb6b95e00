//! The workloads that measure the library.

use std::{env, fs, num::NonZero, process::Command, time::Duration};

use anyhow::{Context, Result};
use trialrun::{
    Cases, Experiment, Metric, Options, Outcome, Retry, Trial, artifact, millis,
    runtime::{Smol, block_on},
};

use crate::{
    Measurement,
    job::{ATTEMPTS, Busy, Flaky, Job, Ready, TIMEOUT},
    peers,
    timing::{Contender, medians, timed, with_best_peer},
};

/// Each figure is the worse of these.
const CONCURRENCIES: [u32; 2] = [64, 10_000];

fn plan(items: u32) -> Experiment<'static, u64, u64> {
    let cases = Cases::numbered("numbers", 0..u64::from(items.div_ceil(Ready::TRIALS_PER_CASE)));
    Experiment::new("bench", cases).trials(items.min(Ready::TRIALS_PER_CASE))
}

pub(crate) fn options(concurrency: u32) -> Options {
    Options::new("bench", concurrency).timeout(TIMEOUT).retry(Retry::attempts(ATTEMPTS))
}

pub(crate) async fn attempt<J: Job>(trial: Trial<u64>) -> Result<u64, trialrun::Error> {
    Ok(J::attempt(*trial.case(), trial.sequence(), trial.attempt()).await?)
}

pub(crate) fn check<J: Job>(items: u32) -> impl Fn(Result<Outcome<u64, u64>, trialrun::RunError>) {
    move |outcome| {
        let outcome = outcome.expect("the run ends");
        assert_eq!(outcome.items().len(), items as usize);
        for (sequence, item) in (0..).zip(outcome.items()) {
            assert_eq!(item.output(), Some(&(J::case_of(sequence) * 2)));
            assert_eq!(item.attempt_count(), J::attempts(sequence));
        }
    }
}

fn local<J: Job>(concurrency: u32) -> Duration {
    let run = || plan(J::ITEMS).task(attempt::<J>).run_blocking(options(concurrency));
    timed(run, check::<J>(J::ITEMS))
}

fn on_two_threads<J: Job>(concurrency: u32) -> Duration {
    let options =
        options(concurrency).runtime(Smol::with_threads(NonZero::new(2).expect("2 is not 0")));
    let run = || block_on(plan(J::ITEMS).task(attempt::<J>).run_parallel(options));
    timed(run, check::<J>(J::ITEMS))
}

pub(crate) type Runner = fn(u32) -> Duration;

/// The best peer's time over ours, at the concurrency where that is least.
pub(crate) fn ratio<J: Job>(ours: Runner, peers: &[(&str, Runner)]) -> Result<Measurement> {
    let measured = CONCURRENCIES.map(|concurrency| {
        let runs: Vec<_> =
            peers.iter().map(|(name, peer)| (*name, move || peer(concurrency))).collect();
        let peers: Vec<Contender<'_>> = runs.iter().map(|(name, run)| (*name, run as _)).collect();
        let ours = || ours(concurrency);
        let (ours, (name, peer)) = with_best_peer(&ours, &peers);
        let [ours, peer] = [ours, peer].map(|time| time.as_nanos() as f64 / f64::from(J::ITEMS));
        (peer / ours, format!("at {concurrency}: {ours:.0} ns a trial, {name} {peer:.0}"))
    });
    let figure = measured[0].0.min(measured[1].0);
    Ok(Measurement { figure, detail: measured.map(|it| it.1).join("; ") })
}

pub(crate) fn overhead<J: Job>() -> Result<Measurement> {
    let streams: [(_, Runner); 5] = [
        ("futures-buffered on tokio", peers::buffered::<J, peers::Tokio>),
        ("futures-buffered on smol", peers::buffered::<J, peers::Smol>),
        ("futures-buffered + backon on tokio", peers::backon::<J, peers::Tokio>),
        ("buffer_unordered on tokio", peers::unordered::<J, peers::Tokio>),
        ("buffer_unordered on smol", peers::unordered::<J, peers::Smol>),
    ];
    ratio::<J>(local::<J>, &streams)
}

fn threaded<J: Job>() -> Result<Measurement> {
    let spawners: [(_, Runner); 2] =
        [("tokio spawn", peers::tokio_spawn::<J>), ("smol spawn", peers::smol_spawn::<J>)];
    ratio::<J>(on_two_threads::<J>, &spawners)
}

pub(crate) fn parallel() -> Result<Measurement> {
    threaded::<Ready>()
}

pub(crate) fn cpu() -> Result<Measurement> {
    threaded::<Busy>()
}

fn share_of_ideal(ideal: Duration, run: impl Fn() -> Duration) -> Result<Measurement> {
    let ours = medians(&[("trialrun", &run)])[0].1;
    let detail = format!("{ours:.3?} against an ideal {ideal:.3?}");
    Ok(Measurement { figure: ideal.div_duration_f64(ours), detail })
}

pub(crate) fn parked() -> Result<Measurement> {
    let task = async |trial: Trial<u64>| {
        trial.sleep(millis(5)).await;
        attempt::<Flaky>(trial).await
    };
    let options = options(16).retry(Retry::attempts(ATTEMPTS).after(millis(250)));
    let run = || plan(2000).task(task).run_blocking(options.clone());
    share_of_ideal(millis(880), || timed(run, check::<Flaky>(2000)))
}

pub(crate) fn judged() -> Result<Measurement> {
    let task = async |trial: Trial<u64>| {
        trial.sleep(millis(20)).await;
        attempt::<Ready>(trial).await
    };
    let judge = async |trial: Trial<u64>, output| {
        trial.sleep(millis(20)).await;
        Ok(vec![Metric::new("right", output == trial.case() * 2)])
    };
    let run = || plan(800).task(task).evaluate(judge).run_blocking(options(16));
    let check = |outcome: Result<Outcome<_, _>, _>| {
        let mut items = outcome.iter().flat_map(Outcome::items);
        assert!(items.all(|item| item.metrics()[0].as_bool() == Some(true)));
        check::<Ready>(800)(outcome);
    };
    share_of_ideal(millis(1020), || timed(run, check))
}

pub(crate) fn bytes() -> Result<Measurement> {
    let mut figure = 0.0f64;
    for concurrency in CONCURRENCIES {
        let mut child = Command::new(env::current_exe()?);
        let printed = child.arg(format!("--peak-bytes-at={concurrency}")).output()?.stdout;
        figure =
            figure.max(str::from_utf8(&printed)?.trim().parse::<f64>()? / f64::from(Ready::ITEMS));
    }
    Ok(Measurement {
        figure,
        detail: "peak resident bytes of the whole process, for each trial".into(),
    })
}

pub(crate) fn peak_bytes(concurrency: u32) -> Result<u64> {
    local::<Ready>(concurrency);
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the kernel does not report peak memory")?.trim().parse::<u64>()? * 1024)
}

pub(crate) fn artifact() -> Result<Measurement> {
    let outcome = plan(200_000).task(attempt::<Flaky>).run_blocking(options(64))?;
    let mut written = Vec::new();
    artifact::write(&outcome, &mut written)?;
    assert_eq!(artifact::read::<u64, u64>(&*written)?.items().len(), 200_000);
    let write =
        || timed(|| artifact::write(&outcome, std::io::sink()), |it| it.expect("it is written"));
    let took = medians(&[("trialrun", &write)])[0].1;
    let megabytes = written.len() as f64 / 1e6;
    let detail = format!("MB/s indented: {megabytes:.0} MB in {took:.0?}");
    Ok(Measurement { figure: megabytes / took.as_secs_f64(), detail })
}
