//! Programs in any language as the system under test, and as its scorers. Unix only.
//!
//! | To | Use |
//! |---|---|
//! | Start a program for each attempt | [`Program::run`] |
//! | Keep programs running, and ask them line by line | [`Workers`] |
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
//! attempt does, or when the future that waits for it is dropped. An attempt that the limit on open
//! files or processes leaves no room for waits, off the clock, until there is. Long output waits
//! in a [file](Program::spill_dir) until it is whole, so memory does not follow how much children print.

mod child;
mod limits;
mod pipe;
mod program;
mod protocol;
mod room;
mod roster;
mod scorer;
mod spill;
mod tail;
mod unix;
mod worker;
mod workers;

pub use self::{
    limits::check_limits,
    program::Program,
    room::reserve_files,
    scorer::Scorer,
    workers::{Log, Workers},
};

/// The most bytes in the stdout of a command, or in one line from a worker.
pub const MAX_OUTPUT: usize = 16 << 20;

/// The most bytes that a program may log during one attempt.
pub const MAX_LOGS: usize = 256 << 20;

/// The most bytes that are kept of a worker's error, or of a scorer's reason.
pub const MAX_MESSAGE: usize = 16 << 10;

/// The deepest that arrays and objects may nest in the output of a worker.
pub const MAX_DEPTH: usize = 100;
