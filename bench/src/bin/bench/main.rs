//! Measures trialrun beside its peers, in one run. `docs/performance.md` explains each figure.

mod checked;
mod command_line;
mod job;
mod library;
mod peers;
mod search;
mod timing;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use clap::Parser;

/// A figure, and the measurements behind it in words.
struct Measurement {
    figure: f64,
    detail: String,
}

#[derive(Clone, Copy)]
enum Target {
    AtLeast(f64),
    AtMost(f64),
}

type Workload = (&'static str, Target, fn() -> Result<Measurement>);

const WORKLOADS: &[Workload] = &[
    ("checked", Target::AtLeast(2.0), checked::checked::<false>),
    ("journaled", Target::AtLeast(1.0), checked::checked::<true>),
    ("ready", Target::AtLeast(2.0), library::overhead::<job::Ready>),
    ("yield", Target::AtLeast(2.0), library::overhead::<job::Yield>),
    ("retry", Target::AtLeast(2.0), library::overhead::<job::Flaky>),
    ("parallel", Target::AtLeast(2.0), library::parallel),
    ("cpu", Target::AtLeast(0.97), library::cpu),
    ("parked", Target::AtLeast(0.97), library::parked),
    ("judged", Target::AtLeast(0.95), library::judged),
    ("bytes", Target::AtMost(96.0), library::bytes),
    ("artifact", Target::AtLeast(585.0), library::artifact),
    ("search", Target::AtLeast(2.0), search::search),
    ("worker", Target::AtLeast(8.0), command_line::worker::<10_000>),
    ("python", Target::AtLeast(4.0), command_line::package),
    ("startup", Target::AtLeast(10.0), command_line::worker::<1>),
    ("spawn", Target::AtLeast(0.9), command_line::spawn),
];

#[derive(Parser)]
#[command(about = "Measures trialrun beside its peers")]
struct Arguments {
    /// Print one JSON object that maps each name to its figure
    #[arg(long)]
    json: bool,
    /// The workloads to run [default: all]
    names: Vec<String>,
    /// Print the peak memory of one run at this concurrency, which takes a process of its own
    #[arg(long, hide = true)]
    peak_bytes_at: Option<u32>,
}

fn main() -> Result<()> {
    let Arguments { json, names, peak_bytes_at } = Arguments::parse();
    if let Some(concurrency) = peak_bytes_at {
        println!("{}", library::peak_bytes(concurrency)?);
        return Ok(());
    }
    let known: Vec<_> = WORKLOADS.iter().map(|workload| workload.0).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no workload {unknown:?}; choose from {}", known.join(", "));
    }
    let (mut figures, mut failures) = (BTreeMap::new(), Vec::new());
    for &(name, target, measure) in WORKLOADS {
        if !names.is_empty() && !names.iter().any(|wanted| wanted == name) {
            continue;
        }
        // If one workload fails, as when a peer cannot be installed, the others still run.
        let Ok(Measurement { figure, detail }) =
            measure().map_err(|error| failures.push(format!("{name}: {error:#}")))
        else {
            continue;
        };
        let (is_met, target) = match target {
            Target::AtLeast(least) => (figure >= least, format!(">= {least}")),
            Target::AtMost(most) => (figure <= most, format!("<= {most}")),
        };
        let verdict = if is_met { "met" } else { "MISSED" };
        let line = format!("{name:<9}{figure:>9.3}  {target:<8}{verdict:<7} {detail}");
        if json {
            eprintln!("{line}");
        } else {
            println!("{line}");
        }
        figures.insert(name, figure);
    }
    if json {
        println!("{}", serde_json::to_string(&figures)?);
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
