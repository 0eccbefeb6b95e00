//! Plays one conformance scenario from stdin, and prints what was observed.

use std::io;

use clap::Parser;
use trialrun_tests::{host::Host, scenario};

#[derive(Parser)]
struct Arguments {
    /// The runtime to play it on
    #[arg(long, default_value = "sim")]
    runtime: Host,
    /// Make it a parallel run
    #[arg(long)]
    parallel: bool,
}

fn main() -> anyhow::Result<()> {
    let Arguments { runtime, parallel } = Arguments::parse();
    let script = serde_json::from_reader(io::stdin().lock())?;
    println!("{}", serde_json::to_string(&scenario::play(script, runtime, parallel))?);
    Ok(())
}
