//! What `bench` and `scale` share: finding, building and running the programs that they measure.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// The folder of the Python side of the benchmarks.
pub const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/python");

/// Runs `command`, which must succeed, and gives its stdout.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("{command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}: {errors}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// `name` in the folder of the running program.
pub fn beside_this_program(name: &str) -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name(name))
}

/// Brings the release build of the `trialrun` command up to date, and gives its path.
pub fn build_trialrun() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--bin", "trialrun"]);
    // Selecting this crate too keeps the same features on, so its dependencies are not built again.
    cargo.args(["--package", "trialrun-cli", "--package", "trialrun-bench"]);
    output_of(cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")))?;
    beside_this_program("../release/trialrun")
}

/// The real path of Python, which `python3` may be only a slow shim for.
pub fn python() -> Result<PathBuf> {
    let path = output_of(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]));
    Ok(path?.trim().into())
}

/// Writes an experiment into `folder`: this many cases, a worker on `python` that echoes, and
/// an equality check.
pub fn write_echo_experiment(folder: &Path, python: &Path, cases: u32) -> Result<()> {
    let row = |n| format!("{{\"question\":\"What is {n}?\",\"answer\":\"What is {n}?\"}}\n");
    fs::write(folder.join("cases.jsonl"), (0..cases).map(row).collect::<String>())?;
    let worker = serde_json::to_string(&[python, &Path::new(SCRIPTS).join("echo.py")])?;
    let config = format!(
        "cases = 'cases.jsonl'\nconcurrency = 16\n\
         target.worker = {worker}\ntarget.in_flight = 16\ncheck.correct.equals = '{{{{ answer }}}}'\n"
    );
    Ok(fs::write(folder.join("trialrun.toml"), config)?)
}
