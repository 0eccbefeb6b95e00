//! Times every feature at several sizes, through the library and the command line, and says how
//! time and memory grow from the second largest size to the largest.

mod command_line;
mod library;
mod outside;

use std::{
    env,
    num::NonZero,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Parser;
use nix::sys::resource::{UsageWho, getrusage};
use tempfile::TempDir;
use trialrun_bench::{build_trialrun, output_of};

/// A row's name, and a function that measures it with the given number of trials. All rows of one
/// size share a folder, so a row can read the files of earlier ones. Set-up is not timed.
type Feature = (&'static str, fn(u32, &Path) -> Result<Duration>);

#[derive(Parser)]
#[command(about = "Times every feature at several sizes")]
struct Arguments {
    /// The numbers of trials
    #[arg(long, value_delimiter = ',', default_value = "1,1000,100000,1000000")]
    sizes: Vec<u32>,
    /// How often to measure each. The table has the medians
    #[arg(long, default_value = "3")]
    rounds: NonZero<usize>,
    /// Only the features whose names start with one of these. One that reads a file needs the one
    /// that writes it
    prefixes: Vec<String>,
    /// Measure one feature in this folder, which takes a process of its own
    #[arg(long, hide = true)]
    folder: Option<PathBuf>,
}

fn main() -> Result<()> {
    let Arguments { sizes, rounds, prefixes, folder } = Arguments::parse();
    let mut features =
        library::FEATURES.iter().chain(command_line::FEATURES).chain(outside::FEATURES);
    if let Some(folder) = folder {
        let (_, measure) = features.find(|it| it.0 == prefixes[0]).context("no such feature")?;
        let took = measure(sizes[0], &folder)?;
        let peak = [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].map(getrusage);
        println!(
            "{} {}",
            took.as_secs_f64() * 1e3,
            peak[0]?.max_rss().max(peak[1]?.max_rss()) as f64 / 1024.0
        );
        return Ok(());
    }

    let is_wanted =
        |name: &&str| prefixes.is_empty() || prefixes.iter().any(|p| name.starts_with(p));
    let names: Vec<_> = features.map(|it| it.0).filter(is_wanted).collect();
    if names.iter().any(|name| name.starts_with("CLI")) {
        build_trialrun()?;
    }
    let rounds = (0..rounds.get()).map(|_| round(&names, &sizes)).collect::<Result<Vec<_>>>()?;

    let headings: String = sizes.iter().map(|size| format!(" {size} |")).collect();
    println!("| Feature, in ms |{headings} Peak MB | Time × | Memory × |");
    println!("|---|{}", "--:|".repeat(sizes.len() + 3));
    for (row, name) in names.iter().enumerate() {
        let median = |column: usize, part: usize| {
            let mut figures: Vec<_> = rounds.iter().map(|it| it[row][column][part]).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        let times = (0..sizes.len()).map(|column| median(column, 0));
        let times: String = times.map(|ms| format!(" {ms:.*} |", usize::from(ms < 10.0))).collect();
        let (largest, second) = (sizes.len() - 1, sizes.len().saturating_sub(2));
        let [time, memory] = [0, 1].map(|part| median(largest, part) / median(second, part));
        println!("| {name} |{times} {:.0} | {time:.1} | {memory:.1} |", median(largest, 1));
    }
    Ok(())
}

/// Milliseconds and peak megabytes, by feature and then by size.
fn round(names: &[&str], sizes: &[u32]) -> Result<Vec<Vec<[f64; 2]>>> {
    let folders = sizes.iter().map(|_| tempfile::tempdir()).collect::<Result<Vec<_>, _>>()?;
    let measure = |name, (size, folder): (&u32, &TempDir)| {
        let mut command = Command::new(env::current_exe()?);
        command.args([name, "--sizes", &size.to_string(), "--folder"]).arg(folder.path());
        let printed = output_of(&mut command)?;
        let (millis, megabytes) = printed.trim().split_once(' ').context("no figures")?;
        Ok([millis.parse()?, megabytes.parse()?])
    };
    let row = |name| sizes.iter().zip(&folders).map(|size| measure(name, size)).collect();
    names.iter().copied().map(row).collect()
}
