//! Running a program to its end.

use std::{ffi::OsString, io::BufRead, path::Path, process::Output};

use futures::future::poll_fn;
use serde::Serialize;
use trialrun::{Error, Json, Trial};

use super::{
    attempt_dirs,
    capacity::{self, Kind},
    child::{Child, MAX_LOGS, MAX_OUTPUT, unless_canceled, untimed_if_waiting},
    pipe::Spill,
    program::Program,
    protocol::{self, line},
    redactor::{keep_tail, last_line},
    unix,
};

/// The statuses of `sysexits.h` for "try again later" and "set up wrongly". Neither is enough alone,
/// since some test runners exit with their number of failures.
const EX_TEMPFAIL: i32 = 75;
const EX_CONFIG: i32 = 78;

impl Program {
    /// Runs the program as one attempt at `trial`. Its stdout, less the last line end, is the
    /// output, as a JSON string.
    ///
    /// It gets `input` as a line of JSON on stdin, and `TRIALRUN_CASE`, `TRIALRUN_TRIAL`,
    /// `TRIALRUN_ATTEMPT` and `TRIALRUN_SEED` in its environment.
    ///
    /// # Errors
    ///
    /// An exit status other than 0, with the tails of stdout and stderr; more than 16 MiB
    /// on stdout or 256 MiB on stderr. A program that cannot be started is
    /// [fatal](Error::fatal), as is a full disk. A program that exits with 75 or 78 can choose the
    /// kind of its error, by printing a worker's error reply as its last line.
    pub async fn run<C>(
        &self,
        trial: &Trial<C>,
        input: &(impl Serialize + ?Sized),
    ) -> Result<Json, Error> {
        let dir = self.dir_of_attempt(trial)?;
        let finished = self.finish(trial, input, dir.as_deref()).await?;
        let text = String::from_utf8_lossy(&finished.stdout);
        if !finished.status.success() {
            let may_choose = matches!(finished.status.code(), Some(EX_TEMPFAIL | EX_CONFIG));
            let chosen = may_choose.then(|| protocol::error_kind(last_line(&text)?)).flatten();
            let error = Error::from(self.describe("the command", &finished));
            return Err(Error::named(
                chosen.unwrap_or(error.kind()),
                error.type_name(),
                error.message(),
            ));
        }
        attempt_dirs::note_files(trial, dir.as_deref());
        let output = text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n'));
        Ok(Json::new(output.unwrap_or(&text))?)
    }

    /// Runs the program to its end. No exit status is an error. Only the tail of stderr is kept.
    pub(super) async fn finish<C>(
        &self,
        trial: &Trial<C>,
        input: &(impl Serialize + ?Sized),
        dir: Option<&Path>,
    ) -> Result<Output, Error> {
        let mut child = untimed_if_waiting(trial, self.start(trial, dir)).await?;
        // Only now, so that an attempt which waits to start holds no copy.
        let mut stdin = Spill::new(self.spill_dir.clone());
        stdin.push(&line(input)?)?;
        let finished = unless_canceled(trial, collect(&mut child, stdin.into_reader()?)).await;
        if finished.is_err() {
            child.terminate(trial).await;
        }
        let finished = finished?;
        unix::start_error(&finished).map_or(Ok(finished), |error| Err(self.cannot_start(&error)))
    }

    /// How `who` ended, with the tails of its output.
    pub(super) fn describe(&self, who: &str, Output { status, stdout, stderr }: &Output) -> String {
        let headline = format!("{who} {}", unix::describe_exit(*status));
        self.redactor.with_tails(&headline, [stdout, stderr])
    }

    async fn start<C>(&self, trial: &Trial<C>, dir: Option<&Path>) -> Result<Child, Error> {
        let env = [
            ("TRIALRUN_CASE", trial.case_id().into()),
            ("TRIALRUN_TRIAL", trial.index().to_string()),
            ("TRIALRUN_ATTEMPT", trial.attempt().to_string()),
            ("TRIALRUN_SEED", trial.seed().to_string()),
        ];
        let env = env.map(|(name, value)| (name, OsString::from(value))).into_iter();
        let env = env.chain(dir.map(|dir| ("TRIALRUN_DIR", dir.into())));
        let (spawn, mut refusals) = (|permit| Child::spawn(self, env.clone(), permit), 0);
        loop {
            let started = capacity::try_start(Kind::Command, &mut refusals, spawn);
            if let Some(child) = started.map_err(|error| self.cannot_start(&error))? {
                return Ok(child);
            }
            trial.run().timeout(capacity::RECHECK, capacity::FREED.listen()).await;
        }
    }
}

/// Feeds `input` to `child` and gathers what it prints, until it exits.
async fn collect(child: &mut Child, mut input: impl BufRead) -> Result<Output, Error> {
    let (mut stderr, mut logged) = (Vec::new(), 0);
    loop {
        let activity = poll_fn(|cx| {
            child.feed(cx, &mut input)?;
            if input.fill_buf()?.is_empty() {
                child.stdin = None;
            }
            child.poll_activity(cx)
        });
        let exit = activity.await?;
        if child.stdout.len() > MAX_OUTPUT {
            return Err(format!("stdout is over the limit of {} MiB", MAX_OUTPUT >> 20).into());
        }
        stderr.append(&mut child.stderr.bytes);
        logged += keep_tail(&mut stderr);
        if let Some(status) = exit {
            return Ok(Output { status, stdout: child.stdout.take_all()?, stderr });
        }
        if logged > MAX_LOGS {
            return Err(format!("stderr is over the limit of {} MiB", MAX_LOGS >> 20).into());
        }
    }
}
