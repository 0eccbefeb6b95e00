//! What to start, and running it to its end.

use std::{
    ffi::OsString,
    io::{self, BufRead, ErrorKind},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    sync::Arc,
};

use futures::future::poll_fn;
use serde::Serialize;
use trialrun::{Error, Json, Trial};

use super::{
    MAX_LOGS, MAX_OUTPUT,
    child::{Activity, Child, unless_canceled},
    room::{self, Applicant, Application},
    spill::Spill,
    tail::{keep_tail, with_tails},
    unix,
};

/// A program with its arguments, working folder and environment. No shell is involved.
#[derive(Clone, Debug)]
#[must_use]
pub struct Program {
    name: OsString,
    args: Vec<OsString>,
    folder: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
    spill_dir: Option<Arc<Path>>,
}

/// What a program left behind.
pub(super) struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    /// Only its tail.
    pub stderr: Vec<u8>,
}

impl Program {
    /// A program on the `PATH`, or at a path from its working folder.
    pub fn new(name: impl Into<OsString>) -> Self {
        Self { name: name.into(), args: Vec::new(), folder: None, env: Vec::new(), spill_dir: None }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets the working folder.
    pub fn current_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Adds a variable to the environment that the program inherits.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the folder in which output of more than 64 KiB waits until it is whole, in files that
    /// have no name. The default is the system's temporary folder.
    pub fn spill_dir(self, folder: impl AsRef<Path>) -> Self {
        Self { spill_dir: Some(folder.as_ref().into()), ..self }
    }

    /// Finds, before any trial, that there is no such program.
    ///
    /// # Errors
    ///
    /// The one that starting it would give.
    pub fn verify(&self) -> Result<(), Error> {
        let given = self.env.iter().rfind(|(name, _)| name == "PATH").map(|it| it.1.clone());
        let places = match given.or_else(|| std::env::var_os("PATH")) {
            _ if self.name.as_encoded_bytes().contains(&b'/') => vec![PathBuf::new()],
            Some(path) => std::env::split_paths(&path).collect(),
            // The system then has a list of its own.
            None => return Ok(()),
        };
        let folder = self.folder.clone().unwrap_or_default();
        match places.iter().any(|place| folder.join(place).join(&self.name).is_file()) {
            true => Ok(()),
            false => {
                Err(self.cannot_start(&io::Error::new(ErrorKind::NotFound, "no such program")))
            }
        }
    }

    /// Runs the program as one attempt at `trial`. Its stdout, less the last line end, is the
    /// output, as a JSON string.
    ///
    /// It gets `input` as a line of JSON on stdin, and `TRIALRUN_CASE`, `TRIALRUN_TRIAL`,
    /// `TRIALRUN_ATTEMPT` and `TRIALRUN_SEED` in its environment.
    ///
    /// # Errors
    ///
    /// An exit status other than 0, with the tails of stdout and stderr; more than [`MAX_OUTPUT`]
    /// on stdout or [`MAX_LOGS`] on stderr. A program that cannot be started is
    /// [fatal](Error::fatal), as is a full disk.
    pub async fn run<C>(
        &self,
        trial: &Trial<C>,
        input: &(impl Serialize + ?Sized),
    ) -> Result<Json, Error> {
        let finished = self.finish(trial, input).await?;
        if !finished.status.success() {
            return Err(finished.describe("the command").into());
        }
        let text = String::from_utf8_lossy(&finished.stdout);
        let output = text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n'));
        Ok(Json::new(output.unwrap_or(&text))?)
    }

    /// Runs the program to its end, whatever that is.
    pub(super) async fn finish<C>(
        &self,
        trial: &Trial<C>,
        input: &(impl Serialize + ?Sized),
    ) -> Result<Finished, Error> {
        let mut child = self.start(trial).await?;
        // Only now, so that an attempt which waits for room holds no copy.
        let input = self.spill().hold(line(input)?)?;
        let status = unless_canceled(trial, collect(&mut child, input)).await;
        if status.is_err() {
            child.terminate(trial).await;
        }
        Ok(Finished {
            status: status?,
            stdout: child.stdout.take_all()?,
            stderr: child.stderr.bytes,
        })
    }

    async fn start<C>(&self, trial: &Trial<C>) -> Result<Child, Error> {
        let mut application = Application::default();
        let mut try_start = || {
            let started = application.try_start(Applicant::Command, |place| {
                let env = [
                    ("TRIALRUN_CASE", trial.case_id().into()),
                    ("TRIALRUN_TRIAL", trial.index().to_string()),
                    ("TRIALRUN_ATTEMPT", trial.attempt().to_string()),
                    ("TRIALRUN_SEED", trial.seed().to_string()),
                ];
                Child::spawn(self, env, place)
            });
            started.map_err(|error| self.cannot_start(&error))
        };
        if let Some(child) = try_start()? {
            return Ok(child);
        }
        let wait = async {
            loop {
                trial.run().timeout(room::RECHECK, room::freed()).await;
                if let Some(child) = try_start()? {
                    return Ok(child);
                }
            }
        };
        trial.untimed(unless_canceled(trial, wait)).await
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.name);
        command.args(&self.args).envs(self.env.iter().map(|(name, value)| (name, value)));
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }

