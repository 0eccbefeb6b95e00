//! How many children the system's limits allow. The limits are per process, so all runs share this.

use std::{io, thread, time::Duration};

use event_listener::Event;
use parking_lot::Mutex;
use rustix::process::Resource::{Nofile, Nproc};

use super::unix::{is_shortage, raise_limit};

/// The open files of one child: its pipes, its exit notice and its spill files.
const FILES_EACH: u64 = 7;
/// Open files kept for journals, the runtime, and children that start although capacity is used up.
const FILES_SPARE: u64 = 64;
/// A child must be able to start threads and children of its own, or it would fail its trial.
const TASKS_EACH: u64 = 16;

/// How often to look again, since nothing signals that another process has freed capacity.
pub(super) const RECHECK: Duration = Duration::from_secs(1);
/// How many times the system may refuse to start a child when there is no other child to wait for.
const MOST_REFUSALS: u32 = 10;

/// What a run with one child opens, at most.
const FILES_LEAST: u64 = 32;
/// The threads of a run: for signals, timers, the journal, progress and HTTP.
const THREADS: u64 = 5;
/// Below this limit on processes, the user's other programs may have used it up.
const TIGHT: u64 = 4096;

static CAPACITY: Mutex<Capacity> =
    Mutex::new(Capacity { children: 0, commands: 0, ceiling: u64::MAX, reserved: 0 });
/// Notified when a child has ended.
pub(super) static FREED: Event = Event::new();

struct Capacity {
    children: u64,
    /// How many of them are commands, which exit by themselves. Workers do not.
    commands: u64,
    /// The most children. It is lowered when a start is refused, for limits that cannot be read.
    ceiling: u64,
    /// Files that are not for children.
    reserved: u64,
}

/// Keeps `files` open files free of children, as for sockets, in place of any earlier reservation.
/// It raises the soft limit as needed, and gives how many it could keep: at most half of all.
pub fn reserve_files(files: u64) -> u64 {
    let allowed = raise_limit(Nofile, files.saturating_mul(2).saturating_add(FILES_SPARE));
    let reserved = files.min(allowed.saturating_sub(FILES_SPARE) / 2);
    CAPACITY.lock().reserved = reserved;
    reserved
}

/// The capacity that one child takes. Dropping it frees that.
pub(super) struct Permit {
    is_command: bool,
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut capacity = CAPACITY.lock();
        capacity.children -= 1;
        capacity.commands -= u64::from(self.is_command);
        if capacity.children == 0 {
            capacity.ceiling = u64::MAX;
        }
        FREED.notify(1);
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Command,
    Worker { has_others: bool },
}

/// Calls `start` if the limits allow another child, or if there is no other child to wait for.
/// `None` means to wait and call again, with the same count of `refusals`.
pub(super) fn try_start<T>(
    kind: Kind,
    refusals: &mut u32,
    start: impl FnOnce(Permit) -> io::Result<T>,
) -> io::Result<Option<T>> {
    let mut capacity = CAPACITY.lock();
    let (is_command, can_wait) = match kind {
        Kind::Command => (true, capacity.commands > 0),
        Kind::Worker { has_others } => (false, has_others),
    };
    let wanted = capacity.children + 1;
    let files = wanted * FILES_EACH + FILES_SPARE + capacity.reserved;
    let allows = |resource, count| raise_limit(resource, count) >= count;
    let fits =
        wanted <= capacity.ceiling && allows(Nofile, files) && allows(Nproc, wanted * TASKS_EACH);
    if !fits && can_wait {
        return Ok(None);
    }
    capacity.children = wanted;
    capacity.commands += u64::from(is_command);
    drop(capacity);

    match start(Permit { is_command }) {
        Err(error) if is_shortage(&error) && *refusals < MOST_REFUSALS => {
            *refusals += u32::from(!can_wait);
            CAPACITY.lock().ceiling = wanted / 2;
            Ok(None)
        }
        started => started.map(Some),
    }
}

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
    raise_limit(Nofile, FILES_SPARE);
    let pipes = (0..FILES_LEAST / 2).map(|_| io::pipe()).collect::<io::Result<Vec<_>>>();
    pipes.map_err(|error| too_low("open files (ulimit -n)", FILES_LEAST, error))?;
    let tasks = THREADS + TASKS_EACH;
    let threads = match raise_limit(Nproc, tasks + 1) {
        limit if limit <= tasks => Err(io::ErrorKind::QuotaExceeded.into()),
        // Threads take time and address space, so a child's are tried only under a tight limit.
        limit => try_threads(if limit < TIGHT { tasks } else { THREADS }),
    };
    threads.map_err(|error| too_low("processes (ulimit -u), or on memory,", tasks, error))
}

/// Starts `count` threads, which are all alive at once.
fn try_threads(count: u64) -> io::Result<()> {
    let Some(rest) = count.checked_sub(1) else { return Ok(()) };
    let thread = thread::Builder::new().spawn(move || try_threads(rest))?;
    thread.join().expect("starting a thread does not panic")
}
