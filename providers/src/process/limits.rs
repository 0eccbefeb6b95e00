//! Finding out, before a run starts, whether the system's limits leave room for it.

use std::{io, thread};

use super::{
    room::{FILES_SPARE, TASKS_EACH},
    unix,
};

/// What a run with one child opens, at most.
const FILES_LEAST: u64 = 32;
/// The threads of a run: for signals, timers, the journal, progress and HTTP.
const THREADS: u64 = 5;
/// A limit on processes that the user's other programs may well have used up.
const TIGHT: u64 = 4096;

/// Checks that the system's limits leave room for a run with one child, and raises those that are
/// soft as far as that takes. Call it first: async runtimes panic if they cannot start.
///
/// # Errors
///
/// If they do not, naming the limit.
pub fn check_limits() -> io::Result<()> {
    let too_low = |what: &str, least, error: io::Error| {
        let message = format!("the limit on {what} is too low; a run needs room for {least} more");
        io::Error::new(error.kind(), format!("{message}: {error}"))
    };
    // Only trying tells how much of a limit is in use, or of one that a container sets.
    unix::allow_up_to(FILES_SPARE);
    let pipes = (0..FILES_LEAST / 2).map(|_| io::pipe()).collect::<io::Result<Vec<_>>>();
    pipes.map_err(|error| too_low("open files (ulimit -n)", FILES_LEAST, error))?;
    let tasks = THREADS + TASKS_EACH;
    let threads = match unix::allows(0, tasks + 1) {
        // Threads take time and address space, so a child's are tried only under a tight limit.
        true => try_threads(if unix::task_limit() < TIGHT { tasks } else { THREADS }),
        false => Err(io::ErrorKind::QuotaExceeded.into()),
    };
    threads.map_err(|error| too_low("processes (ulimit -u), or on memory,", tasks, error))
}

/// Has `count` threads at once.
fn try_threads(count: u64) -> io::Result<()> {
    let Some(rest) = count.checked_sub(1) else { return Ok(()) };
    let thread = thread::Builder::new().spawn(move || try_threads(rest))?;
    thread.join().expect("starting a thread does not panic")
}
