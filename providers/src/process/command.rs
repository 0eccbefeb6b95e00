//! Running a program to its end.

use std::{io::BufRead, process::Output};

use futures::future::poll_fn;
use serde::Serialize;
use trialrun::{Error, Json, Trial};

use super::{
    capacity::{self, Kind},
    child::{Child, MAX_LOGS, MAX_OUTPUT, unless_canceled, untimed_if_waiting},
    pipe::Spill,
    program::Program,
    protocol::line,
    redactor::keep_tail,
    unix,
};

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
    /// [fatal](Error::fatal), as is a full disk.
    pub async fn run<C>(
        &self,
        trial: &Trial<C>,
        input: &(impl Serialize + ?Sized),
    ) -> Result<Json, Error> {
        let finished = self.finish(trial, input).await?;
        if !finished.status.success() {
            return Err(self.describe("the command", &finished).into());
        }
        let text = String::from_utf8_lossy(&finished.stdout);
        let output = text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n'));
        Ok(Json::new(output.unwrap_or(&text))?)
    }

    /// Runs the program to its end. No exit status is an error. Only the tail of stderr is kept.
    pub(super) async fn finish<C>(
        &self,
        trial: &Trial<C>,
        input: &(impl Serialize + ?Sized),
    ) -> Result<Output, Error> {
        let mut child = untimed_if_waiting(trial, self.start(trial)).await?;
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

    async fn start<C>(&self, trial: &Trial<C>) -> Result<Child, Error> {
        let env = [
            ("TRIALRUN_CASE", trial.case_id().into()),
            ("TRIALRUN_TRIAL", trial.index().to_string()),
            ("TRIALRUN_ATTEMPT", trial.attempt().to_string()),
            ("TRIALRUN_SEED", trial.seed().to_string()),
        ];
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
