//! Programs in any language as the system under test, and as its scorers. Unix only.
//!
//! | To | Use |
//! |---|---|
//! | Start a program for each attempt | [`Program::run`] |
//! | Keep programs running, and ask them line by line | [`Workers`] |
//! | Call a Python function | [`Workers::python`] |
//! | Give each attempt a folder to work in | [`AttemptDirs`] |
//! | Name the flaky tests of a suite | [`TestSuite`] |
//! | Let a program judge each output | [`Scorer`] |
//! | Fit a run into the system's limits | [`check_limits`], [`reserve_files`] |
//!
//! ```
//! use trialrun::{Cases, Experiment, Options};
//! use trialrun_providers::process::Program;
//!
//! let shout = Program::new("tr").args(["a-z", "A-Z"]);
//! let outcome = Experiment::new("shout", Cases::numbered("words", ["hello"]))
//!     .task(async |trial| shout.run(&trial, trial.case()).await)
//!     .run_blocking(Options::new("example", 2))?;
//! assert_eq!(outcome.items()[0].output().unwrap().plain()?, r#""HELLO""#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every child leads a process group of its own, which is killed when the child ends, when its
//! attempt does, when the future that waits for it is dropped, or when this process dies. At the
//! limit on open files or processes, an attempt waits, outside its timeout. Long output is kept in
//! a [file](Program::spill_dir) until it is complete, so it takes little memory.

mod attempt_dirs;
mod capacity;
mod child;
mod command;
mod connection;
mod dispatch;
mod junit;
mod link;
mod logs;
mod pipe;
mod pool;
mod program;
mod protocol;
mod python;
mod redactor;
mod scorer;
mod test_suite;
mod unix;
mod wakeups;
mod watchdog;
mod workers;

pub use self::{
    attempt_dirs::AttemptDirs,
    capacity::{check_limits, reserve_files},
    junit::read_junit,
    logs::{Log, Origin},
    program::Program,
    python::{PYTHON_SOCKET, Role},
    scorer::Scorer,
    test_suite::TestSuite,
    workers::Workers,
};
