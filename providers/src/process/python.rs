//! Workers that call a Python function.

use std::path::PathBuf;

use serde_json::json;

use super::{program::Program, workers::Workers};

/// The variable in which the Python package names the socket on which it serves its functions. It is
/// not passed on to children.
pub const PYTHON_SOCKET: &str = "TRIALRUN_PYTHON_SOCKET";

/// What a Python function is called with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The case. It returns the output.
    Task,
    /// The case and the output. It returns a verdict or scores, for a [`Scorer`](super::Scorer).
    Scorer,
}

impl Workers {
    /// Workers that call `function`, written as `module:name`, in `interpreter`. The module is looked
    /// for in the working folder first, and nothing needs to be installed.
    ///
    /// One process holds any number of requests, unless [`in_flight`](Self::in_flight) is set. An
    /// async function runs on its event loop, and a plain one on threads.
    pub fn python(interpreter: Program, function: &str, role: Role) -> Self {
        let role = match role {
            Role::Task => "task",
            Role::Scorer => "scorer",
        };
        let program = interpreter.args(["-c", include_str!("worker.py"), function, role]);
        let mut workers = Self::new(program).in_flight(usize::MAX);
        workers.setup.greeting = Some(format!("{}\n", json!({"serve": function, "as": role})));
        workers
    }

    /// Asks the Python that listens on the Unix socket at `path` for the [function](Self::python),
    /// and starts no process. That worker cannot be replaced, so its loss is
    /// [fatal](trialrun::Error::fatal).
    pub fn over_socket(mut self, path: impl Into<PathBuf>) -> Self {
        self.setup.socket = Some(path.into());
        self
    }
}
