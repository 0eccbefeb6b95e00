//! Times every feature at several sizes, through the library and the command line, and says how
//! time and memory grow from the second largest size to the largest.

mod command_line;
mod library;

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Parser;
use nix::sys::resource::{UsageWho, getrusage};
use trialrun_tests::programs::{build_trialrun, output_of};

/// Does one thing with so many trials, in a folder where those before it have left their files,
/// and gives the time of the part that it is named for.
type Feature = (&'static str, fn(u32, &Path) -> Result<Duration>);

#[derive(Parser)]
#[command(about = "Times every feature at several sizes")]
struct Arguments {
    /// The numbers of trials
    #[arg(long, value_delimiter = ',', default_value = "1,1000,100000,1000000")]
    sizes: Vec<u32>,
    /// Only the features whose names start so. Those that read files need those that write them
    prefixes: Vec<String>,
    /// Measure one feature in this folder, which takes a process of its own
    #[arg(long, hide = true)]
    folder: Option<PathBuf>,
}

fn main() -> Result<()> {
    let Arguments { sizes, prefixes, folder } = Arguments::parse();
    let mut features = library::FEATURES.iter().chain(command_line::FEATURES);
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

    build_trialrun()?;
    let folders = sizes.iter().map(|_| tempfile::tempdir()).collect::<Result<Vec<_>, _>>()?;
    let headings: String = sizes.iter().map(|size| format!(" {size} |")).collect();
    println!("| Feature, in ms |{headings} Peak MB | Time × | Memory × |");
    println!("|---|{}", "--:|".repeat(sizes.len() + 3));
    for (name, _) in
        features.filter(|it| prefixes.is_empty() || prefixes.iter().any(|p| it.0.starts_with(p)))
    {
        let mut figures = Vec::new();
        for (size, folder) in sizes.iter().zip(&folders) {
            let mut command = Command::new(env::current_exe()?);
            command.args([name, "--sizes", &size.to_string(), "--folder"]).arg(folder.path());
            let printed = output_of(&mut command)?;
            let (millis, megabytes) = printed.trim().split_once(' ').context("no figures")?;
            figures.push((millis.parse::<f64>()?, megabytes.parse::<f64>()?));
        }
        let times: String =
            figures.iter().map(|(ms, _)| format!(" {ms:.*} |", usize::from(*ms < 10.0))).collect();
        let (largest, second) =
            (figures[figures.len() - 1], figures[figures.len().saturating_sub(2)]);
        let (time, memory) = (largest.0 / second.0, largest.1 / second.1);
        println!("| {name} |{times} {:.0} | {time:.1} | {memory:.1} |", largest.1);
    }
    Ok(())
}
