//! Each feature of the library.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use trialrun::{
    Cases, Error, Experiment, FairLimiter, Json, Metric, Options, Outcome, Retry, RunError, Scope,
    ScopeProvider, SuccessRate, Trial, artifact,
    compare::Compare,
    journal::{Journal, Recording},
    minutes,
    runtime::block_on,
    sim::Sim,
};
use trialrun_providers::report::Format;

use crate::Feature;

pub(crate) const FEATURES: &[Feature] = &[
    ("run: one case", |n, _| run(n, cases(1).trials(n), options(64))),
    ("run: one trial a case", |n, _| run(n, cases(n), options(64))),
    ("run: concurrency 1", |n, _| run(n, ten_trials_a_case(n), options(1))),
    ("run: concurrency 10,000", |n, _| run(n, ten_trials_a_case(n), options(10_000))),
    ("run: parallel", |n, _| {
        time_run(n, || block_on(ten_trials_a_case(n).task(task).run_parallel(options(64))))
    }),
    ("run: all parked", all_parked),
    ("run: scope", |n, _| run(n, ten_trials_a_case(n).scope(EmptyScope), options(64))),
    ("run: limiter", |n, _| {
        run(n, ten_trials_a_case(n), options(64).limiter(FairLimiter::new(8)?))
    }),
    ("run: check and gate", |n, _| run(n, scored(n), options(64))),
    ("run: async evaluator", async_evaluator),
    ("run: sequential gate", |n, _| run(n, with_sequential_gate(n), options(64))),
    ("run: the same with a history", |n, _| {
        let earlier = scored(n).task(task).run_blocking(Options::new("earlier", 64))?;
        run(n, with_sequential_gate(n).history(&earlier), options(64))
    }),
    ("run: 10 variants, a baseline", |n, _| variants(10, n, compare().baseline("0"))),
    ("run: 10 variants, the best", |n, _| variants(10, n, compare().stop_early())),
    ("run: 100 variants, the best", |n, _| variants(100, n, compare().stop_early())),
    ("journal: write", |n, folder| {
        run(n, scored(n).journal(Journal::create(folder.join("whole"))), options(64))
    }),
    ("journal: replay", |n, folder| {
        time_run(n, || Ok(Recording::open(folder.join("whole"))?.replay()?))
    }),
    ("journal: resume half", resume_half),
    ("journal: score", |n, folder| {
        time_run(n, || {
            block_on(scored(n).rescore(Recording::open(folder.join("whole"))?, options(64)))
        })
    }),
    ("journal: merge 4", merge),
    ("artifact: write", write_artifact),
    ("artifact: read", |n, folder| time_run(n, || Ok(load(folder).expect("it was written")))),
    ("outcome: summary", |_, folder| time_on_outcome(folder, |outcome| Ok(outcome.to_string()))),
    ("outcome: compare", |_, folder| time_on_outcome(folder, |it| Ok(compare().between(it, it)?))),
    ("outcome: HTML", |_, folder| report(folder, Format::Html)),
    ("outcome: JUnit", |_, folder| report(folder, Format::Junit)),
    ("outcome: Markdown", |_, folder| report(folder, Format::Markdown)),
    ("outcome: CSV", |_, folder| report(folder, Format::Csv)),
    ("cases: JSON Lines", |n, folder| load_cases(n, folder, "jsonl")),
    ("cases: JSON", |n, folder| load_cases(n, folder, "json")),
    ("cases: CSV", |n, folder| load_cases(n, folder, "csv")),
    ("cases: TSV", |n, folder| load_cases(n, folder, "tsv")),
];

type Numbers = Experiment<'static, u64, u64>;

fn cases(count: u32) -> Numbers {
    Experiment::new("scale", Cases::numbered("numbers", 0..count.into()))
}

/// Ten trials of each case.
fn ten_trials_a_case(trials: u32) -> Numbers {
    cases(trials.div_ceil(10)).trials(trials.min(10))
}

fn scored(trials: u32) -> Numbers {
    ten_trials_a_case(trials)
        .check("even", |_, output| output % 2 == 0)
        .policy(SuccessRate::of("even").at_least(0.4))
}

fn options(concurrency: u32) -> Options {
    Options::new("scale", concurrency).timeout(minutes(1))
}

async fn task(trial: Trial<u64>) -> Result<u64, Error> {
    Ok(trial.seed())
}

pub(crate) fn time<T>(job: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((job()?, start.elapsed()))
}

/// Times a job whose outcome must have an output for each of `trials`.
fn time_run<C, O>(
    trials: u32,
    job: impl FnOnce() -> Result<Outcome<C, O>, RunError>,
) -> Result<Duration> {
    let (outcome, took) = time(|| Ok(job()?))?;
    ensure!(
        outcome.items().iter().filter(|item| item.output().is_some()).count() == trials as usize
    );
    Ok(took)
}

fn run(trials: u32, experiment: Numbers, options: Options) -> Result<Duration> {
    time_run(trials, || experiment.task(task).run_blocking(options))
}

