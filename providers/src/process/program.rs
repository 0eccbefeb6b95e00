//! A program to start, and why it cannot be started.

use std::{
    ffi::OsString,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use trialrun::Error;

use super::{attempt_dirs::AttemptDirs, python::PYTHON_SOCKET, redactor::Redactor, unix};

/// A program with its arguments, working folder and environment. No shell is involved.
#[derive(Clone, Debug)]
#[must_use]
pub struct Program {
    name: OsString,
    args: Vec<OsString>,
    pub(super) folder: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
    pub(super) spill_dir: Arc<Path>,
    pub(super) redactor: Redactor,
    pub(super) dirs: Option<AttemptDirs>,
}

impl Program {
    /// A program on the `PATH`, or at a path from its working folder.
    pub fn new(name: impl Into<OsString>) -> Self {
        let spill_dir = tempfile::env::temp_dir().into();
        let (redactor, (args, folder, env)) =
            (Redactor(Arc::new(str::to_owned)), Default::default());
        Self { name: name.into(), args, folder, env, spill_dir, redactor, dirs: None }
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
        Self { spill_dir: folder.as_ref().into(), ..self }
    }

    /// Gives the program its attempt's folder: in `TRIALRUN_DIR`, or in a request's `dir`.
    pub fn attempt_dirs(self, dirs: &AttemptDirs) -> Self {
        Self { dirs: Some(dirs.clone()), ..self }
    }

    /// Passes what the program prints through `hook` on its way to an error, a reason or a log,
    /// before it is cut short or split into lines. The hook sees a secret of up to 32 KiB whole,
    /// and may see a text more than once. Outputs are never changed.
    pub fn redact(self, hook: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self { redactor: Redactor(Arc::new(hook)), ..self }
    }

    /// Finds, before any trial, that there is no such program.
    ///
    /// # Errors
    ///
    /// The one that starting it would give.
    pub fn verify(&self) -> Result<(), Error> {
        let given = self.env.iter().rfind(|(name, _)| name == "PATH").map(|it| it.1.clone());
        let folders = match given.or_else(|| std::env::var_os("PATH")) {
            _ if self.name.as_encoded_bytes().contains(&b'/') => vec![PathBuf::new()],
            Some(path) => std::env::split_paths(&path).collect(),
            // The system then has a list of its own.
            None => return Ok(()),
        };
        let folder = self.folder.clone().unwrap_or_default();
        if folders.iter().any(|bin| folder.join(bin).join(&self.name).is_file()) {
            return Ok(());
        }
        Err(self.cannot_start(&io::Error::new(ErrorKind::NotFound, "no such program")))
    }

    pub(super) fn command(&self) -> Command {
        let mut command = unix::leader(&self.name);
        // A child that runs trialrun itself must not be served by our caller's functions.
        if std::env::var_os(PYTHON_SOCKET).is_some() {
            command.env_remove(PYTHON_SOCKET);
        }
        command.args(&self.args).envs(self.env.iter().map(|(name, value)| (name, value)));
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }

    /// Arguments that no program can take fail their case alone. Any other cause stops the run.
    pub(super) fn cannot_start(&self, error: &io::Error) -> Error {
        let name = self.name.to_string_lossy();
        let message = format!("cannot start {name:?}: {error}");
        let missing_folder = self.folder.as_ref().filter(|folder| !folder.is_dir());
        let local = self.folder.clone().unwrap_or_default().join(&self.name);
        let hint = match (error.kind(), missing_folder) {
            (ErrorKind::ArgumentListTooLong | ErrorKind::InvalidInput, _) => {
                return Error::permanent(format!("{message}; read this case from stdin instead"));
            }
            (_, Some(folder)) => format!("its working folder {} is missing", folder.display()),
            (ErrorKind::NotFound, _) if local.is_file() && name.contains('/') => {
                "the interpreter on its #! line is missing, or that line ends in CRLF".into()
            }
            (ErrorKind::NotFound, _) if local.is_file() => format!("write it as \"./{name}\""),
            (ErrorKind::NotFound, _) if name.contains(' ') => {
                "a command is a list of arguments, not a shell line".into()
            }
            (ErrorKind::PermissionDenied, _) => "is it executable? (chmod +x)".into(),
            _ => return Error::fatal(message),
        };
        Error::fatal(format!("{message}; {hint}"))
    }
}