    pub(super) fn spill(&self) -> Spill {
        Spill::new(self.spill_dir.clone())
    }

    /// Arguments that no program can take are the fault of one case, and all else of the set-up.
    pub(super) fn cannot_start(&self, error: &io::Error) -> Error {
        let name = self.name.to_string_lossy();
        let message = format!("cannot start {name:?}: {error}");
        let missing_folder = self.folder.as_ref().filter(|folder| !folder.is_dir());
        let beside = self.folder.clone().unwrap_or_default().join(&self.name);
        let hint = match (error.kind(), missing_folder) {
            (ErrorKind::ArgumentListTooLong | ErrorKind::InvalidInput, _) => {
                return Error::permanent(format!("{message}; read this case from stdin instead"));
            }
            (_, Some(folder)) => format!("its working folder {} is missing", folder.display()),
            (ErrorKind::NotFound, _) if beside.is_file() && name.contains('/') => {
                "the interpreter on its #! line is missing, or that line ends in CRLF".into()
            }
            (ErrorKind::NotFound, _) if beside.is_file() => format!("write it as \"./{name}\""),
            (ErrorKind::NotFound, _) if name.contains(' ') => {
                "a command is a list of arguments, not a shell line".into()
            }
            (ErrorKind::PermissionDenied, _) => "is it executable? (chmod +x)".into(),
            _ => return Error::fatal(message),
        };
        Error::fatal(format!("{message}; {hint}"))
    }
}

impl Finished {
    /// How `who` ended, and its last words.
    pub(super) fn describe(&self, who: &str) -> String {
        with_tails(&format!("{who} {}", unix::ending(self.status)), &self.stdout, &self.stderr)
    }
}

/// `value` as one line of JSON.
pub(super) fn line(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>, Error> {
    let mut line = serde_json::to_vec(value).map_err(Error::permanent)?;
    // Raw JSON keeps its layout. A line break in it is never inside a string.
    line.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    line.push(b'\n');
    Ok(line)
}

/// Feeds `input` to `child` and gathers what it prints, until it exits.
async fn collect(child: &mut Child, mut input: impl BufRead) -> Result<ExitStatus, Error> {
    let mut logged = 0;
    loop {
        let activity = poll_fn(|cx| {
            child.feed(cx, &mut input)?;
            if input.fill_buf()?.is_empty() {
                child.stdin = None;
            }
            child.poll_activity(cx)
        });
        let activity = activity.await?;
        if child.stdout.len() > MAX_OUTPUT {
            return Err(format!("stdout is over the limit of {} MiB", MAX_OUTPUT >> 20).into());
        }
        keep_tail(&mut child.stderr.bytes);
        match activity {
            Activity::Exited(status) => return Ok(status),
            Activity::Stderr(read) => logged += read,
            Activity::Stdout(_) => {}
        }
        if logged > MAX_LOGS {
            return Err(format!("stderr is over the limit of {} MiB", MAX_LOGS >> 20).into());
        }
    }
}