fn all_parked(trials: u32, _: &Path) -> Result<Duration> {
    let flaky =
        async |trial: Trial<u64>| if trial.attempt() == 1 { Err("flake".into()) } else { Ok(0) };
    let options = options(64).retry(Retry::attempts(2).after(minutes(60)).jitter());
    time_run(trials, || Sim::new(0).run(ten_trials_a_case(trials).task(flaky), options))
}

struct EmptyScope;

impl Scope<u64, u64> for EmptyScope {}

impl ScopeProvider<u64, u64> for EmptyScope {
    type Scope = Self;

    fn name(&self) -> &str {
        "nothing"
    }

    async fn enter(&self, _: Trial<u64>) -> Result<Self, Error> {
        Ok(Self)
    }
}

fn async_evaluator(trials: u32, _: &Path) -> Result<Duration> {
    let experiment = ten_trials_a_case(trials)
        .evaluate(async |_, output| Ok(vec![Metric::new("size", output as f64)]));
    run(trials, experiment, options(64))
}

/// Half of the trials pass and half is required, so the whole budget runs.
fn with_sequential_gate(trials: u32) -> Numbers {
    let gate = SuccessRate::of("even").at_least(0.5).stop_early();
    ten_trials_a_case(trials).check("even", |_, output| output % 2 == 0).policy(gate)
}

fn compare() -> Compare {
    Compare::new(SuccessRate::of("even"))
}

/// The variants share the trials, and score alike, so the whole budget runs.
fn variants(count: u32, trials: u32, compare: Compare) -> Result<Duration> {
    let each = trials.div_ceil(count);
    let experiment = ten_trials_a_case(each).variants((0..count).map(|name| name.to_string()));
    let experiment = experiment.check("even", |_, output| output % 2 == 0).compare(compare);
    let (outcome, took) = time(|| Ok(experiment.task(task).run_blocking(options(64))?))?;
    ensure!(outcome.variants.iter().all(|variant| variant.items().len() == each as usize));
    Ok(took)
}

fn resume_half(trials: u32, folder: &Path) -> Result<Duration> {
    let half = folder.join("half");
    let length = fs::copy(folder.join("whole"), &half)?;
    File::options().write(true).open(&half)?.set_len(length / 2)?;
    run(trials, scored(trials).journal(Journal::resume(half)), options(64))
}

fn merge(trials: u32, folder: &Path) -> Result<Duration> {
    let paths = [1, 2, 3, 4].map(|index| folder.join(format!("shard-{index}")));
    for (index, path) in (1..).zip(&paths) {
        scored(trials)
            .task(task)
            .journal(Journal::create(path))
            .run_blocking(options(64).shard(index, 4))?;
    }
    time_run(trials, || {
        let shards = paths.iter().map(Recording::open).collect::<Result<Vec<_>, _>>()?;
        block_on(scored(trials).merge(shards, options(64)))
    })
}

fn write_artifact(trials: u32, folder: &Path) -> Result<Duration> {
    let outcome = scored(trials).task(task).run_blocking(options(64))?;
    Ok(time(|| Ok(artifact::save(&outcome, folder.join("outcome.json"))?))?.1)
}

fn load(folder: &Path) -> io::Result<Outcome<u64, u64>> {
    artifact::load(folder.join("outcome.json"))
}

fn time_on_outcome<T>(
    folder: &Path,
    job: impl FnOnce(&Outcome<u64, u64>) -> Result<T>,
) -> Result<Duration> {
    let outcome = load(folder)?;
    Ok(time(|| job(&outcome))?.1)
}

fn report(folder: &Path, format: Format) -> Result<Duration> {
    time_on_outcome(folder, |outcome| {
        Ok(format.write(outcome, File::create(folder.join("report"))?)?)
    })
}

/// Writes `rows.EXTENSION` into `folder`.
pub(crate) fn write_rows(count: u32, folder: &Path, extension: &str) -> Result<()> {
    let object = |n| format!(r#"{{"id":"row-{n}","question":"What is {n}?","answer":"{n}"}}"#);
    let table = |gap| {
        let row = |n| format!("row-{n}{gap}What is {n}?{gap}{n}\n");
        format!("id{gap}question{gap}answer\n{}", (0..count).map(row).collect::<String>())
    };
    let objects = |gap| (0..count).map(object).collect::<Vec<_>>().join(gap);
    let text = match extension {
        "jsonl" => objects("\n"),
        "json" => format!("[{}]", objects(",\n")),
        "csv" => table(','),
        _ => table('\t'),
    };
    Ok(fs::write(folder.join("rows").with_extension(extension), text)?)
}

fn load_cases(count: u32, folder: &Path, extension: &str) -> Result<Duration> {
    write_rows(count, folder, extension)?;
    let (cases, took) =
        time(|| Ok(Cases::<Json>::from_file(folder.join("rows").with_extension(extension))?))?;
    ensure!(cases.cases.len() == count as usize);
    Ok(took)
}
