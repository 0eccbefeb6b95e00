//! Making do with a limit on address space (`ulimit -v`), as batch systems set.

use std::{env, os::unix::process::CommandExt, process::Command};

use rustix::process::{Resource, getrlimit};

const ARENAS: &str = "MALLOC_ARENA_MAX";

/// glibc reserves 64 MiB of address space for each thread, which under a limit leaves too little for
/// long outputs. It reads the setting that stops this only at start-up, so this program starts again.
pub(crate) fn share_one_heap_if_limited() {
    if getrlimit(Resource::As).current.is_some()
        && env::var_os(ARENAS).is_none()
        && let Ok(program) = env::current_exe()
    {
        // This returns only if it fails, and the run then goes on as it is.
        let _ = Command::new(program).args(env::args_os().skip(1)).env(ARENAS, "1").exec();
    }
}
