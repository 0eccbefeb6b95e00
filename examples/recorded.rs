//! Scores a file of recorded model answers, with the fields `question`, `expected` and `output`.
//!
//! An answer is right if its last number is the expected one.

use std::env;

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;
use trialrun::{Cases, Experiment, Options, SuccessRate};

#[derive(Deserialize)]
struct Answer {
    /// A number, or text that ends in one.
    expected: Value,
    output: String,
}

fn last_number(text: &str) -> Option<f64> {
    let text = text.replace(',', "");
    let mut words = text.rsplit(|c: char| !c.is_ascii_digit() && c != '.' && c != '-');
    words.find_map(|word| {
        let word = word.trim_end_matches(['.', '-']);
        // In `16-7` the hyphen is not a sign.
        word.parse().or_else(|_| word.rsplit('-').next().unwrap_or(word).parse()).ok()
    })
}

fn main() -> anyhow::Result<()> {
    let path = env::args_os().nth(1).context("usage: recorded FILE")?;
    let outcome = Experiment::new("recorded", Cases::<Answer>::from_file(path)?)
        .task(async |trial| Ok(trial.case().output.clone()))
        .check("correct", |answer, output| {
            let expected = last_number(&answer.expected.to_string());
            expected.is_some() && last_number(output) == expected
        })
        .policy(SuccessRate::of("correct").at_least(0.4))
        .run_blocking(Options::new("recorded", 8))?;
    println!("{outcome}");
    Ok(())
}
