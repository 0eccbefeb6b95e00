//! Checks the invariants, replay and resume on generated experiments, one for each seed.

use std::{fs, io, panic::catch_unwind, path::PathBuf, process::ExitCode, time::Instant};

use clap::Parser;
use trialrun_testkit::generate::check_seed;

#[derive(Parser)]
struct Arguments {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many seeds to run
    #[arg(long, default_value_t = 10_000)]
    seeds: u64,
    /// Save the journal and the artifact of each seed in this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
}

fn main() -> io::Result<ExitCode> {
    let Arguments { from, seeds, save } = Arguments::parse();
    let (started, mut failed) = (Instant::now(), 0);
    for seed in (0..seeds).map(|offset| from.wrapping_add(offset)) {
        let Ok(checked) = catch_unwind(|| check_seed(seed)) else {
            eprintln!("seed {seed} failed; to run it again: simulate --from {seed} --seeds 1");
            failed += 1;
            continue;
        };
        if let Some(folder) = &save {
            fs::create_dir_all(folder)?;
            fs::write(folder.join(format!("{seed}.jsonl")), checked.journal)?;
            fs::write(folder.join(format!("{seed}.json")), checked.artifact)?;
        }
    }
    println!("{:.0} seeds a second", seeds as f64 / started.elapsed().as_secs_f64());
    println!("{} passed, {failed} failed", seeds - failed);
    Ok(ExitCode::from(u8::from(failed > 0)))
}
