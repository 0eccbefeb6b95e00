//! The workloads that measure the whole `trialrun` process, with all its files written.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::Result;
use tempfile::TempDir;
use trialrun::{Decision, Json, artifact};
use trialrun_bench::{
    SCRIPTS, beside_this_program, build_trialrun, output_of, python, write_echo_experiment,
};

use crate::{
    Measurement,
    timing::{Contender, timed, with_best_peer},
};

/// The folder that holds the Python package.
const PACKAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../python");

/// Runs `trialrun run` in `folder`, where all of `trials` must pass.
fn ours(trialrun: &Path, folder: &Path, arguments: &[&str], trials: u32) -> Duration {
    let mut command = Command::new(trialrun);
    command.current_dir(folder).args(["run", "--out", "out"]).args(arguments);
    let check = |printed: Result<_>| {
        printed.expect("trialrun passes");
        let out = folder.join("out");
        let outcome = artifact::load::<Json, Json>(out.join("outcome.json")).expect("it is there");
        assert_eq!(
            (outcome.decision(), outcome.items().len()),
            (Decision::Passed, trials as usize)
        );
        assert!(out.join("journal.jsonl").exists() && out.join("report.html").exists());
        fs::remove_dir_all(out).expect("the folder is ours");
    };
    timed(|| output_of(&mut command), check)
}

fn ratio(ours: &dyn Fn() -> Duration, peers: &[Contender<'_>]) -> Result<Measurement> {
    let (ours, (name, peer)) = with_best_peer(ours, peers);
    Ok(Measurement {
        figure: peer.div_duration_f64(ours),
        detail: format!("{ours:.1?}, {name} {peer:.2?}"),
    })
}

/// A Python that has the frameworks, in an environment of its own beside this program.
fn python_with_frameworks() -> Result<PathBuf> {
    let environment = beside_this_program("bench-python")?;
    if !environment.exists() {
        output_of(Command::new(python()?).args(["-m", "venv"]).arg(&environment))?;
    }
    let python = environment.join("bin/python");
    let requirements = format!("{SCRIPTS}/requirements.txt");
    output_of(Command::new(&python).args(["-m", "pip", "install", "-qr", &requirements]))?;
    Ok(python)
}

/// An experiment of echoes in a folder, for us and for the Python frameworks on one interpreter.
struct Echoes {
    trialrun: PathBuf,
    python: PathBuf,
    folder: TempDir,
    trials: u32,
}

impl Echoes {
    fn new(trials: u32) -> Result<Self> {
        let (trialrun, python, folder) =
            (build_trialrun()?, python_with_frameworks()?, tempfile::tempdir()?);
        write_echo_experiment(folder.path(), &python, trials)?;
        Ok(Self { trialrun, python, folder, trials })
    }

    /// Times a script that runs the cases, and prints how many passed.
    fn time_script(&self, arguments: &[&str]) -> Duration {
        let mut command = Command::new(&self.python);
        command.current_dir(&self.folder).args(arguments).arg("cases.jsonl");
        command.env("PYTHONPATH", PACKAGE).env("TRIALRUN_BINARY", &self.trialrun);
        let check = |passed: Result<String>| {
            assert_eq!(passed.expect("it runs").trim(), self.trials.to_string())
        };
        timed(|| output_of(&mut command), check)
    }

    fn against_frameworks(&self, ours: &dyn Fn() -> Duration) -> Result<Measurement> {
        let framework = |name| self.time_script(&[&format!("{SCRIPTS}/peers.py"), name]);
        let peers: [Contender<'_>; 2] = [
            ("Langfuse SDK", &|| framework("langfuse")),
            ("pydantic-evals", &|| framework("pydantic-evals")),
        ];
        ratio(ours, &peers)
    }
}

/// The command, with a Python worker.
pub(crate) fn worker<const TRIALS: u32>() -> Result<Measurement> {
    let echoes = Echoes::new(TRIALS)?;
    echoes.against_frameworks(&|| ours(&echoes.trialrun, echoes.folder.path(), &[], TRIALS))
}

/// The Python package, with an async task and a Python check.
pub(crate) fn package() -> Result<Measurement> {
    let echoes = Echoes::new(10_000)?;
    echoes.against_frameworks(&|| echoes.time_script(&[&format!("{PACKAGE}/bench/echo.py")]))
}

pub(crate) fn spawn() -> Result<Measurement> {
    let (trialrun, folder) = (build_trialrun()?, tempfile::tempdir()?);
    let list = folder.path().join("list");
    fs::write(&list, "trial\n".repeat(2000))?;
    let xargs = || {
        let mut command = Command::new("xargs");
        command.args(["-P2", "-n1", "/bin/true"]).stdin(File::open(&list).expect("it is there"));
        timed(|| command.status(), |status| assert!(status.expect("xargs runs").success()))
    };
    let arguments = ["-n", "2000", "-j", "2", "--", "/bin/true"];
    ratio(&|| ours(&trialrun, folder.path(), &arguments, 2000), &[("xargs -P2", &xargs)])
}
