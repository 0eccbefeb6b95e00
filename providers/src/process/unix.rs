//! All that is particular to the operating system: groups, signals, exits and limits.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, ErrorKind, PipeReader},
    os::{fd::OwnedFd, unix::process::CommandExt},
    path::Path,
    process::{Child, Command, ExitStatus, Output},
    sync::LazyLock,
};

use async_io::Async;
use rustix::{
    io::{Errno, ioctl_fionread},
    process::{
        Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getrlimit, kill_process,
        kill_process_group, setrlimit, waitid,
    },
};

use super::watchdog::{self, WATCHDOG};

/// The program that leaves the controlling terminal, if this process has one to leave. The standard
/// library cannot do that without `unsafe`.
static SETSID: LazyLock<Option<&Path>> = LazyLock::new(|| {
    File::open("/dev/tty").ok()?;
    ["/usr/bin/setsid", "/bin/setsid"].map(Path::new).into_iter().find(|path| path.is_file())
});

/// A command that makes `program` the leader of a new process group, with no controlling terminal.
/// With one, a program that asks for a password would be stopped until its timeout.
pub(super) fn leader(program: &OsStr) -> Command {
    let (Some(watchdog), Some(setsid)) = (&*WATCHDOG, *SETSID) else {
        let mut command = Command::new(program);
        command.process_group(0);
        return command;
    };
    // As the leader of a group `setsid` would fork, and in ours it would get the user's Ctrl-C.
    let mut command = Command::new(setsid);
    command.arg("--").arg(program).process_group(watchdog.shell.id().cast_signed());
    command
}

/// Why the program of a [`leader`] did not start, if that shows only in how the command ended.
pub(super) fn start_error(finished: &Output) -> Option<io::Error> {
    let kind = match SETSID.and(finished.status.code())? {
        126 => ErrorKind::PermissionDenied,
        127 => ErrorKind::NotFound,
        _ => return None,
    };
    let said = finished.stderr.strip_prefix(b"setsid: ")?;
    Some(io::Error::new(kind, String::from_utf8_lossy(said).lines().next()?))
}

/// Asks the group of `leader` to end.
pub(super) fn terminate_group(leader: &Child) {
    let _ = kill_process_group(Pid::from_child(leader), Signal::TERM);
}

/// Kills the group of `leader`, which must not have been reaped: its ID could be another's by now.
pub(super) fn kill_group(leader: &Child) {
    // These fail only if nobody is left. The second is for a leader that has changed its group.
    let _ = kill_process_group(Pid::from_child(leader), Signal::KILL);
    let _ = kill_process(Pid::from_child(leader), Signal::KILL);
    watchdog::forget(leader);
}

/// Whether `child` has exited. It is not reaped.
pub(super) fn has_exited(child: &Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
}

/// A file that becomes readable when `child` exits, where the system offers one.
pub(super) fn exit_notice(child: &Child) -> Option<Async<OwnedFd>> {
    #[cfg(target_os = "linux")]
    let notice =
        rustix::process::pidfd_open(Pid::from_child(child), rustix::process::PidfdFlags::empty());
    #[cfg(not(target_os = "linux"))]
    let notice = Err::<OwnedFd, _>(child);
    Async::new_nonblocking(notice.ok()?).ok()
}

/// How many bytes wait in `pipe`.
pub(super) fn unread(pipe: &PipeReader) -> io::Result<usize> {
    Ok(ioctl_fionread(pipe)? as usize)
}

/// How a process ended, in words that follow its name.
pub(super) fn describe_exit(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!("was killed by {status}"),
    }
}

/// Whether `error` says that the system is out of files, processes or memory for now.
pub(super) fn is_shortage(error: &io::Error) -> bool {
    let shortages = [Errno::MFILE, Errno::NFILE, Errno::AGAIN, Errno::NOMEM];
    Errno::from_io_error(error).is_some_and(|errno| shortages.contains(&errno))
}

/// Raises a soft limit to `wanted`, or as near as its hard limit allows, and gives what it then is.
/// Children inherit it, so it is raised no further.
pub(super) fn raise_limit(resource: Resource, wanted: u64) -> u64 {
    let limit = getrlimit(resource);
    let [soft, hard] = [limit.current, limit.maximum].map(|it| it.unwrap_or(u64::MAX));
    let new = Rlimit { current: Some(wanted.min(hard)), ..limit };
    if soft < wanted && setrlimit(resource, new).is_ok() { wanted.min(hard) } else { soft }
}
