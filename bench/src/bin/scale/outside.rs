//! The command line with what is outside it: scorers, models, publishers and test suites. The servers
//! are stand-ins in this process, so their time and memory are in the figures.

use std::{fs, path::Path, time::Duration};

use anyhow::{Result, ensure};
use trialrun_bench::{SCRIPTS, python};
use trialrun_testkit::{
    langfuse::{Fake, Generation, PUBLIC_KEY, SECRET_KEY},
    server::{Answer, Server},
};

use crate::{
    Feature,
    command_line::{run_with, trialrun},
};

pub(crate) const FEATURES: &[Feature] = &[
    ("CLI: scorer that stays running", |n, folder| {
        let scorer = serde_json::to_string(&[python()?, Path::new(SCRIPTS).join("scorer.py")])?;
        run_with(folder, n, "-j 16", |config| {
            format!("{config}check.scorer = {{ worker = {scorer}, in_flight = 16 }}")
        })
    }),
    ("CLI: judge", judge),
    ("CLI: Langfuse", langfuse),
    ("CLI: MEAI store", |n, folder| {
        run_with(folder, n, "-j 16", |config| config + "meai.path = 'store'")
    }),
    ("CLI: --junit, 10 trials of so many tests", junit),
    ("CLI: redaction, an output of so many lines", redaction),
];

fn judge(trials: u32, folder: &Path) -> Result<Duration> {
    let server = Server::new(|_| Answer::chat(r#"{"reason": "It is.", "verdict": "pass"}"#));
    let url = server.url();
    let took = run_with(folder, trials, "-j 16", |config| {
        format!("{config}check.clear.judge = {{ rubric = 'Clear?', url = '{url}', model = 'm' }}")
    })?;
    ensure!(server.calls() >= trials as usize);
    Ok(took)
}

fn langfuse(trials: u32, folder: &Path) -> Result<Duration> {
    let (fake, keys) = (Fake::new(Generation::Current, "none", 0), folder.join("langfuse.env"));
    let (url, path) = (fake.url(), serde_json::to_string(&keys)?);
    fs::write(keys, format!("LANGFUSE_PUBLIC_KEY={PUBLIC_KEY}\nLANGFUSE_SECRET_KEY={SECRET_KEY}"))?;
    let took = run_with(folder, trials, "-j 16", |config| {
        format!("{config}env_file = {path}\nlangfuse = {{ url = '{url}', required = true }}")
    })?;
    ensure!(fake.stored().roots().count() == trials as usize);
    Ok(took)
}

fn junit(tests: u32, folder: &Path) -> Result<Duration> {
    let test = |n| format!("<testcase classname=\"suite\" name=\"test_{n}\" time=\"0.01\"/>\n");
    let tests = String::from_iter((0..tests).map(test));
    fs::write(folder.join("suite.xml"), format!("<testsuite name=\"suite\">{tests}</testsuite>"))?;
    trialrun(folder, "run -n 10 --junit out.xml -- cp suite.xml out.xml")
}

/// One line in a hundred has a key.
fn redaction(lines: u32, folder: &Path) -> Result<Duration> {
    const KEY: &str = "q7Zr2Lm9Xc4Vb8Nw1Kd6";
    let line = |n| match n % 100 {
        0 => format!("request {n} was sent with {KEY}\n"),
        _ => format!("request {n} took {} ms, and its reply had the status 200\n", n % 97),
    };
    fs::write(folder.join("log.txt"), String::from_iter((0..lines).map(line)))?;
    fs::write(folder.join("one.jsonl"), r#"{"question": "What happened?"}"#)?;
    let config = format!(
        "cases = 'one.jsonl'\ncheck.sent.contains = 'sent'\n\
         target = {{ command = ['cat', 'log.txt'], env.SERVICE_KEY = '{KEY}' }}"
    );
    fs::write(folder.join("log.toml"), config)?;
    let took = trialrun(folder, "run log.toml --out redacted")?;
    ensure!(!fs::read_to_string(folder.join("redacted/journal.jsonl"))?.contains(KEY));
    Ok(took)
}
