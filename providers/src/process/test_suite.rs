//! A command that runs a suite of tests, and writes their results to a JUnit file.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    time::SystemTime,
};

use parking_lot::Mutex;
use serde::Serialize;
use trialrun::{
    Error, Json, Trial,
    suite::{TestLog, TestResult},
};

use super::{junit::read_junit, program::Program};

/// How many characters of a test's message are kept.
const MESSAGE: usize = 200;

/// Runs a program that writes a JUnit file, and keeps which tests passed, for
/// [`Tests`](trialrun::suite::Tests) and the summary.
#[derive(Debug)]
pub struct TestSuite {
    /// From the attempt's folder.
    in_own_dir: Option<PathBuf>,
    /// From the program's working folder.
    shared: Option<PathBuf>,
    is_concurrent: bool,
    log: Mutex<TestLog>,
}

impl TestSuite {
    /// A suite that writes `file`: in its [attempt's folder](super::AttemptDirs) or, unless the path
    /// starts with `$TRIALRUN_DIR`, in its working folder. Attempts that run at once must use
    /// their own folders.
    pub fn new(file: &Path, concurrency: u32) -> Self {
        let inside =
            ["$TRIALRUN_DIR", "${TRIALRUN_DIR}"].iter().find_map(|it| file.strip_prefix(it).ok());
        Self {
            in_own_dir: inside.or(file.is_relative().then_some(file)).map(Into::into),
            shared: inside.is_none().then(|| file.into()),
            is_concurrent: concurrency > 1,
            log: Mutex::default(),
        }
    }

    /// [Runs](Program::run) `program`, and reads the file if this attempt wrote it.
    ///
    /// # Errors
    ///
    /// As `Program::run` does, and if the file lists a failure. With no file or no test, the trial
    /// is [unknown](Error::unknown). A file that concurrent attempts share
    /// is [fatal](Error::fatal).
    pub async fn run<C>(
        &self,
        program: &Program,
        trial: &Trial<C>,
        input: &(impl Serialize + ?Sized),
    ) -> Result<Json, Error> {
        let own = program
            .dir_of_attempt(trial)?
            .zip(self.in_own_dir.as_ref())
            .map(|(dir, it)| dir.join(it));
        let folder = program.folder.clone().unwrap_or_default();
        let shared = self.shared.as_ref().map(|file| folder.join(file));
        let before = shared.as_deref().and_then(make_old);
        let output = program.run(trial, input).await;
        let shared = shared.filter(|file| modified(file).is_some_and(|now| Some(now) != before));
        let file = match (own.filter(|file| file.exists()), shared) {
            (None, Some(file)) if self.is_concurrent => {
                return Err(Error::fatal(format!(
                    "attempts that run at once would overwrite each other's {}; have the command \
                     write the JUnit file in $TRIALRUN_DIR, or run one at a time",
                    file.display()
                )));
            }
            (own, shared) => own.or(shared),
        };
        let results = file.ok_or(self.missing()).and_then(|file| {
            read_junit(BufReader::new(File::open(file).map_err(|it| it.to_string())?))
        });
        // A pipe such as `pytest | tee log` loses the suite's exit status, so 0 alone is no pass.
        let mut results = match results {
            Ok(results) => results,
            Err(cause) => {
                let cause = format!("a trial gave no JUnit file to read: {cause}");
                trial.run().notice(cause.clone());
                return output.and(Err(Error::unknown(cause)));
            }
        };
        self.record(&mut results, program, trial);
        match results.iter().find(|result| result.failure.is_some()) {
            Some(failed) if output.is_ok() => {
                let name = program.redactor.text(failed.name.as_bytes());
                Err(format!("the command exited with 0, but the test {name} failed").into())
            }
            _ if results.is_empty() => output.and(Err(Error::unknown("no test ran"))),
            _ => output,
        }
    }

    fn missing(&self) -> String {
        let file = self.shared.as_deref().or(self.in_own_dir.as_deref()).unwrap_or(Path::new(""));
        let file = file.display();
        format!(
            "none was written at {file}; the command itself must write it, as with pytest's --junitxml"
        )
    }

    fn record<C>(&self, results: &mut [TestResult], program: &Program, trial: &Trial<C>) {
        for message in results.iter_mut().flat_map(|result| &mut result.failure) {
            *message = program.redactor.text(message.as_bytes()).chars().take(MESSAGE).collect();
        }
        let annotations = self.log.lock().annotations(trial.sequence(), trial.attempt(), results);
        annotations.into_iter().for_each(|(name, text)| trial.annotate(name, text));
    }
}

/// Sets the time of an earlier attempt's file far back, and gives its time. A quick attempt could
/// otherwise write the next within one tick of the file system's clock.
fn make_old(file: &Path) -> Option<SystemTime> {
    let _ = File::open(file).and_then(|it| it.set_modified(SystemTime::UNIX_EPOCH));
    modified(file)
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|it| it.modified()).ok()
}
